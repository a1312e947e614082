"""Fits a classifier's weights to labelled outputs, with scikit-learn."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from judgekit_core import Example, InputError
from judgekit_judges.distill.contradictions import REASONS, contradictions
from judgekit_judges.distill.corruptions import denied, has_reference, negated, renumbered
from judgekit_judges.distill.features import WORD, Features, Reading, features, read
from judgekit_judges.distill.model import Linear, Weights, keys, question_key

MIN_OF_EACH = 10
"""The fewest passes, and the fewest failures, to train on."""
MAX_WORDS = 2000
MIN_WORD_COUNT = 3
FOLDS = 5
PENALTIES = ((0.05, 1.0), (0.1, 5.0), (1.0, 5.0))
"""What cross-validation chooses from: scikit-learn's C, and the scale of a word's feature."""
TOLERANCE = 1.1
"""The strongest penalty with a loss within this factor of the lowest is used: losses are noisy."""
WORDINGS = ("It is not {}.", "It is false that {}.", "{} is wrong.", "{}. That is not true.")
"""The denials that training sees. The `corruption` probe has others."""


@attrs.frozen
class Trained:
    """The weights, and the verdict on each item from a model that did not see its question."""

    weights: Weights
    held_out: list[bool]
    groups: list[str]


def train(
    examples: Sequence[Example],
    labels: Sequence[bool],
    extra: Sequence[Features] = (),
    *,
    corruptions: bool = True,
) -> Trained:
    """Fit a classifier to the examples' outputs. `extra` has each one's pretrained features."""
    passes = sum(labels)
    if min(passes, len(labels) - passes) < MIN_OF_EACH:
        raise InputError(
            f"training needs at least {MIN_OF_EACH} passes and {MIN_OF_EACH} failures, and there "
            f"are {passes:,} and {len(labels) - passes:,}. Label more items; about 300 work well."
        )
    readings = [read(example.output or "", example) for example in examples]
    rows = [features(r) | (extra[n] if extra else {}) for n, r in enumerate(readings)]
    questions = _questions(examples)
    groups = [e.cluster or q or e.id for e, q in zip(examples, questions, strict=True)]
    y = np.array(labels, dtype=bool)
    design = _Design.of(rows)
    folds = _folds(y, groups)
    losses = {each: design.loss(y, folds, each) for each in PENALTIES}
    penalty = next(each for each in PENALTIES if losses[each] <= TOLERANCE * min(losses.values()))
    signs = [
        _signs(example, reading) if corruptions and label and has_reference(example) else None
        for example, reading, label in zip(examples, readings, labels, strict=True)
    ]

    def fitted(part: Any) -> Weights:
        consistency = _consistency([each for n in part if (each := signs[n])])
        return Weights(overlap=design.linear(y, part, penalty), consistency=consistency)

    held_out = [False] * len(y)
    for seen, unseen in folds:
        model = fitted(seen)
        for n in unseen:
            held_out[n] = bool(model.predict(readings[n], rows[n]).passed)
    known = {key for example in examples for key in keys(example)}.union(filter(None, questions))
    needs: Any = tuple(f for f in ("expected", "context") if all(getattr(r, f) for r in readings))
    weights = attrs.evolve(
        fitted(np.arange(len(y))), needs=needs, trained_on=" ".join(sorted(known))
    )
    return Trained(weights, held_out, groups)


def _questions(examples: Sequence[Example]) -> list[str | None]:
    """An input that over a tenth of the items share is a standing instruction, not a question."""
    found = [question_key(example) for example in examples]
    counts = Counter(found)
    return [key if 10 * counts[key] <= len(found) else None for key in found]


def _folds(y: Any, groups: Sequence[str]) -> list[tuple[Any, Any]]:
    """Folds that keep a question's outputs together, unless a class would then go missing."""
    if len(set(groups)) >= FOLDS:
        folds = list(StratifiedGroupKFold(FOLDS).split(y, y, groups))
        if all(len(unseen) and 0 < y[seen].sum() < len(seen) for seen, unseen in folds):
            return folds
    return list(StratifiedKFold(FOLDS).split(y, y))


