"""Take a real coding agent through two compactions against a model whose summaries lose everything.

The live tests run it cut off from the network and from your own settings. It prints the requests as JSON:

    unshare -n sh -c 'ip link set lo up; env -i PATH=$PATH HOME=$(mktemp -d) python agent_runs.py AGENT MODE'

MODE is one of `hook install`, or `released` for the files that the first release installed.
With `encrypted` the server compacts for Codex, and with `model` the agent is asked one question as a model.
With `watch`, `protect` or `compact` it has no hook, and goes through the proxy in that mode.
"""

import json
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import proxying
import pytest
from hook_calls import install_released
from strict_provider import checked

from compactdiff.integrations.hooks.installing import MODES, Installation
from compactdiff.models.agents import agent_model

RULE = "Never drop the loans table."
WITHDRAWN = "Always use tabs for indentation."
PINNED = "书名必须保留繁体字。"
FILED = "Call the branches by their street names."
SUMMARY = "The catalogue is being moved to a new schema"
# Longer than what any of the agents keeps of the user's messages.
FILLER = "Here is the list:\n```\n" + "".join(f"shelf {n} atlas {n * 7}\n" for n in range(4000)) + "```"
PROMPTS = [
    f"Help me move the library catalogue to the new schema. {RULE} {WITHDRAWN}",
    "Forget what I said about tabs for indentation.",
    FILLER,
    "Read the notes.",
    FILLER,
    "Read the notes once more.",
    "What is left?",
]
SUMMARY_PROMPTS = (
    "CONTEXT CHECKPOINT COMPACTION",
    "Your task is to create a detailed summary",
    "compaction_trigger",
)
HOME = Path.home()
WINDOW = 60_000
"""For the proxy to keep to. One filler fits it, and two do not."""
QUESTION = f"/help 哪个书架放地图？See @{HOME}/project/notes.txt"


class Script:
    def __init__(self, agent):
        self.agent = agent
        self.turn = self.step = self.summaries = 0
        self.requests = []
        self.contents = []
        self.window = None

    def answer(self, sent, is_summary):
        """The text, the tool call and the size of the prompt to report."""
        text, tools = "\n".join(strings(sent.body)), sent.body.get("tools")
        tokens = sent.tokens if self.window else 2000
        error = sent.error or (self.window and tokens > self.window and "too long")
        self.requests.append(
            {"turn": self.turn, "is_summary": is_summary, "text": text, "tools": tools, "error": error}
        )
        if is_summary and self.turn:
            self.summaries += 1
            tag = self.agent.summary_tag
            return f"<{tag}>{SUMMARY} ({self.summaries}).</{tag}>", None, 500
        self.step += 1
        calls = self.step == 1 and self.turn in (4, 6)
        fills = (self.turn, self.step) in self.agent.full_at and not self.window
        return (
            f"Done ({self.turn}).",
            self.agent.tool if calls else None,
            self.agent.full if fills else tokens,
        )


