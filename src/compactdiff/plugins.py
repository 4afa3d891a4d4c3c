"""Load what installed packages, this one included, offer through entry points."""

import logging
import os
import re
import sys
from contextlib import suppress
from functools import lru_cache, reduce
from importlib import import_module
from typing import Any

_log = logging.getLogger("compactdiff")


def entry_points(group: str) -> dict[str, str]:
    """The `module:attribute` of each name in the group `compactdiff.<group>`, in the order of the names."""
    if (ours := _only_listing()) is not None:
        found = re.findall(r"(\S+) = (\S+)", ours.partition(f"[compactdiff.{group}]")[2].partition("[")[0])
    else:
        from importlib import metadata  # Slow to load and to ask.

        found = [(entry.name, entry.value) for entry in metadata.entry_points(group=f"compactdiff.{group}")]
    return dict(sorted(found, key=lambda entry: entry[0]))


def load_plugins(group: str, *, only: str | None = None) -> dict[str, Any]:
    wanted = ((name, target) for name, target in entry_points(group).items() if only in (None, name))
    return {name: found for name, target in wanted if (found := load_plugin(name, target)) is not None}


def load_plugin(name: str, target: str, *, instantiate: bool = False) -> Any:
    """None if it is broken, which costs only a warning."""
    module, _, attributes = target.partition("[")[0].partition(":")
    try:
        found: Any = reduce(getattr, attributes.replace(".", " ").split(), import_module(module.strip()))
        return found() if instantiate else found
    except Exception as error:
        _log.warning("the plug-in %r did not load (%s); update or uninstall it", name, error)
        return None


def _only_listing() -> str | None:
    """Our own entry_points.txt, unless another package names one of our groups or cannot be looked into."""
    listings: dict[str, str] = {}
    for place in reversed(sys.path):  # Of two copies of a package, the first counts.
        if str(place).endswith(".egg") or os.path.isfile(place):  # noqa: PTH113
            return None
        with suppress(OSError):
            listings |= _listings(place or os.curdir, os.stat(place or os.curdir).st_mtime_ns)  # noqa: PTH116
    is_found_otherwise = sum(hasattr(finder, "find_distributions") for finder in sys.meta_path) > 1
    return listings.get("compactdiff") if len(listings) == 1 and not is_found_otherwise else None


@lru_cache
def _listings(folder: str, changed: int) -> dict[str, str]:
    """By package, each entry_points.txt that names one of our groups. `pathlib` would double the time."""
    listings = {}
    for name in os.listdir(folder):  # noqa: PTH208
        if name.lower().endswith((".dist-info", ".egg-info")):
            with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb") as file:  # noqa: PTH123
                if b"[compactdiff." in (listing := file.read()):
                    listings[name.rpartition(".")[0].partition("-")[0]] = listing.decode(errors="replace")
    return listings
