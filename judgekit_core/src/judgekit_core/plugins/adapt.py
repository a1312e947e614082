"""Reads a component once: its working method and its traits. Nothing downstream probes it."""

import functools
import inspect
import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from numbers import Real
from typing import Any, Generic, TypeVar

import attrs

from judgekit_core.api.calls import Completion
from judgekit_core.api.errors import InputError, JudgeNotCalibrated
from judgekit_core.api.records import Finding, Grade, Verdict
from judgekit_core.api.traits import Traits
from judgekit_core.codec import plain

R = TypeVar("R", covariant=True)

_DEFAULTS = Traits()
_METHODS = ("identity", "fingerprint", "prepare", "price")
_VALUES: dict[str, tuple[type, ...]] = {
    "revision": (int, float, str),
    "runs_in_dry_run": (bool,),
    "workers": (int,),
    "references": (tuple, list, set, frozenset),
    "name": (str,),
    "max_tokens": (int,),
    "requests_per_minute": (int, float),
}
_MAY_BE_SETTINGS = ("workers", "references", "name", "max_tokens", "requests_per_minute")


@attrs.frozen
class Adapter(Generic[R]):
    """A component with its working method and its traits. It has the component's identity."""

    component: object
    call: Callable[..., R | Awaitable[R]]
    """The working method, or the component itself when it is a plain function."""
    traits: Traits
    takes_session: bool
    is_async: bool

    @property
    def __traits__(self) -> Traits:
        return attrs.evolve(self.traits, wraps=self.component)


def adapt(component: object, method: str, what: str = "component") -> Adapter[Any]:
    """Adapt an object that has `method`, or a plain function. An Adapter is returned as it is.

    Raises InputError, which calls the component a `what`, for anything else.
    """
    if isinstance(component, Adapter):
        return component
    call = _method(component, method) or component
    if inspect.isclass(component):
        raise InputError(f"{component.__name__} is a class. Give an instance of it as the {what}.")
    if not callable(call):
        raise InputError(
            f"{component!r:.60} is not a {what}. Give a function, or an object with a "
            f"`{method}` method."
        )
    is_async = any(map(inspect.iscoroutinefunction, (call, type(call).__call__)))
    return Adapter(component, call, traits_of(component), takes_session(call), is_async)


def adapt_grader(grader: object, name: str = "") -> Adapter[object]:
    """Adapt the grader of the metric `name`. Pass what its `call` returns to `as_grade`.

    Raises JudgeNotCalibrated for a judge. A grader may have only `prepare`: call that, and
    adapt what it returns.
    """
    subject = f"the metric {name!r}" if name else type(grader).__name__
    if isinstance(grader, Adapter) or _method(grader, "grade"):
        return adapt(grader, "grade", "grader")
    traits = traits_of(grader)
    if declares_judge(grader):
        raise JudgeNotCalibrated(
            f"{subject} is a judge with no card. Wrap it in "
            "judgekit_judges.calibrated(judge, card), or in draft(judge) to try it out."
        )
    if traits.prepare:
        return Adapter(grader, _unprepared, traits, takes_session=False, is_async=False)
    if not callable(grader):
        raise InputError(
            f"{subject} is not a grader. Give a function of (output, example), "
            "or an object with such a `grade` method, such as registry.grader('exact')."
        )
    return adapt(grader, "grade", "grader")


def adapt_judge(judge: object) -> Adapter[object]:
    """Adapt a judge of any kind. `call` is its `prefer` or its `judge` method."""
    return adapt(judge, "prefer" if _method(judge, "prefer") else "judge", "judge")


def adapt_system(system: object) -> Adapter[object]:
    """Adapt a system under test. `call` is its `generate` method."""
    return adapt(system, "generate", "system")


def adapt_probe(probe: object) -> Adapter[Finding | None]:
    """Adapt a bias probe. `call` is its `probe` method."""
    return adapt(probe, "probe", "probe")


def adapt_model(model: object) -> Adapter[Completion]:
    """Adapt a model. `call` is its `complete` method."""
    if not (isinstance(model, Adapter) or _method(model, "complete")):
        raise InputError(f'{model!r:.60} is not a model. Name one, as in "openai:MODEL".')
    return adapt(model, "complete", "model")