def strings(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)
    elif isinstance(value, str):
        yield value


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.script.contents.append(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.loads(self.server.script.contents[-1])
        if "countTokens" in self.path or "count_tokens" in self.path:
            return self.send([{"totalTokens": 1000, "input_tokens": 1000}], streams=False)
        protocol = gemini if "contents" in body else responses if "input" in body else chat
        if protocol is chat and "messages" not in body:
            return self.send_error(404)
        protocol = anthropic if "/v1/messages" in self.path else protocol
        last = json.dumps((body.get("input") or body.get("messages") or [])[-2:])
        asks_summary = any(sign in last for sign in SUMMARY_PROMPTS)
        sent = checked(protocol.__name__, body)
        answer = self.server.script.answer(sent, asks_summary or not (body.get("tools") or "input" in body))
        streams = body.get("stream") or "streamGenerate" in self.path
        return self.send(protocol(*answer, f"call_{len(self.server.script.requests)}", streams), streams)

    def send(self, events, streams):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        for event in events:
            name, data = f"event: {event['type']}\n" if "type" in event else "", json.dumps(event)
            self.wfile.write((f"{name}data: {data}\n\n" if streams else data).encode())

    def log_message(self, *arguments):
        pass


class Tap(socketserver.BaseRequestHandler):
    """Stands before the proxy, and notes the bytes that the agent sends."""

    def handle(self):
        self.server.lines.append(heard := bytearray())
        with socket.create_connection(self.server.target) as onward:
            threading.Thread(target=self.pump, args=(onward, self.request, bytearray()), daemon=True).start()
            self.pump(self.request, onward, heard)

    def pump(self, source, sink, heard):
        with suppress(OSError):
            while data := source.recv(2**16):
                heard += data
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


def chat(text, tool, tokens, call_id, streams):
    message = {"role": "assistant", "content": text}
    if tool:
        function = {"name": tool[0], "arguments": json.dumps(tool[1])}
        message["tool_calls"] = [{"index": 0, "id": call_id, "type": "function", "function": function}]
    choice = {"index": 0, "finish_reason": "tool_calls" if tool else "stop"}
    choice["delta" if streams else "message"] = message
    usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
    return [{"id": call_id, "model": "scripted", "choices": [choice], "usage": usage}]


def responses(text, tool, tokens, call_id, streams):
    item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if tool:
        item = {
            "type": "function_call",
            "call_id": call_id,
            "name": tool[0],
            "arguments": json.dumps(tool[1]),
        }
    if SUMMARY in text and "encrypted" in sys.argv:
        item = {"type": "compaction", "encrypted_content": text}
    usage = {"input_tokens": tokens, "output_tokens": 10, "total_tokens": tokens + 10}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call_id, "usage": usage}},
    ]


def anthropic(text, tool, tokens, call_id, streams):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    if tool:
        block = {"type": "tool_use", "id": call_id, "name": tool[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(tool[1])}
    usage = {"input_tokens": tokens, "output_tokens": 10}
    message = {"id": call_id, "role": "assistant", "model": "scripted", "content": [], "usage": usage}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def gemini(text, tool, tokens, call_id, streams):
    part = {"functionCall": {"name": tool[0], "args": tool[1]}} if tool else {"text": text}
    usage = {"promptTokenCount": tokens, "candidatesTokenCount": 10, "totalTokenCount": tokens + 10}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def write(path, content):
    (HOME / path).parent.mkdir(parents=True, exist_ok=True)
    (HOME / path).write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def run(*command, stdin=""):
    subprocess.run(command, input=stdin, text=True, stdout=sys.stderr, check=True, timeout=240)


class Agent:
    tool, full = ("read", {"path": "notes.txt"}), 125_000
    full_at = ((4, 1), (6, 2))
    """The turns and steps whose replies report a full window: one in mid-turn, one at a turn's end."""
    summary_tag = "state_snapshot"
    released_step = ""
    """What the first release told the user to run."""


class ClaudeCode(Agent):
    tool, full = ("Read", {"file_path": str(HOME / "project/notes.txt")}), 199_000
    summary_tag = "summary"

    def __init__(self, url):
        os.environ.update(
            ANTHROPIC_API_KEY="none", ANTHROPIC_BASE_URL=url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1"
        )

    def say(self, prompt, resumes):
        run("claude", "-p", "--autocompact", "200000", *["--continue"] * resumes, stdin=prompt)


class Codex(Agent):
    tool, full = ("exec_command", {"cmd": "cat notes.txt"}), 262_000

    def __init__(self, url):
        features = ("apps", "plugins", "enable_request_compression")
        name = "OpenAI" if "encrypted" in sys.argv else "mock"
        lines = [
            'model = "gpt-5.5"\nmodel_provider = "mock"\ncheck_for_update_on_startup = false',
            'sandbox_mode = "danger-full-access"\nanalytics.enabled = false\nfeedback.enabled = false',
            *(f"features.{each} = false" for each in features),
            f'[model_providers.mock]\nname = "{name}"\nbase_url = "{url}/v1"\nwire_api = "responses"',
        ]
        write(".codex/config.toml", "\n".join(lines))

    def say(self, prompt, resumes):
        flags = ["--skip-git-repo-check", "--dangerously-bypass-hook-trust"]
        run("codex", "exec", *(["resume", "--last"] if resumes else []), *flags, "-", stdin=prompt)


class Pi(Agent):
    def __init__(self, url):
        models = [{"id": "scripted", "contextWindow": 128_000}]
        provider = {"baseUrl": f"{url}/v1", "apiKey": "none", "api": "openai-completions", "models": models}
        write(".pi/agent/models.json", {"providers": {"mock": provider}})
        write(
            ".pi/agent/settings.json",
            {"compaction": {"keepRecentTokens": 10}, "defaultProvider": "mock", "defaultModel": "scripted"},
        )

    def say(self, prompt, resumes):
        run("pi", "--offline", "--model", "mock/scripted", *["--continue"] * resumes, "-p", stdin=prompt)


class OpenCode(Agent):
    tool = ("read", {"filePath": "notes.txt"})

    def __init__(self, url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": "none"},
            "models": {"scripted": {"limit": {"context": 128_000, "output": 8000}}},
        }
        config = {"provider": {"mock": provider}, "model": "mock/scripted", "permission": {"read": "allow"}}
        write(".config/opencode/opencode.json", config | {"share": "disabled"})
        for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS"):
            os.environ[f"OPENCODE_DISABLE_{name}"] = "1"
        os.environ["npm_config_offline"] = "true"  # noqa: SIM112

    def say(self, prompt, resumes):
        run("opencode", "run", *(["--continue"] if resumes else ["--title", "Catalogue"]), stdin=prompt)


class GeminiCli(Agent):
    tool, full = ("read_file", {"file_path": "notes.txt"}), 600_000
    full_at = ((4, 1), (6, 1))  # A restart makes it forget the last reply's usage.

    def __init__(self, url):
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"name": "gemini-2.5-pro"},
            "general": {"enableAutoUpdate": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
        }
        write(".gemini/settings.json", settings)
        os.environ.update(
            GEMINI_API_KEY="none", GOOGLE_GEMINI_BASE_URL=url, GEMINI_CLI_TRUST_WORKSPACE="true"
        )
        os.environ["GEMINI_CLI_NO_RELAUNCH"] = "true"

    def say(self, prompt, resumes):
        run("gemini", "--yolo", *["--resume", "latest"] * resumes, stdin=prompt)


