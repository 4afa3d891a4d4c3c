"""Conversations that are too long for a small budget, for the tests of strategies and summarisers."""

from compactdiff.context.tokens import count_message
from compactdiff.formats.snapshots import parse_snapshot

from support import assistant, system, tool_step, user

RULE = "Never touch billing.sql."
REQUEST = "Why is the export slow?"


def work(start, stop, lines=40):
    messages = []
    for number in range(start, stop):
        listing = "\n".join(f"row {number}-{line}: amount {line * 37 + number}" for line in range(lines))
        messages += [
            user(f"Look at ledger {number} and tell me its total."),
            *tool_step(f"call{number}", "read", listing, path=f"ledgers/ledger_{number}.csv"),
            assistant(
                f"Ledger {number} adds up to {number * 40 + 28860}, as its cover sheet says it should."
            ),
        ]
    return messages


def conversation(*middle, turns=12):
    opening = [system("You keep the books."), user(RULE), assistant("Understood.")]
    return [*opening, *work(0, turns // 2), *middle, *work(turns // 2, turns), user(REQUEST)]


def chinese_conversation():
    messages = [user("不要修改 billing.sql。"), assistant("好的。")]
    for message in work(0, 12):
        messages.append(user("请看一下下一个账本的总额。") if message["role"] == "user" else message)
    return [*messages, user("导出为什么这么慢？")]


def text_of(messages):
    return "\n".join(message.full_text for message in parse_snapshot(messages).messages)


def size_of(messages):
    return sum(map(count_message, parse_snapshot(messages).messages))


class Scripted:
    """A summariser that records its prompts. A reply is text, an exception, or a function of the prompt."""

    def __init__(self, *replies):
        self.prompts = []
        self._replies = replies

    def __call__(self, prompt):
        reply = self._replies[min(len(self.prompts), len(self._replies) - 1)]
        self.prompts.append(prompt)
        if isinstance(reply, Exception):
            raise reply
        return reply(prompt) if callable(reply) else reply
