"""Every block and item type that the installed SDKs define, made up from the types and put where it belongs.

No type is listed here. One that an SDK gains is placed by the unions that hold it and by the ids that it has.
"""

import types
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Literal, NamedTuple, NotRequired, Required, Union, get_args, get_origin

from anthropic.types import beta as claude
from botocore.session import Session
from google.genai.types import PartDict
from openai.types import chat, responses
from openai.types.beta import BetaResponseInputItemParam
from typing_extensions import get_type_hints, is_typeddict

WORD = "payload"
"""Fills the fields that a model reads. Each time that it occurs is at least one token."""

_READ = {
    "text",
    "thinking",
    "content",
    "output",
    "stdout",
    "code",
    "result",
    "description",
    "refusal",
    "query",
}
_READ |= {"queries", "logs", "input", "args", "response", "data", "json", "reason"}
_LINKS = ("tool_use_id", "call_id", "approval_request_id", "toolUseId")


def members(union):
    origin = get_origin(union)
    if origin in (Annotated, Required, NotRequired):
        return members(get_args(union)[0])
    if origin in (Union, types.UnionType):
        return [member for argument in get_args(union) for member in members(argument)]
    return members(union.__value__) if hasattr(union, "__value__") else [union]


@cache
def _fields(kind):
    return get_type_hints(kind, include_extras=True)


def _tag(kind):
    held = _fields(kind)["type"] if is_typeddict(kind) else kind.model_fields["type"].annotation
    return get_args(members(held)[0])[0]


def _listed(kind, field):
    """The types of the blocks that a field's list may hold."""
    lists = (get_args(member)[0] for member in members(_fields(kind)[field]) if get_args(member))
    return {_tag(block): block for inner in lists for block in members(inner) if is_typeddict(block)}


class Maker(NamedTuple):
    """Makes a value of a type. All its ids are `name`, so that the halves of a pair find each other."""

    random: object
    name: str
    words: int

    def text(self, key):
        if key in _READ:
            return " ".join([WORD] * self.words)
        return "{}" if key == "arguments" else self.name

    def typed(self, kind, key="", depth=0):
        kind = self.random.choice([m for m in members(kind) if m is not type(None)] or [None])
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Literal:
            return self.random.choice(arguments)
        if is_typeddict(kind):
            # The model reads neither the bytes of a picture or a sound, nor the code of a safety check.
            is_unread = key.endswith(("checks", "audio")) or "Base64" in kind.__name__
            maker = self._replace(words=1) if is_unread else self
            return {
                name: maker.typed(field, name, depth + 1)
                for name, field in _fields(kind).items()
                if get_origin(field) is Required
                or name in ("type", "call_id", "id", "execution")[: 4 if depth < 2 else 1]
                or (name in _READ and depth < 4)
            }
        if kind is object or (origin and issubclass(origin, Mapping)):
            return {"text": self.text(key)} if kind is object or arguments[1] is not bool else {}
        if origin and issubclass(origin, Iterable):
            return [self.typed(arguments[0], key, depth + 1)] if depth < 6 else []
        if isinstance(kind, type) and hasattr(kind, "__members__"):
            return next(iter(kind)).value
        return {int: 1, float: 1.0, bool: False, bytes: "aGk=", None: None}.get(kind, self.text(key))

    def shaped(self, shape, key=""):
        """The same for botocore's shapes."""
        if shape.type_name == "structure":
            if shape.is_document_type:
                return {"text": self.text(key)}
            names = list(shape.members)
            if shape.is_tagged_union:
                names = [self.random.choice(names)]
            else:
                names = [name for name in names if name in shape.required_members or name in _READ]
            return {name: self.shaped(shape.members[name], name) for name in names}
        if shape.type_name == "list":
            return [self.shaped(shape.member, key)]
        if shape.type_name == "string":
            return shape.enum[0] if shape.enum else self.text(key)
        return {"blob": b"hi", "boolean": False}.get(shape.type_name, 1)


class Turns(NamedTuple):
    """How a format spells the ordinary parts of a tool loop."""

    text: object
    call: object
    result: object
    key: str = "content"
    model: str = "assistant"

    def turn(self, role, *blocks):
        return {"role": self.model if role == "assistant" else role, self.key: list(blocks)}

    def step(self, name, *, said=(), returned=(), after=()):
        answer = self.turn("assistant", *said, self.call(name))
        return [answer, self.turn("user", self.result(name, *returned), *after)]


