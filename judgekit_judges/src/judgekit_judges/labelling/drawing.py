"""Puts the sample into the labels file, as rows with no label yet.

So the file alone is enough to resume, or for a second rater, even if the system never gives the
same answer twice.
"""

from collections.abc import Iterable, Mapping, Sequence

import attrs
import msgspec

from judgekit_core import Example, InputError
from judgekit_core.toolkit import LABEL_FIELDS, Redactor, digest, encode, parse_id
from judgekit_judges.calibration.configured import JudgedMetric
from judgekit_judges.labelling.ledger import Ledger, Row
from judgekit_judges.labelling.pools import Outputs, Pool, disagreements_of, pool_of
from judgekit_judges.labelling.sampling import shuffled, stratified
from judgekit_stats.toolkit import PURPOSIVE

DEFAULT_SIZE, MAX_SIZE = 100, 5000
MARK_FIELDS = LABEL_FIELDS - {"weight"} | {"skipped", "shown_first", "format_version"}
"""What a row says of one rater's label, and not of the item."""
OWN_FIELDS = MARK_FIELDS | {"criterion", "sampling", "weight", "drawn_from"}

_OUTPUTS = ("output", "output_a", "output_b")
_NEW_FILE = "For a new sample, give --labels NEW.jsonl."


@attrs.frozen
class Design:
    """What the user asked for. Whatever is left unsaid is as the labels file has it."""

    sources: Sequence[Outputs] = ()
    size: int | None = None
    stratify: bool = False
    disagreements: bool = False

    def __attrs_post_init__(self) -> None:
        if self.size is not None and not 1 <= self.size <= MAX_SIZE:
            raise InputError(f"the size is {self.size}. Choose from 1 to {MAX_SIZE:,}.")
        if self.disagreements and (self.sources or self.stratify):
            raise InputError("--disagreements is its own queue. Leave out --from and --stratify.")

    def queue(self, rows: Iterable[Row], criterion: str) -> list[Row]:
        """The items that a labels file holds for this design, in the order to label them."""
        items: dict[str, Row] = {}
        for row in rows:
            if row.get("criterion") == criterion and row.get("id") is not None:
                item = {name: value for name, value in row.items() if name not in MARK_FIELDS}
                items.setdefault(id_ := parse_id(row["id"]), item | {"id": id_})
        return [i for i in items.values() if (i.get("sampling") == PURPOSIVE) == self.disagreements]


def draw(metric: JudgedMetric, design: Design, ledger: Ledger) -> tuple[list[Row], list[str]]:
    """All the file's rows once it has the sample, and what the user should know of the draw."""
    with ledger.held() as torn:
        rows = ledger.rows()
    notes = [
        f"A crash cut the last line of {ledger.path} short. It is now in {ledger.torn}."
    ] * torn
    old = design.queue(rows, metric.name)
    if old and design.stratify and old[0].get("sampling") != "stratified":
        raise InputError(f"{ledger.path}: its sample is not stratified. {_NEW_FILE}")
    if old and not (design.sources or design.disagreements) and (design.size or 0) <= len(old):
        return rows, notes
    pool = disagreements_of(metric) if design.disagreements else pool_of(metric, design.sources)
    try:
        new = _new_rows(metric, design, pool, old, notes)
    except _OtherSample as problem:
        raise InputError(f"{ledger.path}: {problem} {_NEW_FILE}") from None
    with ledger.held():
        # The system may have taken minutes, in which another rater may have drawn first.
        if len(design.queue(ledger.rows(), metric.name)) == len(old):
            ledger.append(new)
            return ledger.rows(), notes
    return draw(metric, design, ledger)


class _OtherSample(Exception):
    """The labels file holds a sample that the one asked for cannot be mixed with."""


def _new_rows(
    metric: JudgedMetric, design: Design, pool: Pool, old: Sequence[Row], notes: list[str]
) -> list[Row]:
    usual = MAX_SIZE if design.disagreements else len(old) or DEFAULT_SIZE
    taken, seed = {row["id"] for row in old}, metric.config.seed
    free = [id_ for id_ in pool.strata if id_ not in taken]
    places = min(max((design.size or usual) - len(old), 0), len(free))
    if old and not design.disagreements:
        _check_same(pool, old, design, growing=places > 0)
    if not places:
        return []
    if design.stratify:
        weights = stratified(pool.strata, places, seed)
        drawn = {id_: {"sampling": "stratified", "weight": w} for id_, w in weights.items()}
        if all(verdict is None for verdict, _ in pool.strata.values()):
            notes.append(
                f"No verdicts of {metric.name!r} were given, so the sample is stratified by slice "
                "alone. To draw more failures, give --from a run that has them (a draft will do)."
            )
    else:
        sampling = PURPOSIVE if design.disagreements else "random"
        drawn = {id_: {"sampling": sampling} for id_ in shuffled(free, places, "draw", seed)}
    items = _rows_by_id(pool.fetch(list(drawn)))
    left_out = {**pool.left_out, "on which the system failed": len(drawn) - len(items)}
    notes += [f"Left out of the draw: {n:,} {why}." for why, n in left_out.items() if n]
    ours = {"criterion": metric.name, "drawn_from": _origin(pool, design), "label": None}
    return [items[id_] | drawn[id_] | ours for id_ in drawn if id_ in items]


def _origin(pool: Pool, design: Design) -> str:
    """A run and the config's system have the same ids, and their outputs must not be mixed."""
    return digest(sorted(pool.strata), bool(design.sources))[:12]


def _check_same(pool: Pool, old: Sequence[Row], design: Design, growing: bool) -> None:
    if old[0].get("drawn_from") != _origin(pool, design):
        raise _OtherSample("its sample was drawn from other items, or with another --from.")
    if design.sources:
        now = _rows_by_id(pool.fetch([row["id"] for row in old if row["id"] in pool.strata]))
        for row in old:
            if any(now.get(row["id"], row).get(name) != row.get(name) for name in _OUTPUTS):
                raise _OtherSample(f"its sample is of other outputs, as for id {row['id']!r}.")
    if growing and old[0].get("sampling") == "stratified":
        raise _OtherSample(f"its stratified sample cannot grow: the weights are for {len(old)}.")


def _rows_by_id(examples: Iterable[Example]) -> Mapping[str, Row]:
    redact, rows = Redactor(), {}
    for example in examples:
        item = attrs.asdict(example, recurse=False)
        fields = {name: v for name, v in item.pop("fields").items() if name not in OWN_FIELDS}
        row = {name: value for name, value in item.items() if value is not None} | fields
        rows[example.id] = msgspec.json.decode(redact.json(encode(row)))
    return rows
