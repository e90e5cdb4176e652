name: demo
version: 1
description: A tour on 108 synthetic, model-labelled abstracts. It needs no key and no data download.
ranked: false
question: Does this abstract report a randomised controlled trial in humans?

dataset:
  splits:
    train: demo/train.csv
    validation: demo/validation.csv
    test: demo/test.csv
  id: id
  text: [title, abstract]
  label: design
  positive: [rct]

systems:
  tfidf: {kind: baseline}
  minilm:
    kind: encoder
    model: sentence-transformers/all-MiniLM-L6-v2
    train: {epochs: 8, learning_rate: 1.0e-4, batch_size: 8}
  classifier:
    kind: llm
    model: hf/HuggingFaceTB/SmolLM2-360M-Instruct
    threshold: {maximise: mcc}
  verifier: {extends: classifier, verifies: minilm}

metrics: [mcc, sensitivity, specificity, auroc]
