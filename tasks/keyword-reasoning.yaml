# The design of Miok, Škrlič, Zaharie and Robnik Šikonja (2025), with a judge that sees the note.
# harness run keyword-reasoning --model NAME/model --set measures.rubric.model=NAME/model --limit 20
extends: cancer-stage
name: keyword-reasoning
version: 1
description: Whether an LLM explains a cancer's predicted stage better when it is also given the report's keywords.

systems:
  classifier: null
  minilm-frozen: null
  note: {kind: writer, explains: tfidf, temperature: 0.5, repeats: 5}
  keywords-and-note:
    extends: note
    distil: {keywords: 50, with_note: true}

metrics: [rubric, clarity, relevance, mcc]
