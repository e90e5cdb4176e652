# The stored samples beside this card were written by the first release of each format. Never write them again.
name: sample
dataset: {splits: {train: train.csv, test: test.csv}, id: id, text: text, label: design, positive: [rct]}
systems:
  llm: {kind: llm, model: sample/small}
  majority: {kind: baseline, method: majority}
metrics: [mcc, accuracy]
