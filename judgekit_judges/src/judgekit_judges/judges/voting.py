"""The majority vote."""

from collections.abc import Sequence

from judgekit_core import Verdict


def majority(votes: Sequence[Verdict]) -> Verdict:
    """The first vote of the side that has more than half of all the votes, unusable ones included.

    Counting only the usable votes would let one vote of three decide.
    """
    if len(votes) == 1:
        return votes[0]
    sides = {side: [vote for vote in votes if vote.passed is side] for side in (True, False, None)}
    for side in sides.values():
        if 2 * len(side) > len(votes):
            return side[0]
    passes, fails, unusable = sides.values()
    why = f" ({unusable[0].reason})" if unusable else ""
    tally = f"{len(passes)} pass, {len(fails)} fail, {len(unusable)} unusable{why}"
    return Verdict(None, f"no majority of {len(votes)} votes: {tally}")
