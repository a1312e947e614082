"""Confinement by Linux namespaces: no network, no other processes, and a root of its own."""

# pathlib would make every fork slower.
# ruff: noqa: PTH103, PTH102, PTH110, PTH112, PTH115, PTH119, PTH120, PTH123, PTH211

import ctypes
import os
import struct
from collections.abc import Sequence
from contextlib import suppress

SCRATCH = "/scratch"
_NOBODY = 65534
_NEW_ROOT = "/tmp"  # covered only in this process's own mount namespace

_NEWNS, _NEWUTS, _NEWIPC, _NEWUSER = 0x20000, 0x4000000, 0x8000000, 0x10000000
_NEWPID, _NEWNET = 0x20000000, 0x40000000
_MS_NOSUID, _MS_NODEV, _MS_BIND, _MS_REC, _MS_PRIVATE = 2, 4, 0x1000, 0x4000, 0x40000
_MNT_DETACH = 2
_SYS_MOUNT_SETATTR, _AT_FDCWD, _AT_RECURSIVE, _READ_ONLY_NOSUID = 442, -100, 0x8000, 3
_SYS_KEYCTL, _JOIN_SESSION_KEYRING = {"x86_64": 250, "aarch64": 219}, 1
_PR_SET_KEEPCAPS, _PR_SET_NO_NEW_PRIVS = 8, 38
_CAPABILITIES_V3, _CAP_DAC_READ_SEARCH = 0x20080522, 1 << 2

# The standard library has no mount, prctl or capset, and unshare only from Python 3.12.
_libc = ctypes.CDLL(None, use_errno=True)


class Confinement:
    """Creating it moves the program into new namespaces, where it goes on as their first process.

    When that process ends, the kernel ends every other one in them.
    """

    def __init__(self, visible: Sequence[str], hidden: Sequence[str], scratch_bytes: int) -> None:
        self._scratch_options = f"size={scratch_bytes},nr_inodes=10000,mode=1777".encode()
        _write("/proc/self/oom_score_adj", "1000")  # if memory runs out, these go first
        _unshare()
        _enter_root(visible, hidden)
        if keyctl := _SYS_KEYCTL.get(os.uname().machine):  # fails where there are no keyrings
            _libc.syscall(keyctl, _JOIN_SESSION_KEYRING, None)
        if first := os.fork():
            os.close(0)
            os.waitpid(first, 0)
            os._exit(0)
        self._self = os.pidfd_open(os.getpid())
        # Once now, so that a kernel which refuses any of it does so before the first candidate.
        self.remove_scratch(self.make_scratch())
        if not (trial := self.fork()):
            os._exit(0)
        if os.waitpid(trial, 0)[1]:
            raise OSError("a process could not give up its privileges")

    def make_scratch(self) -> str:
        _mount("tmpfs", SCRATCH, _MS_NOSUID | _MS_NODEV, self._scratch_options)
        return SCRATCH

    def remove_scratch(self, path: str) -> None:
        _call("umount2", path.encode(), _MNT_DETACH)

    def fork(self) -> int:
        """Fork a process without privileges, which can name no process but its own descendants."""
        _call("unshare", _NEWPID)
        if child := os.fork():
            _call("setns", self._self, _NEWPID)
            return child
        try:
            _drop_privileges()
        except OSError:
            os._exit(1)
        return 0


def _call(function: str, *arguments: object) -> None:
    if getattr(_libc, function)(*arguments) < 0:
        raise OSError(f"{function}: {os.strerror(ctypes.get_errno())}")


def _write(path: str, text: str) -> None:
    with open(path, "wb", buffering=0) as file:
        file.write(text.encode())


def _mount(source: str, target: str, flags: int, options: bytes | None = None) -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), b"tmpfs", flags, options)


def _unshare() -> None:
    """Only a process outside a user namespace can map two users into it, so a helper does."""
    process, (wait, go) = f"/proc/{os.readlink('/proc/self')}", os.pipe()
    if not (helper := os.fork()):
        try:
            os.close(go)
            if os.read(wait, 1):
                _map_users(process)
            os._exit(0)
        finally:
            os._exit(1)
    try:
        _call("unshare", _NEWUSER | _NEWNS | _NEWNET | _NEWPID | _NEWIPC | _NEWUTS)
        os.write(go, b".")
    finally:
        os.close(go)
        os.close(wait)
        failed = os.waitpid(helper, 0)[1]
    if failed:
        raise OSError("no user could be mapped into a user namespace")


def _map_users(process: str) -> None:
    if os.geteuid() == 0:  # root is exempt from the limit on processes, so it needs another user
        with suppress(PermissionError):  # in some containers root is the only one
            for table in ("uid_map", "gid_map"):
                _write(f"{process}/{table}", f"0 0 1\n{_NOBODY} {_NOBODY} 1")
            return
    _write(f"{process}/setgroups", "deny")
    _write(f"{process}/uid_map", f"{_NOBODY} {os.geteuid()} 1")
    _write(f"{process}/gid_map", f"{_NOBODY} {os.getegid()} 1")


def _enter_root(visible: Sequence[str], hidden: Sequence[str]) -> None:
    _mount("none", "/", _MS_REC | _MS_PRIVATE)
    sources = {path: f"/proc/self/fd/{os.open(path, os.O_PATH)}" for path in sorted(visible)}
    os.umask(0o022)
    _mount("tmpfs", _NEW_ROOT, _MS_NOSUID, b"mode=755")
    for path, source in sources.items():
        if os.path.lexists(target := _NEW_ROOT + path):
            continue  # it came with a folder above it
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.isdir(source):
            os.mkdir(target)
        else:
            _write(target, "")
        _mount(source, target, _MS_BIND | _MS_REC)
    for path in hidden:
        if os.path.isdir(target := _NEW_ROOT + path):
            _mount("tmpfs", target, 0)
        elif os.path.exists(target):
            _mount("/dev/null", target, _MS_BIND)
    os.makedirs(_NEW_ROOT + SCRATCH, exist_ok=True)
    for alias in ("/tmp", "/dev/shm"):
        with suppress(FileExistsError):  # Python itself is installed there
            os.symlink(SCRATCH, _NEW_ROOT + alias)
    for source in sources.values():
        os.close(int(os.path.basename(source)))
    attributes = struct.pack("4Q", _READ_ONLY_NOSUID, 0, 0, 0)
    where = ctypes.c_long(_AT_FDCWD), _NEW_ROOT.encode(), _AT_RECURSIVE
    _call("syscall", _SYS_MOUNT_SETATTR, *where, attributes, ctypes.c_size_t(len(attributes)))
    # Not pivot_root: after chroot the kernel also refuses new user namespaces, in which a
    # candidate would have privileges again.
    os.chroot(_NEW_ROOT)
    os.chdir("/")


def _drop_privileges() -> None:
    _call("unshare", _NEWIPC)
    if os.getuid() == 0:
        _call("prctl", _PR_SET_KEEPCAPS, 1, 0, 0, 0)
        os.setgroups([])
        os.setresgid(_NOBODY, _NOBODY, _NOBODY)
        os.setresuid(_NOBODY, _NOBODY, _NOBODY)
    # What is kept lets "nobody" read libraries that root installed for itself alone.
    kept = struct.pack("6I", _CAP_DAC_READ_SEARCH, _CAP_DAC_READ_SEARCH, 0, 0, 0, 0)
    _call("capset", struct.pack("Ii", _CAPABILITIES_V3, 0), kept)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
