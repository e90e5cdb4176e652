"""Explanations from masking alone: SHAP's partition explainer (Owen values), occlusion and LIME."""

from collections.abc import Sequence

import numpy as np

from harness.explain.engine import Engine, Masks, generator
from harness.stats.answers import Floats

Groups = Sequence[Sequence[int]]
_KERNEL_WIDTH = 0.25
_BATCH = 6  # What shap's text masker comes to. The size changes which groups are split first, and so the values.


def owen_values(engine: Engine, calls: int, seed: int) -> Floats:
    """They sum to the log odds of the text less those of the text with every token masked."""
    from shap import PartitionExplainer
    from shap.maskers import Masker, Text

    if engine.size == 1:
        return np.diff(engine.log_odds(engine.masks([[0], []])))

    class Tokenized(Text):  # type: ignore[misc]
        def token_segments(self, _: str) -> tuple[list[str], range]:
            """A space after each keeps shap from deciding for itself which tokens continue a word."""
            return [f"{token} " for token in engine.tokenized.tokens], range(engine.size)

    class Hidden(Masker):  # type: ignore[misc]
        """Hands the mask itself to the model function. Special tokens are not features, so they get no credit."""

        shape, clustering = (1, engine.size), Tokenized().clustering(engine.tokenized.text)

        def __call__(self, kept: Masks, _: Floats) -> tuple[Masks]:
            return (~kept[None],)

    state = np.random.get_state()  # shap breaks ties with NumPy's global generator.
    try:
        explainer = PartitionExplainer(lambda masks: engine.log_odds(masks.astype(bool)), Hidden())
        np.random.seed(seed)
        # It asks in pairs, and would go one over an odd limit.
        found = explainer(np.zeros((1, engine.size)), max_evals=calls - calls % 2, batch_size=_BATCH, silent=True)
    finally:
        np.random.set_state(state)
    return np.asarray(found.values[0])


def occlusion(engine: Engine, calls: int) -> Floats:
    """The fall in log odds when a token alone is masked. With too few calls, neighbours are masked together."""
    groups = [part.tolist() for part in np.array_split(np.arange(engine.size), min(engine.size, calls - 1))]
    odds = engine.log_odds(engine.masks([[], *groups]))
    return _shared(engine, groups, odds[0] - odds[1:])


def lime(engine: Engine, words: Groups, calls: int, seed: int) -> Floats:
    """A weighted ridge regression of the probability on which of `words` are present. Other tokens get zero.

    The sampling, kernel and penalty are the lime package's for text. Every word keeps its weight, not only ten.
    """
    from sklearn.linear_model import Ridge

    if not words:
        return np.zeros(engine.size)
    random = generator(engine.tokenized, "lime", seed)
    removed = np.append(0, random.integers(1, len(words), size=calls - 1, endpoint=True))
    absent = random.random((calls, len(words))).argsort(axis=1) < removed[:, None]
    probabilities = engine.probabilities(absent @ engine.masks(words))
    distance = 1 - np.sqrt(1 - removed / len(words))  # The cosine distance from the whole text.
    closeness = np.exp(-((distance / _KERNEL_WIDTH) ** 2) / 2)
    return _shared(engine, words, Ridge(alpha=1).fit(1.0 - absent, probabilities, closeness).coef_)


def _shared(engine: Engine, groups: Groups, values: Floats) -> Floats:
    attributions = np.zeros(engine.size)
    for group, value in zip(groups, values, strict=True):
        attributions[list(group)] = value / len(group)
    return attributions