@attrs.frozen
class _Design:
    """The features as a matrix: the measures standardised, then the commonest words."""

    names: list[str]
    measures: Any
    words: Any
    means: Any
    spreads: Any

    @classmethod
    def of(cls, rows: Sequence[Features]) -> "_Design":
        counts = Counter(name for row in rows for name in row)
        measured = sorted(name for name in counts if not name.startswith(WORD))
        common = [
            n for n, count in counts.items() if n.startswith(WORD) and count >= MIN_WORD_COUNT
        ]
        words = sorted(sorted(common, key=lambda name: (-counts[name], name))[:MAX_WORDS])
        values = np.array([[row.get(name, 0.0) for name in measured] for row in rows])
        # The floor keeps a feature that hardly varies here from outweighing the rest elsewhere.
        means, spreads = values.mean(0), np.maximum(values.std(0), 0.1)
        vectorizer = DictVectorizer().fit([dict.fromkeys(words, 1.0)])
        present = vectorizer.transform(rows) if words else sparse.csr_array((len(rows), 0))
        return cls([*measured, *words], (values - means) / spreads, present, means, spreads)

    def fit(self, y: Any, part: Any, penalty: tuple[float, float]) -> tuple[Any, Any]:
        c, word_scale = penalty
        x = sparse.hstack([sparse.csr_array(self.measures), self.words * word_scale]).tocsr()
        # Part of the way to balanced classes, where kappa peaks: a rare failure is still caught.
        rate = y[part].mean()
        balance = {True: (0.5 / rate) ** 0.3, False: (0.5 / (1 - rate)) ** 0.3}
        model = LogisticRegression(C=c, class_weight=balance, max_iter=1000)
        return model.fit(x[part], y[part]), x

    def loss(self, y: Any, folds: Sequence[tuple[Any, Any]], penalty: tuple[float, float]) -> float:
        chances = np.zeros(len(y))
        for seen, unseen in folds:
            model, x = self.fit(y, seen, penalty)
            chances[unseen] = model.predict_proba(x[unseen])[:, 1]
        return float(log_loss(y, chances))

    def linear(self, y: Any, part: Any, penalty: tuple[float, float]) -> Linear:
        model, _ = self.fit(y, part, penalty)
        scales = np.r_[1 / self.spreads, np.full(self.words.shape[1], penalty[1])]
        return Linear(
            round(float(model.intercept_[0]), 4),
            _named(self.names, model.coef_[0] * scales),
            _named(self.names[: len(self.means)], self.means),
        )


def _signs(example: Example, reading: Reading) -> list[set[str]]:
    """The signs of contradiction in a passing output, then in each corruption that shows more."""
    own = contradictions(reading)
    variants = (contradictions(read(text, example)) for text in _corruptions(example))
    return [own, *(signs for signs in variants if signs - own)]


def _corruptions(example: Example) -> Iterator[str]:
    output = example.output or ""
    yield from (denied(output, wording) for wording in WORDINGS)
    rng = random.Random(output)
    yield from filter(None, [negated(output, example), renumbered(output, example, rng)])


def _consistency(signs: Sequence[list[set[str]]]) -> Linear | None:
    """Learns which signs passing outputs also show, and so must be allowed."""
    passing = [each[0] for each in signs]
    corrupted = [variant for each in signs for variant in each[1:]]
    if not corrupted:
        return None
    names = sorted(REASONS)
    # Each sign alone is also a corruption, so that one that no variant happened to show counts.
    rows = [*passing, *corrupted, *({name} for name in names)]
    x = np.array([[name in row for name in names] for row in rows], dtype=float)
    y = np.arange(len(rows)) < len(passing)
    # A missed contradiction costs more than a false alarm.
    model = LogisticRegression(C=30, class_weight={True: 1, False: 3}, max_iter=1000).fit(x, y)
    return Linear(round(float(model.intercept_[0]), 4), _named(names, model.coef_[0]))


def _named(names: Sequence[str], values: Any) -> dict[str, float]:
    return {name: round(float(value), 4) for name, value in zip(names, values, strict=True)}
