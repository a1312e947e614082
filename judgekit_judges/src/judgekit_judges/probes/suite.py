"""Runs probes on a judge, or on the judges of a project, and keeps what they find."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import attrs

from judgekit_core import (
    Bill,
    Config,
    Cost,
    Example,
    Finding,
    InputError,
    JudgekitError,
    Registry,
    Report,
    Reportable,
    Session,
    Status,
    Store,
    Text,
    Unscored,
    load_config,
)
from judgekit_core.toolkit import (
    DEFAULT_CONFIG,
    DEFAULT_FOLDER,
    PathLike,
    Source,
    adapt_probe,
    describe,
    progress_bar,
    run_blocking,
    settings_of,
    unknown,
)
from judgekit_judges.calibration.configured import JudgedMetric, configured, judged_names
from judgekit_judges.calibration.findings import Findings, Outcome, remember_findings
from judgekit_judges.calibration.record import now
from judgekit_judges.calibration.sample import with_labels
from judgekit_judges.calibration.scoring import Scorer
from judgekit_judges.kinds.base import bind
from judgekit_judges.probes.items import read_items


def probe(
    judge: object,
    items: Source | Iterable[Example],
    probes: Mapping[str, object] | Collection[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    registry: Registry | None = None,
    store: PathLike | None = DEFAULT_FOLDER,
    **limits: Any,
) -> Findings:
    """Run every registered probe on a judge, or the `probes` given: names, or objects by name.

    `limits` go to the Session: budget, concurrency, timeout, seed.
    """
    registry = registry or Registry.discover()
    bound = bind(judge, registry)
    if not isinstance(probes, Mapping):
        probes = _built(registry, [probes] if isinstance(probes, str) else probes or (), {})
    examples = read_items(bound, items, columns)

    async def work() -> Findings:
        async with Session(Store(store), **limits) as session:
            return await _run(Scorer(bound).prepare(session), examples, probes, session)

    return run_blocking(work())


async def _run(
    scorer: Scorer, examples: Sequence[Example], probes: Mapping[str, object], session: Session
) -> Findings:
    judge, outcomes = scorer.judge.adapter.component, {}
    with progress_bar(len(probes), None) as advance:
        for name, one in probes.items():
            outcome = await _outcome(one, judge, examples, scorer.view(session))
            outcomes[name] = attrs.evolve(outcome, date=now()[:10])
            session.log("probed", probe=name, result=outcome.result)
            advance()
    findings = Findings(outcomes, scorer.judge.identity)
    if not session.dry_run:
        remember_findings(session.store, findings)
    return findings


async def _outcome(
    one: object, judge: object, examples: Sequence[Example], session: Session
) -> Outcome:
    """One probe's outcome. A probe that raises does not stop the others."""
    try:
        finding = await session.invoke(adapt_probe(one).call, judge, examples)
    except JudgekitError:
        raise
    except Unscored as reason:
        return Outcome(why=str(reason))
    except Exception as error:
        return Outcome(why=session.redact(f"The probe raised {describe(error)}"), broken=True)
    if finding is None:
        return Outcome(why="It does not apply to this judge or these items.")
    if isinstance(finding, Finding):
        return Outcome(attrs.evolve(finding, flagged=bool(finding.flagged)))
    return Outcome(why=f"The probe returned {finding!r:.80}, not a Finding.", broken=True)


@attrs.frozen
class Probed(Reportable):
    """The findings for a project's judges."""

    findings: Mapping[str, Findings]
    """By metric."""
    cost: Cost

    def rows(self) -> list[dict[str, Any]]:
        return [{"metric": name, **row} for name, f in self.findings.items() for row in f.rows()]

    def report(self) -> Report:
        reports = {name: f.report(f"Probes for {name}") for name, f in self.findings.items()}
        data = {"cost": self.cost, "judges": {name: r.data for name, r in reports.items()}}
        if len(reports) == 1:
            [only] = reports.values()
            blocks = [*only.blocks, Text(str(self.cost))]
            return attrs.evolve(only, blocks=blocks, data={**only.data, **data})
        flagged = ", ".join(name for name, findings in self.findings.items() if findings.flagged)
        clear = all(report.status == "pass" for report in reports.values())
        status: Status = "fail" if flagged else "pass" if clear else "warn"
        summary = f"Bias flagged in the judge of: {flagged}." if flagged else "No bias flagged."
        finished = bool(flagged) or all(report.finished for report in reports.values())
        return Report(
            "Probes", status, f"{summary} {self.cost}", [*reports.values()], data, finished
        )


def probe_project(
    config: PathLike | Config = DEFAULT_CONFIG,
    only: Collection[str] = (),
    *,
    probes: Collection[str] = (),
    data: Source | None = None,
    columns: Mapping[str, str] | None = None,
    dry_run: bool = False,
    registry: Registry | None = None,
    **overrides: Any,
) -> Probed | Bill:
    """Probe each judge of a config, or `only` some, on `data`, its labels or else the dataset.

    `overrides` are those of `Config.harness`. A dry run returns the bill.
    """
    project = load_config(config, registry)
    try:
        built = _built(project.registry, probes, project.probes, project.stats)
    except InputError as error:
        raise InputError(f"{project.path}: {error}") from None
    metrics = [configured(project, name) for name in only or judged_names(project)]
    items = [_items_of(metric, data, columns) for metric in metrics]

    async def work() -> Probed | Bill:
        async with project.session(dry_run, **overrides) as session:
            findings = {}
            for metric, examples in zip(metrics, items, strict=True):
                findings[metric.name] = await _run(metric.draft(session), examples, built, session)
            return Bill.of(session) if dry_run else Probed(findings, session.cost)

    return run_blocking(work())


def _built(
    registry: Registry,
    names: Collection[str],
    settings: Mapping[str, Mapping[str, Any]],
    stats: str = "default",
) -> dict[str, object]:
    """The named probes, or all. A `backend` setting gets the configured stats backend, and a
    `requested` setting whether the user named the probe."""
    known = dict.fromkeys(offer.name for offer in registry.offers("probes"))
    for name in settings:
        if ":" in name:  # a probe of the project's own
            known[name] = None
        elif name.rpartition("/")[2] not in known:
            raise unknown("probe", name, known)
    backend, built = registry.stats_backend(stats), dict[str, object]()
    for name in names or known:
        supplied = {"backend": backend, "requested": name in names or name in settings}
        taken = supplied.keys() & settings_of("probes", registry.find("probes", name))
        built[name] = registry.probe(
            name, **{key: supplied[key] for key in taken} | {**settings.get(name, {})}
        )
    return built


def _items_of(
    metric: JudgedMetric, data: Source | None, columns: Mapping[str, str] | None
) -> Sequence[Example]:
    judge, options, config = metric.judge, metric.options, metric.config
    if data is not None:
        return read_items(judge, data, columns, metric.name)
    if options.labels:
        given = judge.read_labels(options.labels, columns, metric.name) if columns else None
        return with_labels(given or metric.labels())
    return read_items(judge, config.dataset, columns or config.columns, metric.name)
