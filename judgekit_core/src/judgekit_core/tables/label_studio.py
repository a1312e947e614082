"""Label Studio's JSON export, as one row for each annotation."""

from itertools import chain
from typing import Any

import attrs
import msgspec

from judgekit_core.tables.limits import Fault
from judgekit_core.tables.names import Numbered

_LABEL_TYPES = ("choices", "rating")


@attrs.frozen
class _Result:
    from_name: str = ""
    type: str = ""
    value: dict[str, Any] = attrs.Factory(dict)

    @property
    def answer(self) -> Any:
        """What the rater entered. Choices and text areas hold a list, usually of one."""
        entered = self.value.get("text" if self.type == "textarea" else self.type, self.value)
        return entered[0] if isinstance(entered, list) and len(entered) == 1 else entered


@attrs.frozen
class _Annotation:
    result: list[_Result]
    completed_by: int | str | dict[str, Any] | None = None
    was_cancelled: bool = False

    @property
    def columns(self) -> dict[str, Any]:
        """A column for each control, and `human` when only one of them gives a label."""
        who = self.completed_by
        row = {"rater": who.get("email", who.get("id")) if isinstance(who, dict) else who}
        row |= {result.from_name: result.answer for result in self.result if result.from_name}
        labels = [result.answer for result in self.result if result.type in _LABEL_TYPES]
        return row | ({"human": labels[0]} if len(labels) == 1 else {})


def flatten_tasks(rows: Numbered) -> Numbered:
    """The rows as they are, unless they are Label Studio's tasks."""
    if (first := next(rows, None)) is None:
        return rows
    rows = chain([first], rows)
    return _annotation_rows(rows) if _is_task(first[1]) else rows


def _is_task(row: dict[str, Any]) -> bool:
    annotations = row.get("annotations")
    return (
        isinstance(row.get("data"), dict)
        and isinstance(annotations, list)
        and all(isinstance(one, dict) and "result" in one for one in annotations)
    )


def _annotation_rows(tasks: Numbered) -> Numbered:
    """A task's `predictions` come from a model, and so never become labels."""
    for line, task in tasks:
        try:
            item = {"id": task.get("id")} | msgspec.convert(task.get("data"), dict)
            annotations = msgspec.convert(task.get("annotations", []), list[_Annotation])
        except msgspec.ValidationError as error:
            raise Fault(line, f"not a Label Studio task ({error}). Export it again.") from None
        given = [annotation.columns for annotation in annotations if not annotation.was_cancelled]
        for columns in given or [{}]:
            yield line, item | columns
