"""Find each project's rules: by wording, or by a model's reading."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from rapidfuzz import fuzz

from compactdiff.audit.dismissals import dismissed_in, id_of
from compactdiff.audit.judges.base import Sides
from compactdiff.audit.judges.lexical import LexicalJudge
from compactdiff.audit.privacy import Masking
from compactdiff.audit.reader import reading_model, reading_window
from compactdiff.config.settings import Settings
from compactdiff.context.fact import LIKELY, SURVIVED, Fact
from compactdiff.context.message import Message
from compactdiff.context.session import Session
from compactdiff.context.text import one_line
from compactdiff.evaluate.rules.files import filed_in
from compactdiff.evaluate.rules.project import Project, Turn
from compactdiff.evaluate.rules.reading import Question
from compactdiff.evaluate.rules.results import Evidence, ProjectRules, Rule, Suggestions
from compactdiff.facts.relations import link_instructions
from compactdiff.models.chat import ChatModel
from compactdiff.models.failures import ModelError

_QUESTION = frozenset("?？")
_FAILED = "the offline result stands, as the model gave no reading: {}"


class _Found(NamedTuple):
    line: str
    evidence: Sequence[Evidence]


def suggest_rules(
    sessions: Iterable[tuple[str, Session]],
    settings: Settings,
    masking: Masking,
    announce: Callable[[str], None],
) -> Suggestions:
    """Each session comes with its project, which is empty if unknown.

    A model is called only if `judge` names one, once a project, after `announce` has said what it is sent.
    """
    model, warnings = None, []
    try:
        model = reading_model(settings)
    except ModelError as error:
        warnings.append(_FAILED.format(error))
    projects: dict[str, Project] = {}
    for path, session in sessions:
        projects.setdefault(path, Project(path)).add(session, settings)
    results = []
    for project in projects.values():
        filed, read = filed_in(project.path) or project.reloaded[1], None
        try:
            read = model and _read(model, project, filed, settings, announce)
        except ModelError as error:
            model = None  # One that fails would fail for each project.
            warnings.append(_FAILED.format(error))
        found = list(_by_wording(project.turns)) if read is None else read
        result = _result(project, found, filed, masking)
        results.append(replace(result, reader=None if read is None else settings.judge))
    results.sort(key=lambda result: (-len(result.rules), result.project))
    return Suggestions(projects=tuple(results), warnings=tuple(warnings))


def _read(
    model: ChatModel,
    project: Project,
    filed: Sequence[str],
    settings: Settings,
    announce: Callable[[str], None],
) -> list[_Found] | None:
    turns = project.turns
    if _sessions(turn.place for turn in turns) < 2 and not any(turn.gone for turn in turns):
        return None
    question = Question(turns, filed, project.mask("secrets"), reading_window(settings))
    announce(f"Sending to {settings.judge}, for {project.path or 'these logs'}: {question.description}")
    return [_Found(*rule) for rule in question.rules_in(model(question.text))]


def _by_wording(turns: Sequence[Turn]) -> Iterator[_Found]:
    """Read as one conversation, a later session repeats or withdraws an earlier one's rule."""
    facts = [replace(fact, message=at) for at, turn in enumerate(turns) for fact in turn.statements]
    for fact in link_instructions(facts, [Message("user", turn.words) for turn in turns]):
        said = [turns[at] for at in (fact.message, *fact.repeats)]
        is_read = any(
            f.grounds == "read" and f.kind == "rule" and fact.text in f.text for f, _ in said[0].gone
        )
        if fact.superseded_at is None and (is_read or (fact.kind == "rule" and fact.weight >= LIKELY)):
            evidence = [turn.evidence(_nearest(fact.text, turn)) for turn in said]
            if _sessions(evidence) > 1 or is_read or (fact.grounds and _QUESTION.isdisjoint(fact.text)):
                yield _Found(_clearest(fact, said, evidence), evidence)


def _clearest(fact: Fact, said: Sequence[Turn], evidence: Sequence[Evidence]) -> str:
    """The first wording that was no reply to the agent, since a line has to make sense alone."""
    alone = (each.quote for turn, each in zip(said, evidence, strict=True) if not turn.answered)
    return next(alone, fact.text)


def _nearest(text: str, turn: Turn) -> str:
    said = [fact.text for fact in turn.statements] or [turn.words]
    return max(said, key=lambda words: fuzz.token_set_ratio(words.lower(), text.lower()))


def _result(
    project: Project, found: Sequence[_Found], filed: Sequence[str], masking: Masking
) -> ProjectRules:
    dismissed, mask, rules = dismissed_in(project.path), project.mask(masking), []
    for line, evidence in found:
        ids = [id_of(each.quote) for each in evidence]
        is_due = _sessions(evidence) > 1 or any(each.lost_in for each in evidence)
        if is_due and not any(dismissed.has(id, each.quote) for id, each in zip(ids, evidence, strict=True)):
            rules.append(
                Rule(
                    id=ids[0],
                    line=mask(one_line(line)),
                    sessions=_sessions(evidence),
                    evidence=tuple(evidence),
                )
            )
    sides = Sides((), [Message("system", text, voice="reloaded") for text in filed], ())
    verdicts = LexicalJudge().judge([_as_fact(rule.line) for rule in rules], sides)
    new = [rule for rule, judged in zip(rules, verdicts, strict=True) if judged.verdict not in SURVIVED]
    return ProjectRules(
        project=mask(project.path),
        sessions=_sessions(turn.place for turn in project.turns),
        rules=mask.values(tuple(sorted(new, key=lambda rule: (-rule.sessions, -len(rule.evidence))))),
        already_filed=len(rules) - len(new),
    )


def _as_fact(text: str) -> Fact:
    return Fact(kind="rule", text=text, role="user", message=-1)


def _sessions(evidence: Iterable[Evidence]) -> int:
    return len({each.session for each in evidence})
