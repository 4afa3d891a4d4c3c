"""A model server on loopback that speaks OpenAI's and Anthropic's protocols and says what it is told to.

with MockModel("hello") as mock:                      # always the same text
with MockModel(lambda prompt: prompt.upper()) as mock:  # text, or a Reply, made from the prompt
with MockModel(Reply(status=429), "hello") as mock:   # one after another; the last one repeats
    chat_model(mock.settings())("hi"), mock.prompts
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from compactdiff.config.settings import ModelSettings

STOP_REASONS = {
    "openai": {"done": "stop", "cut-off": "length", "refused": "content_filter", "tool": "tool_calls"},
    "anthropic": {"done": "end_turn", "cut-off": "max_tokens", "refused": "refusal", "tool": "tool_use"},
}


@dataclass
class Reply:
    text: str = ""
    """The model's words or, with an error status, the error's message."""
    stop: str = "done"
    """Or "cut-off", "refused", "tool"."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    body: str | None = None
    """Sent as it is, in place of a body in the protocol's shape."""
    delay: float = 0


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def prompt(self):
        """The text of the last message."""
        content = self.body["messages"][-1]["content"]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


class MockModel:
    def __init__(self, *script):
        self.requests = []
        self._script = script
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket.listen(128)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def prompts(self):
        return [request.prompt for request in self.requests]

    def settings(self, api="openai", **changes):
        return ModelSettings(**{"name": "mock", "api": api, "base_url": f"{self.url}/v1"} | changes)

    def environment(self):
        """The variables that point the command at this server."""
        return {"COMPACTDIFF_MODEL": "mock", "COMPACTDIFF_BASE_URL": f"{self.url}/v1"}

    def answer(self, request):
        with self._lock:
            step = self._script[min(len(self.requests), len(self._script) - 1)]
            self.requests.append(request)
        reply = step(request.prompt) if callable(step) else step
        reply = Reply(reply) if isinstance(reply, str) else reply
        self._closed.wait(reply.delay)
        return reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        shape = {"/v1/chat/completions": _openai, "/v1/messages": _anthropic}.get(self.path.partition("?")[0])
        reply = self.server.mock.answer(request) if shape else Reply("no such path", status=404)
        made = shape(reply, request) if reply.status == 200 else _error(reply)
        data = (json.dumps(made) if reply.body is None else reply.body).encode()
        try:
            self.send_response(reply.status)
            fixed = {"Content-Type": "application/json", "Content-Length": len(data)}
            for name, value in (fixed | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)
        except ConnectionError:
            pass  # The client timed out, as some tests want it to.

    def log_message(self, *arguments):
        pass


def _error(reply):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": reply.text}}


def _usage(reply, request):
    return len(json.dumps(request.body["messages"], ensure_ascii=False)) // 4, len(reply.text) // 4


def _openai(reply, request):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.stop == "tool":
        function = {"name": "read", "arguments": "{}"}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    sent, written = _usage(reply, request)
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": request.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": STOP_REASONS["openai"][reply.stop]}],
        "usage": {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written},
    }


def _anthropic(reply, request):
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    if reply.stop == "tool":
        blocks.append({"type": "tool_use", "id": "toolu_1", "name": "read", "input": {}})
    sent, written = _usage(reply, request)
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": request.body["model"],
        "content": blocks,
        "stop_reason": STOP_REASONS["anthropic"][reply.stop],
        "stop_sequence": None,
        "usage": {"input_tokens": sent, "output_tokens": written},
    }
