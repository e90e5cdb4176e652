"""System kinds by name. Each is a file or a folder, holding its settings and its behaviour."""

from harness.core.registry import Registry
from harness.systems import explainers, own_code

KINDS = Registry(
    "kind",
    "harness.systems",
    {
        "baseline": "harness.systems.baseline:Baseline",
        "estimator": "harness.systems.estimator:Estimator",
        "encoder": "harness.systems.encoder:Encoder",
        "llm": "harness.systems.llm.classifier:LLM",
        "imported": "harness.systems.imported:Imported",
        "ensemble": "harness.systems.ensemble:Ensemble",
        "stored": "harness.leaderboard.stored:StoredEntry",
        "cascade": "harness.systems.cascade:Cascade",
        "entailment": "harness.systems.entailment:Entailment",
        "similarity": "harness.measures.similarity:Similarity",
        **own_code.KINDS,
        "extractor": "harness.systems.llm.extractor:Extractor",
        "trivial-extractor": "harness.systems.baseline:TrivialExtractor",
        "imported-fields": "harness.systems.imported:ImportedFields",
        "writer": "harness.systems.llm.writer:Writer",
        **explainers.KINDS,
    },
)
