"""The site's findings, as sentences made from the ranks."""

from collections.abc import Mapping, Sequence

from harness.leaderboard.ranking import against_reference
from harness.leaderboard.records import Ranks, Standing
from harness.runner.wording import listed

_NAMED = 3  # Models in one clause.
_ONE = {"beats": "beats it", "ties": "ties with it", "trails": "trails it"}
_MANY = {"beats": "beat it", "ties": "tie with it", "trails": "trail it"}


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
