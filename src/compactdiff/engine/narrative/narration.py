"""Get a narrative that can be trusted, or say why there is none."""

from collections.abc import Callable

from compactdiff.audit.privacy import Mask
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.record import Narration
from compactdiff.engine.narrative.grounding import Ground, is_cited
from compactdiff.engine.narrative.replies import parts_of, within
from compactdiff.models.failures import ModelError

Narrator = Callable[[Past, int, Mask], str]
"""Writes about the dropped messages in a number of tokens, from masked text. It fails with ModelError."""

_FEWEST_TOKENS = 20


def narrate(narrator: Narrator, past: Past, tokens: int, most: int) -> Narration:
    """Asked for in `tokens`, and cut only beyond `most`. If there is none, the job's warnings say why."""
    job = past.job
    try:
        return _checked(narrator, past, tokens, most)
    except ModelError as error:
        job.warnings.append(
            job.mask(
                f"摘要模型未能使用（{error}），已改用不需要模型的摘要。"
                if job.is_chinese
                else f"The summariser failed ({error}), so the handoff was written without a model."
            )
        )
        return Narration()


def _checked(narrator: Narrator, past: Past, tokens: int, most: int) -> Narration:
    job, ground = past.job, Ground(past)
    if tokens < _FEWEST_TOKENS:
        raise ModelError("the budget leaves it no room")
    # Unlike the job's own mask, this one learns the secrets that tools printed, too.
    mask = Mask("secrets", job.messages)
    written, in_force, ended = parts_of(mask(narrator(past, tokens, mask)))
    grounded, removed = ground.without_inventions(written)
    if not (text := within(grounded, most, job.meter.text)):
        raise ModelError("nothing that it wrote was both short enough and borne out by the conversation")
    if removed:
        job.warnings.append(
            f"已从摘要中删去 {removed} 句对话中没有依据的话。"
            if job.is_chinese
            else f"Took {removed} sentence{'s' * (removed > 1)} that the conversation does not bear out "
            "from the summary."
        )
    over = [note.text for note in past.carried("standing") if is_cited(note, ended)]
    return Narration(text, ground.statements(in_force), over)
