"""Systems whose outputs are attributions."""

KINDS = {
    "shap": "harness.systems.explainers.classic:Shap",
    "integrated-gradients": "harness.systems.explainers.classic:IntegratedGradients",
    "occlusion": "harness.systems.explainers.classic:Occlusion",
    "lime": "harness.systems.explainers.lime:Lime",
    "reranking": "harness.systems.explainers.reranking:Reranking",
    "llm-explainer": "harness.systems.explainers.llm:LLMExplainer",
    "random-attribution": "harness.systems.explainers.control:Control",
}
