"""A provider on loopback that rejects what real ones reject: broken tool pairs, and more than its window.

It speaks OpenAI's Chat Completions and Responses, Anthropic's Messages and Gemini, streamed or not.

    with StrictProvider(lambda sent: f"{len(sent.turns)} messages", window=4000) as provider:
        OpenAI(base_url=provider.base_url, api_key="none")    # Anthropic takes provider.url
        provider.accepted[-1].text, provider.rejected

The function answers with text, a `Use` of a tool, a list of those, or a `Reply` with an error status.
It reads requests by itself, so that a fault in compactdiff's own readers cannot hide.
"""

import json
from contextvars import ContextVar
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from itertools import count

from mock_model import MockModel, Reply
from strict_replies import PROTOCOLS, Answer

from compactdiff.context.tokens import count_text

_IDS = count(1)
_WIRE = ContextVar("the request that this thread is answering")


class Use:
    """A call of a tool, as the model's answer."""

    def __init__(self, tool, /, **arguments):
        self.id, self.name, self.arguments = f"call_{next(_IDS)}", tool, arguments


@dataclass
class Turn:
    role: str
    text: str = ""
    calls: list = field(default_factory=list)
    """(id, name, arguments) for each."""
    answers: str | None = None


@dataclass
class Wire:
    path: str
    headers: list
    content: bytes


@dataclass
class Sent:
    """A request, with its messages in one shape for all protocols."""

    api: str
    body: dict
    turns: list
    error: str | None = None
    wire: "Wire | None" = None

    @property
    def text(self):
        return "\n".join(turn.text + "".join(call[2] for call in turn.calls) for turn in self.turns)

    @property
    def last(self):
        return self.turns[-1]

    @property
    def tools(self):
        return [tool.get("function", tool).get("name") for tool in self.body.get("tools") or ()]

    @property
    def tokens(self):
        tools = json.dumps(self.body["tools"]) if self.body.get("tools") else ""
        return count_text(self.text) + 3 * len(self.turns) + count_text(tools)


class StrictProvider(MockModel):
    def __init__(self, answer="Noted.", *, window=None):
        super().__init__()
        self.window = window
        self.base_url = f"{self.url}/v1"
        self._answer = answer
        self._server.RequestHandlerClass = _Handler

    @property
    def accepted(self):
        return [sent for sent in self.requests if not sent.error]

    @property
    def rejected(self):
        return [sent for sent in self.requests if sent.error]

    def respond(self, api, body):
        """The status, and a body or a list of events."""
        wire = _WIRE.get(None)
        sent, protocol = checked(api, body, wire), PROTOCOLS[api]
        tokens, code = sent.tokens, None
        if not sent.error and self.window and tokens > self.window:
            sent.error, code = protocol.overflow(tokens, self.window), "context_length_exceeded"
        self.requests.append(sent)
        if sent.error:
            return 400, protocol.error(sent.error, code)
        said = self._answer(sent) if callable(self._answer) else self._answer
        if isinstance(said, Reply):
            return said.status, protocol.error(said.text, None)
        parts = said if isinstance(said, list) else [said]
        text = "".join(part for part in parts if isinstance(part, str))
        uses = [part for part in parts if isinstance(part, Use)]
        answer = Answer(next(_IDS), body.get("model", ""), text, uses, tokens, count_text(text))
        streams = body.get("stream") or (wire and ":streamGenerateContent" in wire.path)
        return 200, protocol.events(answer) if streams else protocol.body(answer)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        wire = Wire(self.path, self.headers.items(), self.rfile.read(int(self.headers["Content-Length"])))
        _WIRE.set(wire)
        body, path = json.loads(wire.content), self.path.partition("?")[0]
        api = "gemini" if path.lower().endswith("generatecontent") else _PATHS.get(path)
        status, made = self.server.mock.respond(api, body) if api else (404, {"error": "no such path"})
        is_stream = isinstance(made, list)
        data = ("".join(map(_event, made)) if is_stream else json.dumps(made)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_stream else "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


def checked(api, body, wire=None):
    sent = Sent(api, body, _READERS[api](body), wire=wire)
    sent.error = _problem(sent)
    return sent


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _problem(sent):
    if all(turn.role == "system" for turn in sent.turns) and (sent.api == "anthropic" or not sent.turns):
        return "messages: at least one message is required"
    waiting = []
    for turn in sent.turns:
        if turn.role == "tool" and turn.answers not in waiting:
            return f"the tool result {turn.answers} does not follow a call with that id"
        if turn.role == "tool":
            waiting.remove(turn.answers)
        elif waiting and not (sent.api == "responses" and turn.role == "assistant"):
            break
        elif sent.api == "anthropic" and not (turn.text.strip() or turn.calls):
            return "messages: text content blocks must be non-empty"
        waiting += [call[0] for call in turn.calls]
    return f"these tool calls have no result straight after them: {', '.join(waiting)}" if waiting else None


def _text(content):
    if isinstance(content, list):
        return "\n".join(part.get("text") or f"<{part.get('type')}>" for part in content)
    return content or ""


def _role(item):
    return "system" if item.get("role") == "developer" else item.get("role", "assistant")


def _read_chat(body):
    def calls(message):
        made = message.get("tool_calls") or ()
        return [(call["id"], call["function"]["name"], call["function"]["arguments"]) for call in made]

    return [
        Turn(_role(m), _text(m.get("content")), calls(m), m.get("tool_call_id")) for m in body["messages"]
    ]


def _read_responses(body):
    turns = [Turn("system", body["instructions"])] if body.get("instructions") else []
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    for item in items:
        if item.get("type") == "function_call":
            turns.append(Turn("assistant", calls=[(item["call_id"], item["name"], item["arguments"])]))
        elif item.get("type") == "function_call_output":
            turns.append(Turn("tool", _text(item["output"]), answers=item["call_id"]))
        else:
            turns.append(Turn(_role(item), _text(item.get("content"))))
    return turns


def _read_anthropic(body):
    turns = [Turn("system", _text(body["system"]))] if body.get("system") else []
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for block in blocks or [{"type": "text", "text": ""}]:
            if block["type"] == "tool_result":
                turns.append(Turn("tool", _text(block.get("content")), answers=block["tool_use_id"]))
                continue
            if not turns or turns[-1].role != message["role"] or message["role"] == "user":
                turns.append(Turn(message["role"]))
            if block["type"] == "tool_use":
                turns[-1].calls.append((block["id"], block["name"], json.dumps(block["input"])))
            else:
                turns[-1].text += block.get("text", block.get("content") or f"<{block['type']}>")
    return turns


def _read_gemini(body):
    """Calls and responses pair by name, as their ids are optional."""
    prompt = body.get("systemInstruction", {}).get("parts", ())
    turns = [Turn("system", _text(prompt))] if prompt else []
    for content in body["contents"]:
        said = Turn("assistant" if content.get("role") == "model" else "user")
        for part in content["parts"]:
            if result := part.get("functionResponse"):
                turns.append(Turn("tool", json.dumps(result["response"]), answers=result["name"]))
            elif call := part.get("functionCall"):
                said.calls.append((call["name"], call["name"], json.dumps(call.get("args", {}))))
            else:
                said.text += part.get("text", "")
        turns += [said] if said.text or said.calls else []
    return turns


_PATHS = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic"}
_READERS = {
    "chat": _read_chat,
    "responses": _read_responses,
    "anthropic": _read_anthropic,
    "gemini": _read_gemini,
}