CLAUDE = Turns(
    lambda text: {"type": "text", "text": text},
    lambda name: {"type": "tool_use", "id": f"call_{name}", "name": "run", "input": {}},
    lambda name, *blocks: {
        "type": "tool_result",
        "tool_use_id": f"call_{name}",
        "content": [*blocks] or "ok",
    },
)
BEDROCK = Turns(
    lambda text: {"text": text},
    lambda name: {"toolUse": {"toolUseId": f"call_{name}", "name": "run", "input": {}}},
    lambda name, *blocks: {
        "toolResult": {"toolUseId": f"call_{name}", "content": [*blocks] or [{"text": "ok"}]}
    },
)
GEMINI = Turns(
    lambda text: {"text": text},
    lambda name: {"functionCall": {"id": f"call_{name}", "name": "run", "args": {}}},
    lambda name: {"functionResponse": {"id": f"call_{name}", "name": "run", "response": {"output": "ok"}}},
    "parts",
    "model",
)


def _anthropic():
    from_model = {_tag(block) for block in members(claude.BetaContentBlock)}
    in_system = _listed(claude.BetaSystemMessageParam, "content")
    blocks = {_tag(block): block for block in members(claude.BetaContentBlockParam) if is_typeddict(block)}

    def placed(tag, make):
        block = make.typed(blocks[tag])
        if tag in ("tool_use", "tool_result"):
            use, result = (make.typed(blocks[half]) for half in ("tool_use", "tool_result"))
            return [CLAUDE.turn("assistant", use), CLAUDE.turn("user", result)]
        if tag in from_model and "tool_use_id" in block:
            use = make.typed(blocks["mcp_tool_use" if "mcp" in tag else "server_tool_use"])
            if make.random.random() < 0.5:
                return CLAUDE.step(make.name, said=[use, block])
            return [*CLAUDE.step(f"{make.name}a", said=[use]), *CLAUDE.step(f"{make.name}b", said=[block])]
        if tag in from_model:
            return CLAUDE.step(make.name, said=[block])
        if tag in in_system:
            return [*CLAUDE.step(make.name), CLAUDE.turn("system", block)]
        return CLAUDE.step(make.name, after=[block])

    # A compaction block hides all before it, so it cannot stand just anywhere.
    yield from ((tag, lambda make, tag=tag: placed(tag, make)) for tag in blocks if tag != "compaction")
    for tag, block in _listed(claude.BetaToolResultBlockParam, "content").items():
        yield f"{tag} in a result", lambda make, b=block: CLAUDE.step(make.name, returned=[make.typed(b)])


def _bedrock():
    shape_for = Session().get_service_model("bedrock-runtime").shape_for

    def placed(key, shape, make):
        block = {key: make.shaped(shape, key)}
        if key in ("toolUse", "toolResult"):
            halves = [make.shaped(shape_for(half)) for half in ("ToolUseBlock", "ToolResultBlock")]
            use, result = {"toolUse": halves[0] | {"type": "server_tool_use"}}, {"toolResult": halves[1]}
            return BEDROCK.step(make.name, said=[use, result])
        if "<code>system</code> role" in shape.documentation:
            return [*BEDROCK.step(make.name), BEDROCK.turn("system", block)]
        return BEDROCK.step(make.name, **{make.random.choice(["said", "after"]): [block]})

    for key, shape in shape_for("ContentBlock").members.items():
        yield key, lambda make, key=key, shape=shape: placed(key, shape, make)
    for key, shape in shape_for("ToolResultContentBlock").members.items():
        yield (
            f"{key} in a result",
            lambda make, k=key, s=shape: BEDROCK.step(make.name, returned=[{k: make.shaped(s, k)}]),
        )


def _gemini():
    def placed(key, make):
        def part(name):
            return {name: make.typed(_fields(PartDict)[name], name, 1)}

        if key.startswith("function_"):
            call, response = part("function_call"), part("function_response")
            return [GEMINI.turn("assistant", call), GEMINI.turn("user", response)]
        if key.startswith("tool_"):
            first, second = ({"said": [part(half)]} for half in ("tool_call", "tool_response"))
            return [*GEMINI.step(f"{make.name}a", **first), *GEMINI.step(f"{make.name}b", **second)]
        return GEMINI.step(make.name, **{make.random.choice(["said", "after"]): [part(key)]})

    return ((key, lambda make, key=key: placed(key, make)) for key in _fields(PartDict))


