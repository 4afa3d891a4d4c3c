"""Have a model point out the user's rules. It reads the user's turns alone, and only its quotations count."""

import re
from collections.abc import Iterator

from compactdiff.context.fact import Fact
from compactdiff.engine.handoff.material import Material
from compactdiff.engine.narrative.calls import ask_all
from compactdiff.engine.narrative.prompts import rules_prompt
from compactdiff.engine.narrative.transcript import USER, Entry, chunks, latest_within
from compactdiff.engine.narrative.writing import INPUT_SHARE
from compactdiff.facts.relations import link_instructions
from compactdiff.models.chat import ChatModel
from compactdiff.models.failures import ModelError
from compactdiff.text.sentences import sentence_spans

_WEIGHT = 0.8
_MOST_CHUNKS = 8
_SHORTEST, _LONGEST = 8, 1200  # bytes
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)、])?\s*")


def add_rules(material: Material, model: ChatModel) -> None:
    """Make the rules that the model finds, and that still stand, count among the material's instructions."""
    try:
        found = link_instructions(sorted(_found(material, model), key=lambda f: f.message), material.messages)
    except ModelError as error:
        material.job.warnings.append(
            f"模型查找规则失败（{error}）。"
            if material.job.is_chinese
            else f"The model's search for rules failed ({error})."
        )
        return
    known = material.instructions
    for rule in found:
        same = [
            fact
            for fact in known
            if fact.message == rule.message and (fact.text in rule.text or rule.text in fact.text)
        ]
        if not any(f.kind == "rule" and (f.weight >= _WEIGHT or f.superseded_at is not None) for f in same):
            known[:] = [*(fact for fact in known if fact not in same), rule]


def _found(material: Material, model: ChatModel) -> list[Fact]:
    job, count = material.job, material.job.meter.text
    said = {
        index: message.user_words for index, message in enumerate(material.messages) if message.user_words
    }
    room = max(int(job.settings.model.window * INPUT_SHARE) - count(rules_prompt("")), 100)
    turns = latest_within(
        [Entry(USER, job.mask(words)) for words in said.values()], room * _MOST_CHUNKS, count
    )
    prompts = [rules_prompt(part) for part in chunks(turns, room, count)]
    replies = ask_all(model, prompts, job.settings.model.parallel)
    rules = []
    for quotation in dict.fromkeys(_quotations("\n".join(replies))):
        if (index := next((index for index, words in said.items() if quotation in words), None)) is not None:
            text = _whole_sentences(said[index], quotation)
            rules.append(Fact(kind="rule", text=text, role="user", message=index, weight=_WEIGHT))
    return rules


def _quotations(reply: str) -> Iterator[str]:
    for line in reply.splitlines():
        quotation = _BULLET.sub("", line, count=1).strip(' "“”「」')
        if _SHORTEST <= len(quotation.encode("utf-8", "replace")) <= _LONGEST:
            yield quotation


def _whole_sentences(words: str, quotation: str) -> str:
    """A part may say the opposite of the whole, as "push to main" does of "Never push to main"."""
    start = words.index(quotation)
    end = start + len(quotation)
    spans = [(start, end), *((a, b) for a, b in sentence_spans(words) if a < end and b > start)]
    return words[min(a for a, _ in spans) : max(b for _, b in spans)]
