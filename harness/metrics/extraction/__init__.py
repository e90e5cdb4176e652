"""Metrics of extracted fields and written text."""

METRICS: dict[str, str] = {}
