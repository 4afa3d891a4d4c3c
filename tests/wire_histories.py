"""One conversation in each provider's format, and checks of a request against that provider's own SDK."""

import json

from hypothesis import strategies as st
from pydantic import TypeAdapter

PIXEL = "aGk="
words = st.text("ab 中\n", min_size=1, max_size=8).filter(str.strip)
steps = st.lists(
    st.fixed_dictionaries(
        {
            "ask": st.none() | words,
            "image": st.booleans(),
            "thinks": st.booleans(),
            "says": words,
            "results": st.lists(words, max_size=3),
        }
    ),
    min_size=1,
    max_size=5,
)


def _turns(plan):
    """Each step with the user's words, if any come before it, and its calls as (id, arguments, result)."""
    follows_results = False
    for number, step in enumerate(plan):
        ask = step["ask"] or (None if follows_results else "Go on.")
        calls = [(f"c{number}_{n}", {"n": n}, result) for n, result in enumerate(step["results"])]
        follows_results = bool(calls)
        yield step, ask, calls


def openai_chat(plan):
    messages = [{"role": "developer", "content": "Be brief."}]
    for step, ask, calls in _turns(plan):
        if ask:
            image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
            content = [{"type": "text", "text": ask}, image] if step["image"] else ask
            messages.append({"role": "user", "name": "ann", "content": content})
        reply = {"role": "assistant", "content": step["says"]}
        reply |= {"reasoning_content": "hm"} if step["thinks"] else {}
        for call_id, arguments, _ in calls:
            function = {"name": "run", "arguments": json.dumps(arguments)}
            reply.setdefault("tool_calls", []).append(
                {"id": call_id, "type": "function", "function": function}
            )
        messages += [reply, *({"role": "tool", "tool_call_id": c[0], "content": c[2]} for c in calls)]
    return {"model": "m", "messages": messages, "x-unknown": 1}


def openai_responses(plan):
    items = []
    for number, (step, ask, calls) in enumerate(_turns(plan)):
        if ask:
            image = {"type": "input_image", "image_url": "https://example.com/a.png", "detail": "auto"}
            content = [{"type": "input_text", "text": ask}, image] if step["image"] else ask
            items.append({"role": "user", "content": content})
        if step["thinks"]:
            items.append({"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "e"})
        content = [{"type": "output_text", "text": step["says"], "annotations": []}]
        reply = {"type": "message", "role": "assistant", "id": f"msg_{number}", "status": "completed"}
        items.append({**reply, "phase": "commentary", "content": content})
        for call_id, arguments, _ in calls:
            call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": "run"}
            items.append({**call, "arguments": json.dumps(arguments)})
        items += [{"type": "function_call_output", "call_id": c[0], "output": c[2]} for c in calls]
    return {"model": "m", "instructions": "Be brief.", "input": items}


def _with_blocks(plan, text, image, thinking, call, result, roles=("user", "assistant"), key="content"):
    turns, results = [], []
    for step, ask, calls in _turns(plan):
        asked = [text(ask), *[image] * step["image"]] if ask else []
        said = [*[thinking] * step["thinks"], text(step["says"]), *(call(c[0], c[1]) for c in calls)]
        turns += [{"role": roles[0], key: results + asked}, {"role": roles[1], key: said}]
        results = [result(c[0], c[2]) for c in calls]
    return [*turns, {"role": roles[0], key: results}] if results else turns


def anthropic(plan):
    marker = {"cache_control": {"type": "ephemeral"}}
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    messages = _with_blocks(
        plan,
        lambda text: {"type": "text", "text": text},
        image,
        {"type": "thinking", "thinking": "hm", "signature": "signed"},
        lambda call_id, arguments: {"type": "tool_use", "id": call_id, "name": "run", "input": arguments},
        lambda call_id, text: {"type": "tool_result", "tool_use_id": call_id, "content": text, **marker},
    )
    return {"model": "m", "system": [{"type": "text", "text": "Be brief.", **marker}], "messages": messages}


def gemini(plan):
    contents = _with_blocks(
        plan,
        lambda text: {"text": text},
        {"inlineData": {"mimeType": "image/png", "data": PIXEL}},
        {"text": "hm", "thought": True},
        lambda _, arguments: {"functionCall": {"name": "run", "args": arguments}, "thoughtSignature": PIXEL},
        lambda _, text: {"functionResponse": {"name": "run", "response": {"output": text}}},
        roles=("user", "model"),
        key="parts",
    )
    return {"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": contents}


def bedrock(plan):
    messages = _with_blocks(
        plan,
        lambda text: {"text": text},
        {"image": {"format": "png", "source": {"bytes": b"hi"}}},
        {"reasoningContent": {"reasoningText": {"text": "hm", "signature": "signed"}}},
        lambda call_id, arguments: {"toolUse": {"toolUseId": call_id, "name": "run", "input": arguments}},
        lambda call_id, text: {"toolResult": {"toolUseId": call_id, "content": [{"text": text}]}},
    )
    return {"modelId": "m", "system": [{"text": "Be brief."}], "messages": messages}


def langchain(plan):
    from langchain_core.messages import convert_to_messages

    return convert_to_messages(openai_chat(plan)["messages"])


def _drain(value):
    """pydantic checks the items of an Iterable field only as they are taken."""
    if isinstance(value, dict):
        value = value.values()
    if not isinstance(value, str | bytes) and hasattr(value, "__iter__"):
        for inner in value:
            _drain(inner)


def checker(name):
    """A function that raises if a request does not fit the types of the format's SDK."""
    if name == "bedrock":
        from botocore.session import Session
        from botocore.validate import validate_parameters

        shape = Session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
        return lambda body: validate_parameters(body, shape)
    if name == "gemini":
        from google.genai.types import Content

        return lambda body: [
            Content.model_validate_json(json.dumps(content))
            for content in (*body["contents"], body.get("systemInstruction", {}))
        ]
    if name == "langchain":
        from langchain_core.messages import convert_to_openai_messages

        return convert_to_openai_messages
    if name == "anthropic":
        from anthropic.types.beta import BetaMessageParam as Item
    elif name == "openai-chat":
        from openai.types.chat import ChatCompletionMessageParam as Item
    else:
        from openai.types.beta import BetaResponseInputItemParam
        from openai.types.responses import ResponseInputItemParam

        Item = ResponseInputItemParam | BetaResponseInputItemParam
    adapter = TypeAdapter(list[Item])
    return lambda body: _drain(adapter.validate_python(body["messages" if "messages" in body else "input"]))


BUILDERS = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock": bedrock,
    "langchain": langchain,
}
