"""Checks one card: which systems are gated, which of them changed, and on what items they are compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from harness.card.gate import GateSettings
from harness.core.errors import InputError, Problem, some
from harness.data.dataset import Dataset
from harness.gate import findings
from harness.gate.changes import SETTINGS, Quotable, as_lines, diff
from harness.gate.code import may_read_anything
from harness.gate.comparison import Comparison
from harness.gate.items import differences, item_changes, on_the_baselines_items, same_files
from harness.gate.outcome import CardCheck, Finding, SystemCheck, Verdict
from harness.gate.sides import Baseline, Identity, Live, Stored, require_system

_MAY_READ_OTHER_FILES = (
    "No edit to its code or settings was found. It was run because it may read another file that changed. "
    "To run it only when its own files change, list them under `files` and set `cache: true`."
)


def check_card(
    baseline: Baseline, candidate: Live, against: str, systems: Sequence[str], limit: int | None, early_stop: bool
) -> CardCheck:
    """The baseline alone says which systems are gated, and by what rules."""
    gated, quotable = _gated(baseline, systems, against), Quotable.of(candidate.card)
    checks: dict[str, SystemCheck] = {}
    notes = list(_left_out(baseline, candidate, gated, named=bool(systems)))
    names = []
    for name in gated:
        if obstacle := isinstance(baseline, Live) and baseline.obstacle(name):
            if systems:
                raise InputError(f"--system: {name} cannot run at {against}: {obstacle}.")
            if name in candidate.settings and not _any_edits(baseline, candidate, name):
                notes.append(f"Skipped {name}: {obstacle}.")
                continue
        if name not in candidate.settings:
            checks[name] = not_compared("regression", "present", "It was removed, and a removed system never passes.")
        elif files := isinstance(baseline, Live) and baseline.edits.installed.get(name):
            message = (
                f"The change edits {some(files)}, which installed code uses, and only today's can be run. "
                f"With {against} checked out and installed, run `harness run CARD --out DIR`. Then check against DIR."
            )
            checks[name] = not_compared("inconclusive", "installed code", message)
        elif (
            files := isinstance(baseline, Live) and not baseline.options.allow_code and baseline.edits.plugins.get(name)
        ):
            message = (
                f"The change edits {some(files)}, which its plug-in uses. To run the version at {against} too, pass "
                "--allow-code. Or check against a folder that `harness run CARD --out DIR` made with that version."
            )
            checks[name] = not_compared("inconclusive", "installed code", message)
        elif obstacle := obstacle or candidate.obstacle(name):
            message = f"It changed, but cannot be run on both sides: {obstacle}."
            checks[name] = not_compared("inconclusive", "ready", message)
        else:
            names.append(name)
    if not names and not checks:
        raise InputError(*notes, "No system is left to check.")
    sides, items = [baseline, candidate], None
    if names:
        _read_data(baseline, candidate, names, quotable)
        judged = candidate
        if differences(baseline, candidate.data):
            quotable = replace(quotable, items=quotable.items and same_files(baseline, candidate))
            sides.append(judged := on_the_baselines_items(baseline, candidate, names, against, quotable))
            items = item_changes(baseline, candidate.data, quotable.items)
        size = _size(baseline, judged.data, against, limit, quotable)
        # A run folder has no answers for new items.
        again = isinstance(baseline, Live) and items is not None and bool(items.added or items.corrected)
        compared = _compare(baseline, judged, names, size, early_stop, quotable, item_sets=1 + again)
        if size < len(judged.data.test) and any(check.changed for check in compared.values()):
            notes.append(f"This is a sample of {size:,} of the {len(judged.data.test):,} test items.")
        checks |= compared
        if again and isinstance(baseline, Live):
            sides += _compare_on_new_items(baseline, candidate, compared, limit, early_stop, quotable)
    for name, check in checks.items():
        if check.changed and name in candidate.settings:
            check.diff = "\n".join(filter(None, (_edits(baseline, candidate, name, quotable.wording), check.diff)))
    if not quotable.wording and any(check.changed for check in checks.values()):
        notes.append("Changes of wording are not shown, because git does not track the card or one of its prompts.")
    if any(flip.id is None for check in checks.values() for flip in (*check.worse, *check.better)):
        why = "the card is restricted" if candidate.restricted else "their text is neither committed to git nor public"
        notes.append(f"Items are given only by their row in the test data, because {why}.")
    if candidate.gate != baseline.gate or candidate.metrics[0] != baseline.metrics[0]:
        notes.append(f"The change edits the gate or the primary metric. Those of {against} were applied.")
    return CardCheck(
        card=candidate.card.name,
        path=str(candidate.card.path),
        restricted=baseline.restricted or candidate.restricted,
        public=quotable.items and quotable.wording,
        systems={name: checks[name] for name in gated if name in checks},
        items=items,
        requests=sum(side.requests for side in sides if isinstance(side, Live)),
        notes=notes,
    )


def not_compared(verdict: Verdict, rule: str, message: str, changed: bool = True) -> SystemCheck:
    return SystemCheck(changed=changed, findings=[Finding(rule=rule, verdict=verdict, message=message)])


def _gated(baseline: Baseline, wanted: Sequence[str], against: str) -> list[str]:
    named = list(dict.fromkeys(wanted or baseline.gate.systems))
    for name in named:
        require_system(baseline, name, against)
    if named:
        return named
    if isinstance(baseline, Stored):
        return list(baseline.run.result.systems)
    card = baseline.card
    return [name for name in card.systems if not any(card.systems[one].optional for one in card.read_in_full(name))]


def _left_out(baseline: Baseline, candidate: Live, gated: Sequence[str], named: bool) -> Iterator[str]:
    then, now = baseline.settings, candidate.card.systems
    if not named and (new := [name for name in now if name not in then and not now[name].optional]):
        yield f"Not checked, because the baseline lacks them: {some(new, 20)}."
    if edited := [name for name in then if name in now and name not in gated and _edits(baseline, candidate, name)]:
        yield f"Changed, but not among the systems that are checked: {some(edited, 20)}. Name one with --system."


def _edits(baseline: Baseline, candidate: Live, name: str, wording: bool = True) -> str:
    """The diff of a system's settings and wording."""

    def texts(side: Baseline) -> dict[str, str]:
        settings = {key: value for key, value in side.settings[name].items() if key not in ("optional", "description")}
        return {SETTINGS: as_lines(settings)} | (side.wording(name) if wording else {})

    return diff(texts(baseline), texts(candidate))