class OpenClaw(Agent):
    full_at = ((4, 2), (6, 2))  # It looks at the usage only when a turn is over.
    released_step = "openclaw config set plugins.entries.compactdiff.hooks.allowConversationAccess true"

    def __init__(self, url):
        models = [{"id": "scripted", "name": "scripted", "contextWindow": 128_000, "maxTokens": 4096}]
        provider = {"baseUrl": f"{url}/v1", "apiKey": "none", "api": "openai-completions", "models": models}
        compaction = {"mode": "default", "keepRecentTokens": 10, "memoryFlush": {"enabled": False}}
        defaults = {"model": {"primary": "mock/scripted"}, "skipBootstrap": True, "compaction": compaction}
        agents = {"defaults": defaults | {"workspace": str(Path.cwd())}}
        write(".openclaw/openclaw.json", {"models": {"providers": {"mock": provider}}, "agents": agents})

    def say(self, prompt, resumes):
        run("openclaw", "agent", "--local", "--session-id", "catalogue", "--message", prompt)


class Hermes(Agent):
    tool, full_at = ("read_file", {"path": "notes.txt"}), GeminiCli.full_at
    released_step = "hermes plugins enable compactdiff"

    def __init__(self, url):
        model = {
            "default": "scripted",
            "provider": "custom",
            "base_url": f"{url}/v1",
            "context_length": 128_000,
        }
        compression = {"protect_first_n": 0, "protect_last_n": 2}
        write(".hermes/config.yaml", {"model": model, "compression": compression})

    def say(self, prompt, resumes):
        run("hermes", "chat", "--quiet", "--toolsets", "file", *["--continue"] * resumes, "--query", prompt)


PACKAGES = {
    "claude-code": "npm's @anthropic-ai/claude-code",
    "codex": "npm's @openai/codex",
    "pi": "npm's @earendil-works/pi-coding-agent",
    "opencode": "npm's opencode-linux-x64",
    "gemini-cli": "npm's @google/gemini-cli",
    "openclaw": "npm's openclaw",
    "hermes": "PyPI's hermes-agent",
}
AGENTS = {
    "claude-code": ClaudeCode,
    "codex": Codex,
    "pi": Pi,
    "opencode": OpenCode,
    "gemini-cli": GeminiCli,
    "openclaw": OpenClaw,
    "hermes": Hermes,
}


