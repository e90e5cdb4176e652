"""Simple systems that a model has to beat: regressions, a dictionary, the majority class and a trivial extractor."""

import base64
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from harness.core.description import Description
from harness.core.errors import InputError, Problem
from harness.core.field_values import as_stated
from harness.core.items import Item, Labelled, Output, Shape
from harness.core.labels import Answer, Task
from harness.data.dataset import Dataset
from harness.data.passages import stems
from harness.data.settings import DatasetSettings
from harness.data.words import words_of
from harness.systems.base import System, Upstream
from harness.systems.context import Artefact, Context
from harness.systems.heads import Targets, outputs_of, save_commonest, targets
from harness.systems.settings.model_name import HubModel
from harness.systems.settings.too_long import Window, windows_provenance

MAX_FEATURES = 200_000
_WHAT = {
    "tfidf": "a logistic regression on TF-IDF weights of words and word pairs",
    "words": "a logistic regression with an L1 penalty on which words occur",
    "stems": "a logistic regression on which word stems and pairs of them occur",
    "embeddings": "a logistic regression on frozen embeddings",
    "dictionary": "a baseline that looks for the training items' entities in the text",
    "majority": "a baseline that always gives the commonest training label",
}
_DEFAULT_C = {"words": 0.1, "stems": 0.03}
_DICTIONARIES = "dictionaries.json"
_WEAKER = 10  # How often an L1 penalty that leaves no word at all is halved.
_LONGEST_ENTITY = 8  # In words.
Dictionary = dict[str, str]
"""For each entity's words, in lower case, how the training items write it."""
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+(?![a-z\d])|(?<=[。？！])|\n")


