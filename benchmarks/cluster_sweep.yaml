# Short inputs and a balanced training set, so that a trial takes under a minute on one core.
extends: rct-detection
name: cluster-sweep
systems:
  swept:
    kind: encoder
    model: sentence-transformers/all-MiniLM-L6-v2
    max_tokens: 48
    train: {epochs: 1, attention_dropout: 0}
    train_on: {balanced: true}
    threshold: {sensitivity: 0.95}
    sweep:
      over:
        train.learning_rate: [5.0e-5, 2.0e-4]
        train.batch_size: [8, 16]
      metric: specificity@95
