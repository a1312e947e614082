"""Settings that the judges share."""

from typing import Any

from judgekit_core import InputError, Model, Registry

MAX_SAMPLES = 99


def as_model(model: Model | str) -> Model:
    """A model as it is, or by its name, such as `openai:MODEL`."""
    if isinstance(model, str):
        return Registry.discover().model(model)
    if not isinstance(model, Model):
        raise InputError(f'{model!r:.60} is not a model. Name one, as in "openai:MODEL".')
    return model


def check_samples(_: Any, __: Any, samples: int) -> None:
    """An attrs validator for a number of votes."""
    if not 1 <= samples <= MAX_SAMPLES:
        raise InputError(
            f"samples is {samples}. Choose from 1 to {MAX_SAMPLES}, best an odd number."
        )