class Baseline(System):
    runs_remotely: ClassVar[bool] = True
    answers_questions: ClassVar[bool] = True

    kind: Literal["baseline"] = "baseline"
    model: HubModel | None = None
    """The encoder whose frozen, mean-pooled embeddings feed the logistic regression."""
    method: Literal["tfidf", "words", "stems", "dictionary", "majority", "embeddings"] = Field(
        default_factory=lambda given: "embeddings" if given.get("model") else "tfidf"
    )
    """Default: embeddings with a `model`, and otherwise tfidf. `words` suits long texts, and `stems` passages."""
    max_tokens: int = Field(512, ge=8)
    """For embeddings: the most that the encoder reads at once."""
    too_long: Literal["windows", "cut"] = "windows"
    """For embeddings: a longer text is read in windows, which are averaged, or it is truncated (`cut`)."""
    c: float = Field(10, gt=0)
    """The regression's inverse regularisation strength. For `words` the default is 0.1, and for `stems` 0.03."""

    @model_validator(mode="after")
    def _default_c(self) -> Self:
        if "c" not in self.model_fields_set and self.method in _DEFAULT_C:
            vars(self)["c"] = _DEFAULT_C[self.method]  # It stays unset, so that a sweep over `method` chooses anew.
        return self

    @property
    def trains(self) -> bool:
        return True

    @property
    def window(self) -> Window | None:
        return Window(self.model, self.max_tokens) if self.model else None

    def describe(self) -> Description:
        return super().describe().model_copy(update={"what": _WHAT[self.method], "role": "baseline"})

    def problems(self, dataset: DatasetSettings) -> Iterator[Problem]:
        yield from super().problems(dataset)
        if (self.method == "embeddings") != (self.model is not None):
            yield Problem("`method: embeddings` and `model` go together. Give both, or neither.", key=("method",))
        if self.method == "dictionary" and not any(one.entities for one in (dataset.questions or {}).values()):
            yield Problem("a dictionary answers only questions with `entities: true`. Use tfidf.", key=("method",))

    def preflight(self, data: Dataset, splits: set[str], context: Context) -> dict[str, Any]:
        if self.model is None:
            return {}
        device = context.runtime.device()
        return {
            "revision": self.model.weights(context.runtime).revision,
            "device": device.name,
            "precision": device.precision,
            **windows_provenance(self.too_long),
        }

    def fit(
        self, train: Sequence[Labelled], validation: Sequence[Labelled], folder: Path, context: Context
    ) -> dict[str, Any]:
        heads = list(targets(context.task, train))
        save_commonest(context.task, train, folder)
        if self.method == "dictionary":
            names = [question.name for question in context.task.questions if question.kind == "entities"]
            (folder / _DICTIONARIES).write_text(json.dumps({name: learn_dictionary(name, train) for name in names}))
        if self.method in ("dictionary", "majority") or not heads:
            shares = list(map(_shares, heads))
            return {"shares": shares if context.task.several else shares[0]}
        (texts, blocks), arrays = _texts(context.task, [example.item for example in train]), {}
        if self.method == "embeddings":
            context.progress.start(f"{context.name}: embedding the training items", len(texts))
            features = self._embed(texts, context)[0]
        else:
            features, arrays["idf"] = self._fit_terms(texts, len(train), folder)
        fitted = (self._fit_head(features[blocks[head.question]], head) for head in heads)
        weights, bias = map(np.concatenate, zip(*fitted, strict=True))
        np.savez(folder / "head.npz", allow_pickle=False, weights=weights, bias=bias, **arrays)
        return {"training_items": len(train), "features": features.shape[1]}

    def _fit_head(self, features: Any, gold: Targets) -> tuple[np.ndarray, np.ndarray]:
        """One row for every class, so that a softmax serves two classes, many, and those that training lacked."""
        from sklearn.linear_model import LogisticRegression
        from threadpoolctl import threadpool_limits

        weights, bias = np.zeros((len(gold.head.classes), features.shape[1])), np.full(len(gold.head.classes), -np.inf)
        bias[gold.labels or 0] = 0
        if len(seen := sorted(set(gold.labels))) < 2:
            return weights, bias
        fitted, features = seen[1:] if len(seen) == 2 else seen, features[gold.rows]
        with threadpool_limits(1, "blas"):  # Or the last digits would depend on how many cores there are.
            if self.method == "words":
                for at in fitted:
                    weights[at], bias[at] = _lasso(features, np.equal(gold.labels, at), self.c)
            else:
                regression = LogisticRegression(C=self.c, class_weight="balanced", max_iter=2000)
                regression.fit(features, gold.labels)
                weights[fitted], bias[fitted] = regression.coef_, regression.intercept_
        return weights, bias

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        texts, blocks = _texts(context.task, batch)
        long = [False] * len(texts)
        if (shares := artefact.details.get("shares")) is not None:
            probabilities = [[own] * len(batch) for own in (shares if context.task.several else [shares])]
            context.progress.advance(len(batch))
        elif self.method == "embeddings":
            context.progress.advance(len(batch) - len(texts))  # The bar counts items.
            features, long = self._embed(texts, context)
            probabilities = _apply_heads(artefact, features, blocks, context)
        else:
            probabilities = _apply_heads(
                artefact, self._fitted_terms(artefact, context).transform(texts), blocks, context
            )
            context.progress.advance(len(batch))
        outputs = outputs_of(context.task, batch, probabilities, artefact.folder)
        if self.method == "dictionary":
            dictionaries = json.loads((artefact.folder / _DICTIONARIES).read_text())
            for item, output in zip(batch, outputs, strict=True):
                found = {name: Answer(look_up(own, item.text_for(name))) for name, own in dictionaries.items()}
                output.set_answers((output.answers or {}) | found)
        for at, output in enumerate(outputs):
            output.flags += [self.too_long] if any(long[at :: len(batch)]) else []
        return outputs

    def _embed(self, texts: list[str], context: Context) -> tuple[np.ndarray, list[bool]]:
        """With whether each text is too long. Embeddings are cached by text, so folds and other tasks share them."""
        assert self.model
        weights, device = self.model.weights(context.runtime), context.runtime.device()

        def compute(new: list[str]) -> list[tuple[str, bool]]:
            from harness.models.encoder.inference import Encoder

            if "encoder" not in context.job_state:
                context.job_state["encoder"] = Encoder("AutoModel", weights.folder, device, self.max_tokens)
            encoder = context.job_state["encoder"]
            windows, long = encoder.read(new, self.too_long == "windows")
            rows = encoder.embeddings(windows).numpy().astype("<f4")
            return [
                (base64.b64encode(row.tobytes()).decode(), is_long) for row, is_long in zip(rows, long, strict=True)
            ]

        under = ("embedding", weights.revision, self.max_tokens, device.precision)
        stored = context.cached((*under, *windows_provenance(self.too_long).items()), texts, compute, device.chunk)
        vectors = [np.frombuffer(base64.b64decode(packed), "<f4") for packed, _ in stored]
        return np.array(vectors, dtype=float), [is_long for _, is_long in stored]

    def _vectoriser(self, **options: Any) -> Any:
        from sklearn.feature_extraction.text import TfidfVectorizer

        if self.method == "tfidf":
            return TfidfVectorizer(analyzer=_words_and_pairs, sublinear_tf=True, **options)
        # A word counts as much in an article as in a sentence, since one sentence may be all that matters.
        terms = words_of if self.method == "words" else _stems_and_pairs
        return TfidfVectorizer(analyzer=terms, binary=True, use_idf=False, norm=None, **options)

    def _fit_terms(self, texts: list[str], items: int, folder: Path) -> tuple[Any, np.ndarray]:
        least = 1 if items < 100 else 2 if self.method == "tfidf" else 3
        vectoriser = self._vectoriser(min_df=least, max_features=MAX_FEATURES)
        try:
            features = vectoriser.fit_transform(texts)
        except ValueError:
            raise InputError("the training texts have no words in common to learn from. Check dataset.text.") from None
        (folder / "terms.json").write_text(json.dumps(vectoriser.get_feature_names_out().tolist()))
        return features, vectoriser.idf_ if vectoriser.use_idf else np.ones(0)

    def _fitted_terms(self, artefact: Artefact, context: Context) -> Any:
        """The fitted vectoriser, from its terms and weights. A pickle would run code when it is loaded."""
        if "vectoriser" not in context.job_state:
            vectoriser = self._vectoriser(vocabulary=json.loads((artefact.folder / "terms.json").read_text()))
            if vectoriser.use_idf:
                vectoriser.idf_ = _arrays(artefact, context)["idf"]
            context.job_state["vectoriser"] = vectoriser if vectoriser.use_idf else vectoriser.fit([""])
        return context.job_state["vectoriser"]


