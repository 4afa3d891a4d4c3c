"""Have a chat model write the narrative: each chunk of the transcript, and then their merger."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.engine.handoff.labels import labels
from compactdiff.engine.handoff.notes import SECTIONS
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.writing import write_handoff
from compactdiff.engine.job import Job
from compactdiff.engine.narrative.calls import ask_all
from compactdiff.engine.narrative.prompts import instructions, summary_prompt
from compactdiff.engine.narrative.replies import usable, within
from compactdiff.facts.transcript import Entry, abridged, chunks, entries, latest_within, lean
from compactdiff.models.chat import ChatModel
from compactdiff.models.errors import classify_error
from compactdiff.models.failures import ModelError

_INPUT_SHARE = 0.7
"""Of the summariser's window. The rest is for its reply, and for a tokenizer that counts more than ours."""

_MOST_CHUNKS = 24
_SMALLEST_CHUNK = 200
_WINDOW_TRIES = 4
_LATEST_ENTRIES, _LATEST_CHARACTERS = 12, 600
_TOO_SMALL = "its window is too small to work in; check window under [model]"
_EARLIER = "earlier notes, not the user's words"


def write_narrative(model: ChatModel, past: Past, tokens: int, mask: Mask) -> str:
    """Raises ModelError unless every part was summarised: half a summary would pass for a whole one."""
    told = entries(past.reading, mask, past.is_dropped)
    latest = entries(past.reading, mask, lambda index: not past.is_dropped(index))
    window, tries = past.job.settings.model.window, 1
    while True:
        try:
            return _Writer.within(window, past, model, tokens, latest).summarise(_earlier(past, mask), told)
        except ModelError as error:
            # A function's window is not known until it overflows.
            cause = classify_error(error)
            if tries == _WINDOW_TRIES or not (cause.overflow or cause.kind == "rate_limit_single_request"):
                raise
            window = cause.limit if cause.limit and cause.limit < window else window // 2
            tries += 1


def _earlier(past: Past, mask: Mask) -> list[Entry]:
    """The earlier handoff, without its references."""
    notes = tuple(note for note in past.earlier.notes if note.kind not in SECTIONS["references"])
    text = write_handoff(
        replace(past.earlier, notes=notes, folder=""), labels(past.job.is_chinese), ""
    ).strip()
    return [Entry(_EARLIER, mask(text))] if text else []


@dataclass(frozen=True)
class _Writer:
    job: Job
    model: ChatModel
    asked: str
    room: int
    """For the transcript in one prompt."""
    tokens: int
    """For one reply."""

    @classmethod
    def within(
        cls, window: int, past: Past, model: ChatModel, tokens: int, latest: Sequence[Entry]
    ) -> "_Writer":
        job, count = past.job, past.job.meter.text
        tokens = min(tokens, window // 8, (job.settings.model.max_output or window) * 2 // 3)
        kept = _glimpse(latest, window // 16, job)
        asked = instructions(job, tokens, kept, has_statements=bool(past.carried("standing")))
        room = int(window * _INPUT_SHARE) - count(summary_prompt(asked, ""))
        if room < _SMALLEST_CHUNK:
            raise ModelError(_TOO_SMALL)
        return cls(job, model, asked, room, tokens)

    def summarise(self, earlier: list[Entry], told: list[Entry]) -> str:
        count = self.job.meter.text
        told = lean(told, self.room - sum(count(entry.text) for entry in earlier), count)
        shown = latest_within(told, self.room * _MOST_CHUNKS, count)
        parts = chunks(earlier + shown, self.room, count)
        if len(parts) > 1:
            # The earlier narrative joins only the merger, since each retelling wears it down.
            parts = chunks(earlier + self._notes(chunks(shown, self.room, count)), self.room, count)
        while len(parts) > 1:
            fewer = chunks(self._notes(parts), self.room, count)
            if len(fewer) >= len(parts):
                raise ModelError(_TOO_SMALL)
            parts = fewer
        narrative = self._ask(parts)[0] if parts else ""
        if len(shown) < len(told):
            self.job.warnings.append(
                f"上下文过长，摘要模型只读了 {len(told):,} 条记录中最近的 {len(shown):,} 条。"
                if self.job.is_chinese
                else f"The summariser read only the latest {len(shown):,} of {len(told):,} entries."
            )
        return narrative

    def _notes(self, parts: Sequence[str]) -> list[Entry]:
        """Each is held to a quarter of a prompt, so that every round of merging has fewer parts."""
        return [
            Entry(f"notes on part {number}", within(notes, self.room // 4, self.job.meter.text))
            for number, notes in enumerate(self._ask(parts), 1)
        ]

    def _ask(self, parts: Sequence[str]) -> list[str]:
        def summary(prompt: str) -> str:
            return self.job.mask(usable(self.model(prompt), self.tokens, self.job.meter.text))

        prompts = [summary_prompt(self.asked, part) for part in parts]
        return ask_all(summary, prompts, self.job.settings.model.parallel)


def _glimpse(latest: Sequence[Entry], room: int, job: Job) -> str:
    """Without a look at the kept messages, the model would list as open what they have finished."""
    recent = latest[-_LATEST_ENTRIES:]
    request = [entry for entry in latest[: len(latest) - len(recent)] if entry.is_users][-1:]
    shown = [abridged(entry, _LATEST_CHARACTERS) for entry in (*request, *recent)]
    return "\n".join(map(str, latest_within(shown, room, job.meter.text)))