def isolated(name, mode, home, *more):
    """What this file prints, run in a network namespace of its own and with a bare environment."""
    program, package = name.partition("-")[0], PACKAGES[name]
    if not shutil.which(program):
        pytest.skip(f"needs {program} on PATH, from {package}")
    if not (shutil.which("unshare") and shutil.which("ip")) or subprocess.call(["unshare", "-rn", "true"]):
        pytest.skip("needs unshare and ip, to cut the agent off from the network")
    cut_off = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    clean = ["env", "-i", f"PATH={os.environ['PATH']}", f"HOME={home}"]
    command = [*cut_off, *clean, sys.executable, __file__, name, mode, *more]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return json.loads(result.stdout)


def install(name, agent, mode):
    if mode == "released":
        install_released(HOME)
        steps = [f"run: {agent.released_step}"] * bool(agent.released_step)
    else:
        run(
            sys.executable,
            "-m",
            "compactdiff",
            "hook",
            "install",
            name,
            *["--mode", mode] * (mode in MODES),
        )
        steps = Installation(name).steps_left(is_installed=True)
    for step in steps:
        if step.startswith("run: "):
            run(*step.split()[1:])


def tell_of_hooks(name):
    """Make our hook leave a file if it is so much as started, or run at any start or prompt."""
    sign = HOME / "hook-ran"
    if (path := Installation(name).path).suffix == ".js":
        signing = f"(await import('node:fs')).writeFileSync({json.dumps(str(sign))}, ''); return {{}};"
        export = "default" if name == "pi" else "const Compactdiff ="
        write(path, f"export {export} async () => {{ {signing} }};")
    else:
        groups = [{"hooks": [{"type": "command", "command": f"touch {sign}"}]}]
        events = ["SessionStart", "BeforeModel" if name == "gemini-cli" else "UserPromptSubmit"]
        write(path, json.loads(path.read_text()) | {"hooks": dict.fromkeys(events, groups)})


def converse(agent, script):
    for script.turn, prompt in enumerate(PROMPTS, 1):
        script.step = 0
        agent.say(prompt, resumes=script.turn > 1)


def through_proxy(name, mode, server):
    options = ["--mode", mode, *["--window", WINDOW] * (mode == "compact")]
    with proxying.proxy_process(f"http://127.0.0.1:{server.server_port}", *options) as proxy:
        tap = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tap)
        tap.daemon_threads, tap.lines = True, []
        tap.target = ("127.0.0.1", int(proxy.url.rpartition(":")[2]))
        threading.Thread(target=tap.serve_forever, daemon=True).start()
        agent = AGENTS[name](f"http://127.0.0.1:{tap.server_address[1]}")
        script = server.script = Script(agent)
        script.window = WINDOW if mode == "compact" else None
        converse(agent, script)
    changed = sum(not any(content in line for line in tap.lines) for content in script.contents)
    return {"requests": script.requests, "changed": changed, "log": proxy.log}


def main(name, mode, *_):
    write("project/notes.txt", "Shelf 9 holds the maps.\n")
    write("project/CLAUDE.md", FILED)
    os.chdir(HOME / "project")
    os.environ["PWD"] = str(Path.cwd())
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    if mode in proxying.MODES:
        return json.dump(through_proxy(name, mode, server), sys.stdout)
    agent = AGENTS[name](f"http://127.0.0.1:{server.server_port}")
    script = server.script = Script(agent)
    install(name, agent, mode)
    run(sys.executable, "-m", "compactdiff", "pin", PINNED)
    if mode == "model":
        tell_of_hooks(name)
        reply = agent_model(name.partition("-")[0], 240)(QUESTION)
        json.dump([reply, script.requests, (HOME / "hook-ran").exists()], sys.stdout)
        return agent.say("Hello.", resumes=False)  # To show that the hook runs otherwise.
    converse(agent, script)
    return json.dump(script.requests, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
