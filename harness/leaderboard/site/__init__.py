"""The static site. Every score on it was computed from an entry's outputs, never copied from the entry."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from harness import web
from harness.card.track import Track
from harness.core.errors import InputError
from harness.core.files import digest, read_text
from harness.core.sheets import Cell, write_sheet
from harness.core.tables import number
from harness.leaderboard.board import ENTRY, OUTPUTS, RELEASES
from harness.leaderboard.ranking import against_reference, model_records, rank_track, ship_ranks
from harness.leaderboard.records import Entry, FrozenTrack, Ranks, Standing
from harness.leaderboard.suite import CORRECTION, SuiteResult
from harness.leaderboard.verify import CheckedTrack, Verification
from harness.metrics import find_metric
from harness.models.chat.policy import dollars
from harness.runner.wording import listed

HERE = Path(__file__).parent
MARKER = ".leaderboard-site"
_REPLACED = (
    "assets",
    "tracks",
    "models",
    "index.html",
    "add.html",
    "releases.html",
    "leaderboard.json",
    "leaderboard.csv",
)
_OURS = (*_REPLACED, RELEASES)
"""A release's page may have been cited, so no build removes it."""
_TRACK = web.Page(HERE / "track.html.jinja", scripts=[HERE / "site.js", HERE / "track.js"], styles=[HERE / "site.css"])
# A datasheet is a contributor's text: its HTML stays text, and an image would be an outside request.
_MARKDOWN = MarkdownIt("js-default").disable("image")
_NAMED = 3  # Models in one clause.
_ONE = {"beats": "beats it", "ties": "ties with it", "trails": "trails it"}
_MANY = {"beats": "beat it", "ties": "tie with it", "trails": "trail it"}


@dataclass(frozen=True)
class _Shown:
    """A version of a track, with its ranks."""

    track: CheckedTrack
    ranking: Ranks

    @property
    def path(self) -> str:
        return f"tracks/{self.track.shelf.track}/v{self.track.shelf.version}"

    @property
    def about(self) -> Track | None:
        return self.track.card.track if self.track.card else None

    @property
    def title(self) -> str:
        return (self.about and self.about.title) or self.track.shelf.track

    @property
    def metric(self) -> str:
        assert self.track.record
        return self.track.record.metrics[0]

    @property
    def podium(self) -> list[Standing]:
        """The best entry of each of the first three models, and the reference."""
        rows, reference = [rows[0] for rows in self.ranking.by_model.values()][:3], self.ranking.reference_row
        return [*rows, reference] if reference and reference not in rows else rows

    @property
    def leader(self) -> str:
        said = leader(self.ranking, self.metric, _describe(self.metric)["title"])
        if self.ranking.missed:
            best, (missed, positives) = self.ranking.standings[0].title, self.ranking.missed
            said += f" By its own decisions, {best} missed {missed:,.0f} of the {positives:,.0f} studies to include."
        return said


def build_site(verification: Verification, out: Path) -> int:
    """Write the site, and return how many pages it has."""
    shown = [_Shown(track, rank_track(track)) for track in verification.tracks if track.record]
    _clear(out)
    fullest_first = sorted(shown, key=lambda one: -len(one.ranking.standings))
    current = {one.track.shelf.track: one for one in fullest_first if one.track.card and one.ranking.standings}
    general = {name: one for name, one in current.items() if _classifies_documents(one.track)}
    _TRACK.copy_assets(out / "assets")
    for one in shown:
        ship_ranks(one.track, one.ranking)
        _write_track(one, [other for other in shown if other.track.shelf.track == one.track.shelf.track], out)
    _write_releases(verification, shown, out)
    _write_downloads(out / "leaderboard", list(current.values()))
    models = model_records({name: one.ranking for name, one in general.items()})
    for model in models:
        _write("model", out, _model_page(model.title), title=model.title, model=model, current=current)
    jobs: dict[str, list[_Shown]] = {}
    for one in current.values():
        jobs.setdefault((one.about and one.about.job) or "Other tracks", []).append(one)
    _write("add", out, "add.html", title="Add a model")
    _write(
        "index",
        out,
        "index.html",
        title="Clinical text leaderboard",
        current=current,
        jobs=dict(sorted(jobs.items(), key=lambda job: -sum(one.track.shelf.track in general for one in job[1]))),
        findings=findings({one.title: one.ranking for one in general.values()}),
        others=[one for one in shown if one is not current.get(one.track.shelf.track)],
        models=models,
        entries=sum(len(one.ranking.standings) for one in current.values()),
    )
    written = [path for name in _OURS for path in (out / name, *(out / name).rglob("*")) if path.exists()]
    for path in written:
        path.chmod(0o755 if path.is_dir() else 0o644)  # It is made to be published, and a web server has to read it.
    return sum(path.suffix == ".html" for path in written)


