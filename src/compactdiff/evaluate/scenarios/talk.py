"""An endless conversation about something else."""

import json
from collections.abc import Iterator, Sequence
from itertools import count
from random import Random

from compactdiff.audit.judges.literals import Literals
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message, ToolCall
from compactdiff.evaluate.scenarios.material import Material, Topic, vary

Turn = list[Message]
"""A question, perhaps a tool step, and the answer."""

_TOOL_CHANCE = 0.5


def talk(words: Material, random: Random, unspoken: Sequence[str], *, tools: bool) -> Iterator[Turn]:
    """Turns that mention nothing in `unspoken`. Topics come round again with other words and numbers."""
    call_ids = (f"call_{random.getrandbits(32):08x}{number}" for number in count())
    while True:
        turns = [
            [
                Message("user", vary(question, random)),
                *(
                    _tool_step(topic, next(call_ids), random)
                    if tools and random.random() < _TOOL_CHANCE
                    else ()
                ),
                Message("assistant", vary(answer, random)),
            ]
            for topic in random.sample(words.topics, len(words.topics))
            for question, answer in topic.turns
        ]
        if not (silent := [turn for turn in turns if not any(map(Literals(turn).find, unspoken))]):
            raise InputError("a keyword is so common that no conversation avoids it; choose rarer ones")
        yield from silent


def _tool_step(topic: Topic, call_id: str, random: Random) -> list[Message]:
    rows = [vary(topic.row, random) for _ in range(random.randint(6, 18))]
    call = ToolCall(call_id, topic.tool, json.dumps({"limit": len(rows)}))
    return [Message("assistant", calls=(call,)), Message("tool", "\n".join(rows), call_id=call_id)]
