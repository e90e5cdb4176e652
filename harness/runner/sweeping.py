"""The job that runs other jobs: a sweep's trials, and the choice among them."""

from collections.abc import Sequence
from typing import Any

from harness.card.sweeps import choosing_metric
from harness.core.errors import InputError
from harness.core.files import digest
from harness.metrics.base import Metric
from harness.runner.choosing import Choice, Scored, choose, merit, score
from harness.runner.examples import check_examples, examples_of, in_fold
from harness.runner.jobs import Jobs
from harness.runner.plan import Choose, Job, Predict
from harness.runner.search import search
from harness.runner.workers import PendingError
from harness.systems.sweep import Trial

_DIVERGED = ("train", "learning_rate")


class Sweeping(Jobs):
    _searches_on = False
    """Whether a search continues past trials whose answers could not be had."""

    def _check(self, name: str, trial: Trial | None) -> None:
        """The preflight of a system, or of one of its trials."""
        variant, jobs = self.variants.get(name, trial), [job for job in self.plan.jobs if job.system == name]
        system, task = variant.system, self.data.task
        for job in jobs if trial is None else [*jobs, *self._trial_jobs(jobs, trial)]:
            check_examples(job, variant, self._rule(name), self.data)
        splits: set[str] = {job.split for job in jobs if isinstance(job, Predict)}
        if trial is not None:
            splits.add("validation")
            if misfit := self._metric(name).misfit(task.classes, task.binary, task.fields):
                raise InputError.under("sweep", "metric", message=misfit)
        distilling = {"distil": system.distil.version} if system.distil else {}
        with self.workers.device_for(system):
            variant.provenance = system.preflight(self.data, splits, self._context_of(name, variant)) | distilling

    def _metric(self, name: str) -> Metric:
        return choosing_metric(self.card.systems[name], self.card.metrics)

    def _jobs_of(self, job: Choose, trial: Trial) -> tuple[Predict, list[Job]]:
        system = self.variants.get(job.system, trial).system
        return job.jobs_of(trial, system, tuned=not self._metric(job.system).needs_scores)

    def _trial_jobs(self, jobs: Sequence[Job], trial: Trial) -> list[Job]:
        return [own for job in jobs if isinstance(job, Choose) for own in self._jobs_of(job, trial)[1]]

    def _run_job(self, job: Job) -> None:
        if not isinstance(job, Choose):
            return super()._run_job(job)
        with self._placing(job.system):
            self._found.choices[job.lane] = self._choose(job)
        return self._found.done.add(job)

    def _choose(self, job: Choose) -> Choice:
        """Scores are kept, so after a PendingError the search comes back to the same trials at once."""
        sweep, metric = self.card.systems[job.system].sweep, self._metric(job.system)
        assert sweep
        scores: dict[Trial, Scored] = {}

        def merits(trials: Sequence[Trial]) -> list[float | None] | None:
            found = {trial: self._scored(job, trial) for trial in trials}
            scores.update((trial, scored) for trial, scored in found.items() if scored)
            if not all(found.values()):
                raise PendingError
            stop = any(scored.unfinished for scored in scores.values()) and not self._searches_on
            return None if stop else [merit(metric, scores[trial]) for trial in trials]

        whole = [key for key, value in self.variants.known(job.system)[0].values.items() if isinstance(value, int)]
        search(sweep, whole, merits)
        if reason := next((scored.note for scored in scores.values() if scored.unfinished), None):
            return Choice(self._stand_in(job, list(scores)), failure=f"its sweep could not finish: {reason}")
        facts = {trial: self._facts(job, trial) for trial in scores}
        return choose(metric, scores, facts, len(examples_of(job.on, self.data)))

    def _stand_in(self, job: Choose, trials: list[Trial]) -> Trial:
        return trials[0]

    def _scored(self, job: Choose, trial: Trial) -> Scored | None:
        """None while it is under way elsewhere."""
        lane = job.system, job.fold, trial
        if lane not in self._found.scores:
            try:
                self._found.scores[lane] = scored = self._try(job, trial)
            except PendingError:
                return None
            said = scored.note if scored.value is None else f"{self._metric(job.system).name} {scored.value:.3f}"
            self._progress.note(f"{self.variants.get(job.system, trial).name}{in_fold(job.fold)}: {said}")
        return self._found.scores[lane]

    def _try(self, job: Choose, trial: Trial) -> Scored:
        variant, (on, jobs) = self.variants.get(job.system, trial), self._jobs_of(job, trial)
        if variant.provenance is None and self.variants.ready(job.system):  # One that a Bayesian search has picked.
            self._check(job.system, trial)
        # A search may well reach a learning rate that is too high. That ends the trial only, and is remembered.
        diverged = digest("diverged", variant.identity, self.data.hash, job.fold)
        try:
            if reason := self.cache.get(diverged):
                return Scored(None, reason)
            self._run_all(jobs)
        except InputError as error:
            if error.problems[0].key[-2:] != _DIVERGED:
                raise
            self.cache.put("prediction", [(diverged, error.problems[0].message)])
            return Scored(None, error.problems[0].message)
        if not self._found.done.issuperset(jobs):
            return Scored(None, "not computed yet", unfinished=True)
        examples, metric = examples_of(on, self.data), self._metric(job.system)
        return score(metric, self._measured(on), examples, self.data.task, variant.system.GIVES)

    def _facts(self, job: Choose, trial: Trial) -> dict[str, Any]:
        variant, on = self.variants.get(job.system, trial), self._jobs_of(job, trial)[0]
        artefact = self._found.artefacts.get(on.fit) if on.fit else None
        shared = self.variants.get(job.system).provenance or {}
        own = {key: value for key, value in (variant.provenance or {}).items() if key not in shared}
        facts = {"hash": artefact and artefact.hash, "provenance": own}
        return {"settings": variant.values} | {name: fact for name, fact in facts.items() if fact}
