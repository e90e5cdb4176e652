extends: cancer-stage
name: distillation
version: 1
description: Whether a pathology report's keywords tell its cancer stage better than as many of its other words.

dataset:
  splits:
    train: null
    test:  # Both published files, cross-validated.
      - url: https://raw.githubusercontent.com/rachitsaluja/PathRep-Bench/c2034c4e903e5cfdff2cf9683901a7ab9c699d07/data/val.csv
        sha256: e4ad01db71cf74dfd0b6c3ad6af2df5ec89c9468356ee559d1140745f5ab2634
      - url: https://raw.githubusercontent.com/rachitsaluja/PathRep-Bench/c2034c4e903e5cfdff2cf9683901a7ab9c699d07/data/test.csv
        sha256: 2ebf4aaab8ce13aea3a8c44e3f1255db45e4718713399500ffe2fae7d4a40b6b
  folds: {k: 5}

systems:
  classifier: null
  tfidf-whole: {kind: baseline}
  tfidf:
    matrix:
      distil: &inputs
        keywords: {}
        paper: {paper: true}
        head: {method: head}  # The raw text, cut to the budget.
        head-and-tail: {method: head-and-tail}
        random: {method: random}
      distil.tokens: [50, 100, 512, 1024]
  minilm-frozen:
    max_tokens: 512
    matrix:
      distil: *inputs
      distil.tokens: [50, 100, 512]
