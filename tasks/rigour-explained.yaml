# The design of Zhou 2025, chapter 3, with a random control and occlusion added. Bring your own articles, as for `rigour`:
#
#   harness run rigour-explained --set dataset.source=articles.csv --model NAME/model
#
# The file needs the columns id, title, abstract and rigorous. The study's LLM explainer cost about USD 1 an article.
extends: rigour
name: rigour-explained
version: 2
description: Why BioLinkBERT takes a trial to be rigorous, by SHAP, integrated gradients and an LLM. Bring your own articles.

sample: {by: biolinkbert, per_tenth: 20}

systems:
  classifier-abstract: null
  classifier-full-text: null
  verifier-abstract: null
  verifier-full-text: null
  shap: {kind: shap, explains: biolinkbert, calls: 500}
  integrated-gradients: {kind: integrated-gradients, explains: biolinkbert, steps: 30, baseline: pad}
  llm-index: {kind: llm-explainer, explains: biolinkbert, variant: index}
  llm-token: {kind: llm-explainer, explains: biolinkbert, variant: token, criteria: treatment.yaml}
  occlusion: {kind: occlusion, explains: biolinkbert}

measures:
  masking: {points: all}
  agreement: {with: [shap, integrated-gradients]}

# The study ranked by modified-aopc, which a choice of signs can raise.
metrics: [faithfulness, modified-aopc, positive-aopc, positive-tokens, negative-aopc, negative-tokens, aopc, model-calls,
  pearson@shap, spearman@shap, kendall@shap, wasserstein@shap,
  pearson@integrated-gradients, spearman@integrated-gradients, kendall@integrated-gradients,
  wasserstein@integrated-gradients]
