"""What a system's outputs depend on, for its cache key."""

import hashlib
from collections.abc import Iterable
from glob import glob
from pathlib import Path

from judgekit_core.api.errors import InputError
from judgekit_core.codec import digest
from judgekit_core.files import reading


def fingerprint(
    version: str | None, watch: Iterable[str], root: Path, sources: Iterable[Path]
) -> str | None:
    """A hash of the version and of the files, or None when the system declares neither."""
    if version is None and not watch:
        return None
    watched: dict[str, str] = {}
    for pattern in watch:
        # `glob`, unlike `Path.glob`, matches files under a trailing `**` in every Python version.
        found = glob(pattern, root_dir=root, recursive=True, include_hidden=True)  # noqa: PTH207
        matches = [root / name for name in found]
        files = [f for match in matches for f in (match, *match.rglob("*")) if _counts(f)]
        if not files:
            raise InputError(f"watch: {pattern!r} matches no file under {root}. Correct it.")
        watched |= {_relative(file, root): _content_hash(file) for file in set(files)}
    return digest(version, watched, [_content_hash(source) for source in sources])


def _counts(path: Path) -> bool:
    return path.is_file() and {"__pycache__", ".judgekit", ".git"}.isdisjoint(path.parts)


def _relative(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _content_hash(path: Path) -> str:
    with reading(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