def responses_step(name, *, said=(), between=(), after=(), output="ok"):
    call = {"type": "function_call", "call_id": f"call_{name}", "name": "run", "arguments": "{}"}
    result = {"type": "function_call_output", "call_id": f"call_{name}", "output": output}
    return [*said, call, *between, result, *after]


def _responses():
    every = (*members(responses.ResponseInputItemParam), *members(BetaResponseInputItemParam))
    items = {}
    for item in every:
        items.setdefault(_tag(item), item)
    pairs = {tag: tag.removesuffix("_output") for tag in items if tag.endswith("_output")}
    pairs = {second: first if first in items else f"{first}_call" for second, first in pairs.items()}
    pairs |= {tag: tag.replace("response", "request") for tag in items if tag.endswith("_response")}

    def placed(tag, make):
        if second := next((second for second, first in pairs.items() if tag in (first, second)), None):
            first, last = make.typed(items[pairs[second]]), make.typed(items[second])
            last |= {key: first[key] for key in ("execution",) if key in first}
            return responses_step(make.name, said=[first], after=[last])
        where = "said" if tag == "reasoning" else make.random.choice(["said", "between", "after"])
        return responses_step(make.name, **{where: [make.typed(items[tag])]})

    yield from ((tag, lambda make, tag=tag: placed(tag, make)) for tag in items if tag != "compaction")
    for part in members(responses.ResponseFunctionCallOutputItemParam):
        yield (
            f"{_tag(part)} in a result",
            lambda make, p=part: responses_step(make.name, output=[make.typed(p)]),
        )
    for part in members(responses.ResponseInputContentParam):
        yield (
            _tag(part),
            lambda make, p=part: responses_step(
                make.name, after=[{"role": "user", "content": [make.typed(p)]}]
            ),
        )


def chat_step(name, *, said=None, call=None, after=()):
    call = call or {"id": f"call_{name}", "type": "function", "function": {"name": "run", "arguments": "{}"}}
    answer = {"role": "assistant", "content": said, "tool_calls": [call]}
    return [answer, {"role": "tool", "tool_call_id": call["id"], "content": "ok"}, *after]


def _chat():
    for tag, part in _listed(chat.ChatCompletionUserMessageParam, "content").items():
        yield (
            tag,
            lambda make, p=part: chat_step(make.name, after=[{"role": "user", "content": [make.typed(p)]}]),
        )
    for tag, part in _listed(chat.ChatCompletionAssistantMessageParam, "content").items():
        yield f"{tag} in an answer", lambda make, p=part: chat_step(make.name, said=[make.typed(p)])
    for call in members(chat.ChatCompletionMessageToolCallUnionParam):
        yield f"{_tag(call)} call", lambda make, call=call: chat_step(make.name, call=make.typed(call))
    for role in (chat.ChatCompletionSystemMessageParam, chat.ChatCompletionDeveloperMessageParam):
        yield role.__name__, lambda make, role=role: chat_step(make.name, after=[make.typed(role)])


TYPES = {
    "anthropic": dict(_anthropic()),
    "bedrock": dict(_bedrock()),
    "gemini": dict(_gemini()),
    "openai-responses": dict(_responses()),
    "openai-chat": dict(_chat()),
}
"""For each format and type, a function from a Maker to the items of a step that has such a block."""


def said(name, role, text):
    turns = {"anthropic": CLAUDE, "bedrock": BEDROCK, "gemini": GEMINI}.get(name)
    return turns.turn(role, turns.text(text)) if turns else {"role": role, "content": text}


def request(name, items):
    return {
        "anthropic": {"model": "claude-sonnet-4-5", "system": "Be brief.", "messages": items},
        "bedrock": {"modelId": "anthropic.claude-sonnet-4-5-20250929-v1:0", "messages": items},
        "gemini": {"contents": items},
        "openai-responses": {"model": "m", "input": items},
        "openai-chat": {"model": "m", "messages": items},
    }[name]


def blocks(items):
    """Each block of a turn, and each other item."""
    for item in items:
        content = item.get("content", item.get("parts"))
        yield from item.get("tool_calls", ())
        yield from content if isinstance(content, list) and "role" in item else [item]


def links(items):
    """How many blocks have each id."""
    counts = {}
    for block in blocks(items):
        inner = block if "type" in block or "role" in block else next(iter(block.values()))
        if isinstance(inner, dict) and (
            link := next(filter(None, map(inner.get, (*_LINKS, "tool_call_id", "id"))), None)
        ):
            counts[link] = counts.get(link, 0) + 1
    return counts
