from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from harness.cli.common import AsJson, Exit, show, show_json, split_commas
from harness.core.errors import count

if TYPE_CHECKING:
    from harness.leaderboard.verify import Verification

app = typer.Typer(help="Add entries to ./leaderboard, verify them, or build its website.", no_args_is_help=True)


@app.command()
def submit(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of a run, of one system in a run, or of a suite.")
    ],
    system: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The systems to submit. Default: all that are new.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The entry's name. Default: the names of the system and its model.")
    ] = None,
    credit: Annotated[str | None, typer.Option(help="Who ran the system, or published its predictions.")] = None,
    notes: Annotated[str | None, typer.Option(help="What a reader of the entry should know.")] = None,
    card: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The card's path, if it has moved since the run.")
    ] = None,
    publication: Annotated[
        str | None, typer.Option(metavar="URL", help="The address of a paper that describes the system.")
    ] = None,
    chosen_on_test: Annotated[
        bool,
        typer.Option("--chosen-on-test", help="Declare that the prompt or settings were chosen on the test items."),
    ] = False,
) -> None:
    """Add the systems of a finished run to the leaderboard."""
    from harness.leaderboard import submit as submitting
    from harness.leaderboard.board import HERE
    from harness.leaderboard.submit import Submission

    submission = Submission(split_commas(system), name, credit, notes, card, publication, chosen_on_test)
    done = submitting.submit(folder, HERE, submission)
    show(*(f"Left out: {line}" for line in done.present), *(f"Added {path.as_posix()}" for path in done.added))


@app.command()
def verify(
    tracks: Annotated[
        list[str] | None,
        typer.Argument(metavar="TRACK...", help="The tracks to verify. Default: all in ./leaderboard."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score every entry again from its stored outputs, without calling a model. Exit 1 if any fails."""
    found = _verified(only=tracks or [])
    verified = [entry.folder.as_posix() for track in found.tracks for entry in track.verified.values()]
    lost = {track.shelf.path.as_posix(): track.lost for track in found.tracks if track.lost}
    if as_json:
        show_json({"verified": verified, "failed": found.failures, "not_scored": lost})
    else:
        show(
            *(f"{path} is an old version that cannot be scored again: {reason}" for path, reason in lost.items()),
            f"{len(verified):,} verified, {len(found.failures):,} failed.",
        )
    raise typer.Exit(Exit.FAILED if found.failures else Exit.DONE)


@app.command()
def build(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the pages to.")] = Path("site"),
) -> None:
    """Build the static website, including the bundled tracks. An entry that fails verification gets no score."""
    from harness.leaderboard.site import build_site

    pages = build_site(_verified(to_rank=True, afresh=False), out)
    show(f"Wrote {count(pages, 'page')}, starting at {out / 'index.html'}")


@app.command()
def release(name: Annotated[str, typer.Argument(help="The name of the release, such as 2027.1.")]) -> None:
    """Freeze the current ranks as a release that can be cited."""
    from harness.leaderboard import ranking
    from harness.leaderboard.board import HERE

    found = _verified(to_rank=True)
    if found.failures:
        raise typer.Exit(Exit.FAILED)
    show(f"Wrote {ranking.release(name, HERE, found).as_posix()}")


def _verified(to_rank: bool = False, afresh: bool = True, only: Sequence[str] = ()) -> "Verification":
    from harness.leaderboard import verify as verifying
    from harness.leaderboard.board import HERE

    found = verifying.verify(HERE, to_rank, afresh, only)
    for path, faults in found.failures.items():
        for fault in faults:
            show(f"{path}: {fault}", err=True)
    return found