def _any_edits(baseline: Baseline, candidate: Live, name: str) -> bool:
    """To a system, or to one that it reads."""
    return any(
        one not in baseline.settings or _edits(baseline, candidate, one) for one in candidate.with_upstream(name)
    )


def _read_data(baseline: Baseline, candidate: Live, names: Sequence[str], quotable: Quotable) -> None:
    with quotable.reading_data():
        candidate.read_data(names)
    # The change may point the card at public data, while the baseline's is private.
    with replace(quotable, items=quotable.items and same_files(baseline, candidate)).reading_data():
        if isinstance(baseline, Live):
            baseline.read_data(names)
    # The candidate's gate is not applied, but a faulty one would stop every check once it is the baseline.
    if problems := list(_problems(candidate.gate, candidate.data, quotable)):
        raise candidate.card.placed(InputError(*problems))


def _size(baseline: Baseline, data: Dataset, against: str, limit: int | None, quotable: Quotable) -> int:
    """How many test items there are to compare, once they are known to fit the baseline's gate."""
    if problems := list(_problems(baseline.gate, data, quotable)):
        raise InputError(*(Problem(problem.message, against, key=problem.key) for problem in problems))
    size = min(limit or len(data.test), len(data.test))
    if isinstance(baseline, Stored):
        baseline.test_items = len(data.test)
        size = size if limit else baseline.run.result.n
        needed = {example.item.id for example in data.limited(size).test} | set(baseline.gate.must_stay_right)
        if missing := needed - {item.id for item in baseline.run.gold.items}:
            remedy = "Run the baseline again with a larger --limit, or none."
            raise InputError.at(against, None, f"has no answers for {some(sorted(missing))}. {remedy}")
    return size


def _problems(gate: GateSettings, data: Dataset, quotable: Quotable) -> Iterator[Problem]:
    yield from gate.misfits(data.task)
    ids = {example.item.id for example in data.test}
    for at, item in enumerate(gate.must_stay_right):
        if item not in ids:
            named = f"the id '{item}'" if quotable.items else "this id"
            yield Problem(f"no test item has {named}. Correct or remove it.", key=("gate", "must_stay_right", at))


