"""What the proxy adds to the first byte, beside LiteLLM's on the same mock; and whether its memory is flat.

Each is sent its requests back to back, so that our audit of one request may delay the next.
"""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

from benchmarks.timing import COMPACTDIFF, hold, peer
from compactdiff import Store

SIZES, ROUNDS, CALLS = (200, 2000), 5, 12
REQUESTS, WARM_AFTER, PER_CONVERSATION = 10_000, 3_000, 10


class Mock(BaseHTTPRequestHandler):
    """It answers at once, without reading the JSON."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *arguments):
        pass

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        chunk = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o"}
        choices = [
            {"delta": {"role": "assistant", "content": "Done."}},
            {"delta": {}, "finish_reason": "stop"},
        ]
        events = [
            *(json.dumps(chunk | {"choices": [{"index": 0, **choice}]}) for choice in choices),
            "[DONE]",
        ]
        body = "".join(f"data: {event}\n\n" for event in events)
        head = f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {len(body)}\r\n\r\n"
        self.wfile.write((head + body).encode())


def turn(number):
    """No two are the same, but their words recur, as a language's do."""
    package, module = divmod(number, 100)
    arguments = json.dumps({"package": package, "path": f"src/module_{module}.py"})
    call = {"id": f"call_{number}", "type": "function", "function": {"name": "read", "arguments": arguments}}
    question = (
        f"Look at module {module} of package {package}, and tell me whether its retries can run for ever."
    )
    code = f"def retry_{module}(job):\n" + "    attempt(job, pause=2)\n" * 10
    return [
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": code},
        {"role": "assistant", "content": "Done."},
    ]


def turns(start, count):
    """They end in a tool result."""
    return [message for number in range(start, start + count) for message in turn(number)][:-1]


def first_byte(line, messages):
    """The seconds until the first byte of the answer's body."""
    body = json.dumps({"model": "gpt-4o", "stream": True, "messages": messages}).encode()
    headers = {"content-type": "application/json", "authorization": "Bearer sk-benchmark"}
    start = time.perf_counter()
    line.request("POST", "/v1/chat/completions", body, headers)
    response = line.getresponse()
    first = response.read(1)
    seconds = time.perf_counter() - start
    answer = first + response.read()
    if b"Done." not in answer:
        sys.exit(f"port {line.port} answered {response.status}: {answer[:300]}")
    return seconds


@contextmanager
def server(home, *command, **environment):
    """The process and its port, once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"env": {"HOME": home, "PATH": os.environ["PATH"], **environment}, "cwd": home}
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options
    ) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), f"{command[0]} to start")
            yield process, port
        finally:
            process.kill()


def is_listening(port):
    with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def wait_until(condition, what):
    deadline = time.monotonic() + 600
    while not condition():
        if time.monotonic() > deadline:
            sys.exit(f"waited in vain for {what}")
        time.sleep(0.2)


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=120)


def delays(ports):
    for size in SIZES:
        seconds = {name: [] for name in ports}
        for round in range(ROUNDS):
            for name, port in ports.items():
                line, counts = connect(port), range(round * CALLS, (round + 1) * CALLS)
                # One conversation, which grows from a little below the size to a little above it.
                first = size // 4 - ROUNDS * CALLS // 2
                seconds[name] += [first_byte(line, turns(size, first + count)) for count in counts]
                line.close()
        direct, ours, theirs = (1000 * median(seconds[name]) for name in ports)
        what = f"{size:,} messages: the mock alone {direct:.1f} ms; watch adds {ours - direct:.1f} ms"
        hold(
            f"{what}; LiteLLM adds {theirs - direct:.1f} ms; ratio",
            (ours - direct) / (theirs - direct),
            at_most=0.5,
        )


def memory(process, port, store):
    """Short conversations with no header, each of which ends in a compaction."""
    line, megabytes = connect(port), {}
    for sent in range(PER_CONVERSATION, REQUESTS + 1, PER_CONVERSATION):
        for count in range(1, PER_CONVERSATION):
            first_byte(line, history := turns(10_000 + sent, count))
        first_byte(line, [{"role": "user", "content": "Summary so far: modules were read."}, *history[-3:]])
        if sent % 500 == 0:
            count = sent // PER_CONVERSATION
            wait_until(
                lambda count=count: sum(each.events for each in store.conversations()) == count, "the audits"
            )
        if sent in (WARM_AFTER, REQUESTS):
            megabytes[sent] = (
                int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024
            )
    told = "; ".join(f"{size:.0f} MB after {count:,} requests" for count, size in megabytes.items())
    hold(f"memory: {told}; ratio", megabytes[REQUESTS] / megabytes[WARM_AFTER], at_most=1.1)


def main():
    litellm = peer("litellm[proxy]") / "litellm"
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Mock)
    mock.handle_error = lambda *_: None  # The servers are killed with their connections open.
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{mock.server_port}"
    with ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        model = {"model": "openai/gpt-4o", "api_base": f"{url}/v1", "api_key": "none"}
        config = {"model_list": [{"model_name": "gpt-4o", "litellm_params": model}]}
        Path(home, "litellm.yaml").write_text(json.dumps(config))
        ours = (home, COMPACTDIFF, "proxy", "--upstream", url, "--store", f"{home}/store.db")
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MASTER_KEY": "sk-benchmark"}
        with (
            server(*ours) as (_, port),
            server(home, litellm, "--config", "litellm.yaml", **offline) as (_, theirs),
        ):
            delays({"direct": mock.server_port, "ours": port, "theirs": theirs})
        memory(*stack.enter_context(server(*ours)), stack.enter_context(Store(f"{home}/store.db")))
