"""The strategies that rest on a model: a chat model alone, or a local seq2seq model beside the quotations."""

from collections.abc import Sequence
from functools import partial

from compactdiff.audit.privacy import Mask
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.engine.handoff.narration import narrate
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.record import Narration, Weigh
from compactdiff.engine.job import Job
from compactdiff.engine.plan import make_plan
from compactdiff.engine.strategies.base import BaseCompactor
from compactdiff.models.failures import ModelError
from compactdiff.models.local import Seq2Seq
from compactdiff.text.sentences import sentences

_LOCAL_SHARE, _LONGEST_LOCAL = 0.25, 1500
_PASSAGE_TOKENS = 350
_SUMMARY_TOKENS = 60
_LONGEST_READ = 20_000


class Summary(BaseCompactor):
    """The model writes the whole handoff. Only what is protected, and what it names, is quoted."""

    def shrink(self, job: Job) -> Sequence[Message]:
        return self._hand_off(job, make_plan(job))

    def without_model(self) -> BaseCompactor:
        return BaseCompactor()

    def _narration(self, past: Past, room: int) -> Narration:
        if not past.has_model:
            raise InputError(
                "the summary strategy needs a model; pass a summarizer, or set name under [model]"
            )
        return narrate(past, room * 4 // 5, room * 9 // 10)

    def _ranking(self, past: Past, *, is_narrated: bool) -> Weigh:
        rank = super()._ranking(past, is_narrated=is_narrated)
        return lambda note: rank(note) if note.kind in ("preferred", "standing") or not is_narrated else 0


class LocalSummary(BaseCompactor):
    """The default handoff, with a narrative that a small model such as T5 writes on this machine."""

    def without_model(self) -> BaseCompactor:
        return BaseCompactor()

    def _narration(self, past: Past, room: int) -> Narration:
        tokens = min(int(room * _LOCAL_SHARE), _LONGEST_LOCAL)
        return narrate(past, tokens, tokens, partial(_condense, Seq2Seq(past.job.settings.local)))


def _condense(model: Seq2Seq, past: Past, tokens: int, mask: Mask) -> str:
    """A line for each of the assistant's latest passages, newest first, and then the earlier narrative.

    Such a model follows no instructions and cannot tell speakers apart. Given the user's words or tool output
    as well, it would blend them; those are left to the quotations.
    """
    passages = _latest_passages(past, max(tokens // _SUMMARY_TOKENS, 1), mask)
    if not (readable := list(filter(model.can_read, passages))):
        raise ModelError(
            "the local model cannot read this language; name another as summarizer under [local]"
            if passages
            else "the assistant said nothing to summarise"
        )
    speaker = "助手：" if past.job.is_chinese else "Assistant: "
    lines = [f"- {speaker}{text}" for text in model.summarise(readable, _SUMMARY_TOKENS) if text]
    return "\n".join([*lines, past.earlier.narrative])


def _latest_passages(past: Past, most: int, mask: Mask) -> list[str]:
    passages: list[list[str]] = []
    left = 0
    for message in (past.messages[index] for index in reversed(past.dropped)):
        if message.role == "assistant" and message.voice == "own":
            for sentence in reversed(sentences(mask(message.text)[-_LONGEST_READ:])):
                if (left := left - (size := past.job.meter.text(sentence))) < 0:
                    passages.append([])
                    left = _PASSAGE_TOKENS - size
                passages[-1].append(sentence)
        if len(passages) > most:
            break
    return [" ".join(reversed(passage)) for passage in passages[:most]]
