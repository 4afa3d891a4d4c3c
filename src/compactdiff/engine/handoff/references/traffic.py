"""Sort what tools showed and wrote by the file or command that it belongs to."""

import re
from typing import Any

from compactdiff.context.text import shorten
from compactdiff.engine.handoff.notes import Note
from compactdiff.engine.handoff.past import Past
from compactdiff.engine.handoff.references.sources import Sighting, Source, SourceKind, Sources
from compactdiff.engine.markers import is_marker
from compactdiff.engine.meter import is_media
from compactdiff.facts.answers import asks_the_user
from compactdiff.facts.tools import Step
from compactdiff.facts.tools.shapes import (
    bare_output,
    decoded,
    edits_of,
    hunks,
    search_hits,
    title,
    viewed_file,
    without_numbers,
)
from compactdiff.facts.tools.use import is_search
from compactdiff.facts.work.todos import is_todo_call
from compactdiff.text.records import GAP, parsed, record_lines

_CALLS_READ = 400
_CARRIED_AGE = 12
_LONG_ARGUMENT = 120
_COMMAND_IN_A_TITLE = 40
_LONGEST_OUTPUT = 60_000
_LONGEST_SECRET = 16_000
_HEADING = re.compile(r"(.*?)(?: \((edited|failed)?(?:; )?(?:recall id (\w+))?\))?")


def gather_sources(past: Past) -> list[Source]:
    traffic, steps = _Traffic(past), past.reading.steps[-_CALLS_READ:]
    for note in past.carried("source", "excerpt", "name"):
        traffic.add_carried(note, len(steps) + _CARRIED_AGE)
    for number, step in enumerate(steps, 1):
        if step.call.name not in past.job.settings.noise.tools:
            traffic.add_step(step, len(steps) - number)
    return traffic.sources.all()


def heading(source: Source) -> str:
    remarks = "; ".join(filter(None, [source.state, source.recall_id and f"recall id {source.recall_id}"]))
    return f"{source.title} ({remarks})" if remarks else source.title


class _Traffic:
    """Text is masked as it comes in, while a secret of several lines is still whole."""

    def __init__(self, past: Past) -> None:
        self.sources = Sources()
        self._past = past
        self._mask = past.job.mask

    def add_carried(self, note: Note, age: int) -> None:
        name, state, recall_id = _HEADING.fullmatch(note.source).groups()  # type: ignore[union-attr]
        is_file = state == "edited" or name.startswith("/") or not (" " in name or name.endswith(")"))
        source = self.sources.get(name, "file" if is_file else "command" if name.startswith("$ ") else "tool")
        source.ages, source.state, source.recall_id = [age], state or "", recall_id  # type: ignore[assignment]
        if note.kind == "name":
            source.sightings.append(Sighting(note.text, "carried", age))
        else:
            for part in note.text.split(f"\n{GAP}\n"):
                source.show(part, "carried", age)

    def add_step(self, step: Step, age: int) -> None:
        use, arguments = step.use, decoded(step.call.arguments)
        if is_todo_call(step) or asks_the_user(step.call):
            return  # These are told elsewhere.
        if step.failed and not use.command and (use.reads or use.edits):
            return
        for path in () if step.failed else (*use.reads, *use.edits):
            file = self.sources.get(path, "file")
            file.ages.append(age)
            if path in use.edits:
                file.state, file.recall_id = "edited", None
        result = None if step.result is None else self._past.messages[step.result]
        output = "" if result is None or is_marker(result.text) else self._start(bare_output(result.text))
        if result and not output:
            output = " ".join(f"[{item.kind}]" for item in result.attachments if is_media(item))
        if use.edits and not use.command:
            self._add_edits(use.edits[0], arguments, age)
            return
        if viewed := viewed_file(step):
            source = self._add_read(viewed, output, age)
        else:
            source = self._add_call(step, arguments, age)
            self._add_output(source, output, age)
        source.recall_id = self._past.job.recall_id(result) if result else None

    def _start(self, text: str) -> str:
        """Masked, and no more than is worth reading."""
        if len(text) <= _LONGEST_OUTPUT:
            return self._mask(text)
        if (value := parsed(text)) is not None:
            text = "\n".join(line.text for line in record_lines(value))
        start = self._mask(text[: _LONGEST_OUTPUT + _LONGEST_SECRET])[:_LONGEST_OUTPUT]
        return start.rpartition("\n")[0] or start

    def _add_read(self, path: str, output: str, age: int) -> Source:
        file = self.sources.get(path, "file")
        text, first_line = without_numbers(output)
        if first_line == 1 and all(len(text) * 1.2 >= len(passage.text) for passage in file.passages):
            # Read again from the top: whatever it covers may have been changed by other hands.
            last_line = text.count("\n")
            file.passages = [p for p in file.passages if (p.first_line or last_line + 1) > last_line]
        file.show(text, "read", age, first_line)
        return file

    def _add_edits(self, path: str, arguments: dict[str, Any], age: int) -> None:
        for edit in edits_of(arguments):
            file = self.sources.get(edit.path or path, "file")
            if edit.old is None:
                file.passages = []
                file.show(self._mask(edit.new), "write", age, 1)
            else:
                file.edit(self._mask(edit.old), self._mask(edit.new), age)

    def _add_call(self, step: Step, arguments: dict[str, Any], age: int) -> Source:
        kind: SourceKind = (
            "search" if is_search(step.call, step.use) else "command" if step.use.command else "tool"
        )
        source = self.sources.get(title(step, self._mask), kind)
        source.ages.append(age)
        source.state = "failed" if step.failed else ""
        source.passages = []  # Only the latest run still says how things stand.
        for text in arguments.values():
            if isinstance(text, str) and len(text) > _LONG_ARGUMENT and GAP in source.title:
                source.show(self._start(text), "argument", age)
        for path in () if step.failed else step.use.edits:
            self.sources.get(path, "file").passages = []  # What the command did to it is unknown.
        return source

    def _add_output(self, source: Source, output: str, age: int) -> None:
        changes, output = hunks(output)
        for change in changes:
            # A diff may be of any revision, so it does not pass for the file as it stands.
            changed = self.sources.get(
                f"{change.path} in {shorten(source.title, _COMMAND_IN_A_TITLE)}", "search"
            )
            changed.show(change.new, "diff", age)
        if source.kind == "search":
            hits, output = search_hits(output)
            for hit in hits:
                self.sources.get(hit.path, "file").show(hit.text, "match", age, hit.first_line)
        text, first_line = without_numbers(output)
        if source.kind == "tool":
            source.show(text, "record" if text.startswith(("{", "[{")) else "result", age)
        else:
            source.show(text, "match" if first_line else "output", age)
