# Flags the randomised trials in a search's results, erring towards flagging too many:
#
#   harness predict rct-screening pubmed.txt --sort --out screened.xlsx
extends: rct-detection
name: rct-screening
version: 1
description: The task of rct-detection, with thresholds fitted for 99% recall, for screening new search results.

systems:
  tfidf: {threshold: {sensitivity: 0.99}}
  minilm: {threshold: {sensitivity: 0.99}}

metrics: [sensitivity, specificity, auroc, wss@95]
