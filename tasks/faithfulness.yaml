name: faithfulness
version: 2
description: >-
  How faithfully an explainer accounts for one small encoder on rct-detection. The 50 abstracts are a sample drawn
  across the tenths of the encoder's probability, so they are far less clear-cut than the test split as a whole.
track:
  title: Faithfulness of explanations
  job: Judging and explaining other models
  licence: None stated. The abstracts remain under their publishers' copyright.
  credit: StudyTypeTeller (Ineichen-Group), whose annotators labelled the abstracts under written guidelines.
  datasheet: datasheets/faithfulness.md
  reference: control
  calls: 1000
question: Does this abstract report a randomised controlled trial in humans?

dataset:
  splits:
    test:
      url: https://raw.githubusercontent.com/Ineichen-Group/StudyTypeTeller/66ea171a13bd169b1b1a1611033ea29469a30e4f/data/data_splits_stratified/6-2-2_all_classes_enriched/test.csv
      sha256: 25eadf0094774fbfae67a1b5122a12c5222893ff137e67e6e2db11355724e123
  id: pmid
  text: [title, abstract]
  label: accepted_label
  positive: [Human-RCT-drug-intervention, Human-RCT-non-drug-intervention, Human-RCT-non-intervention]
  # One item from each tenth in turn, in the order of the ids' SHA-256, until there were 50. The middle tenths ran
  # out, so from the lowest the tenths hold 11, 3, 3, 4, 2, 2, 2, 3, 10 and 10.
  where:
    pmid: [
      11379844, 11523839, 12917950, 15323592, 15375100, 16476809, 17018553, 17054228, 18256970, 18586813, 18787971,
      19491314, 20070414, 21714358, 21873835, 21885540, 22399019, 23318473, 23629739, 23943341, 24656518, 24697248,
      26166654, 27692730, 28063795, 29040911, 2956306, 30468246, 31404565, 31564448, 3268267, 33273050, 33789074,
      34477852, 34569865, 35049207, 35288967, 37495977, 6380301, 7732774, 8422739, 8510058, 9141543, 9339867,
      rayyan-1270387303, rayyan-1270387355, rayyan-1270389269, rayyan-1277750295, rayyan-1277755883,
      rayyan-1277756067
    ]

systems:
  minilm-2:
    kind: encoder
    description: >-
      The first two of MiniLM's six layers, with a low-rank adapter and a head trained on rct-detection.
      On all 534 test items its MCC is 0.677 and its AUROC 0.981.
    model: sentence-transformers/all-MiniLM-L6-v2@1110a243fdf4706b3f48f1d95db1a4f5529b4d41
    layers: 2
    adapter:
      path: faithfulness/adapter.safetensors
      sha256: 6cd0f2cb7f628d72c4b7968af56037c1187f6289cae270dacbb21b3d6e6b8cc6
    max_tokens: 256
    too_long: cut
    precision: fp32  # So that every entry is measured alike, on any processor.

  shap: {kind: shap, explains: minilm-2, calls: 1000}
  integrated-gradients: {kind: integrated-gradients, explains: minilm-2}
  occlusion: {kind: occlusion, explains: minilm-2, calls: 1000}
  lime: {kind: lime, explains: minilm-2, calls: 1000}
  focused-lime: {extends: lime, focus: {keyphrases: 10}}
  reranking: {kind: reranking, explains: minilm-2, calls: 100}
  control: {kind: random-attribution, explains: minilm-2, matches: shap}

measures:
  masking: {points: all}

metrics: [faithfulness, modified-aopc, model-calls, positive-aopc, positive-tokens, negative-aopc, negative-tokens,
  aopc, comprehensiveness, sufficiency, deletion-auc]
