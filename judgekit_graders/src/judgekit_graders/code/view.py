"""Which of this machine's files a confined process sees."""

import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share/zoneinfo"),
    *("/bin", "/usr/bin"),
    *("/etc/ld.so.cache", "/etc/alternatives"),
    *("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"),
)


def packages() -> list[str]:
    """Where packages are installed. Not sys.path, which often has the project and its data."""
    folders = [site.getusersitepackages(), *site.getsitepackages()]
    return [folder for folder in folders if folder in sys.path]


def visible() -> list[str]:
    stdlib = sysconfig.get_path("stdlib")
    python = [stdlib, f"{sys.base_prefix}/lib", sys.executable, f"{sys.prefix}/pyvenv.cfg"]
    return [path for path in (*_SYSTEM, *python, *packages()) if Path(path).exists()]


def hidden(secrets: Iterable[Path]) -> list[str]:
    """Every name under which the secrets, or the working folder, would show among the libraries."""
    shown = {Path(path): Path(path).resolve() for path in visible()}
    paths = [path.resolve() for path in secrets]
    here = Path.cwd()
    if not any(real.is_relative_to(here) for real in shown.values()):
        paths.append(here)
    return [
        str(name / path.relative_to(real))
        for path in paths
        for name, real in shown.items()
        if path.is_relative_to(real)
    ]
