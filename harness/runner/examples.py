"""The labelled items that each job works on, and whether they are enough for it."""

from harness.core.errors import InputError, count
from harness.core.files import digest
from harness.core.items import Labelled
from harness.data.dataset import Dataset
from harness.data.rows import join_text
from harness.runner.plan import Choose, Fit, Job, Predict, Tune
from harness.runner.variants import Variant
from harness.systems.threshold import Threshold

_REMEDY = "Add items of each class; those that are also in a later split are left out."


def examples_of(job: Predict, data: Dataset) -> list[Labelled]:
    partition = data.partitions[job.fold or 0]
    if job.split == "validation":
        return data.sample(partition.validation, job.sample)
    return data.test if job.fold is None else partition.test


def training_of(job: Fit, variant: Variant, data: Dataset) -> tuple[list[Labelled], list[Labelled]]:
    """The items to learn from, and those to stop training by."""
    partition, system = data.partitions[job.fold or 0], variant.system
    train = partition.train + partition.validation if job.with_validation else partition.train
    if system.train_on:  # Words are counted before any distilling, which would make every text short.
        train = system.train_on.take(train, lambda item: join_text(item.fields, variant.columns))
    return train, partition.validation if system.needs_validation and not job.with_validation else []


def content(example: Labelled) -> str:
    return digest(example.item.text, example.gold, *example.extract.items())


def check_examples(job: Job, variant: Variant, rule: Threshold | None, data: Dataset) -> None:
    where = "" if job.fold is None else f" of fold {job.fold}"
    if isinstance(job, Fit) and variant.system.trains:
        train, validation = training_of(job, variant, data)
        if not train and not data.task.classes:
            raise InputError(f"the training split{where} is empty. Add items that are in no later split.")
        if data.task.classes and len({example.gold for example in train}) < 2:
            size = count(len(train), "item")
            raise InputError(f"the training split{where} has {size} and lacks two classes. {_REMEDY}")
        if variant.system.needs_validation and not validation:
            raise InputError(f"the validation split{where} is empty. {_REMEDY}")
    elif isinstance(job, Tune | Choose):
        validation, key = examples_of(job.on, data), "threshold" if isinstance(job, Tune) else "sweep"
        if len({example.gold for example in validation}) < (2 if data.task.classes else 1):
            fault = "lack one of the classes" if data.task.classes else "are too few"
            raise InputError.under(key, message=f"the validation items{where} {fault}. {_REMEDY}")
        if rule and isinstance(job, Tune):
            rule.check(validation)


def in_fold(fold: int | None) -> str:
    return "" if fold is None else f", fold {fold}"
