"""Metrics by name: `METRIC`, then `@SETTING` if it takes one, then `/CLASS` for one class against the rest."""

from dataclasses import replace

from harness.core.registry import Registry
from harness.metrics import extraction, faithfulness
from harness.metrics.base import Metric

METRICS = Registry(
    "metric",
    "harness.metrics",
    {
        "mcc": "harness.metrics.labels:MCC",
        "sensitivity": "harness.metrics.proportions:SENSITIVITY",
        "recall": "harness.metrics.proportions:SENSITIVITY",
        "specificity": "harness.metrics.proportions:SPECIFICITY",
        "accuracy": "harness.metrics.proportions:ACCURACY",
        "precision": "harness.metrics.proportions:PRECISION",
        "nnr": "harness.metrics.proportions:NUMBER_NEEDED_TO_READ",
        "f1": "harness.metrics.labels:F1",
        "macro-f1": "harness.metrics.labels:MACRO_F1",
        "kappa": "harness.metrics.labels:KAPPA",
        "wss": "harness.metrics.work_saved:WSS",
        "auroc": "harness.metrics.scores:AUROC",
        "average-precision": "harness.metrics.scores:AVERAGE_PRECISION",
        "brier": "harness.metrics.scores:BRIER",
        **extraction.METRICS,
        **faithfulness.METRICS,
    },
)


def find_metric(name: str) -> Metric:
    """Raises ValueError, with the remedy, for a name that is not a metric."""
    whole, slash, of_class = name.partition("/")
    base, at, setting = whole.partition("@")
    metric: Metric = METRICS.load(base)
    if at:
        metric = metric.at(setting)
    return replace(metric, name=name, of_class=of_class if slash else None)
