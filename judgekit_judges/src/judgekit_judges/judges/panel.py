"""A panel: several judges, one majority, and a file of the items that they disagree on."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import msgspec

from judgekit_core import (
    CannotFinish,
    Example,
    InputError,
    Judge,
    Report,
    Run,
    Session,
    Verdict,
    identify,
    read_rows,
)
from judgekit_core.toolkit import (
    adapt_judge,
    as_chat,
    blind,
    digest,
    encode,
    traits_of,
    write_sheet,
)
from judgekit_judges.judges.voting import majority
from judgekit_judges.locking import locked
from judgekit_judges.traits import JudgeTraits
from judgekit_stats.toolkit import LABELS_FORMAT, PURPOSIVE

Row = dict[str, Any]

_SUFFIXES = (".jsonl", ".csv", ".tsv", ".xlsx")


@attrs.frozen
class Panel:
    """The verdict of more than half of its judges. The panel as a whole gets the card."""

    judges: tuple[Judge, ...] = attrs.field()
    disagreements: Path | None = attrs.field(default=None, eq=False)
    """The file for people to label. By default it is in the store."""

    @judges.validator
    def _check_judges(self, _: Any, judges: Any) -> None:
        if not isinstance(judges, list | tuple) or len(judges) < 2:
            raise InputError("a panel needs a list of two or more judges, best an odd number.")
        forms = {(t.kind, t.scale) for t in (adapt_judge(judge).traits for judge in judges)}
        if len(forms) > 1 or ("pairwise", None) in forms:
            raise InputError("a panel needs judges of one output, all of one kind and one scale.")
        if len({digest(identify(judge)) for judge in judges}) < len(judges):
            raise InputError("two of the judges are the same, and would always agree. Remove one.")

    @disagreements.validator
    def _check_file(self, _: Any, path: Path | None) -> None:
        if path is not None and Path(path).suffix.lower() not in _SUFFIXES:
            raise InputError(f"disagreements: end {path} in .jsonl, .csv, .tsv or .xlsx.")

    @property
    def __traits__(self) -> JudgeTraits:
        members = [traits_of(judge) for judge in self.judges]
        trained = [traits.trained_on for traits in members if traits.trained_on]
        return JudgeTraits(
            revision=1,
            members=tuple(self.judges),
            kind=members[0].kind,
            scale=members[0].scale,
            rubric=next((traits.rubric for traits in members if traits.rubric), None),
            trained_on=partial(_any_trained_on, trained) if trained else None,
            check_verdicts=_stop_if_member_silent,
            on_score=self._queue,
        )

    async def judge(self, output: str, example: Example, session: Session | None = None) -> Verdict:
        """The majority's verdict, with each member's vote in `details["votes"]`."""
        if session is None:
            async with Session() as session:
                return await self.judge(output, example, session)
        votes = [await session.verdict(judge, output, example) for judge in self.judges]
        verdict = majority(votes)
        details = {
            **(verdict.details or {}),
            "replies": [text for vote in votes for text in (vote.details or {}).get("replies", ())],
            "votes": [{"passed": vote.value, "reason": vote.reason} for vote in votes],
            "disputed": len({vote.value for vote in votes} - {None}) > 1,
        }
        if silent := {str(n): v.reason for n, v in enumerate(votes, 1) if v.value is None}:
            details["silent_members"] = silent
        models = tuple(sorted({model for vote in votes for model in vote.models}))
        return attrs.evolve(verdict, models=models, details=details)

    def disagreements_file(self, folder: Path | None) -> Path | None:
        """Where the disagreements go, given the store's folder."""
        if self.disagreements is not None:
            return Path(self.disagreements)
        return folder and folder / "disagreements" / f"{digest(identify(self))[:12]}.jsonl"

    async def _queue(
        self, verdict: Verdict, output: str, example: Example, session: Session
    ) -> Verdict:
        """Add a disputed item of a run to the disagreements, which are saved with the session."""
        details = verdict.details or {}
        if not (
            details.get("disputed") and (path := self.disagreements_file(session.store.folder))
        ):
            return verdict
        rows = await session.resource(("disagreements", path), lambda: _added_to(path))
        row = msgspec.json.decode(session.redact.json(encode(_row(output, blind(example)))))
        rows[row["id"]] = row
        return attrs.evolve(verdict, details={**details, "queued_in": path.as_posix()})


def disagreements_report(run: Run, metric: str) -> Report:
    """The report section for a metric that a panel scored."""
    disputed = {
        item.id: details.get("queued_in")
        for item in run
        for each in item.tries or [item]
        if (details := (each.details or {}).get(metric, {})).get("disputed")
    }
    path = next(iter(disputed.values()), None)
    summary = f"The judges disagree on {len(disputed):,} of {len(run):,} items."
    summary += f" They are in {path}, for people to label." if path else ""
    data = {"disputed": [*disputed], "path": path}
    return Report(f"Panel for {metric}", summary=summary, data=data)


def _any_trained_on(tests: Sequence[Callable[[Example], bool]], example: Example) -> bool:
    return any(test(example) for test in tests)


def _stop_if_member_silent(verdicts: Sequence[Verdict]) -> None:
    """Two judges of three can carry every vote, and their card would not be the panel's."""
    silent = [(v.details or {}).get("silent_members", {}) for v in verdicts if v.value is not None]
    for member, count in Counter(n for reasons in silent for n in reasons).most_common(1):
        if 2 * count > len(verdicts):
            why = next(reasons[member] for reasons in silent if member in reasons)
            raise CannotFinish(
                f"no card was made: judge {member} of the panel gave no vote on {count:,} of "
                f"{len(verdicts):,} labelled items ({why}). Fix it or take it off the panel."
            )


def _row(output: str, example: Example) -> Row:
    """An item to label. It holds no verdict, which would sway the person who labels it."""
    item = attrs.asdict(example, recurse=False, filter=attrs.filters.exclude("response"))
    fields = {**item.pop("fields"), **item, "output": output}
    if example.response and example.response.messages:
        fields["messages"] = as_chat(example.response.messages)
    return {
        # Another run's output for the same item is another thing to label.
        "id": f"{example.id}-{digest(output)[:6]}",
        **{name: value for name, value in fields.items() if name != "id" and value is not None},
        "human": None,
        "sampling": PURPOSIVE,
        "format_version": LABELS_FORMAT,
    }


@contextlib.asynccontextmanager
async def _added_to(path: Path) -> AsyncIterator[dict[str, Row]]:
    """Collects rows by id. What the file already holds stays, since it may have been labelled."""
    new: dict[str, Row] = {}
    try:
        yield new
    finally:
        with locked(path):
            old = [row for _, row in read_rows(path)] if path.exists() else []
            if ids := sorted(new.keys() - {row.get("id") for row in old}):
                write_sheet(path, [*old, *(new[id_] for id_ in ids)])
