"""Load what installed packages, this one included, offer through entry points."""

import logging
from importlib.metadata import entry_points
from typing import Any

_log = logging.getLogger("compactdiff")


def load_plugins(group: str, *, instantiate: bool = False, only: str | None = None) -> dict[str, Any]:
    """The objects of the group `compactdiff.<group>` by name. A broken plug-in costs only a warning."""
    loaded = {}
    for entry in sorted(entry_points(group=f"compactdiff.{group}"), key=lambda entry: entry.name):
        if only not in (None, entry.name):
            continue
        try:
            loaded[entry.name] = entry.load()() if instantiate else entry.load()
        except Exception as error:
            _log.warning("the plug-in %r did not load (%s); update or uninstall it", entry.name, error)
    return loaded
