"""Metrics of attributions."""

METRICS = {
    "modified-aopc": "harness.metrics.faithfulness.curves:MODIFIED_AOPC",
    "positive-aopc": "harness.metrics.faithfulness.curves:POSITIVE_AOPC",
    "negative-aopc": "harness.metrics.faithfulness.curves:NEGATIVE_AOPC",
    "aopc": "harness.metrics.faithfulness.curves:AOPC",
    "comprehensiveness": "harness.metrics.faithfulness.curves:COMPREHENSIVENESS",
    "sufficiency": "harness.metrics.faithfulness.curves:SUFFICIENCY",
    "deletion-auc": "harness.metrics.faithfulness.curves:DELETION_AUC",
    "positive-tokens": "harness.metrics.faithfulness.counts:POSITIVE_TOKENS",
    "negative-tokens": "harness.metrics.faithfulness.counts:NEGATIVE_TOKENS",
    "model-calls": "harness.metrics.faithfulness.counts:MODEL_CALLS",
    "pearson": "harness.metrics.faithfulness.agreement:PEARSON",
    "spearman": "harness.metrics.faithfulness.agreement:SPEARMAN",
    "kendall": "harness.metrics.faithfulness.agreement:KENDALL",
    "wasserstein": "harness.metrics.faithfulness.agreement:WASSERSTEIN",
}
