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
class Design:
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
            raise InputError("--disagreements is its own queue. Leave out --from and --stratify.")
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
    metric: JudgedMetric, design: Design, ledger: Ledger, for_card: bool = False
) -> tuple[list[Row], list[str]]:
    """Add the sample to the labels file, and return all its rows and messages for the user.

    `for_card` says that the file is the one for calibration, so that it follows the card.
    """
    with ledger.held() as torn:
        if rows := ledger.rows():
            read_labels(ledger.path)  # a file that calibration would refuse gets no more labels
    notes = [
        f"A crash cut the last line of {ledger.path} short. It is now in {ledger.torn}."
    ] * torn
    old = design.queue(rows, metric.name)
    if for_card and design.follows_card and (card := undecided_card(metric)):
        is_own = metric.options.labels and metric.options.labels.resolve() == ledger.path.resolve()
        if is_own or not old or old[0].get("drawn_from") == WANTED:
            copies = [] if is_own or old else [*copied_rows(metric)]
            new, said = wanted_rows(metric, card, design.sources, [*rows, *copies])
            if not (old or new):
                raise InputError(" ".join(said))
            said += [f"{ledger.path} also has the earlier labels."] * bool(copies)
            return _added(ledger, design, metric.name, old, [*copies, *new]), [*notes, *said]
    if design.follows_card and any(row.get("drawn_from") == WANTED for row in old):
        if design.wanted or old[0].get("drawn_from") == WANTED:
            return rows, notes
    elif design.wanted:
        raise InputError(
            f"no card of {metric.name!r} wants more labels in {ledger.path}. Run `judgekit "
            "calibrate` on that file first."
        )
    if old and design.stratify and old[0].get("sampling") != "stratified":
        raise InputError(f"{ledger.path}: its sample is not stratified. {_NEW_FILE}")
    if old and not (design.sources or design.disagreements) and (design.size or 0) <= len(old):
        return rows, notes
    pool = disagreements_of(metric) if design.disagreements else pool_of(metric, design.sources)
    try:
        new = _new_rows(metric, design, pool, old, notes)
    except _OtherSample as problem:
        raise InputError(f"{ledger.path}: {problem} {_NEW_FILE}") from None
    return _added(ledger, design, metric.name, old, new), notes


def _added(
    ledger: Ledger, design: Design, criterion: str, old: Sequence[Row], new: Sequence[Row]
) -> list[Row]:
    """All the rows once the `new` ones are added, unless another rater has drawn meanwhile."""
    with ledger.held():
        if len(design.queue(ledger.rows(), criterion)) == len(old):
            ledger.append(new)
        return ledger.rows()


class _OtherSample(Exception):
    """The labels file holds a sample that the one asked for cannot be mixed with."""


def _new_rows(
    metric: JudgedMetric, design: Design, pool: Pool, old: Sequence[Row], notes: list[str]
) -> list[Row]:
    usual = MAX_SIZE if design.disagreements else len(old) or DEFAULT_SIZE
    taken, seed = {row["id"] for row in old}, metric.config.seed
    free = [id_ for id_ in pool.strata if id_ not in taken]
    count = min(max((design.size or usual) - len(old), 0), len(free))
    if old and not design.disagreements:
        _check_same(pool, old, design, growing=count > 0)
    if not count:
        return []
    if old and pool.system and not _gives_same_outputs(pool, old):
        notes.append(
            "The system's outputs vary from call to call, so judgekit cannot tell whether it has "
            f"changed since the first {len(old):,} items were drawn. {_NEW_FILE}"
        )
    if design.stratify:
        weights = stratified(pool.strata, count, seed)
        drawn = {id_: {"sampling": "stratified", "weight": w} for id_, w in weights.items()}
        if all(verdict is None for verdict, _ in pool.strata.values()):
            notes.append(
                f"No verdicts of {metric.name!r} were given, so the sample is stratified by slice "
                "alone. To draw more failures, give --from a run that has them (a draft will do)."
            )
    else:
        sampling = PURPOSIVE if design.disagreements else "random"
        drawn = {id_: {"sampling": sampling} for id_ in shuffled(free, count, "draw", seed)}
    items = {example.id: as_row(example) for example in pool.fetch(list(drawn))}
    left_out = {**pool.left_out, "on which the system failed": len(drawn) - len(items)}
    notes += [f"Left out of the draw: {n:,} {why}." for why, n in left_out.items() if n]
    origin = "-".join(filter(None, [_origin(pool, design), pool.system]))
    ours = {"criterion": metric.name, "drawn_from": origin, "label": None}
    return [items[id_] | drawn[id_] | ours for id_ in drawn if id_ in items]


def _gives_same_outputs(pool: Pool, old: Sequence[Row]) -> bool:
    """Return whether the system still gives the stored outputs for some of the sampled items.

    This finds a change that its version does not show, such as one behind an endpoint. Raises
    _OtherSample if the outputs are new and also repeatable, which rules out random variation.
    """

    def outputs(examples: Iterable[Example]) -> dict[str, str | None]:
        return {example.id: as_row(example).get("output") for example in examples}

    stored = {row["id"]: row.get("output") for row in old if row["id"] in pool.strata}
    now = outputs(pool.fetch(ids := list(stored)[:PROBED_ITEMS]))
    changed = [id_ for id_, output in now.items() if output != stored[id_]]
    if changed and now == outputs(pool.fetch_again(ids)):
        raise _OtherSample(
            f"the system has changed since its sample was drawn: id {changed[0]!r} now gets "
            "another output."
        )
    return not changed


def _origin(pool: Pool, design: Design) -> str:
    """A run and the config's system have the same ids, and their outputs must not be mixed."""
    return digest(sorted(pool.strata), bool(design.sources))[:12]


def _check_same(pool: Pool, old: Sequence[Row], design: Design, growing: bool) -> None:
    origin, _, system = str(old[0].get("drawn_from")).partition("-")
    if origin != _origin(pool, design):
        raise _OtherSample("its sample was drawn from other items, or with another --from.")
    if growing and system and system != pool.system:
        raise _OtherSample("the system has changed since its sample was drawn.")
    if design.sources:
        old = [row for row in old if row.get("drawn_from") != WANTED]
        ids = [row["id"] for row in old if row["id"] in pool.strata]
        now = {example.id: as_row(example) for example in pool.fetch(ids)}
        for row in old:
            if any(now.get(row["id"], row).get(name) != row.get(name) for name in _OUTPUTS):
                raise _OtherSample(f"its sample is of other outputs, as for id {row['id']!r}.")
    if growing and old[0].get("sampling") == "stratified":
        raise _OtherSample(f"its stratified sample cannot grow: the weights are for {len(old)}.")
