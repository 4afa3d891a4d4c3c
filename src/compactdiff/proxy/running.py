"""Run a command with its base URLs pointed at a proxy, and gather what its compactions lost."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from compactdiff.context.errors import InputError
from compactdiff.context.report import Report
from compactdiff.engine import recording
from compactdiff.proxy.server import Options, running
from compactdiff.store.events import Record


class _Provider(NamedTuple):
    start: str
    variables: tuple[str, ...]
    url: str


_PROVIDERS = (
    _Provider("/openai/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), "https://api.openai.com/v1"),
    _Provider("/anthropic", ("ANTHROPIC_BASE_URL",), "https://api.anthropic.com"),
    _Provider("/gemini", ("GOOGLE_GEMINI_BASE_URL",), "https://generativelanguage.googleapis.com"),
)
_VERSION = re.compile(r"/v\d\w*(?:/|$)")


class Outcome(NamedTuple):
    status: int
    requests: int
    reports: list[Report]
    """One for each conversation that was compacted."""


def run_command(command: Sequence[str], upstream: str | None, options: Options) -> Outcome:
    program = shutil.which(command[0])
    if program is None:
        raise InputError(f"there is no program {command[0]!r} to run; check its name and PATH")
    upstreams = {provider.start: _upstream(provider, upstream) for provider in _PROVIDERS}
    records: list[Record] = []
    recording.listeners.append(records.append)
    try:
        with running(upstreams | ({"": upstream} if upstream else {}), options) as proxy:
            status = _wait([program, *command[1:]], _environment(proxy.url))
    finally:
        recording.listeners.remove(records.append)
    return Outcome(status, proxy.app.steps, _joined(records))


def _upstream(provider: _Provider, given: str | None) -> str:
    """OpenAI's SDKs expect the version in their base URL, and the others add it themselves."""
    if given is None:
        return next(filter(None, map(os.environ.get, provider.variables)), provider.url)
    url = given.rstrip("/")
    if provider.start.endswith("/v1"):
        return url if _VERSION.search(url) else f"{url}/v1"
    return url.removesuffix("/v1")


def _environment(url: str) -> dict[str, str]:
    added = {name: url + provider.start for provider in _PROVIDERS for name in provider.variables}
    direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"]))
    return {**os.environ, **added, "COMPACTDIFF_PROXY_URL": url, "NO_PROXY": direct, "no_proxy": direct}


def _wait(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Ctrl-C reaches the command by itself, and to many agents it means only "stop this turn"."""
    with subprocess.Popen(command, env=environment) as child:
        before = {
            signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),
            signal.SIGTERM: signal.signal(signal.SIGTERM, lambda number, _: child.send_signal(number)),
        }
        try:
            status = child.wait()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _joined(records: Sequence[Record]) -> list[Report]:
    reports: dict[str, list[Report]] = {}
    for record in records:
        reports.setdefault(record.report.session, []).append(record.report)
    return [
        replace(each[-1], compactions=tuple(report.compactions[0] for report in each))
        for each in reports.values()
    ]
