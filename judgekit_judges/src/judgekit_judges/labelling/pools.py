"""The outputs that a sample is drawn from: a run's, a table's, a system's, or two runs' pairs."""

import functools
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import attrs
import msgspec

from judgekit_core import (
    Config,
    Example,
    Grade,
    Harness,
    InputError,
    Item,
    Run,
    System,
    identify,
    load_dataset,
    load_run,
)
from judgekit_core.toolkit import (
    LABEL_FIELDS,
    ProjectSystem,
    Redactor,
    Source,
    as_chat,
    digest,
    encode,
    is_run_file,
    run_blocking,
    traits_of,
)
from judgekit_judges.bakeoffs.pairing import pairings_of
from judgekit_judges.calibration.configured import JudgedMetric
from judgekit_judges.judges.pairs import is_pair, outputs_of
from judgekit_judges.judges.panel import Panel
from judgekit_judges.labelling.ledger import Row
from judgekit_judges.labelling.sampling import Stratum

Outputs = Run | Source

MARK_FIELDS = LABEL_FIELDS - {"weight"} | {"skipped", "shown_first", "format_version"}
"""The columns of a labels file that describe one rater's label, and not the item."""
OWN_FIELDS = MARK_FIELDS | {"criterion", "sampling", "weight", "drawn_from"}


@attrs.frozen
class Pool:
    """The items that a sample can be drawn from."""

    strata: Mapping[str, Stratum]
    """For each id. The verdict is None where the judge has not seen the output."""
    fetch: Callable[[Sequence[str]], Iterable[Example]]
    """Returns these items with their outputs, in any order. This is what calls a system."""
    left_out: Mapping[str, int] = attrs.Factory(dict)
    """How many items cannot be drawn, by reason."""
    failed: Collection[str] = ()
    """The ids of a run's items that scored 0 on a metric where higher is better."""
    system: str = ""
    """A hash of the version of the system that `fetch` calls. Empty for recorded outputs."""
    fetch_again: Callable[[Sequence[str]], Iterable[Example]] = attrs.Factory(
        lambda self: self.fetch, takes_self=True
    )
    """Like `fetch`, but as a second repeat, so that the cache does not return the first."""


def as_row(example: Example) -> Row:
    """Return an item as a row of a labels file, with secrets masked."""
    item = attrs.asdict(example, recurse=False, filter=attrs.filters.exclude("response"))
    fields = {name: v for name, v in item.pop("fields").items() if name not in OWN_FIELDS}
    row = {name: value for name, value in item.items() if value is not None} | fields
    return msgspec.json.decode(Redactor().json(encode(row)), type=Row)


def pool_of(metric: JudgedMetric, sources: Sequence[Outputs]) -> Pool:
    """Return the pool of the given runs or tables, or else of the config's system or dataset."""
    config = metric.config
    if metric.judge.kind.compares:
        return _pairs(config, sources)
    if len(sources) > 1:
        raise InputError("give --from once, or twice to label a comparison of two runs.")
    if not sources and (system := config.build_system()):
        return _system(config, system)
    source = sources[0] if sources else config.dataset
    if isinstance(source, str | os.PathLike) and is_run_file(source):
        source = load_run(source)
    if isinstance(source, Run):
        return _run(source, metric)
    table = load_dataset(source) if sources else config.load_dataset()
    pool = _table(table, _has_answer, "with no output")
    if not pool.strata:
        raise InputError(
            f"{table.name}: no item has an `output` or `messages` to label. Give a run with "
            "--from, or add a [system] to the config."
        )
    return pool


def disagreements_of(metric: JudgedMetric) -> Pool:
    """Return the pool of the outputs on which a panel's judges disagreed."""
    if not isinstance(panel := metric.judge.adapter.component, Panel):
        raise InputError(f"{metric.name!r} is not a panel, so it has no disagreements.")
    path = panel.disagreements_file(metric.config.store)
    if path is None or not path.exists():
        raise InputError(
            f"the panel of {metric.name!r} has recorded no disagreements. `judgekit run` does that."
        )
    return _table(load_dataset(path), _has_answer, "with no output")


def _has_answer(example: Example) -> bool:
    return example.output is not None or example.get("messages") is not None


def _table(examples: Sequence[Example], usable: Callable[[Example], bool], why: str) -> Pool:
    strata: dict[str, Stratum] = {e.id: (None, e.slice) for e in examples if usable(e)}
    return Pool(strata, lambda ids: _among(examples, ids), {why: len(examples) - len(strata)})


