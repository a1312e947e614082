"""A command as the system under test."""

import asyncio
import codecs
import itertools
import locale
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import attrs

from judgekit_core.api.answers import Response
from judgekit_core.api.calls import TryAgain
from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Example
from judgekit_core.codec import as_text
from judgekit_core.engine.answering import MAX_OUTPUT_CHARS, read_answer
from judgekit_core.engine.session import Session
from judgekit_core.engine.systems.imports import project_modules
from judgekit_core.engine.systems.processes import kill
from judgekit_core.engine.systems.project import ProjectSystem
from judgekit_core.engine.timing import Stopwatch
from judgekit_core.plugins.registry import Registry
from judgekit_core.secrets import MASK, secrets_in

TEMPORARY_FAILURE = 75
"""The exit code EX_TEMPFAIL, with which a command asks to be tried again."""
_STDERR_READ, _STDERR_SHOWN = 2**16, 500


@attrs.frozen
class Command(ProjectSystem):
    """Runs once for each item, with no shell: the input on standard input, the output on standard
    output."""

    words: tuple[str, ...]
    encoding: str | None = None

    def described(self) -> dict[str, Any]:
        words = list(self.words)
        for secret in sorted(self._secrets(), key=len, reverse=True):
            words = [word.replace(secret, MASK) for word in words]
        return {"command": shlex.join(words)} | (
            {"encoding": self.encoding} if self.encoding else {}
        )

    def code_hash(self) -> str:
        # A word may be a whole line for a shell, as in `sh -c "python cli.py"`.
        words = [
            *self.words,
            *(part for word in self.words if " " in word for part in word.split()),
        ]
        paths = (self.root / word.rpartition("=")[2] for word in words)
        files = [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 - Path raises on a long word
        if program := shutil.which(self.words[0]):  # such as the project's own console script
            files += [Path(program)] * _is_script(Path(program))
        modules = [f"{name}.__main__" for flag, name in itertools.pairwise(words) if flag == "-m"]
        code = [source for flag, source in itertools.pairwise(self.words) if flag == "-c"]
        return self.hash_of(project_modules(self.root, files, modules, code))

    async def prepare(self, session: Session) -> None:
        session.redact.add(*self._secrets())
        await super().prepare(session)

    def _secrets(self) -> set[str]:
        """The keys on the command line, as in `--api-key KEY`, `TOKEN=KEY` or a header."""
        pairs = [word.partition("=")[::2] for word in self.words]
        pairs += [(a, b) for a, b in itertools.pairwise(self.words) if a.startswith("-")]
        named = [(name.lstrip("-").replace("-", "_"), value) for name, value in pairs]
        found = secrets_in([*named, *(("", word) for word in self.words)])
        return {secret for secret in found if len(secret) >= 6 and not secret.startswith("-")}

    async def generate(self, example: Example, session: Session) -> Response:
        return await read_answer(
            Stopwatch(session.timer), lambda: self._run(example, session), True
        )

    async def _run(self, example: Example, session: Session) -> str:
        encoding = self.encoding or "utf-8"
        variables = {"JUDGEKIT_SEED": str(session.seed + session.repeat)}
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            given.write(as_text(example.get("input", "")).encode(encoding, errors="replace"))
            given.seek(0)
            process = await asyncio.create_subprocess_exec(
                *self.words,
                stdin=given,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                cwd=self.root,
                env={"PYTHONIOENCODING": encoding} | os.environ | variables,
                start_new_session=True,
            )
            assert process.stdout
            try:
                await process.stdout.readexactly(MAX_OUTPUT_CHARS + 1)
                raise ValueError("its output is over the limit of 16 MiB")
            except asyncio.IncompleteReadError as ended:
                output = ended.partial
                await process.wait()
            finally:
                kill(process)
                await process.communicate()
            if code := process.returncode:
                errors.seek(max(0, errors.seek(0, 2) - _STDERR_READ))
                said = session.redact(self._decoded(errors.read())).strip()[-_STDERR_SHOWN:]
                kind = TryAgain if code == TEMPORARY_FAILURE else ChildProcessError
                raise kind(f"exit code {code}. {said}".strip())
        return self._decoded(output).removesuffix("\n").removesuffix("\r")

    def _decoded(self, data: bytes) -> str:
        """As UTF-8, unless nothing in it is UTF-8: a Windows program writes its code page."""
        text = data.decode(self.encoding or "utf-8-sig", errors="replace")
        if not self.encoding and "\ufffd" in text and text.replace("\ufffd", "").isascii():
            legacy = locale.getencoding() if sys.platform == "win32" else "cp1252"
            text = text if "\ufffd".encode() in data else data.decode(legacy, errors="replace")
        return text.replace("\r\n", "\n") if sys.platform == "win32" else text


def _is_script(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(2) == b"#!"


def split_command(line: str, windows: bool = sys.platform == "win32") -> list[str]:
    """A command line's words. On Windows a backslash is part of a path, and escapes nothing."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if windows:
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"cannot split the command into words: {error}.") from None


def command(
    command: str | list[str],
    registry: Registry,
    version: str | None = None,
    watch: tuple[str, ...] = (),
    encoding: str | None = None,
) -> Command:
    """A command line, or its words."""
    words = tuple(split_command(command) if isinstance(command, str) else command)
    program = words[0] if words else ""
    if not (shutil.which(program) or shutil.which(registry.root.absolute() / program)):
        name = program.partition("=")[0]  # after it may come a key
        raise InputError(f"cannot find a program to run in {name!r}. Check its path and mode.")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}. Name one such as cp1252.") from None
    return Command(words, encoding, version=version, watch=watch, root=registry.root.resolve())
