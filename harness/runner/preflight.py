"""Finds every system's mistakes, and its provenance, before any of them trains or spends."""

from functools import partial

from harness.core.errors import InputError, Problem, UnavailableError, some
from harness.core.result import measure_name
from harness.runner.contexts import Contexts
from harness.runner.identity import is_plugin, plugin_provenance
from harness.runner.plan import Plan
from harness.systems.settings.sweep import Trial


def refuse_code(plan: Plan) -> None:
    """A card from a stranger is safe to run, so its code needs the user's word."""
    variants = ((name, one.system) for name in plan.systems for one in plan.variants.known(name))
    if names := dict.fromkeys(name for name, one in variants if getattr(one, "needs_permission", False)):
        raise InputError(
            f"The card names code to run for {some(names)}. It would have all of your permissions, and neither the "
            "budget nor `restricted` can limit it. If you trust it, pass --allow-code (in Python, allow_code=True)."
        )


def preflight(contexts: Contexts, downloading: bool = True) -> None:
    """Without `downloading`, a system whose files are not here yet is passed over, and has no provenance."""
    plan, variants, problems = contexts.plan, contexts.plan.variants, list[Problem]()
    trials = ((name, trial) for name in plan.systems for trial in variants.known_trials(name))
    checks = [(name, partial(check, contexts, name, trial)) for name, trial in trials]
    checks += [(measure_name(one), partial(_check_measure, contexts, one)) for one in plan.measures]
    for owner, run in checks:
        try:
            with contexts.working_on(owner):
                run()
        except InputError as error:
            problems += error.problems
        except UnavailableError:
            if downloading:
                raise
    if problems:
        raise InputError(*problems)
    plan.provenance |= {name: variants.provenance(name) for name in plan.systems if variants.ready(name)}


def check(contexts: Contexts, name: str, trial: Trial | None) -> None:
    plan = contexts.plan
    variant = plan.variants.get(name, trial)
    system = variant.system
    plan.check(name, variant)
    provenance = system.preflight(plan.data, plan.splits(name), contexts.of(name, variant))
    provenance |= {"distil": system.distil.version} if system.distil else {}
    if queries := contexts.reader(system).queries:
        from harness.data import passages

        if not all(map(passages.stems, queries.values())):
            message = (
                "passages are chosen by the words of the question, and it has none to look for. Write a `question`."
            )
            raise InputError.under("passages", message=message)
        provenance |= {"passages": {"version": passages.VERSION, "queries": dict(queries)}}
    if (salt := contexts.runtime.checkout.salt) and is_plugin(system):
        provenance |= {"salt": salt}
    variant.provenance = provenance | plugin_provenance(system, plan.card.folders)


def _check_measure(contexts: Contexts, name: str) -> None:
    plan, owner = contexts.plan, measure_name(name)
    measure = plan.measures[name]
    plan.provenance[owner] = measure.preflight(contexts.of(owner)) | plugin_provenance(measure, plan.card.folders)
