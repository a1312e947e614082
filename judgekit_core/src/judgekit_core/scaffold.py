"""Starts a new project."""

from pathlib import Path

from judgekit_core.api.errors import InputError
from judgekit_core.config import load_config
from judgekit_core.files import PathLike, read_text, write_text
from judgekit_core.plugins.registry import Registry

STARTER = Path(__file__).with_name("starter")
FILES = ("judgekit.toml", "app.py", "prompts/facts.md", "golden.jsonl", "rubric.md")
BASELINE = "baseline.jsonl"


def init_project(folder: PathLike = ".", registry: Registry | None = None) -> list[Path]:
    """Copy the starter project into `folder` and record its baseline. Nothing is overwritten."""
    registry = registry or Registry.discover()
    registry.find("graders", "contains")  # says what to install before anything is written
    paths = [Path(folder, name) for name in (*FILES, BASELINE)]
    if taken := [str(path) for path in paths if path.exists()]:
        raise InputError(
            f"{', '.join(taken)} would be overwritten. Name a new folder: judgekit init DIR"
        )
    for name in FILES:
        write_text(Path(folder, name), read_text(STARTER / name))
    config = load_config(folder, registry)
    config.harness().run(config.load_dataset(), config.build_system(), out=Path(folder, BASELINE))
    return paths
