"""What this package offers. Each entry is imported only when it is asked for."""

from typing import TYPE_CHECKING

from judgekit_core import hookimpl

if TYPE_CHECKING:
    from judgekit_core import Config, Registry, Report, Run
    from judgekit_core.toolkit import Component

JUDGEKIT_API = 1


@hookimpl
def register_judges() -> dict[str, str]:
    return {
        "pointwise": "judgekit_judges.judges.pointwise:Pointwise",
        "pairwise": "judgekit_judges.judges.pairwise:Pairwise",
        "panel": "judgekit_judges.judges.panel:Panel",
        "claims": "judgekit_judges.judges.claims:Claims",
        "cascade": "judgekit_judges.judges.cascade:Cascade",
        "classifier": "judgekit_judges.judges.classifier:Classifier",
    }


@hookimpl
def register_judge_kinds() -> dict[str, str]:
    return {
        "pass_fail": "judgekit_judges.kinds.pass_fail:PassFail",
        "pairwise": "judgekit_judges.kinds.pairwise:Preference",
        "rating": "judgekit_judges.kinds.rating:Rating",
    }


@hookimpl
def register_providers() -> dict[str, str]:
    return {
        "openai": "judgekit_judges.providers.openai:OpenAI",
        "anthropic": "judgekit_judges.providers.anthropic:Anthropic",
        "litellm": "judgekit_judges.providers.litellm:LiteLLM",
        "scripted": "judgekit_judges.providers.scripted:Scripted",
    }


@hookimpl
def register_systems() -> dict[str, str]:
    return {"model": "judgekit_judges.providers.system:ModelSystem"}


@hookimpl
def register_probes() -> dict[str, str]:
    return {
        "position": "judgekit_judges.probes.position:Position",
        "length": "judgekit_judges.probes.length:Length",
        "self_preference": "judgekit_judges.probes.self_preference:SelfPreference",
        "injection": "judgekit_judges.probes.injection:Injection",
        "corruption": "judgekit_judges.probes.corruption:Corruption",
    }


@hookimpl
def register_commands() -> dict[str, str]:
    return {
        "calibrate": "judgekit_judges.commands.calibrate:calibrate",
        "probe": "judgekit_judges.commands.probe:probe",
        "bakeoff": "judgekit_judges.commands.bakeoff:bakeoff",
        "distill": "judgekit_judges.commands.distill:distill",
        "dataset": "judgekit_judges.commands.dataset:dataset",
        "batch": "judgekit_judges.commands.batch:batch",
        "label": "judgekit_judges.commands.label:label",
        "drift": "judgekit_judges.commands.drift:drift",
    }


@hookimpl
def judged_metric(name: str, metric: "Component", config: "Config") -> object:
    from judgekit_judges.calibration.configured import judged_metric

    return judged_metric(name, metric, config)


@hookimpl(tryfirst=True)
def report_sections(run: "Run") -> "list[Report]":
    if not (names := _judged(run)):
        return []
    from judgekit_judges.sections import card_sections

    return [report for name in names for report in card_sections(run, name)]


@hookimpl(specname="report_sections")
def claims_sections(run: "Run", registry: "Registry") -> "list[Report]":
    if not (names := _judged(run, by="claims")):
        return []
    from judgekit_judges.judges.faithfulness import faithfulness

    return [faithfulness(run, name, registry.stats_backend()).report() for name in names]


@hookimpl(specname="report_sections")
def panel_sections(run: "Run") -> "list[Report]":
    if not (names := _judged(run, by="panel")):
        return []
    from judgekit_judges.judges.panel import disagreements_report

    return [disagreements_report(run, name) for name in names]


@hookimpl(specname="report_sections")
def cascade_sections(run: "Run") -> "list[Report]":
    if not (names := _judged(run, by="cascade")):
        return []
    from judgekit_judges.judges.cascade_report import cascade_report

    return [cascade_report(run, name) for name in names]


def _judged(run: "Run", by: str | None = None) -> list[str]:
    """The run's judged metrics, or those of one judge."""
    return [
        name
        for name, metric in run.header.metrics.items()
        if metric.trust in ("calibrated", "draft") and by in (None, metric.identity.get("use"))
    ]
