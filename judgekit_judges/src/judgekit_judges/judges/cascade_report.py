"""The section of a run's report that shows what a cascade saved, and how its audit went."""

from collections import Counter

from judgekit_core import Report, Run, Table, Text
from judgekit_judges.judges.cascade import audit_fails, route_of
from judgekit_stats.toolkit import Default


def cascade_report(run: Run, name: str) -> Report:
    """Counts the routes that the outputs of one metric took."""
    routes = Counter(
        route_of((each.details or {}).get(name)) for item in run for each in item.tries or [item]
    )
    total = routes.total() - routes[None]
    audited, wrong = routes["agreed"] + routes["disagreed"], routes["disagreed"]
    bound = run.header.metrics[name].identity["settings"]["max_disagreement"]
    failed = routes["fallback"] > 0 or audit_fails(wrong, audited, bound)
    saving = routes["first"] / max(total, 1)
    summary = (
        f"The cascade skipped the expensive judge on {routes['first']:,} of {total:,} outputs "
    )
    summary += f"({saving:.0%})."
    audit = "No output was confident enough for the cheap judge, so there was no audit."
    if audited:
        rate = Default().rate([1.0] * wrong + [0.0] * (audited - wrong))
        audit = (
            f"In the audit the judges disagreed on {wrong:,} of {audited:,} outputs, "
            f"{rate.percent()}, against a bound of {bound:.0%}."
        )
    if failed:
        summary = "The audit failed, so the expensive judge scored every output."
    counts = {
        "cheap judge alone": routes["first"],
        "expensive judge, for low confidence": routes["then"],
        "expensive judge, as the audit": audited,
        "expensive judge, after a failed audit": routes["fallback"],
    }
    rows = [[route, f"{count:,}"] for route, count in counts.items() if count]
    return Report(
        f"Cascade for {name}",
        summary=summary,
        blocks=[Table("", ["scored by", "outputs"], rows), Text(audit, "warn" if failed else None)],
        data={
            "outputs": total,
            "saved": routes["first"],
            "saving": saving,
            "audited": audited,
            "disagreements": wrong,
            "fell_back": failed,
        },
    )
