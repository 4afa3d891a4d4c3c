"""The strict provider's answers and errors, in each protocol's shape."""

import json
from typing import NamedTuple


class Answer(NamedTuple):
    number: int
    model: str
    text: str
    uses: list
    tokens_in: int
    tokens_out: int


class Chat:
    def overflow(self, tokens, window):
        return (
            f"This model's maximum context length is {window} tokens. However, your messages resulted in "
            f"{tokens} tokens. Please reduce the length of the messages."
        )

    def error(self, text, code):
        return {"error": {"message": text, "type": "invalid_request_error", "param": None, "code": code}}

    def body(self, answer):
        message = {"role": "assistant", "content": answer.text or (None if answer.uses else "")}
        if answer.uses:
            message["tool_calls"] = [
                {
                    "id": u.id,
                    "type": "function",
                    "function": {"name": u.name, "arguments": json.dumps(u.arguments)},
                }
                for u in answer.uses
            ]
        stop = "tool_calls" if answer.uses else "stop"
        return {
            "id": f"chatcmpl-{answer.number}",
            "object": "chat.completion",
            "created": 1,
            "model": answer.model,
            "choices": [{"index": 0, "message": message, "finish_reason": stop}],
            "usage": {
                "prompt_tokens": answer.tokens_in,
                "completion_tokens": answer.tokens_out,
                "total_tokens": answer.tokens_in + answer.tokens_out,
            },
        }

    def events(self, answer):
        body = self.body(answer)
        [choice] = body["choices"]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            call["index"] = index
        chunk = body | {"object": "chat.completion.chunk", "usage": None}
        return [
            chunk | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
            chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
            chunk | {"choices": [], "usage": body["usage"]},
            "[DONE]",
        ]


class Responses(Chat):
    def overflow(self, tokens, window):
        return "Your input exceeds the context window of this model. Please adjust your input and try again."

    def body(self, answer):
        part = {"type": "output_text", "text": answer.text, "annotations": []}
        message = {"type": "message", "id": f"msg_{answer.number}", "role": "assistant", "content": [part]}
        calls = [
            {"type": "function_call", "id": f"fc_{u.id}", "call_id": u.id, "name": u.name}
            | {"arguments": json.dumps(u.arguments)}
            for u in answer.uses
        ]
        items = [message, *calls] if answer.text or not calls else calls
        return {
            "id": f"resp_{answer.number}",
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "model": answer.model,
            "output": [item | {"status": "completed"} for item in items],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": answer.tokens_in,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": answer.tokens_out,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": answer.tokens_in + answer.tokens_out,
            },
        }

    def events(self, answer):
        body = self.body(answer)
        events = [("created", {"response": body | {"status": "in_progress", "output": [], "usage": None}})]
        for index, item in enumerate(body["output"]):
            at = {"output_index": index, "item_id": item["id"]}
            if item["type"] == "message":
                [part], within = item["content"], at | {"content_index": 0, "logprobs": []}
                events += [
                    ("output_item.added", at | {"item": item | {"content": []}}),
                    ("content_part.added", within | {"part": part | {"text": ""}}),
                    ("output_text.delta", within | {"delta": answer.text}),
                    ("output_text.done", within | {"text": answer.text}),
                    ("content_part.done", within | {"part": part}),
                ]
            else:
                events += [
                    ("output_item.added", at | {"item": item | {"arguments": ""}}),
                    ("function_call_arguments.delta", at | {"delta": item["arguments"]}),
                ]
            events.append(("output_item.done", at | {"item": item}))
        events.append(("completed", {"response": body}))
        return [
            {"type": f"response.{kind}", "sequence_number": n, **rest}
            for n, (kind, rest) in enumerate(events)
        ]


class Anthropic:
    def overflow(self, tokens, window):
        return f"prompt is too long: {tokens} tokens > {window} maximum"

    def error(self, text, code):
        return {"type": "error", "error": {"type": "invalid_request_error", "message": text}}

    def body(self, answer):
        blocks = [{"type": "text", "text": answer.text}] if answer.text else []
        blocks += [
            {"type": "tool_use", "id": u.id, "name": u.name, "input": u.arguments} for u in answer.uses
        ]
        return {
            "id": f"msg_{answer.number}",
            "type": "message",
            "role": "assistant",
            "model": answer.model,
            "content": blocks,
            "stop_reason": "tool_use" if answer.uses else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": answer.tokens_in, "output_tokens": answer.tokens_out},
        }

    def events(self, answer):
        body = self.body(answer)
        events = [{"type": "message_start", "message": body | {"content": [], "stop_reason": None}}]
        for index, block in enumerate(body["content"]):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            events += [
                {"type": "content_block_start", "index": index, "content_block": block | empty},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        end = {"stop_reason": body["stop_reason"], "stop_sequence": None}
        return [
            *events,
            {"type": "message_delta", "delta": end, "usage": body["usage"]},
            {"type": "message_stop"},
        ]


class Gemini:
    def overflow(self, tokens, window):
        return f"The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."

    def error(self, text, code):
        return {"error": {"code": 400, "message": text, "status": "INVALID_ARGUMENT"}}

    def body(self, answer):
        parts = [{"text": answer.text}] if answer.text else []
        parts += [{"functionCall": {"name": u.name, "args": u.arguments}} for u in answer.uses]
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": answer.tokens_in,
                "candidatesTokenCount": answer.tokens_out,
            },
        }

    def events(self, answer):
        half = len(answer.text) // 2
        start = {"candidates": [{"content": {"role": "model", "parts": [{"text": answer.text[:half]}]}}]}
        return [start, self.body(answer._replace(text=answer.text[half:]))]


PROTOCOLS = {"chat": Chat(), "responses": Responses(), "anthropic": Anthropic(), "gemini": Gemini()}
