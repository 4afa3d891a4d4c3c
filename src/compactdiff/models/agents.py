"""An installed coding agent as a plain model: in an empty folder, with its tools, hooks and history off."""

import json
import os
import re
import shutil
import tempfile
import tomllib
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from compactdiff.config.loading import private_folder
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import one_line, shorten
from compactdiff.models.chat import ChatModel
from compactdiff.models.command import run_program
from compactdiff.models.failures import ModelError, UnusableReplyError

_SYSTEM = "Answer the message in text. You have no tools."
_OPENING = "The message follows.\n\n"  # A prompt that started with a slash would be run as a command.
_QUOTED_ERROR = 200
_CODEX_FEATURES = (
    *("apps", "goals", "hooks", "image_generation", "memories", "multi_agent", "plugins", "shell_tool"),
    *("sleep_tool", "tool_suggest", "view_image"),
)
_NO_TOOLS: dict[str, object] = {
    **dict.fromkeys(("apply_patch_tool_type", "multi_agent_version", "tool_mode")),
    "experimental_supported_tools": [],
}


@dataclass(frozen=True)
class _Run:
    """One use of a program. Its files go beside `folder`, which is empty."""

    program: str
    folder: Path
    timeout: float
    prompt: str

    def __call__(self, *arguments: str, **variables: str) -> str:
        environment = os.environ | variables | {"PWD": str(self.folder)}
        words = [self.program, *arguments]
        return run_program(words, self.prompt, self.timeout, cwd=self.folder, env=environment)

    def file(self, name: str, text: str) -> str:
        (path := self.folder.with_name(name)).write_text(text, encoding="utf-8")
        return str(path)


def agent_model(name: str, timeout: float) -> ChatModel:
    """`name` is one of PROGRAMS. Threads may share the model; any failure is a ModelError."""
    if name not in PROGRAMS:
        raise ModelError(f"{name!r} cannot serve as a model; give one of {', '.join(PROGRAMS)}")
    if not (path := shutil.which(name)):
        raise ModelError(f"{name} is not on PATH; install it, or choose another judge")
    return partial(_ask, name, str(Path(path).absolute()), timeout)


def _ask(name: str, path: str, timeout: float, prompt: str) -> str:
    start, reply_in, failure_in = PROGRAMS[name]
    advice = f"run {name} by itself, and check that it is logged in and up to date"
    try:
        # Not in /tmp: agents read settings in the folders above theirs, and anyone can write to that one.
        home = private_folder().absolute()
        with tempfile.TemporaryDirectory(prefix="run-", dir=home, ignore_cleanup_errors=True) as scratch:
            (folder := Path(scratch, f"compactdiff-{uuid.uuid4().hex[:12]}")).mkdir()
            output = start(_Run(path, folder, timeout, _OPENING + prompt))
    except OSError as error:
        raise ModelError(f"cannot make a folder for {name}: {error.strerror}; set COMPACTDIFF_HOME") from None
    except ModelError as error:
        if not error.body and "timeout" in str(error):
            raise
        cause = _last(failure_in, error.body)
        problem = _failed(name, cause) if cause else str(error).partition("; check command")[0]
        raise ModelError(f"{problem}; {advice}", body=error.body) from None
    if reply := _last(reply_in, output):
        return reply
    if cause := _last(failure_in, output):
        raise ModelError(f"{_failed(name, cause)}; {advice}", body=mask_secrets(cause))
    raise UnusableReplyError(f"{name} gave no reply; {advice}")


def _failed(name: str, cause: str) -> str:
    quoted = shorten(one_line(mask_secrets(cause)), _QUOTED_ERROR)
    return f"{name} failed: {''.join(filter(str.isprintable, quoted))}"


def _last(text_in: Callable[[Any], Any], output: str) -> str:
    """The last text that an event gives. `text_in` may raise on events of other kinds."""
    found = ""
    for event in _events(output):
        with suppress(LookupError, TypeError):
            text = text_in(event)
            found = text.strip() if isinstance(text, str) and text.strip() else found
    return found


def _events(output: str) -> Iterator[Any]:
    """The JSON values that start a line, between which a program may print notices."""
    decoder, end = json.JSONDecoder(), 0
    for start in re.finditer(r"^[\[{]", output, re.MULTILINE):
        with suppress(ValueError, RecursionError):
            if start.start() >= end:
                value, end = decoder.raw_decode(output, start.start())
                yield from value if isinstance(value, list) else [value]


