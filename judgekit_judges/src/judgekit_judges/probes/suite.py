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
    identify,
    load_config,
)
from judgekit_core.toolkit import (
    DEFAULT_CONFIG,
    DEFAULT_FOLDER,
    PathLike,
    Source,
    describe,
    plain,
    progress_bar,
    run_blocking,
    unknown,
)
from judgekit_judges.calibration.card import now
from judgekit_judges.calibration.configured import JudgedMetric, configured, judged_names
from judgekit_judges.calibration.invalidation import generation_of
from judgekit_judges.judges.pairwise import is_pairwise
from judgekit_judges.probes.findings import Findings, Outcome, remember_findings
from judgekit_judges.probes.findings import recall_findings as recall_findings
from judgekit_judges.probes.items import labelled_items, read_items
from judgekit_judges.probes.recorded import probe_recorded as probe_recorded


def probe(
    judge: Any,
    items: Source | Iterable[Example],
    probes: Mapping[str, Any] | Collection[str] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    registry: Registry | None = None,
    store: PathLike | None = DEFAULT_FOLDER,
    **limits: Any,
) -> Findings:
    """Run every registered probe on a judge, or the `probes` given: names, or objects by name.

    `limits` go to the Session: budget, concurrency, timeout, seed.
    """
    if not (is_pairwise(judge) or callable(getattr(judge, "judge", judge))):
        raise InputError(f"{judge!r:.60} is not a judge. It needs a `judge` or a `prefer` method.")
    if not isinstance(probes, Mapping):
        names = [probes] if isinstance(probes, str) else probes or ()
        probes = _built(registry or Registry.discover(), names, {})
    examples = read_items(judge, items, columns)

    async def work() -> Findings:
        async with Session(Store(store), **limits) as session:
            asking = session.view(generation=generation_of(session.store, judge))
            return await run_probes(judge, examples, probes, asking)

    return run_blocking(work())


async def run_probes(
    judge: Any, examples: Sequence[Example], probes: Mapping[str, Any], session: Session
) -> Findings:
    identity, outcomes = plain(identify(judge)), {}
    with progress_bar(len(probes), None) as advance:
        for name, one in probes.items():
            outcome = await _outcome(one, judge, examples, session)
            outcomes[name] = attrs.evolve(outcome, date=now()[:10])
            session.log("probed", probe=name, result=outcome.result)
            advance()
    findings = Findings(outcomes, identity)
    if not session.dry_run:
        remember_findings(session.store, findings)
    return findings


async def _outcome(one: Any, judge: Any, examples: Sequence[Example], session: Session) -> Outcome:
    """A probe that breaks costs the others nothing."""
    try:
        if why := hasattr(one, "why_skipped") and one.why_skipped(judge, examples):
            return Outcome(why=why)
        finding = await session.invoke(getattr(one, "probe", one), judge, examples)
    except JudgekitError:
        raise
    except Unscored as reason:
        return Outcome(why=str(reason))
    except Exception as error:
        return Outcome(why=session.redact(f"The probe raised {describe(error)}"), broken=True)
    if finding is None:
        return Outcome(why="It does not suit this judge or these items.")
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
        built = _built(project.registry, probes, project.probes)
    except InputError as error:
        raise InputError(f"{project.path}: {error}") from None
    metrics = [configured(project, name) for name in only or judged_names(project)]
    items = [_items_of(metric, data, columns) for metric in metrics]

    async def work() -> Probed | Bill:
        async with project.session(dry_run, **overrides) as session:
            findings = {}
            for metric, examples in zip(metrics, items, strict=True):
                asking = session.view(generation=metric.generation(session.store))
                findings[metric.name] = await run_probes(metric.judge, examples, built, asking)
            return Bill.of(session) if dry_run else Probed(findings, session.cost)

    return run_blocking(work())


def _built(
    registry: Registry, names: Collection[str], settings: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    known = dict.fromkeys(offer.name for offer in registry.offers("probes"))
    for name in settings:
        if name.rpartition("/")[2] not in known:
            raise unknown("probe", name, known)
    return {name: registry.probe(name, **settings.get(name, {})) for name in names or known}


def _items_of(
    metric: JudgedMetric, data: Source | None, columns: Mapping[str, str] | None
) -> Sequence[Example]:
    judge, options, config = metric.judge, metric.options, metric.config
    if data is not None:
        return read_items(judge, data, columns, metric.name)
    if options.labels:
        return labelled_items(judge, options.labels, columns or options.label_columns, metric.name)
    return read_items(judge, config.dataset, columns or config.columns, metric.name)
