"""Runs in rakun2's own environment for benchmarks/distillation.py: a job as JSON in, keywords and CPU time out."""

import json
import sys
import time

from rakun2 import RakunKeyphraseDetector

job = json.load(sys.stdin)
settings = {"num_keywords": job["keywords"], "merge_threshold": 1.1, "alpha": 0.3, "token_prune_len": 3}
if "stopwords" in job:
    settings["stopwords"] = job["stopwords"]
shared = RakunKeyphraseDetector(dict(settings))
shared.find_keywords(max(job["texts"], key=len), "string")  # It imports scipy on first use.

started, found = time.process_time(), []
for text in job["texts"]:
    detector = shared if job["reuse"] else RakunKeyphraseDetector(dict(settings))
    found.append([phrase for phrase, _ in detector.find_keywords(text, "string")])
print(json.dumps({"seconds": time.process_time() - started, "keywords": found}))
