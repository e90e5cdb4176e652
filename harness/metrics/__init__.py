"""Metrics by name: `METRIC`, then `@SETTING` if it takes one, then `/CLASS` for one class against the rest.

A module anywhere in this package adds metrics by holding them, by name, in a dictionary called `METRICS`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from harness.core.registry import Registry
from harness.metrics.base import Metric


class _BuiltIn(Mapping[str, Metric]):
    """Imports modules only until one has the name."""

    def __getitem__(self, name: str) -> Metric:
        for metrics in map(_metrics_in, _modules()):
            if name in metrics:
                return metrics[name]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for module in _modules() for name in _metrics_in(module))

    def __len__(self) -> int:
        return sum(1 for _ in self)


@cache
def _modules() -> list[str]:
    """The metrics of labels come first and those in folders last, so that a usual card loads few of them."""
    here = Path(__file__).parent
    files = [file.relative_to(here).with_suffix("").parts for file in here.rglob("[a-z]*.py")]
    files.sort(key=lambda parts: (parts != ("labels",), len(parts), parts))
    return [".".join((__name__, *parts)) for parts in files]


@cache
def _metrics_in(module: str) -> Mapping[str, Metric]:
    return getattr(import_module(module), "METRICS", {})


METRICS = Registry("metric", "harness.metrics", _BuiltIn())


def find_metric(name: str) -> Metric:
    """Raises ValueError, with the remedy, for a name that is not a metric."""
    whole, slash, of_class = name.partition("/")
    base, at, setting = whole.partition("@")
    metric: Metric = METRICS.load(base)
    title = f"{metric.title or base}{at}{setting}" + (f" for {of_class}" if slash else "")
    if at:
        metric = metric.at(setting)
    return replace(metric, name=name, title=title, of_class=of_class if slash else None)
