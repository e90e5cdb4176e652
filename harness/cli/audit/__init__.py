"""`harness audit`: one file for each step."""

import typer

from harness.cli.audit import pairs, plan, report, review, sample

app = typer.Typer(help="Audit a deployed model with reviewers who cannot see its answers.", no_args_is_help=True)
app.command()(plan.plan)
app.command()(sample.sample)
app.command()(review.serve)
app.command()(report.report)
app.command("export")(review.export_sheet)
app.command("import")(review.import_sheet)
app.command()(report.dataset)
app.command()(pairs.rate)
app.command()(pairs.match)
