"""A random forest as plain arrays, so that it can be stored without a pickle."""

from collections.abc import Mapping, Sequence

import numpy as np


def fit_forest(
    features: np.ndarray, labels: Sequence[int], classes: int, trees: int, seed: int
) -> dict[str, np.ndarray]:
    """The nodes of all the trees, end to end. A leaf is its own child."""
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(trees, class_weight="balanced", random_state=seed).fit(features, labels)
    grown = [estimator.tree_ for estimator in forest.estimators_]
    sizes = [tree.node_count for tree in grown]
    roots = np.cumsum([0, *sizes[:-1]])

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in grown])

    leaf, offset = joined("children_left") < 0, np.repeat(roots, sizes)
    shares = np.zeros((len(leaf), classes))
    shares[:, forest.classes_] = joined("value")[:, 0]
    return {
        "roots": roots,
        "left": np.where(leaf, np.arange(len(leaf)), joined("children_left") + offset),
        "right": np.where(leaf, np.arange(len(leaf)), joined("children_right") + offset),
        "feature": np.where(leaf, 0, joined("feature")),
        "threshold": joined("threshold"),
        "shares": shares / shares.sum(axis=1, keepdims=True),
        "importance": forest.feature_importances_,
    }


def forest_probabilities(forest: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    features = features.astype(np.float32)  # As scikit-learn saw them when it chose the thresholds.
    rows, nodes = np.arange(len(features))[:, None], np.tile(forest["roots"], (len(features), 1))
    while True:
        goes_left = features[rows, forest["feature"][nodes]] <= forest["threshold"][nodes]
        children = np.where(goes_left, forest["left"][nodes], forest["right"][nodes])
        if np.array_equal(children, nodes):
            return np.asarray(forest["shares"][nodes].mean(axis=1))
        nodes = children