def _compare(
    baseline: Baseline,
    candidate: Live,
    names: Sequence[str],
    size: int,
    early_stop: bool,
    quotable: Quotable,
    item_sets: int,
) -> dict[str, SystemCheck]:
    with quotable.reading_data():  # Imported predictions are read here.
        then, now = baseline.identities(names), candidate.identities(names)

    def unchanged(name: str) -> bool:
        return then[name].hash == now[name].hash and not any(
            diff(baseline.wording(one), candidate.wording(one)) for one in candidate.with_upstream(name)
        )

    # Against a run folder, nothing says what else has changed.
    elsewhere = isinstance(baseline, Stored) or baseline.edits.elsewhere
    checks = {}
    for name in names:
        if isinstance(baseline, Stored) and not baseline.run.result.systems[name].complete:
            checks[name] = not_compared("broken", "complete", "The baseline run is incomplete. Run it again.")
        elif strayed := list(findings.strayed(baseline, name)):
            checks[name] = SystemCheck(findings=strayed)
        elif unchanged(name) and (files := _shared_files(baseline, name)):
            message = (
                f"The check cannot tell whether it changed, because git does not hold {some(files)}. Commit that, "
                "check against a run folder, or leave this system out with --system or `gate.systems`."
            )
            checks[name] = not_compared("inconclusive", "baseline", message)
        elif unchanged(name) and not (elsewhere and may_read_anything(candidate.card, name)):
            checks[name] = not_compared("pass", "unchanged", "Unchanged, so it was not run.", changed=False)
    changed = [name for name in names if name not in checks]
    comparison = Comparison(baseline, candidate, (then, now), quotable, item_sets, set(filter(unchanged, changed)))
    checks |= comparison.run(changed, size, early_stop)
    for name in (name for name in changed if checks[name].changed):
        if edited := isinstance(baseline, Live) and [*baseline.edits.own[name], *baseline.edits.plugins[name]]:
            checks[name].notes.append(f"What changed: {some(edited, 20)}.")
        elif unchanged(name):
            checks[name].notes.append(_MAY_READ_OTHER_FILES)
        elif not _edits(baseline, candidate, name) and not checks[name].diff:
            checks[name].notes.append(_other_causes(name, candidate.with_upstream(name), then, now))
        if files := _shared_files(baseline, name):
            checks[name].notes.append(f"Git does not hold {some(files)}, so both sides read it as it is now.")
    return checks


def _compare_on_new_items(
    baseline: Live,
    candidate: Live,
    checks: Mapping[str, SystemCheck],
    limit: int | None,
    early_stop: bool,
    quotable: Quotable,
) -> Iterator[Live]:
    """Add to the checks that have not failed yet, and give the side that was run for it."""
    names = [
        name
        for name, check in checks.items()
        if check.metrics
        and check.verdict in ("pass", "inconclusive")
        # Imported predictions hold no answers for new items.
        and not any(any(baseline.card.systems[one].sources()) for one in baseline.with_upstream(name))
    ]
    if names:
        with quotable.reading_data():
            before = baseline.with_data_of(candidate, names)
            identities = before.identities(names), candidate.identities(names)
        size = min(limit or len(candidate.data.test), len(candidate.data.test))
        comparison = Comparison(before, candidate, identities, quotable, item_sets=2)
        for name, again in comparison.run(names, size, early_stop).items():
            checks[name].findings += findings.on_new_items(again)
            checks[name].ways_out = checks[name].ways_out if checks[name].verdict == "inconclusive" else []
        yield before


def _shared_files(baseline: Baseline, name: str) -> Sequence[str]:
    """The weights, predictions and prompts behind a system that the revision lacks, so that today's are read."""
    if isinstance(baseline, Stored):
        return []
    return [file for one in baseline.with_upstream(name) for file in baseline.untracked.get(one, ())]


def _other_causes(name: str, needed: Sequence[str], then: Mapping[str, Identity], now: Mapping[str, Identity]) -> str:
    before, after = then[name].provenance, now[name].provenance
    causes = [f"its {key}" for key in after if before.get(key) != after[key]]
    causes += [f"{one}, which it reads" for one in needed[1:] if one not in then or then[one].hash != now[one].hash]
    return f"What changed: {'; '.join(causes) or 'the version of clinical-harness'}."
