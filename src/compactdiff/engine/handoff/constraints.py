"""Notes that bind the agent: what is protected, the user's unmistakable rules, and the rules in files."""

from collections.abc import Iterator

from msgspec.structs import replace

from compactdiff.context.message import Message
from compactdiff.engine.handoff.notes import USER_KINDS, Note
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.protection import protected_passages
from compactdiff.facts.corrections import withdrawn_rules
from compactdiff.facts.declared import is_noise
from compactdiff.facts.instructions import find_instructions


def protected_notes(past: Past) -> list[Note]:
    carried = past.carried("pinned", "protected", "preferred")
    pins = (
        Note(kind="pinned", text=past.job.mask(text), order=(at, 0), value=2)
        for at, text in enumerate(past.pins)
    )
    notes = {note.text: note for note in (*carried, *pins)}
    held = "\n".join(note.text for note in carried if note.kind == "protected")
    for number, passage in enumerate(protected_passages(past.messages, past.job.settings, held)):
        if past.is_dropped(passage.message):
            message = past.messages[passage.message]
            note = Note(
                kind="protected" if passage.level == "high" else "preferred",
                text=passage.text if passage.level == "high" else past.job.mask(passage.text),
                turn=past.reading.turns[passage.message],
                source="" if passage.text in message.user_words else _speaker(past, passage.message),
                order=(number, 0),
            )
            if note.text not in notes or (note.kind, notes[note.text].kind) == ("protected", "preferred"):
                notes[note.text] = note
    return list(notes.values())


def rule_notes(past: Past) -> list[Note]:
    """The rules that no later words have lifted. Those in kept messages are still in view."""
    notes = {note.text: note for note in past.carried("rule", "standing")}
    for number, (each, rules) in enumerate(past.typed):
        for rule in rules if past.is_dropped(each.message) else ():
            text = past.job.mask(rule)
            first = notes.get(text) or Note(
                kind="rule", text=text, turn=each.turn, order=(number, 0), value=0
            )
            notes[text] = replace(first, value=first.value + 1)
    last_said = {rule: each.turn for each, rules in past.typed for rule in rules}
    later = [(note.turn, note.text) for note in past.carried(*USER_KINDS)]
    later += ((each.turn, each.text) for each, _ in past.typed)
    ended = withdrawn_rules([(last_said.get(text, note.turn), text) for text, note in notes.items()], later)
    return [
        # The opening turns set the terms of all that follows, so they do not fade.
        replace(note, value=note.value * (past.freshness(note.turn) + 3 / (1 + (note.turn / 8) ** 3)))
        for text, note in notes.items()
        if text not in ended and not is_noise(text, past.job.settings.noise)
    ]


def system_notes(past: Past) -> list[Note]:
    """System messages from the middle of the conversation; of those that recur, the latest."""
    notes = {note.text: note for note in past.carried("system")}
    for said in past.reading.said:
        if said.speech == "system" and past.is_dropped(said.message):
            text = past.job.mask(said.text)
            notes[text] = Note(kind="system", text=text, turn=said.turn, order=(said.message, 0), value=2)
    return list(notes.values())


def guidance_notes(file: Note) -> Iterator[Note]:
    """The lines of a rules file or a skill, those with rules first. They keep its name, not the user's."""
    rules = find_instructions([Message("system", file.text)])
    lines = [line for line in file.text.split("\n") if line.strip()] or [""]
    for place, line in enumerate(lines):
        least = 0.1 / (1 + place / 10) if file.kind == "skill" else 0
        value = file.value * max([least, *(rule.weight for rule in rules if rule.text in line)])
        order, is_cut_short = (file.order[0], place), place < len(lines) - 1
        yield replace(file, text=line + "\n", order=order, value=value, is_cut_short=is_cut_short)


def _speaker(past: Past, index: int) -> str:
    """Who said protected words that are not the user's: a tool, by its name, or else the role."""
    message = past.messages[index]
    tools = (step.call.name for step in past.reading.steps if step.result == index)
    unnamed = {"summary": "an earlier summary", "injected": "the agent program"}
    return next(tools, unnamed.get(message.voice, message.role))
