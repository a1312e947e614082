"""What the `python` and `command` systems share: reuse of outputs when the user asks for it."""

import abc
import re
from collections.abc import Iterable
from glob import glob
from pathlib import Path
from typing import Any

import attrs

from judgekit_core.api.answers import Response
from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Example
from judgekit_core.api.traits import Traits
from judgekit_core.codec import digest
from judgekit_core.engine.session import Session
from judgekit_core.files import file_hash, reading
from judgekit_core.secrets import secrets_in

_DOTENV_LINE = re.compile(r"""(?m)^(?:export +)?(\w+) *= *(['"]?)(.*?)\2(?: +#.*)?\s*$""")


@attrs.frozen(kw_only=True)
class ProjectSystem(abc.ABC):
    """A system whose code is in the project. It runs every time, unless it has a `version` or
    `watch`: then its outputs are reused until those, or its code, change."""

    version: str | None = None
    watch: tuple[str, ...] = ()
    root: Path = Path()

    @property
    def __traits__(self) -> Traits:
        return Traits(
            revision=1,
            identity=lambda: {**self.described(), "version": self.version, "watch": self.watch},
            fingerprint=self._fingerprint,
        )

    @abc.abstractmethod
    def described(self) -> dict[str, Any]:
        """The settings that name the system in a run file."""

    @abc.abstractmethod
    def code_hash(self) -> str:
        """A hash of the system's code, with the project's modules that it imports."""

    @abc.abstractmethod
    async def generate(self, example: Example, session: Session) -> Response:
        """The parsed and timed answer of one call."""

    async def prepare(self, session: Session) -> None:
        """Mask the keys in the project's `.env`, which the system may load where we cannot see."""
        if (dotenv := self.root / ".env").is_file():
            with reading(dotenv) as file:
                lines = _DOTENV_LINE.findall(file.read().decode(errors="replace"))
            session.redact.add(*secrets_in((name, value) for name, _, value in lines))

    def _fingerprint(self) -> str | None:
        if self.version is None and not self.watch:
            return None
        watched = {file for pattern in self.watch for file in self._matching(pattern)}
        return digest(self.version, self.hash_of(watched), self.code_hash())

    def _matching(self, pattern: str) -> list[Path]:
        # `glob`, unlike `Path.glob`, matches files under a trailing `**` in every Python version.
        found = glob(pattern, root_dir=self.root, recursive=True, include_hidden=True)  # noqa: PTH207
        matches = [self.root / name for name in found]
        files = [file for match in matches for file in (match, *match.rglob("*")) if _counts(file)]
        if not files:
            raise InputError(f"watch: {pattern!r} matches no file under {self.root}. Correct it.")
        return files

    def hash_of(self, files: Iterable[Path]) -> str:
        """A hash of the files' contents and of their paths within the project."""
        hashes = []
        for path in files:
            name = path.relative_to(self.root) if path.is_relative_to(self.root) else path.name
            hashes.append((Path(name).as_posix(), file_hash(path)))
        return digest(sorted(hashes))


def _counts(path: Path) -> bool:
    return path.is_file() and {"__pycache__", ".judgekit", ".git"}.isdisjoint(path.parts)