def _texts(task: Task, items: Sequence[Item]) -> tuple[list[str], dict[str, slice]]:
    """All that there is to read, and the block of it that each question reads, with a text for every item."""
    names = [question.name for question in task.questions if question.heads]
    if not any(item.passages for item in items):
        return [item.text for item in items], dict.fromkeys(names, slice(None))
    blocks = {name: slice(at * len(items), (at + 1) * len(items)) for at, name in enumerate(names)}
    return [item.text_for(name) for name in names for item in items], blocks


def _with_pairs(words: list[str]) -> list[str]:
    return [*words, *map(" ".join, pairwise(words))]


def _words_and_pairs(text: str) -> list[str]:
    return _with_pairs(words_of(text))


def _stems_and_pairs(text: str) -> list[str]:
    return _with_pairs(stems(text))


def _lasso(features: Any, in_class: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    """One class against the rest. With few items, a penalty that suits hundreds would leave no word to go by."""
    from sklearn.linear_model import LogisticRegression

    # liblinear penalises the intercept too, unless it is scaled up. A text without any chosen word would score 0.5.
    how = {"solver": "liblinear", "intercept_scaling": 20, "class_weight": "balanced", "random_state": 0}
    for halved in range(_WEAKER):
        regression = LogisticRegression(C=c * 2**halved, l1_ratio=1, max_iter=2000, **how).fit(features, in_class)
        if regression.coef_.any():
            break
    return regression.coef_[0], regression.intercept_[0]


def _arrays(artefact: Artefact, context: Context) -> dict[str, np.ndarray]:
    if "arrays" not in context.job_state:
        with np.load(artefact.folder / "head.npz") as stored:
            context.job_state["arrays"] = dict(stored)
    return dict(context.job_state["arrays"])


def _apply_heads(
    artefact: Artefact, features: Any, blocks: dict[str, slice], context: Context
) -> list[list[list[float]]]:
    """Probabilities by head, item and class."""
    from scipy.special import softmax

    arrays, probabilities, end = _arrays(artefact, context), [], 0
    for question in context.task.questions:
        for head in question.heads:
            own = slice(end, end := end + len(head.classes))
            logits = features[blocks[question.name]] @ arrays["weights"][own].T + arrays["bias"][own]
            probabilities.append(softmax(logits, axis=1).tolist())
    return probabilities


def _shares(gold: Targets) -> list[float]:
    counts = Counter(gold.labels)
    return [counts[at] / max(len(gold.labels), 1) for at in range(len(gold.head.classes))]


def learn_dictionary(question: str, examples: Sequence[Labelled]) -> Dictionary:
    """The entities that are gold in at least half of the training texts in which they occur."""
    judged = [example for example in examples if question in example.answers]
    golds = [{" ".join(_folded_words(entity)): entity for entity in example.answers[question]} for example in judged]
    known = {phrase: entity for gold in golds for phrase, entity in gold.items()}
    votes = Counter[str]()
    for example, gold in zip(judged, golds, strict=True):
        words = _folded_words(example.item.text)
        for phrase in {one for at in range(len(words)) for one in _phrases(words, at)} & known.keys():
            votes[phrase] += 1 if phrase in gold else -1
    return {phrase: entity for phrase, entity in known.items() if votes[phrase] >= 0}


def look_up(dictionary: Dictionary, text: str) -> list[str]:
    """Each entity once. Where one lies within another, only the longer counts."""
    words, found, at = _folded_words(text), [], 0
    while at < len(words):
        phrase = next((one for one in _phrases(words, at) if one in dictionary), "")
        found += [dictionary[phrase]] if phrase else []
        at += phrase.count(" ") + 1
    return list(dict.fromkeys(found))


def _folded_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _phrases(words: list[str], start: int) -> Iterator[str]:
    """Those that begin at a word, longest first."""
    return (" ".join(words[start:end]) for end in range(min(start + _LONGEST_ENTITY, len(words)), start, -1))


class TrivialExtractor(System):
    """A baseline extractor."""

    REPORTED: ClassVar[set[str]] = {"answer"}
    output_type: ClassVar[Shape] = "fields"

    kind: Literal["trivial-extractor"] = "trivial-extractor"
    answer: Literal["typical", "first-sentence"] = "typical"
    """For each field: its most typical answer in the training split, or the text's first sentence."""

    @property
    def trains(self) -> bool:
        return self.answer == "typical"

    def fit(
        self, train: Sequence[Labelled], validation: Sequence[Labelled], folder: Path, context: Context
    ) -> dict[str, Any]:
        typical = {name: _typical([as_stated(one.extract[name]) for one in train]) for name in context.task.fields}
        (folder / "typical.json").write_text(json.dumps(typical))
        return {"left_empty": [name for name, answer in typical.items() if not answer]}

    def describe(self) -> Description:
        return super().describe().model_copy(update={"role": "baseline"})

    def predict(self, artefact: Artefact, batch: Sequence[Item], upstream: Upstream, context: Context) -> list[Output]:
        context.progress.advance(len(batch))
        if self.trains:
            typical = json.loads((artefact.folder / "typical.json").read_text())
            return [Output(item.id, fields=dict(typical)) for item in batch]
        firsts = (_SENTENCE_END.split(item.text, maxsplit=1)[0] for item in batch)
        return [
            Output(item.id, fields=dict.fromkeys(context.task.fields, first))
            for item, first in zip(batch, firsts, strict=True)
        ]


def _typical(answers: list[str]) -> str:
    """Nothing, if most are empty; otherwise the one whose words are on average the commonest."""
    words = {answer: set(re.findall(r"\w+", answer.casefold())) for answer in answers if answer}
    if 2 * answers.count("") >= len(answers):
        return ""
    counts = Counter(word for answer in answers if answer for word in words[answer])
    return max(sorted(words), key=lambda one: sum(counts[word] for word in words[one]) / max(len(words[one]), 1))
