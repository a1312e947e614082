"""What this package offers. Each entry is imported only when it is asked for."""

from judgekit_core import hookimpl

JUDGEKIT_API = 1


@hookimpl
def register_stats_backends() -> dict[str, str]:
    return {
        "default": "judgekit_stats.backends.default:Default",
        "bootstrap": "judgekit_stats.backends.bootstrap:Bootstrap",
        "bayesian": "judgekit_stats.backends.bayesian:Bayesian",
    }


@hookimpl
def register_gates() -> dict[str, str]:
    return {
        "default": "judgekit_stats.gates.default:DefaultGate",
        "threshold": "judgekit_stats.gates.threshold:ThresholdGate",
    }


@hookimpl
def register_importers() -> dict[str, str]:
    return {
        "inspect": "judgekit_stats.workflow.importers.inspect_ai:Inspect",
        "promptfoo": "judgekit_stats.workflow.importers.promptfoo:Promptfoo",
        "lm_eval": "judgekit_stats.workflow.importers.lm_eval:LmEval",
    }


@hookimpl
def register_commands() -> dict[str, str]:
    return {
        "check": "judgekit_stats.commands.check:check",
        "compare": "judgekit_stats.commands.gate:compare",
        "gate": "judgekit_stats.commands.gate:gate",
        "report": "judgekit_stats.commands.gate:report",
        "rank": "judgekit_stats.commands.rank:rank",
        "audit": "judgekit_stats.commands.audit:audit",
        "power": "judgekit_stats.commands.power:power",
        "estimate": "judgekit_stats.commands.estimate:estimate",
        "agreement": "judgekit_stats.commands.agreement:agreement",
        "experiment": "judgekit_stats.commands.experiment:experiment",
        "import": "judgekit_stats.commands.importing:import_",
        "github": "judgekit_stats.commands.github:github",
    }