def write_suite_page(folder: Path, out: Path | None = None) -> Path:
    """One page for a suite's run, by default as its report.html. It links to each card's own report."""
    suite, out = SuiteResult.read(folder), out or folder / "report.html"
    web.check_report_path(out)
    within = Path(os.path.relpath(folder, out.parent)).as_posix()
    context = {"title": suite.suite, "suite": suite, "within": within, "correction": CORRECTION, "describe": _describe}
    return web.Page(HERE / "suite.html.jinja", styles=_TRACK.styles, plots=False).write(out, context)


def _model_page(title: str) -> str:
    return f"models/{re.sub(r'[^a-z0-9]+', '-', title.lower())[:60]}-{digest(title)[:6]}.html"


def _write_releases(verification: Verification, shown: list[_Shown], out: Path) -> None:
    _write("releases", out, "releases.html", title="Releases", releases=verification.releases[::-1])
    today = {(one.path, name): checked.entry for one in shown for name, checked in one.track.verified.items()}
    for release in verification.releases:
        gone = {
            track.name: [row.name for row in track.standings if not _still_there(track, row, today)]
            for track in release.tracks
        }
        _write(
            "release", out, f"releases/{release.name}.html", title=f"Release {release.name}", release=release, gone=gone
        )
        (out / f"releases/{release.name}.json").write_text(release.as_stored(), encoding="utf-8")


def _still_there(track: FrozenTrack, row: Standing, today: Mapping[tuple[str, str], Entry | None]) -> bool:
    """A release keeps no seal of a shipped entry, which is known by its score instead."""
    entry, metric = today.get((f"tracks/{track.name}/v{track.version}", row.name)), track.metrics[0]
    if entry is None or row.name in track.seals:
        return entry is not None and entry.seal == track.seals[row.name]
    return number(entry.metrics[metric].value) == number(row.metrics[metric].value)


def _classifies_documents(track: CheckedTrack) -> bool:
    """No one system could also enter the tracks of extractors, explainers and judges."""
    card = track.card
    assert card
    answers = card.dataset.questions or find_metric(card.metrics[0]).reads == "label"
    return bool(answers) and any(system.describe().role != "evaluator" for system in card.systems.values())


def _clear(out: Path) -> None:
    """Remove an earlier site, so that no page of a withdrawn entry stays. Nothing else is touched."""
    if out.is_file() or (not (out / MARKER).exists() and any((out / name).exists() for name in _OURS)):
        raise InputError.at(out, None, "holds files that the site would replace. Choose a new folder with --out.")
    for name in _REPLACED:
        shutil.rmtree(out / name, ignore_errors=True)
    if not out.exists():
        out.mkdir(parents=True)
        out.chmod(0o755)
    (out / MARKER).touch()


def _write(template: str, out: Path, path: str, data: Any = None, **context: Any) -> None:
    plain = web.Page(HERE / f"{template}.html.jinja", _TRACK.scripts[:1], _TRACK.styles, plots=False)
    page = _TRACK if template == "track" else plain
    root = "../" * path.count("/")
    shared = {"root": root, "describe": _describe, "dollars": dollars, "model_page": _model_page}
    page.write(out / path, context | shared, data=data, assets=f"{root}assets")


def _describe(name: str) -> dict[str, str]:
    """A release or an earlier version may use a metric from a package that is no longer installed."""
    try:
        metric = find_metric(name)
    except ValueError:
        return {"title": name, "heading": name, "explanation": ""}
    return {"title": metric.title, "heading": metric.heading, "explanation": metric.explanation}


