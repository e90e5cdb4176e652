"""The order in which to read the records that are left, from the decisions so far and a model's scores."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from harness.data.words import words_of
from harness.screen.intake import is_blank

_PAIR_BUCKETS = 4_194_301  # A prime, so that pairs of word numbers spread evenly.


def _ranks(values: Any) -> Any:
    """Twice the mean rank of each, less one. Importing scipy.stats for this would double the time of a first round."""
    ordered = np.sort(values)
    return np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")


class Ranker:
    def __init__(self, articles: Sequence[tuple[str, str]], scores: Sequence[float | None]) -> None:
        """`articles` are titles and abstracts. `scores` are a model's, where it gave one."""
        self._articles, self._scores = articles, np.array(scores, dtype=float)
        self._strata = np.array([is_blank(abstract) for _, abstract in articles]) + 2 * np.isnan(self._scores)

    def order(self, lots: Any, unread: Sequence[int], included: Sequence[int], excluded: Sequence[int]) -> list[int]:
        """The unread records, the likeliest first. A record is its place in `articles`; random `lots` break ties.

        Records without an abstract, or without a score, could sink for that alone, and no test would then see the
        relevant ones among them. So each kind is ranked by itself, and gets its share of every stretch of the order.
        """
        left = np.array(unread, dtype=int)
        learned = self._learned(included, excluded)[left] if included and unread else np.zeros(len(left))
        offsets = np.random.default_rng([len(left), int(lots[0])]).random(4)
        places = np.zeros(len(left))
        for stratum in np.unique(self._strata[left]):
            own = np.flatnonzero(self._strata[left] == stratum)
            merit = _ranks(learned[own]) + _ranks(np.nan_to_num(self._scores[left[own]]))
            best_first = own[np.lexsort((np.asarray(lots)[left[own]], -merit))]
            places[best_first] = (np.arange(len(own)) + offsets[stratum]) / len(own)
        return list(left[np.argsort(places)].tolist())

    def _learned(self, included: Sequence[int], excluded: Sequence[int]) -> Any:
        """A linear SVM's margins; or, until something is excluded, each record's likeness to the included ones."""
        from sklearn.svm import LinearSVC

        features = self._features
        if not excluded or not features.nnz:
            return features @ np.asarray(features[included].sum(axis=0)).ravel()
        svm = LinearSVC(C=0.1, class_weight="balanced", dual=True, tol=0.01, random_state=0)
        svm.fit(features[[*included, *excluded]], [True] * len(included) + [False] * len(excluded))
        return features @ svm.coef_[0].astype(np.float32)

    @cached_property
    def _features(self) -> Any:
        """TF-IDF of words of two or more letters, and of their pairs. Pairing numbers is faster than joining texts."""
        from scipy.sparse import csr_matrix, hstack
        from sklearn.feature_extraction.text import TfidfTransformer

        numbers: dict[str, int] = defaultdict(count(1).__next__)
        tokens, ends = array("q"), [0]
        for article in self._articles:
            tokens.fromlist([numbers[word] for word in words_of(" ".join(article)) if len(word) > 1])
            tokens.append(0)  # The end of a text, so that no pair spans two.
            ends.append(len(tokens))
        words = np.frombuffer(tokens, dtype=np.int64)
        pairs = (words * 1_000_003 + np.roll(words, -1)) % _PAIR_BUCKETS
        parts = [csr_matrix(((words > 0).astype(np.float32), terms, ends)) for terms in (words, pairs)]
        counts = hstack(parts, format="csr")
        counts.sum_duplicates()
        counts.eliminate_zeros()
        shared = np.bincount(counts.indices, minlength=counts.shape[1]) > 1
        return TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, shared]) if shared.any() else counts
