"""Metrics of attributions."""

METRICS: dict[str, str] = {}
