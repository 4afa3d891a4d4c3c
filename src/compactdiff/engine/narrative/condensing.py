"""Have a seq2seq model condense what the assistant said.

Such a model follows no instructions and cannot tell speakers apart. Given the user's words or tool output
as well, it would blend them; those are left to the quotations.
"""

from compactdiff.audit.privacy import Mask
from compactdiff.engine.handoff.past import Past
from compactdiff.models.failures import ModelError
from compactdiff.models.local import Seq2Seq
from compactdiff.text.sentences import sentences

_PASSAGE_TOKENS = 350
_SUMMARY_TOKENS = 60
_LONGEST_READ = 20_000


def condense(model: Seq2Seq, past: Past, tokens: int, mask: Mask) -> str:
    """A line for each of the latest passages, newest first, and then the earlier narrative."""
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
