"""A command as the system under test."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

import attrs

from judgekit_core.api.errors import InputError
from judgekit_core.api.records import Example
from judgekit_core.codec import as_text
from judgekit_core.engine.evaluator import MAX_OUTPUT_CHARS
from judgekit_core.engine.session import Session
from judgekit_core.engine.systems.watch import fingerprint
from judgekit_core.plugins.registry import Registry


@attrs.frozen
class Command:
    """Runs once an item, with no shell: the input on standard input, the output on standard
    output."""

    revision = 1

    words: tuple[str, ...]
    version: str | None = None
    watch: tuple[str, ...] = ()
    root: Path = Path()

    def identity(self) -> dict[str, Any]:
        return {"command": shlex.join(self.words), "version": self.version, "watch": self.watch}

    def fingerprint(self) -> str | None:
        scripts = [self.root / word for word in self.words if os.path.isfile(self.root / word)]  # noqa: PTH113 - Path raises on a long word
        return fingerprint(self.version, self.watch, self.root, scripts)

    async def generate(self, example: Example, session: Session) -> str:
        return str(await session.timed(self._run, example, session))

    async def _run(self, example: Example, session: Session) -> str:
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            given.write(as_text(example.get("input", "")).encode(errors="replace"))
            given.seek(0)
            process = await asyncio.create_subprocess_exec(
                *self.words,
                stdin=given,
                stdout=asyncio.subprocess.PIPE,
                stderr=errors,
                cwd=self.root,
                env=os.environ | {"JUDGEKIT_SEED": str(session.seed + session.repeat)},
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
                _kill(process)
                await process.communicate()
            if process.returncode:
                errors.seek(max(0, errors.seek(0, 2) - 500))
                said = errors.read().decode(errors="replace").strip()
                raise ChildProcessError(f"exit code {process.returncode}. {said}".strip())
        return output.decode(errors="replace").removesuffix("\n").removesuffix("\r")


def _kill(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def command(
    command: str | list[str],
    registry: Registry,
    version: str | None = None,
    watch: tuple[str, ...] = (),
) -> Command:
    """A command line, or its words."""
    words = tuple(shlex.split(command) if isinstance(command, str) else command)
    if not words or not (
        shutil.which(words[0]) or shutil.which(registry.root.absolute() / words[0])
    ):
        raise InputError(f"cannot find a program to run in {command!r}. Check its path and mode.")
    return Command(words, version, watch, registry.root.resolve())
