"""Call the user's functions, whether or not they are async and whether or not a loop is running."""

import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from compactdiff.context.errors import InputError
from compactdiff.engine.bridge import Bridge


def load_function(name: str) -> Callable[[Any], Any]:
    """Import MODULE:FUNCTION from the current folder or an installed package. MODULE may be a file."""
    module, _, attribute = name.rpartition(":")
    if not (module and attribute):
        raise InputError(f"{name!r} names no function; write it as MODULE:FUNCTION")
    sys.path.insert(0, str(Path.cwd()))
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).parent.absolute()))
        module = Path(module).stem
    try:
        function: Callable[[Any], Any] = pkgutil.resolve_name(f"{module}:{attribute}")
    except Exception as error:
        raise InputError(f"cannot load {name}: {error!r}; check the name and the folder") from error
    if not callable(function):
        raise InputError(f"{name} is not a function; name one that takes a list of messages")
    return function


def called(bridge: Bridge, what: str, function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return bridge.call(function, argument)
    except Exception as error:
        raise InputError(f"{what} raised {error!r}; mend that and run it again") from error
