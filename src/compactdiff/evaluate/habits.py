"""Across many sessions: what is lost most often, and the lines that would protect it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from rapidfuzz import fuzz, process

from compactdiff.context.fact import FactKind
from compactdiff.context.text import one_line
from compactdiff.evaluate.results import FrequentLoss, Habits, KindLoss, LostIn, rate
from compactdiff.evaluate.tally import Tally
from compactdiff.store.search import query_terms

_MOST_SHOWN, _MOST_COMPARED, _ALIKE = 10, 300, 88
_OFTEN = 0.2
_PROMPT_LINES: dict[FactKind, str] = {
    "rule": "Copy every standing instruction from the user word for word, also those in an earlier summary.",
    "decision": "List each decision with its reason, and each rejected approach.",
    "todo": "List the work that is still open, apart from the work that is done.",
    "error": "Keep each unresolved error with its exact message.",
    "file": "Name every file that was edited, with its path.",
    "name": "Keep the identifiers, ids and URLs that the user gave, exactly as written.",
    "value": "Keep the numbers and formulas that the user gave, with their units.",
}

_Losers = dict[object, LostIn]
"""By a session's first compaction, which its forks share."""


def find_habits(tallies: Sequence[Tally]) -> Habits:
    projects: dict[str | None, list[Tally]] = defaultdict(list)
    for counted in tallies:
        projects[counted.cwd].append(counted)
    losses = [loss for project, own in projects.items() for loss in _losses(project, own)]
    frequent = sorted(losses, key=lambda loss: (-loss.sessions, loss.kind))[:_MOST_SHOWN]
    kinds = _kinds(tallies)
    often = [k.kind for k in kinds if k.rate.share >= _OFTEN or (k.kind == "rule" and k.rate.count)]
    return Habits(
        losses=tuple(frequent),
        kinds=kinds,
        config_lines=keep_lines(frequent),
        prompt_lines=tuple(line for kind, line in _PROMPT_LINES.items() if kind in often),
    )


def keep_lines(losses: Sequence[FrequentLoss]) -> tuple[str, ...]:
    """The setting that would protect them."""
    texts = dict.fromkeys(loss.text for loss in losses if "[secret]" not in loss.text)
    # A JSON string is a TOML string, but for DEL, which TOML wants escaped.
    quoted = [json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f") for text in texts]
    return ("keep = [", *(f"  {text}," for text in quoted), "]") if quoted else ()


def _losses(project: str | None, tallies: Sequence[Tally]) -> Iterator[FrequentLoss]:
    instructions = _merge_alike(_losers((f.text, t, f.id) for t in tallies for f in t.facts if f.text))
    keywords = _losers((k.text, t, None) for t in tallies for k in t.keywords if k.is_lost)
    # What one session lost belonged to that session's task, unless it was clearly meant to stand.
    grave = {one_line(f.quote or "") for t in tallies for f in t.findings if f.severity == "error"}
    for text, held in (keywords | instructions).items():
        if len(held) > 1 or text in grave:
            kind: Literal["instruction", "keyword"] = "instruction" if text in instructions else "keyword"
            lost_in = tuple(held.values())
            yield FrequentLoss(text=text, kind=kind, sessions=len(held), project=project, lost_in=lost_in)


def _losers(losses: Iterable[tuple[str, Tally, str | None]]) -> dict[str, _Losers]:
    """Case and punctuation aside, under the first spelling; the most frequent first."""
    spellings: dict[tuple[str, ...], str] = {}
    sessions: dict[str, _Losers] = defaultdict(dict)
    for text, counted, fact in losses:
        held = sessions[spellings.setdefault(tuple(query_terms(text)), one_line(text))]
        held.setdefault(counted.marks[:1], LostIn(title=counted.title, path=counted.path, fact=fact))
    return dict(sorted(sessions.items(), key=lambda item: -len(item[1])))


def _merge_alike(sessions: dict[str, _Losers]) -> dict[str, _Losers]:
    """People retype an instruction slightly differently each time."""
    merged: dict[str, _Losers] = {}
    leaders: list[str] = []
    for text, held in sessions.items():
        alike = process.extractOne(text, leaders, scorer=fuzz.ratio, processor=str.lower, score_cutoff=_ALIKE)
        merged.setdefault(alike[0] if alike else text, {}).update(held)
        if not alike and len(leaders) < _MOST_COMPARED:
            leaders.append(text)
    return merged


def _kinds(tallies: Sequence[Tally]) -> tuple[KindLoss, ...]:
    outcomes: dict[FactKind, list[bool]] = defaultdict(list)
    for fact in (fact for counted in tallies for fact in counted.facts):
        outcomes[fact.kind].append(fact.is_lost)
    losses = [KindLoss(kind, lost) for kind, cases in outcomes.items() if (lost := rate(cases))]
    return tuple(sorted(losses, key=lambda loss: -loss.rate.share))