def declares_judge(target: Any) -> bool | None:
    """Whether a class, object or function is a judge and not a grader. None if it does not say."""
    if inspect.isroutine(target):
        returns = str(inspect.signature(target).return_annotation)
        return True if re.search(r"\bVerdict\b", returns) else None
    if _method(target, "grade"):
        return False
    is_judge = _method(target, "judge") or traits_of(target).kind != _DEFAULTS.kind
    return True if is_judge else None


def as_grade(result: object) -> Grade:
    """What a grader returned, as a Grade: a bool passes or fails, and a number is the score."""
    if isinstance(result, Grade):
        return result
    if type(result).__module__ == "numpy":
        result = plain(result)
    if isinstance(result, bool):
        return Grade(passed=result)
    if isinstance(result, Real):
        return Grade(score=float(result))
    if isinstance(result, Verdict):
        return Grade.unscored("it returned a Verdict, so it is a judge. Give it `labels`.")
    return Grade.unscored(
        f"the grader returned {type(result).__name__}, not a Grade, a bool or a number."
    )


def traits_of(component: object) -> Traits:
    """The traits of a component: its `__traits__`, or plain attributes of the same names.

    This inspects the component, so call it once and not for each item.
    """
    if isinstance(component, functools.partial):
        # Its keywords may change the results, and the function's own methods know nothing of them.
        return attrs.evolve(traits_of(component.func), identity=None, fingerprint=None)
    declared = getattr(component, "__traits__", None)
    if not isinstance(declared, Traits):
        return Traits(**dict(_plain_traits(component, _MAY_BE_SETTINGS)))
    overridden = set(_subclass_names(type(component)))
    found = {
        name: value
        for name, value in _plain_traits(component, ())
        if name in overridden or getattr(declared, name) == getattr(_DEFAULTS, name)
    }
    return attrs.evolve(declared, **found) if found else declared


def takes_session(method: Callable[..., Any]) -> bool:
    """Whether a function has a parameter called `session`."""
    code = getattr(method, "__code__", None)
    if code is None or hasattr(method, "__wrapped__"):
        return "session" in _parameter_names(method)
    # The same answer as `inspect.signature`, at a fiftieth of its cost.
    return "session" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _plain_traits(component: object, allowed: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Traits that are written as plain attributes. No setting counts, unless it is `allowed`."""
    settings = settings_names(type(component)).difference(allowed)  # type: ignore[arg-type]
    for name in _METHODS:
        if name not in settings and (method := _method(component, name)):
            yield name, method
    for name, types in _VALUES.items():
        # A revision stands for the code, so it belongs to the class and not to an instance.
        of_class = name == "revision" and not inspect.isroutine(component)
        value: Any = getattr(type(component) if of_class else component, name, None)
        if name in settings or type(value) not in types or not value:
            continue
        if name != "references":
            yield name, value
        elif all(isinstance(field, str) for field in value):
            yield name, tuple(value)
    if _method(component, "prefer"):
        yield "kind", "pairwise"
    if (rubric := getattr(component, "rubric", None)) is not None:
        yield "rubric", rubric


def _subclass_names(cls: type) -> Iterator[str]:
    """What subclasses define below the class that declares `__traits__`, such as a `revision`."""
    for base in cls.__mro__:
        if "__traits__" in vars(base):
            return
        yield from vars(base)


@functools.lru_cache(maxsize=256)
def settings_names(cls: type) -> frozenset[str]:
    """The parameters of a class's constructor."""
    return frozenset(_parameter_names(cls))


def _parameter_names(function: Callable[..., Any]) -> Collection[str]:
    try:
        return inspect.signature(function).parameters
    except ValueError:  # written in C
        return ()


def _method(component: object, name: str) -> Callable[..., Any] | None:
    method = getattr(component, name, None)
    return method if callable(method) else None


def _unprepared(*_: object) -> Grade:
    return Grade.unscored("the grader's `prepare` must return an object with a `grade` method")
