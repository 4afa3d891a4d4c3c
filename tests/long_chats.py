"""Conversations long enough to need a handoff, and ways to read one out of a result."""

import json
import random

import compactdiff
from compactdiff.context.tokens import count_text
from compactdiff.engine.handoff.format import OPENING

from support import assistant, user

_THINGS = {
    "en": ["invoice", "roster", "banner", "footer", "sidebar", "export", "chart", "login", "search"],
    "zh": ["发票", "排班表", "横幅", "页脚", "侧边栏", "导出", "图表", "登录", "搜索"],
}
_ASKS = {
    "en": [
        "Please tidy the {a} on page {n} and tell me how it looks next to the {b}.",
        "Always show the {a} above the {b} on page {n}.",
        "Never put the {a} inside the {b} on screen {n}.",
        "Don't forget to check the {a} for ticket {n}.",
        "What does the {a} of report {n} say about the {b}?",
        "Let's use the blue {a} for draft {n}.",
    ],
    "zh": [
        "请整理第{n}页的{a}，再告诉我它和{b}放在一起好不好看。",
        "第{n}页的{a}一律放在{b}上面。",
        "第{n}屏不要把{a}放进{b}里。",
        "记得检查工单{n}的{a}。",
        "第{n}份报告里的{a}是怎么说{b}的？",
        "第{n}稿就用蓝色的{a}吧。",
    ],
}
_ANSWERS = {
    "en": "I went through the {a} and the {b} for item {n}. Both are in order, and the layout holds on small "
    "screens as well as on wide ones, so there is nothing more to change there.",
    "zh": "第{n}项的{a}和{b}我都看过了。两者都没有问题，在小屏幕和宽屏幕上版式都正常，这里没有别的需要改动。",
}


def small_talk(turns, language="en", start=0):
    """Many of the user's messages look like rules or decisions, and no two are the same."""
    messages = []
    for number in range(start, start + turns):
        chance = random.Random(number)
        a, b = chance.sample(_THINGS[language], 2)
        fields = {"a": a, "b": b, "n": 1000 + number}
        messages += (
            user(chance.choice(_ASKS[language]).format(**fields)),
            assistant(_ANSWERS[language].format(**fields)),
        )
    return messages


def bulk(steps=30):
    """Answers that only take room."""
    return [
        message
        for number in range(steps)
        for message in (
            user(f"And item {number}?"),
            assistant("All is well with it, as with the rest. " * 30),
        )
    ]


def handoff_of(messages):
    (text,) = [m["content"] for m in messages if (m.get("content") or "").startswith(OPENING)]
    return text


def handoff(messages, budget, **options):
    return handoff_of(compactdiff.compact(messages, budget=budget, **options).messages)


def entry(text, words):
    """The label of the first entry that holds these words."""
    before = text[: text.index(words)]
    return next(line for line in reversed(before.split("\n")) if line.startswith(("- ", "### ")))


def generations(opening, budget, language="en", count=20, **options):
    """Each result of compacting again and again, saved and loaded in between, with more talk each time."""
    messages, turn = opening, 0
    for _ in range(count):
        messages, turn = messages + small_talk(15, language, turn), turn + 15
        while sum(count_text(message["content"] or "") for message in messages) <= budget:
            messages, turn = messages + small_talk(15, language, turn), turn + 15
        result = compactdiff.compact(messages, budget=budget, **options)
        assert result.changed
        assert result.tokens_after <= budget
        messages = json.loads(json.dumps(result.messages))
        yield messages, turn