def _write_track(one: _Shown, versions: list[_Shown], out: Path) -> None:
    track, ranking, record = one.track, one.ranking, one.track.record
    assert record
    about = track.card and track.card.track
    sheet = read_text(about.datasheet) if about else record.datasheet
    metric, titles = record.metrics[0], [row.title for row in ranking.standings]
    labels = {
        row.name: f"{row.title} ({row.name})" if titles.count(row.title) > 1 else row.title for row in ranking.standings
    }
    data = {
        "metric": metric,
        "headings": {name: _describe(name)["heading"] for name in record.metrics},
        "reference": ranking.reference,
        "standings": [row.model_dump(mode="json") | {"label": labels[row.name]} for row in ranking.standings],
        "pairs": ranking.head_to_head,
    }
    shared = {"shown": one, "record": record, "ranking": ranking, "current": track.card is not None}
    _write(
        "track",
        out,
        f"{one.path}/index.html",
        data,
        title=f"{one.title}, version {record.version}",
        description=track.card.description if track.card else record.description,
        about=about or record,
        track=track,
        versions=versions,
        datasheet=sheet and Markup(_MARKDOWN.render(sheet)),
        **shared,
    )
    _write_downloads(out / one.path / "table", [one])
    verified = track.verified
    for row in ranking.standings:
        checked, folder = verified[row.name], f"{one.path}/entries/{row.name}"
        title = f"{labels[row.name]} on {one.title}"
        _write("entry", out, f"{folder}/index.html", title=title, entry=track.described(row.name), row=row, **shared)
        for name in (ENTRY, OUTPUTS):
            shutil.copyfile(checked.folder / name, out / folder / name)


def _write_downloads(stem: Path, shown: list[_Shown]) -> None:
    tables = []
    rows: list[list[Cell]] = []
    for one in shown:
        record = one.track.record
        assert record
        about = record.model_dump(include={"name", "version", "data_hash", "metrics", "n"})
        standings = [row.model_dump(mode="json") for row in one.ranking.standings]
        tables.append(about | {"reference": one.ranking.reference, "standings": standings})
        for row in one.ranking.standings:
            entry = one.track.described(row.name)
            who: tuple[Cell, ...] = (record.name, record.version, row.name, row.model, row.origin)
            who += (entry.credit, entry.notes, row.cost, str(row.chosen_on_test).lower())
            for metric, found in (row.metrics | row.by_question).items():
                rows.append([*who, row.best_rank, row.worst_rank, metric, found.value, found.low, found.high])
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".json").write_text(json.dumps({"tracks": tables}, indent=1), encoding="utf-8")
    heads = (
        "track version entry model origin credit notes cost chosen_on_test best_rank worst_rank metric value low high"
    )
    write_sheet(stem.with_suffix(".csv"), heads.split(), rows)


def leader(ranking: Ranks, metric: str, title: str) -> str:
    """Who is first on a track, and how surely."""
    if not ranking.by_model:
        return ""
    best = ranking.standings[0]
    score = f"{title} {best.metrics[metric].value:z.3f}" + (", chosen on the test items" if best.chosen_on_test else "")
    if len(ranking.by_model) == 1:
        return f"{best.title} is the only model here ({score})."
    rivals = [name for name in dict.fromkeys(row.title for row in ranking.contenders) if name != best.title]
    if not rivals:
        return f"{best.title} is first ({score})."
    named = listed(rivals, "or") if len(rivals) <= _NAMED else f"any of {len(rivals)} other models"
    return f"{best.title} scores best ({score}), but {named} could be first."


def findings(rankings: Mapping[str, Ranks]) -> dict[str, list[str]]:
    """Questions on how LLMs fare against each reference, and their answers. `rankings` is by the track's title."""
    found: dict[str, list[str]] = {}
    without = []
    for track, ranking in rankings.items():
        llms = [rows for rows in ranking.by_model.values() if rows[0].llm and against_reference(rows)]
        if (reference := ranking.reference_row) and llms:
            found.setdefault(f"Do LLMs beat {reference.title}?", []).append(f"{track}: {_how_they_fare(llms)}.")
        elif not any(row.llm for row in ranking.standings):
            without.append(track)
    untried = {"What is still open?": [f"No LLM has an entry on {listed(without)}."]} if without else {}
    return dict(sorted(found.items())) | untried


def _how_they_fare(models: Sequence[Sequence[Standing]]) -> str:
    clauses = []
    for verdict in _ONE:
        own = (
            next(row for row in rows if row.verdict == verdict) for rows in models if against_reference(rows) == verdict
        )
        if names := [f"{row.title}†" if row.chosen_on_test else row.title for row in own]:
            verb = (_ONE if len(names) == 1 else _MANY)[verdict]
            if len(names) <= _NAMED and (len(models) <= _NAMED or verdict == "beats"):
                clauses.append(f"{listed(names)} {verb}")
            elif clauses:
                clauses.append(f"{len(names)} {verb}")
            else:
                clauses.append(f"{len(names)} of {len(models)} LLMs {verb}, led by {names[0]}")
    return "; ".join(clauses)
