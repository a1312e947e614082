"""An experiment's plan: everything that is fixed before its data is seen."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import attrs
import msgspec

from judgekit_core import InputError, Report, Reportable, Table
from judgekit_core.toolkit import (
    PathLike,
    check_format,
    column_key,
    digest,
    encode,
    read_text,
    unknown,
    write_text,
)
from judgekit_stats.exact import check_share, z_value
from judgekit_stats.experiments.sequential import boundary
from judgekit_stats.experiments.size import Assumptions, card_errors

PLAN_FORMAT = 1
_USUAL_SIZE = 10_000
"""Where intervals are narrowest when no size was planned."""


@attrs.frozen
class Guardrail:
    """A metric that may get worse by no more than a margin."""

    metric: str = attrs.field(converter=column_key)
    margin: float
    """How far it may rise or, when negative, fall."""
    relative: bool = False
    """Whether the margin is a share of the control's mean."""
    sd: float | None = None
    """The standard deviation of a unit's mean, in the margin's units. The planned size uses it."""

    def __attrs_post_init__(self) -> None:
        if not 0 < abs(self.margin) < math.inf:
            raise InputError(
                f"the guardrail {self.metric} needs a margin other than {self.margin:g}: no amount "
                "of data shows that a metric has not moved at all."
            )
        if self.sd is not None and not 0 < self.sd < math.inf:
            raise InputError(f"the guardrail {self.metric} needs an sd above 0, not {self.sd:g}.")

    @classmethod
    def of(cls, metric: str, given: float | str) -> "Guardrail":
        """Parse `MARGIN` or `MARGIN,sd=SD`."""
        texts = "".join(str(given).split()).split(",sd=", 1)
        relative = texts[0].endswith("%")
        try:
            margin, *sd = (
                float(text[:-1]) / 100 if text.endswith("%") else float(text) for text in texts
            )
        except ValueError:
            raise InputError(
                f"the guardrail {metric} has the margin {given!r}. Write how far it may rise, as "
                "50 or 10%, or how far it may fall, as -0.02."
            ) from None
        if texts[-1].endswith("%") != relative:
            raise InputError(
                f"the guardrail {metric} needs % on both margin and sd, or on neither."
            )
        return cls(metric, margin, relative, *sd)

    @property
    def stretch(self) -> float:
        """How much to widen the interval, since a relative margin is as noisy as the control."""
        return 1 + max(self.margin, 0) if self.relative else 1

    def __str__(self) -> str:
        size = abs(self.margin)
        amount = f"{100 * size:g}% of the control's mean" if self.relative else f"{size:g}"
        return f"may {'rise' if self.margin > 0 else 'fall'} by {amount}"


