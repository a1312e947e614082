"""The one way to vote, for samples of a model and for members of a panel."""

from collections import Counter
from collections.abc import Callable, Sequence

import attrs

from judgekit_core import Model, Request, Session, Verdict
from judgekit_judges.judges.replies import ask, verdict_with


def majority(votes: Sequence[Verdict]) -> Verdict:
    """The first vote for the answer that has more than half of all votes, unusable ones included.

    Counting only the usable votes would let one vote of three decide. Ratings need not
    be equal: the median wins, if it would be the same whatever the unusable votes had been.
    """
    if len(votes) == 1:
        return votes[0]
    tally = Counter(vote.value for vote in votes)
    [(leader, count)] = tally.most_common(1)
    if 2 * count > len(votes):
        return next(vote for vote in votes if vote.value == leader)
    ratings = sorted(vote.label for vote in votes if isinstance(vote.label, int | float))
    middle = len(votes) // 2
    if len(ratings) > middle and ratings[middle] == ratings[-1 - middle]:
        return next(vote for vote in votes if vote.label == ratings[middle])
    counts = ", ".join(sorted(f"{n} {_name(value)}" for value, n in tally.items()))
    why = next((f" ({vote.reason})" for vote in votes if vote.value is None), "")
    failed = any(vote.failed for vote in votes)
    return Verdict(None, f"no majority of {len(votes)} votes: {counts}{why}", failed=failed)


async def poll(
    session: Session,
    model: Model,
    request: Request,
    samples: int,
    read: Callable[[str, str, str], Verdict],
) -> Verdict:
    """Ask `samples` times and return the majority, with the models and their raw replies.

    `read` makes a vote from a reply's verdict, reason and evidence.
    """
    replies = [await ask(session, model, request)]
    for sample in range(1, samples):
        replies.append(await ask(session, model, attrs.evolve(request, sample=sample)))
    votes = [
        read(fields["verdict"], fields["reason"], fields["evidence"])
        if (fields := reply.fields)
        else reply.unusable()
        for reply in replies
    ]
    return verdict_with(majority(votes), replies)


def _name(value: object) -> str:
    if isinstance(value, bool):
        return "pass" if value else "fail"
    return "unusable" if value is None else f"for {value}"
