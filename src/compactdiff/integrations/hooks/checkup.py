"""Find out what is installed, without changing anything or running any other program."""

import platform
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from pathlib import Path

from compactdiff import __version__
from compactdiff.config.loading import found_settings, load_settings, own_file
from compactdiff.context.errors import CompactdiffError
from compactdiff.context.masking import mask_secrets
from compactdiff.formats.logs import log_formats
from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.agents import AGENTS
from compactdiff.integrations.hooks.installing import Installation
from compactdiff.render import wording
from compactdiff.render.doctor import Check, Checkup
from compactdiff.store import open_store

_Step = Callable[[str], Iterator[Check]]
_REQUIREMENT = re.compile(r"([\w.-]+).*extra == .([\w-]+).")
_FAULTS = {
    "stale": "runs a Python that is gone",
    "different": "is not the one that this compactdiff writes",
    "unapproved": "needs your consent",
}


def check_up() -> Checkup:
    steps: list[tuple[str, _Step]] = [
        ("compactdiff", _version),
        ("Extras", _extras),
        ("Settings", _settings),
        ("Store", _store),
        *((wording.agent(name), partial(_agent, name)) for name in AGENTS),
        ("Last failure", _last_failure),
    ]
    return Checkup(checks=tuple(check for subject, step in steps for check in _guarded(subject, step)))


def _guarded(subject: str, step: _Step) -> Iterator[Check]:
    try:
        yield from step(subject)
    except (CompactdiffError, OSError) as error:
        yield Check(subject, mask_secrets(str(error)), is_problem=True)


def _version(subject: str) -> Iterator[Check]:
    yield Check(subject, f"{__version__}, on Python {platform.python_version()} at {sys.executable}")


def _extras(subject: str) -> Iterator[Check]:
    needs = defaultdict(list)
    for requirement in metadata.requires("compactdiff") or ():
        if (found := _REQUIREMENT.match(requirement)) and found[2] != "dev":
            needs[found[2]].append(found[1])
    present = [extra for extra, packages in needs.items() if all(map(_is_installed, packages))]
    yield Check(subject, f"installed: {', '.join(present) or 'none'}")
    if missing := [extra for extra in needs if extra not in present]:
        yield Check(subject, f"not installed: {', '.join(missing)}")


def _is_installed(package: str) -> bool:
    return any(metadata.distributions(name=package))


def _settings(subject: str) -> Iterator[Check]:
    settings = load_settings()
    files = [str(path) for path in (own_file(), *found_settings()) if path.is_file()]
    yield Check(subject, ", ".join(files) or "no file, so the defaults")
    pinned = wording.count(len(settings.keep), "pinned rule")
    yield Check(subject, f"{pinned}, {settings.judge} judge, hook budget {settings.hook.budget:,} tokens")


def _store(subject: str) -> Iterator[Check]:
    try:
        settings = load_settings()
    except CompactdiffError:
        yield Check(subject, "unknown until the settings are mended")
        return
    with open_store(settings) as store:
        yield Check(
            subject, f"{wording.count(len(store.conversations()), 'conversation')} in {store.location}"
        )


def _agent(name: str, subject: str) -> Iterator[Check]:
    logs = sum(len(set(each.places(None))) for each in log_formats() if each.name == name)
    found = wording.count(logs, "log") if logs else "no logs"
    cwd = Path.cwd()
    places: dict[str, Installation] = {"": Installation(name)}
    if AGENTS[name].project_folder and (project := Installation(name, cwd)).path != places[""].path:
        places[" --project"] = project
    hooks = {flag: status for flag, place in places.items() if (status := place.status()) != "absent"}
    install = f"run: compactdiff hook install {name}"
    if not hooks:
        yield Check(subject, f"{found}, no hook", remedy=install if logs else None)
    for flag, status in hooks.items():
        if status == "installed":
            mode = " that replaces its summaries" * (places[flag].mode == "replace")
            yield Check(subject, f"{found}, hook{mode} in {places[flag].path}")
        else:
            text = f"{found}, the hook in {places[flag].path} {_FAULTS[status]}"
            steps = places[flag].steps_left(is_installed=True) if status == "unapproved" else [install + flag]
            yield Check(subject, text, is_problem=True, remedy="; then ".join(steps))


def _last_failure(subject: str) -> Iterator[Check]:
    if failure := state.last_failure():
        hook = f"the hook for {wording.agent(failure['agent'])}, {wording.moment(failure['time'])}"
        yield Check(subject, f"{hook}: {failure['cause']}", is_problem=True)
    else:
        yield Check(subject, "no hook has failed")
