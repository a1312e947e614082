"""Abilities that only judges have."""

from collections.abc import Awaitable, Callable, Sequence

import attrs

from judgekit_core import Example, Session, Traits, Verdict
from judgekit_core.toolkit import traits_of


@attrs.frozen(kw_only=True)
class JudgeTraits(Traits):
    """`Traits`, with hooks into calibration and scoring. Declare it as `__traits__`."""

    members: tuple[object, ...] = ()
    """The judges that it asks."""
    models: tuple[str, ...] = ()
    """Models that answered while it was fitted. Its card accepts them too."""
    check_verdicts: Callable[[Sequence[Verdict]], None] | None = None
    """Takes its verdicts on the labels. Raises CannotFinish if they cannot make a card."""
    on_score: Callable[[Verdict, str, Example, Session], Awaitable[Verdict]] | None = None
    """Takes each verdict of a run with its output and item, and returns the verdict to score."""


def has_untracked_inputs(judge: object) -> bool:
    """Whether a judge, or one that it asks, may read a prompt or data that its identity misses."""
    traits = traits_of(judge)
    members = traits.members if isinstance(traits, JudgeTraits) else ()
    return not (traits.revision or traits.fingerprint) or any(map(has_untracked_inputs, members))
