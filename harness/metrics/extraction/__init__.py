"""Metrics of extracted fields and of written text."""

METRICS: dict[str, str] = {
    "rouge1": "harness.metrics.extraction.fields:ROUGE1",
    "rouge2": "harness.metrics.extraction.fields:ROUGE2",
    "rougeL": "harness.metrics.extraction.fields:ROUGE_L",
    "checked-rouge1": "harness.metrics.extraction.fields:CHECKED_ROUGE1",
    "exact-match": "harness.metrics.extraction.fields:EXACT_MATCH",
    "numeric-match": "harness.metrics.extraction.fields:NUMERIC_MATCH",
    "bertscore": "harness.metrics.extraction.fields:BERTSCORE",
    "judge": "harness.metrics.extraction.fields:JUDGE",
    "changed-facts": "harness.metrics.extraction.fields:CHANGED_FACTS",
    "presence-sensitivity": "harness.metrics.extraction.fields:PRESENCE_SENSITIVITY",
    "presence-specificity": "harness.metrics.extraction.fields:PRESENCE_SPECIFICITY",
    "hallucination-rate": "harness.metrics.extraction.fields:HALLUCINATION_RATE",
    "rubric": "harness.metrics.extraction.rubric:RUBRIC",
    "clarity": "harness.metrics.extraction.rubric:CLARITY",
    "relevance": "harness.metrics.extraction.rubric:RELEVANCE",
}