def _claude(run: _Run) -> str:
    """Not --bare, which would not read a subscription's log-in."""
    off = ["--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence"]
    # Or an @path in the prompt would send that file.
    variables = {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1", "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1"}
    return run("-p", *off, "--system-prompt", _SYSTEM, "--output-format", "json", **variables)


def _codex(run: _Run) -> str:
    """Not --ignore-user-config, which would drop the user's provider and model too."""
    settings = [
        *(f"features.{feature}=false" for feature in _CODEX_FEATURES),
        *("tools.experimental_request_user_input.enabled=false", "tools.update_plan.enabled=false"),
        *("web_search=disabled", "skills.include_instructions=false", "project_doc_max_bytes=0"),
        *("approval_policy=never", "notify=[]", f"model_instructions_file={run.file('system.md', _SYSTEM)}"),
    ]
    with suppress(OSError, ValueError):
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
        servers = tomllib.loads((home / "config.toml").read_text(encoding="utf-8")).get("mcp_servers", {})
        settings += (f"mcp_servers.{server}.enabled=false" for server in servers)
    # The other tools come with the model, so they are taken out of a copy of the list of models.
    with suppress(ModelError, ValueError, LookupError, TypeError):
        models = [model | _NO_TOOLS for model in json.loads(run("debug", "models"))["models"]]
        settings.append(f"model_catalog_json={run.file('models.json', json.dumps({'models': models}))}")
    flags = ["--ephemeral", "--ignore-rules", "--skip-git-repo-check", "--sandbox", "read-only", "--json"]
    return run("exec", *flags, *(word for setting in settings for word in ("-c", setting)), "-")


def _gemini(run: _Run) -> str:
    """It has no flags for these settings, and skips a file of system settings that root does not own."""

    def offering(*tools: str) -> str:
        settings = {key: {"enabled": False} for key in ("hooksConfig", "skills")}
        others = {"tools": {"core": tools}, "experimental": {"enableAgents": False}}
        (run.folder / ".gemini").mkdir(exist_ok=True)
        (run.folder / ".gemini/settings.json").write_text(json.dumps(settings | others), encoding="utf-8")
        flags = ["--output-format", "json", "--extensions", "none", "--allowed-mcp-server-names", "none"]
        return run(*flags, GEMINI_CLI_TRUST_WORKSPACE="true", GEMINI_SYSTEM_MD=run.file("system.md", _SYSTEM))

    try:
        return offering()
    except ModelError as error:
        if "tool_type" not in error.body:
            raise
        # Some of Google's servers refuse an empty list. This tool only sets a title.
        return offering("update_topic")
    finally:  # It always saves the session, under the folder's name.
        home = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home(), ".gemini")
        for saved in ("tmp", "history"):
            shutil.rmtree(home / saved / run.folder.name, ignore_errors=True)


def _opencode(run: _Run) -> str:
    """With an agent of our own, whose permissions come after all of the user's."""
    agent = {"mode": "primary", "prompt": _SYSTEM, "permission": {"*": "deny"}}
    config = json.dumps({"agent": {"compactdiff": agent}, "share": "disabled", "snapshot": False})
    flags = ["--pure", "--agent", "compactdiff", "--title", "compactdiff", "--format", "json"]
    return run("run", *flags, OPENCODE_DB=":memory:", OPENCODE_CONFIG_CONTENT=config)


def _pi(run: _Run) -> str:
    off = [f"--no-{what}" for what in ("session", "tools", "extensions", "skills", "context-files", "mcp")]
    return run("-p", *off, "--system-prompt", _SYSTEM, "--mode", "json")


def _pi_reply(event: Any) -> str:
    message = event["message"]
    is_whole = (event["type"], message["role"], message["stopReason"]) == ("message_end", "assistant", "stop")
    return "".join(part["text"] for part in message["content"] if part["type"] == "text") if is_whole else ""


PROGRAMS: dict[str, tuple[Callable[[_Run], str], Callable[[Any], Any], Callable[[Any], Any]]] = {
    "claude": (
        _claude,
        lambda event: not event["is_error"] and event["result"],
        lambda event: event["result"],
    ),
    "codex": (
        _codex,
        lambda event: event["item"]["type"] == "agent_message" and event["item"]["text"],
        lambda event: event["error"]["message"],
    ),
    "gemini": (_gemini, lambda event: event["response"], lambda event: event["error"]["message"]),
    "opencode": (
        _opencode,
        lambda event: event["type"] == "text" and event["part"]["text"],
        lambda event: event["error"]["data"]["message"],
    ),
    "pi": (_pi, _pi_reply, lambda event: event["message"]["errorMessage"]),
}
"""For each, how it is run, and the reply and the failure in an event of its output."""
