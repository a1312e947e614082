"""Writes a sample into the labels file, as rows with no label yet.

The file alone is then enough to resume, or for a second rater, even when the system never gives
the same answer twice.
"""

from collections.abc import Iterable, Sequence

import attrs

from judgekit_core import Example, InputError
from judgekit_core.toolkit import digest, parse_id
from judgekit_judges.calibration.configured import JudgedMetric
from judgekit_judges.labelling.ledger import Ledger, Row
from judgekit_judges.labelling.pools import (
    MARK_FIELDS,
    Outputs,
    Pool,
    as_row,
    disagreements_of,
    pool_of,
)
from judgekit_judges.labelling.sampling import shuffled, stratified
from judgekit_judges.labelling.wanted import (
    COPIED,
    WANTED,
    copied_rows,
    undecided_card,
    wanted_rows,
)
from judgekit_stats.toolkit import PURPOSIVE, read_labels

DEFAULT_SIZE, MAX_SIZE = 100, 5000
PROBED_ITEMS = 20
"""How many sampled items a system answers again before its sample may grow."""

_OUTPUTS = ("output", "output_a", "output_b")
_NEW_FILE = "For a new sample, give --labels NEW.jsonl."


@attrs.frozen
class SampleOptions:
    """The sampling options. Those that are not given follow the sample in the labels file."""

    sources: Sequence[Outputs] = ()
    size: int | None = None
    stratify: bool = False
    disagreements: bool = False
    wanted: bool = False

    def __attrs_post_init__(self) -> None:
        if self.size is not None and not 1 <= self.size <= MAX_SIZE:
            raise InputError(f"the size is {self.size}. Choose from 1 to {MAX_SIZE:,}.")
        if self.disagreements and (self.sources or self.stratify):
            raise InputError(
                "--disagreements makes a separate queue. Leave out --from and --stratify."
            )
        if self.wanted and not self.follows_card:
            raise InputError("with --wanted, leave out --size, --stratify and --disagreements.")

    @property
    def follows_card(self) -> bool:
        """Whether the options leave it to an undecided card to say what to draw."""
        return self.size is None and not (self.stratify or self.disagreements)

    def queue(self, rows: Iterable[Row], criterion: str) -> list[Row]:
        """Return the items of a labels file that these options select, in labelling order."""
        items: dict[str, Row] = {}
        for row in rows:
            is_drawn = row.get("id") is not None and row.get("drawn_from") != COPIED
            if is_drawn and row.get("criterion") == criterion:
                item = {name: value for name, value in row.items() if name not in MARK_FIELDS}
                items.setdefault(id_ := parse_id(row["id"]), item | {"id": id_})
        return [i for i in items.values() if (i.get("sampling") == PURPOSIVE) == self.disagreements]


def draw(
    metric: JudgedMetric, options: SampleOptions, ledger: Ledger, for_card: bool = False
) -> tuple[list[Row], list[str]]:
    """Add the sample to the labels file, and return all its rows and messages for the user.

    `for_card` says that the file is the one for calibration, so that it follows the card.
    """
    with ledger.lock() as torn:
        if rows := ledger.rows():
            read_labels(ledger.path)  # a file that calibration would refuse gets no more labels
    notes = [
        f"A crash left the last line of {ledger.path} incomplete. It was moved to {ledger.torn}."
    ] * torn
    old = options.queue(rows, metric.name)
    if for_card and options.follows_card and (card := undecided_card(metric)):
        is_own = metric.options.labels and metric.options.labels.resolve() == ledger.path.resolve()
        if is_own or not old or old[0].get("drawn_from") == WANTED:
            copies = [] if is_own or old else [*copied_rows(metric)]
            new, messages = wanted_rows(metric, card, options.sources, [*rows, *copies])
            if not (old or new):
                raise InputError(" ".join(messages))
            messages += [f"{ledger.path} also has the earlier labels."] * bool(copies)
            return _append_sample(ledger, options, metric.name, old, [*copies, *new]), [
                *notes,
                *messages,
            ]
    if options.follows_card and any(row.get("drawn_from") == WANTED for row in old):
        if options.wanted or old[0].get("drawn_from") == WANTED:
            return rows, notes
    elif options.wanted:
        raise InputError(
            f"no card of {metric.name!r} needs more labels in {ledger.path}. Run `judgekit "
            "calibrate` on that file first."
        )
    if old and options.stratify and old[0].get("sampling") != "stratified":
        raise InputError(f"{ledger.path}: its sample is not stratified. {_NEW_FILE}")
    if old and not (options.sources or options.disagreements) and (options.size or 0) <= len(old):
        return rows, notes
    pool = disagreements_of(metric) if options.disagreements else pool_of(metric, options.sources)
    try:
        new = _new_rows(metric, options, pool, old, notes)
    except _IncompatibleSample as problem:
        raise InputError(f"{ledger.path}: {problem} {_NEW_FILE}") from None
    return _append_sample(ledger, options, metric.name, old, new), notes


