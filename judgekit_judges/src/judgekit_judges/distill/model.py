"""A trained classifier: its weights, its JSON file, and its prediction for one output."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal

import attrs
import msgspec

from judgekit_core import Example, InputError, Verdict
from judgekit_core.toolkit import (
    PathLike,
    as_text,
    check_format,
    digest,
    encode,
    read_text,
    write_text,
)
from judgekit_judges.distill.contradictions import REASONS, contradictions
from judgekit_judges.distill.features import WORD, Features, Reading, features, read
from judgekit_judges.distill.text import MAX_CHARS

FORMAT_NAME = "judgekit.classifier"
CLASSIFIER_FORMAT = 1
"""Raise it whenever a feature changes: the weights of an older file would mean something else."""

_GROUPS = {
    "wording": "its wording",
    "expected": "its overlap with the expected answer",
    "context": "its overlap with the context",
    "input": "its overlap with the input",
    "pretrained": "the pretrained model's reading",
}
_COVERAGE = {"expected": "expected.recall", "context": "context.precision"}


@attrs.frozen
class Linear:
    """A logistic regression. A feature adds its weight times its distance from its mean."""

    intercept: float
    weights: dict[str, float]
    means: dict[str, float] = attrs.Factory(dict)

    def terms(self, found: Mapping[str, float]) -> dict[str, float]:
        """What each feature adds to the log-odds of a pass."""
        weights = self.weights
        terms = {name: weights[name] * found[name] for name in found.keys() & weights.keys()}
        for name, mean in self.means.items():
            terms[name] = terms.get(name, 0.0) - weights.get(name, 0.0) * mean
        return terms

    def chance(self, terms: Mapping[str, float]) -> float:
        """The probability of a pass, given the `terms`."""
        return (1 + math.tanh((self.intercept + math.fsum(terms.values())) / 2)) / 2


@attrs.frozen
class PretrainedModel:
    """The model behind the pretrained features."""

    name: str
    checksum: str
    folder: bool = False
    """Whether `name` is a folder, relative to the classifier's file."""


@attrs.frozen(kw_only=True)
class Weights:
    """The contents of a classifier's file."""

    format: Literal["judgekit.classifier"] = "judgekit.classifier"
    format_version: int = CLASSIFIER_FORMAT
    needs: tuple[Literal["expected", "context"], ...] = ()
    """The fields that every training item had. An item without one is unscored."""
    pretrained: PretrainedModel | None = None
    overlap: Linear
    consistency: Linear | None = None
    """Tells passing outputs from their corruptions. The two probabilities are multiplied."""
    trained_on: str = ""
    """The `keys` of the training items, with spaces between them."""

    def verdict(self, output: str, example: Example, extra: Features | None = None) -> Verdict:
        """The verdict on one output. `extra` holds the pretrained features."""
        if len(output) > MAX_CHARS:
            return Verdict(None, f"the output is over the limit of {MAX_CHARS:,} characters")
        reading = read(output, example)
        for field in self.needs:
            if not getattr(reading, field):
                return Verdict(None, f"the item has no `{field}`, which the classifier needs")
        return self.predict(reading, features(reading) | (extra or {}))

    def predict(self, reading: Reading, found: Features) -> Verdict:
        """The verdict on an output whose features are already `found`."""
        terms = self.overlap.terms(found)
        chance = self.overlap.chance(terms)
        reason = _reason(terms, found, chance > 0.5)
        if self.consistency and (signs := contradictions(reading)):
            against = self.consistency.terms(dict.fromkeys(signs, 1.0))
            consistent = self.consistency.chance(against)
            overturned = chance > 0.5 >= chance * consistent
            chance *= consistent
            on_topic = max(found.get(name, 0) for name in _COVERAGE.values()) >= 0.5
            if against and (overturned or (on_topic and consistent <= 0.5)):
                reason = f"Fails because {REASONS[min(sorted(against), key=against.__getitem__)]}."
        return Verdict(chance > 0.5, reason, confidence=round(max(chance, 1 - chance), 4))

    def save(self, path: PathLike) -> None:
        """Write the JSON file."""
        write_text(path, msgspec.json.format(encode(attrs.asdict(self)), indent=1).decode() + "\n")


def load_weights(path: PathLike) -> Weights:
    """Read a classifier's file. Raises InputError for any other file."""
    remedy = "Make one with `judgekit distill`."
    try:
        data = msgspec.json.decode(read_text(path), type=dict)
        if data.get("format") != FORMAT_NAME:
            raise InputError(f"{path}: not a judgekit classifier. {remedy}")
        check_format(path, "classifier", data.get("format_version"), CLASSIFIER_FORMAT)
        return msgspec.convert(data, Weights)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(f"{path}: not a judgekit classifier ({error}). {remedy}") from None


def question_key(example: Example) -> str | None:
    """A hash that the outputs for one question share: of the input, or else of the reference."""
    parts = [example.input, example.expected, [passage.text for passage in example.passages]]
    return next((_key("question", part) for part in parts if part not in (None, "", [])), None)


def keys(example: Example) -> Iterator[str]:
    """Hashes that recognise a labelled item under another id, or in another case or spacing."""
    yield _key("item", example.get("input", ""), example.output)
    yield _key("id", example.id, example.output)
    if example.cluster is not None:
        yield digest("cluster", example.cluster)[:10]


def _key(kind: str, *parts: object) -> str:
    texts = [as_text(part) for part in parts]
    return digest(kind, [text.casefold().split() for text in texts])[:10]


def _reason(terms: Mapping[str, float], found: Features, passed: bool) -> str:
    """Names the groups of features that contributed most to the verdict."""
    sign = 1 if passed else -1
    pushes: dict[str, float] = {}
    for name, term in terms.items():
        group = name.partition(".")[0]
        group = group if group in _GROUPS else "wording"
        pushes[group] = pushes.get(group, 0.0) + sign * term
    least = max(pushes.values(), default=0) / 3
    causes = []
    for group in sorted(pushes, key=lambda each: (-pushes[each], each))[:2]:
        if pushes[group] <= least:
            continue
        if group in _COVERAGE:
            detail = f"{found.get(_COVERAGE[group], 0):.0%} of the words match"
        elif group == "wording":
            words = sorted((-sign * t, n) for n, t in terms.items() if n.startswith(WORD))
            detail = ", ".join(repr(n.removeprefix(WORD)) for push, n in words[:3] if push < 0)
        else:
            detail = ""
        causes.append(_GROUPS[group] + f" ({detail})" * bool(detail))
    return f"{'Passes' if passed else 'Fails'} on {' and '.join(causes) or 'the base rate alone'}."
