"""Loads a function or class from the user's project, as its files are now.

A plain `import` could return another project's `app`, or an older version of this one, whose
outputs would then be cached under the new files' hash.
"""

import functools
import importlib
import sys
import types
from pathlib import Path
from typing import Any

from judgekit_core.api.errors import InputError
from judgekit_core.plugins.identity import read_source
from judgekit_core.secrets import describe

LOADED_HERE = "__judgekit_project_module__"


def load_function(name: str, root: Path) -> Any:
    """Import `module:name` from the folder `root`. Raises InputError when that fails."""
    module_name, _, attribute = name.partition(":")
    if not attribute:
        raise InputError(f"write it as module:name, as in 'app:answer', not {name!r}.")
    # It stays on the path, because the function may import its neighbours at any time.
    sys.path[:] = [str(root), *(entry for entry in sys.path if entry != str(root))]
    importlib.invalidate_caches()
    unload_project()
    before = set(sys.modules)
    try:
        file = root / f"{module_name}.py"
        module = (
            _executed(module_name, file) if file.is_file() else importlib.import_module(module_name)
        )
        return functools.reduce(getattr, attribute.split("."), module)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {name!r} from {root}: {describe(error)}") from error
    finally:
        for loaded in set(sys.modules) - before:
            namespace, home = _namespace(sys.modules[loaded]), root / loaded.partition(".")[0]
            places = [namespace.get("__file__") or "", *namespace.get("__path__", ())]
            if any(
                Path(p) == home.with_suffix(".py") or Path(p).is_relative_to(home) for p in places
            ):
                namespace[LOADED_HERE] = True


def load_component(name: str, root: Path) -> Any:
    """Like `load_function`, for a component whose identity is a hash of its source."""
    target = load_function(name, root)
    # The next load takes these modules out of `sys.modules`, so their source is read now.
    homes = {name.partition(":")[0], getattr(target, "__module__", "")}
    for home in homes:
        for value in list(_namespace(sys.modules.get(home)).values()):
            if isinstance(value, type | types.FunctionType) and value.__module__ in homes:
                read_source(value)
    return target


def unload_project() -> None:
    """Take the modules that were loaded from a project out of `sys.modules`."""
    for name, module in list(sys.modules.items()):
        if LOADED_HERE in _namespace(module):
            del sys.modules[name]


def _namespace(module: object) -> dict[str, Any]:
    return vars(module) if type(module) is types.ModuleType else {}


def _executed(name: str, file: Path) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = str(file)
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module