@attrs.frozen(kw_only=True)
class Plan(Reportable):
    """The metric, guardrails, stopping rule and size of an experiment."""

    format: Literal["judgekit.plan"] = "judgekit.plan"
    format_version: int = PLAN_FORMAT
    metric: str = attrs.field(converter=column_key)
    lower_is_better: bool = False
    guardrails: tuple[Guardrail, ...] = ()
    control: str = "control"
    split: float = 0.5
    """The share of units that get the treatment."""
    unit: Literal["user", "event"] | None = None
    """None means users if the table names them."""
    covariate: str | None = attrs.field(
        default=None, converter=attrs.converters.optional(column_key)
    )
    max_unscored: float = 0.05
    stopping: Literal["sequential", "fixed"] = "sequential"
    alpha: float = 0.05
    """Two-sided, so half of it is the chance of a false win."""
    size: int | None = None
    """Scored units in both arms together."""
    assumptions: Assumptions | None = None

    def __attrs_post_init__(self) -> None:
        check_share("split", self.split)
        check_share("alpha", self.alpha)
        if not 0 <= self.max_unscored <= 1:
            raise InputError(f"max_unscored must be from 0 to 1, not {self.max_unscored:g}.")
        if self.size is not None and self.size < 1:
            raise InputError(f"size must be at least 1, not {self.size}.")
        if self.unit not in ("user", "event", None):
            raise unknown("unit", self.unit, ("user", "event"))
        if twice := [name for name in self.columns if self.columns.count(name) > 1]:
            raise InputError(
                f"{twice[0]} is named twice among the metric, the guardrails and the covariate. "
                "Give each its own column."
            )

    @classmethod
    def of(
        cls,
        metric: str,
        guardrails: Mapping[str, float | str] | None = None,
        fixed: bool = False,
        **fields: Any,
    ) -> "Plan":
        """A plan with no size, from settings as people give them."""
        rails = tuple(Guardrail.of(*rail) for rail in sorted((guardrails or {}).items()))
        stopping: Any = "fixed" if fixed else "sequential"
        return cls(metric=metric, guardrails=rails, stopping=stopping, **fields)

    @property
    def hash(self) -> str:
        """A hash of the content, which does not depend on the file's layout."""
        return digest(attrs.asdict(self))[:12]

    @property
    def columns(self) -> list[str]:
        """The numeric columns that the event table needs."""
        covariate = [self.covariate] if self.covariate else []
        return [self.metric, *(rail.metric for rail in self.guardrails), *covariate]

    def reached(self, units: int) -> bool:
        """Whether this many scored units complete the experiment."""
        return units >= self.size if self.size else self.stopping == "fixed"

    def anytime(self, units: int, alpha: float) -> float:
        """The half-width, in standard errors, of an interval that is valid at every look."""
        return boundary(max(units, 1) / (self.size or _USUAL_SIZE), alpha)

    def z(self, units: int) -> float:
        """The half-width, in standard errors, under the plan's stopping rule."""
        if self.stopping == "fixed" and self.reached(units):
            return z_value(1 - self.alpha)
        return self.anytime(units, self.alpha)

    def needs(self, assumptions: Assumptions) -> int:
        """The number of scored units that gives the assumed power."""
        z = z_value(1 - self.alpha) if self.stopping == "fixed" else boundary(1, self.alpha)
        margins = [abs(rail.margin) / rail.sd / rail.stretch for rail in self.guardrails if rail.sd]
        return assumptions.size(self.split, z, self.lower_is_better, margins)

    def save(self, path: PathLike) -> None:
        """Write the plan as JSON. A different file is never replaced, as a test may use it."""
        text = msgspec.json.format(encode(attrs.asdict(self))).decode() + "\n"
        if Path(path).is_file() and read_text(path) not in (text, ""):
            raise InputError(f"{path}: it holds something else. Delete it, or choose another name.")
        write_text(path, text)

    def rows(self) -> list[dict[str, Any]]:
        """A row for each of the plan's terms."""
        direction = "lower" if self.lower_is_better else "higher"
        looks = "look at any time" if self.stopping == "sequential" else "decide once, at the end"
        terms = [
            ("metric", f"{self.metric}; {direction} is better"),
            *(("guardrail", f"{rail.metric} {rail}") for rail in self.guardrails),
            ("split", f"{100 * self.split:g}% get the treatment; the others, {self.control}"),
            ("covariate", self.covariate or "none"),
            ("stopping", f"{self.stopping}: {looks}; {100 * (1 - self.alpha):g}% intervals"),
            ("unscored", f"at most {100 * self.max_unscored:g}% of an arm's events"),
            ("hash", self.hash),
        ]
        return [{"term": term, "value": value} for term, value in terms]

    def report(self) -> Report:
        """The size, the reasons for it, and the terms."""
        table = Table("Terms", ["term", "value"], [list(row.values()) for row in self.rows()])
        data = {"hash": self.hash, **attrs.asdict(self)}
        return Report("Experiment plan", summary=self._why_this_size(), blocks=[table], data=data)

    def _why_this_size(self) -> str:
        if not (assumed := self.assumptions) or not self.size:
            return "No size is planned."
        gain = f"{100 * assumed.effect:g} points" if assumed.rate else f"{assumed.effect:g}"
        text = (
            f"{self.size:,} scored {self.unit or 'user'}s, in both arms together, find a gain of "
            f"{gain} in {self.metric} {assumed.power:.0%} of the time."
        )
        if assumed.seen < 1:
            perfect = self.needs(attrs.evolve(assumed, catch_rate=1.0, false_alarm_rate=0.0))
            text += (
                f" The judge catches {assumed.catch_rate:.0%} of failures and fails "
                f"{assumed.false_alarm_rate:.0%} of passes, so it measures {assumed.seen:.0%} of "
                f"the gain. A perfect judge would need {perfect:,}."
            )
        if self.stopping == "sequential":
            once = attrs.evolve(self, stopping="fixed").needs(assumed)
            text += f" A clear result stops sooner. With no early looks, {once:,} would do."
        if unsized := ", ".join(rail.metric for rail in self.guardrails if not rail.sd):
            text += f" Clearing {unsized} may take more: add `,sd=` to a margin to allow for it."
        return text


