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
    }


@hookimpl
def register_providers() -> dict[str, str]:
    return {
        "openai": "judgekit_judges.providers.openai:OpenAI",
        "anthropic": "judgekit_judges.providers.anthropic:Anthropic",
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
    }


@hookimpl
def register_commands() -> dict[str, str]:
    return {
        "calibrate": "judgekit_judges.commands.calibrate:calibrate",
        "probe": "judgekit_judges.commands.probe:probe",
        "bakeoff": "judgekit_judges.commands.bakeoff:bakeoff",
        "batch": "judgekit_judges.commands.batch:batch",
        "label": "judgekit_judges.commands.label:label",
        "drift": "judgekit_judges.commands.drift:drift",
    }


@hookimpl
def judged_metric(name: str, metric: "Component", config: "Config") -> object:
    from judgekit_judges.calibration.configured import judged_metric

    return judged_metric(name, metric, config)


@hookimpl
def report_sections(run: "Run", registry: "Registry") -> "list[Report]":
    if all(metric.trust not in ("calibrated", "draft") for metric in run.header.metrics.values()):
        return []
    from judgekit_judges.sections import sections

    return sections(run, registry)