def _append_sample(
    ledger: Ledger, options: SampleOptions, criterion: str, old: Sequence[Row], new: Sequence[Row]
) -> list[Row]:
    """Append the `new` rows, unless another rater has drawn meanwhile, and return all rows."""
    with ledger.lock():
        if len(options.queue(ledger.rows(), criterion)) == len(old):
            ledger.append(new)
        return ledger.rows()


class _IncompatibleSample(Exception):
    """The labels file holds a sample that the one asked for cannot be mixed with."""


def _new_rows(
    metric: JudgedMetric, options: SampleOptions, pool: Pool, old: Sequence[Row], notes: list[str]
) -> list[Row]:
    default = MAX_SIZE if options.disagreements else len(old) or DEFAULT_SIZE
    taken, seed = {row["id"] for row in old}, metric.config.seed
    free = [id_ for id_ in pool.strata if id_ not in taken]
    count = min(max((options.size or default) - len(old), 0), len(free))
    if old and not options.disagreements:
        _check_same(pool, old, options, growing=count > 0)
    if not count:
        return []
    if old and pool.system and not _gives_same_outputs(pool, old):
        notes.append(
            "The system's outputs vary from call to call, so judgekit cannot tell whether it has "
            f"changed since the first {len(old):,} items were drawn. {_NEW_FILE}"
        )
    if options.stratify:
        weights = stratified(pool.strata, count, seed)
        drawn = {id_: {"sampling": "stratified", "weight": w} for id_, w in weights.items()}
        if all(verdict is None for verdict, _ in pool.strata.values()):
            notes.append(
                f"No verdicts of {metric.name!r} were given, so the sample is stratified by slice "
                "alone. To draw more failures, give --from a run that has them (a draft will do)."
            )
    else:
        sampling = PURPOSIVE if options.disagreements else "random"
        drawn = {id_: {"sampling": sampling} for id_ in shuffled(free, count, "draw", seed)}
    items = {example.id: as_row(example) for example in pool.fetch(list(drawn))}
    left_out = {**pool.left_out, "on which the system failed": len(drawn) - len(items)}
    notes += [f"Left out of the draw: {n:,} {why}." for why, n in left_out.items() if n]
    origin = "-".join(filter(None, [_origin(pool, options), pool.system]))
    ours = {"criterion": metric.name, "drawn_from": origin, "label": None}
    return [items[id_] | drawn[id_] | ours for id_ in drawn if id_ in items]


def _gives_same_outputs(pool: Pool, old: Sequence[Row]) -> bool:
    """Return whether the system still gives the stored outputs for some of the sampled items.

    This finds a change that its version does not show, such as one behind an endpoint. Raises
    _IncompatibleSample if the outputs are new and repeatable, which rules out random variation.
    """

    def outputs(examples: Iterable[Example]) -> dict[str, str | None]:
        return {example.id: as_row(example).get("output") for example in examples}

    stored = {row["id"]: row.get("output") for row in old if row["id"] in pool.strata}
    now = outputs(pool.fetch(ids := list(stored)[:PROBED_ITEMS]))
    changed = [id_ for id_, output in now.items() if output != stored[id_]]
    if changed and now == outputs(pool.fetch_again(ids)):
        raise _IncompatibleSample(
            f"the system has changed since its sample was drawn: id {changed[0]!r} now gets "
            "another output."
        )
    return not changed


def _origin(pool: Pool, options: SampleOptions) -> str:
    """Hash the pool's ids and whether it is a run, since a run and a system share their ids."""
    return digest(sorted(pool.strata), bool(options.sources))[:12]


def _check_same(pool: Pool, old: Sequence[Row], options: SampleOptions, growing: bool) -> None:
    """Raise _IncompatibleSample unless the `old` rows were drawn from this pool."""
    origin, _, system = str(old[0].get("drawn_from")).partition("-")
    if origin != _origin(pool, options):
        raise _IncompatibleSample("its sample was drawn from other items, or with another --from.")
    if growing and system and system != pool.system:
        raise _IncompatibleSample("the system has changed since its sample was drawn.")
    if options.sources:
        old = [row for row in old if row.get("drawn_from") != WANTED]
        ids = [row["id"] for row in old if row["id"] in pool.strata]
        now = {example.id: as_row(example) for example in pool.fetch(ids)}
        for row in old:
            if any(now.get(row["id"], row).get(name) != row.get(name) for name in _OUTPUTS):
                raise _IncompatibleSample(
                    f"its sample has other outputs, as id {row['id']!r} shows."
                )
    if growing and old[0].get("sampling") == "stratified":
        raise _IncompatibleSample(
            f"its stratified sample cannot grow: the weights are for {len(old)}."
        )