def plan_experiment(
    metric: str,
    *,
    effect: float,
    rate: float | None = None,
    sd: float | None = None,
    correlation: float = 0.0,
    catch_rate: float | None = None,
    false_alarm_rate: float | None = None,
    card: PathLike | None = None,
    power: float = 0.8,
    unit: Literal["user", "event"] = "user",
    out: PathLike | None = None,
    **terms: Any,
) -> Plan:
    """Size an experiment to find a gain of `effect`, and write its plan to `out`.

    `terms` are `guardrails` (metric to margin), `fixed`, `lower_is_better`, `control`, `split`,
    `covariate`, `max_unscored` and `alpha`.
    """
    plan = Plan.of(metric, unit=unit, **terms)
    if (catch_rate is None) != (false_alarm_rate is None) or (card and catch_rate is not None):
        raise InputError("give the judge's card, or else its catch rate and false alarm rate.")
    if card:
        catch_rate, false_alarm_rate = card_errors(card)
    if catch_rate is not None and plan.lower_is_better:
        raise InputError("a judge's errors apply to its pass rate, where higher is better.")
    if correlation and not plan.covariate:
        raise InputError("a correlation needs its covariate. Name that column with --covariate.")
    assumptions = Assumptions(
        effect=effect,
        rate=rate,
        sd=sd,
        correlation=correlation,
        catch_rate=1.0 if catch_rate is None else catch_rate,
        false_alarm_rate=false_alarm_rate or 0.0,
        power=power,
    )
    sized = attrs.evolve(plan, size=plan.needs(assumptions), assumptions=assumptions)
    # As it will be read back, so that 1 and 1.0 give one hash.
    plan = _converted(attrs.asdict(sized), "the plan")
    if out:
        plan.save(out)
    return plan


def load_plan(path: PathLike) -> Plan:
    """Read a plan that `plan_experiment` wrote."""
    try:
        fields = msgspec.json.decode(read_text(path))
    except (msgspec.DecodeError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or fields.get("format") != "judgekit.plan":
        raise InputError(f"{path}: not a judgekit plan. Write one with `judgekit experiment plan`.")
    check_format(path, "plan", fields.get("format_version"), PLAN_FORMAT)
    plan = _converted(fields, path)
    # A misspelt key would otherwise silently get its default.
    parts = [(fields, Plan), (fields.get("assumptions") or {}, Assumptions)]
    for part, kind in [*parts, *((rail, Guardrail) for rail in fields.get("guardrails", ()))]:
        if extra := sorted(part.keys() - attrs.fields_dict(kind)):
            raise unknown("key", extra[0], attrs.fields_dict(kind), str(path))
    return plan


def _converted(fields: Mapping[str, Any], source: PathLike) -> Plan:
    try:
        # msgspec skips converters, and `evolve` runs them.
        plan = msgspec.convert(fields, Plan)
        return attrs.evolve(plan, guardrails=tuple(map(attrs.evolve, plan.guardrails)))
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{source}: {str(error).rstrip('.')}. Correct it.") from None
