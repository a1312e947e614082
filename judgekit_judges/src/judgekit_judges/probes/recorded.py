"""The position probe on verdicts that were recorded elsewhere."""

from collections.abc import Mapping

from judgekit_core import read_rows
from judgekit_core.toolkit import Source, parse_id
from judgekit_judges.calibration.findings import Findings, Outcome
from judgekit_judges.judges.pairs import parse_side
from judgekit_judges.kinds.pairwise import POSITION_ALPHA, position_bias
from judgekit_stats.toolkit import Default

WINNERS = ("winner_ab", "winner_ba")


def probe_recorded(source: Source, columns: Mapping[str, str] | None = None) -> Findings:
    """Probe rows of `id`, `winner_ab`, `winner_ba` and, optionally, `cluster`."""
    rows = read_rows(source, columns, {"id", *WINNERS})
    orders, units = [], []
    lines: dict[str, int] = {}
    for line, row in rows:
        try:
            id_ = f"line {line}" if row.get("id") is None else parse_id(row["id"])
            if (earlier := lines.setdefault(id_, line)) != line:
                raise ValueError(
                    f"id {id_!r} is repeated: it is also on line {earlier}. "
                    "Keep one row a pair, from one judge and one prompt."
                )
            ab, ba = (parse_side(row.get(name)) for name in WINNERS)
            orders.append((ab, ba))
            units.append(line if row.get("cluster") is None else parse_id(row["cluster"]))
        except ValueError as error:
            raise rows.error(line, str(error)) from None
    for name in WINNERS:
        if name not in rows.columns:
            raise rows.error(
                None,
                f"no `{name}` column. Give each pair's winner (a, b or tie) with a shown first as "
                f"`winner_ab` and with b shown first as `winner_ba`, or use --column {name}=YOURS.",
            )
    return Findings({"position": Outcome(position_bias(orders, units, POSITION_ALPHA, Default()))})