def _among(examples: Iterable[Example], ids: Iterable[str]) -> list[Example]:
    wanted = set(ids)
    return [example for example in examples if example.id in wanted]


def _run(run: Run, metric: JudgedMetric) -> Pool:
    strata: dict[str, Stratum] = {}
    failed, higher = set(), [n for n, m in run.header.metrics.items() if not m.lower_is_better]
    for item in run:
        if any(item.scores.get(name) == 0 for name in higher):
            failed.add(item.id)
        # A crash counts against the system, so it stays in, as an empty output. An outage does not.
        if item.output is not None or any(score is not None for score in item.scores.values()):
            strata[item.id] = _verdict(item, metric), item.slice
    if all(item.output is None for item in run):
        raise InputError(f"{run.path or 'the run'}: it has no outputs to label. Give another run.")
    positions = {id_: position for position, id_ in enumerate(run.columns.ids)}

    dataset = functools.cache(lambda: {e.id: e for e in metric.config.load_dataset()})

    def fetch(ids: Sequence[str]) -> list[Example]:
        known = dataset()
        return [with_answer(run.items[positions[id_]], known.get(id_)) for id_ in ids]

    return Pool(strata, fetch, {"with no output": len(run) - len(strata)}, failed)


def _verdict(item: Item, metric: JudgedMetric) -> str | None:
    """The name of the label that is nearest to the item's score."""
    if metric.name not in item.scores:
        return None
    if (score := item.scores[metric.name]) is None:
        return "unscored"
    kind = metric.judge.kind
    return kind.name(min(kind.labels, key=lambda label: abs(kind.score(label) - score)))


def with_answer(item: Item, known: Example | None) -> Example:
    """A run's item, with the fields that only the dataset has."""
    if known is None or encode(known.input) != encode(item.input):
        known = Example(item.id, item.input, item.expected)
    context = known.context if item.context is None else item.context
    if item.messages:
        known = attrs.evolve(known, fields={**known.fields, "messages": as_chat(item.messages)})
    return attrs.evolve(
        known, output=item.output or "", context=context, slice=item.slice, cluster=item.cluster
    )


def _system(config: Config, system: System) -> Pool:
    dataset = config.load_dataset()

    def fetch(ids: Sequence[str], repeat: int = 0) -> list[Example]:
        # No judge is built, because it may have no card yet.
        harness = Harness({"none": lambda _, __: Grade()}, registry=config.registry)

        async def ask() -> Run:
            async with config.session() as session:
                return await harness.evaluate(asked, system, session, [repeat])

        if not (asked := _among(dataset, ids)):
            return []
        run = run_blocking(ask())
        if all(item.output is None for item in run):
            raise InputError(f"there are no outputs to label: {run.items[0].error}.")
        known = {example.id: example for example in asked}
        return [with_answer(item, known[item.id]) for item in run if item.output is not None]

    fingerprint = traits_of(system).fingerprint
    code = system.code_hash() if isinstance(system, ProjectSystem) else None
    version = digest(identify(system), fingerprint and fingerprint(), code)[:12]
    strata: dict[str, Stratum] = {example.id: (None, example.slice) for example in dataset}
    return Pool(strata, fetch, system=version, fetch_again=functools.partial(fetch, repeat=1))


def _pairs(config: Config, sources: Sequence[Outputs]) -> Pool:
    examples: Sequence[Example] = ()
    if len(sources) == 2:
        pairings = pairings_of(sources[0], sources[1], config.load_dataset(), shared=True)
        examples = [pairing.pair for pairing in pairings]
    elif not sources:
        examples = config.load_dataset()
    elif len(sources) == 1 and not isinstance(table := sources[0], Run):
        is_run = isinstance(table, str | os.PathLike) and is_run_file(table)
        examples = () if is_run else load_dataset(table)
    if not any(map(is_pair, examples)):
        raise InputError(
            "a pairwise judge needs pairs. Give two runs, as in --from old.jsonl --from new.jsonl, "
            "or one table with `output_a` and `output_b`."
        )
    pool = _table(examples, _is_choice, "whose two outputs are the same, or one is missing")
    if not pool.strata:
        raise InputError("no item has two different outputs, so there is nothing to choose from.")
    return pool


def _is_choice(pair: Example) -> bool:
    a, b = outputs_of(pair)
    return a != b and None not in (pair.get("output_a"), pair.get("output_b"))
