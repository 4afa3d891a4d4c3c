"""Run a compactor function through a scenario, generation after generation."""

import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from compactdiff.audit.alignment import content_key
from compactdiff.audit.measures import loss_rate
from compactdiff.audit.privacy import Mask
from compactdiff.audit.report import audit_session
from compactdiff.config.loading import load_settings
from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.context.report import CompactionReport, Report
from compactdiff.context.session import Compaction, Session
from compactdiff.engine.bridge import Bridge
from compactdiff.evaluate.probes import Question, Recall, is_recalled
from compactdiff.evaluate.results import FULL_HISTORY
from compactdiff.evaluate.scenarios import Scenario, Script, read_history
from compactdiff.evaluate.stand_in import ABOUT_THE_SUMMARY, is_by_stand_in
from compactdiff.evaluate.tally import Plan, Tally, make_plan, tally
from compactdiff.formats.providers.openai import write_messages
from compactdiff.formats.snapshots import hidden_summary, parse_snapshot

Compactor = Callable[[Any], Any]

_MOST_TURNS = 4000  # For one generation: over 200,000 tokens.
# The script goes on whatever was lost, so there are no consequences; and erosion counts its small talk too.
_OF_REAL_SESSIONS = frozenset({"erosion", "user-repeated", "file-reread", "rule-broken"})


class Trial(NamedTuple):
    """`report` is unmasked. `stalled` says how far it got, if the compactor stopped compacting."""

    report: Report
    tally: Tally
    stalled: str | None


def run_trials(compactor: Compactor, scenario: Scenario, plan: Plan, recall: Recall | None) -> list[Trial]:
    history = read_history(scenario.history)
    recall = recall or getattr(getattr(compactor, "__self__", compactor), "recall", None)
    keywords = list(dict.fromkeys([*plan.keywords, *plan.settings.watch.keywords]))
    bridge = Bridge()
    compact = partial(_called, bridge, "the compactor", compactor)
    fetch = partial(_called, bridge, "the recall function", recall) if recall else None
    trials: list[Trial] = []
    while len(trials) < scenario.trials and not (trials and trials[-1].stalled):
        number = len(trials) + 1
        script = Script(scenario, number, history, keywords, plan.settings.keep)
        trials.append(_run_trial(f"trial {number}", compact, fetch, script, scenario, plan))
    return trials


def _run_trial(
    name: str, compact: Compactor, recall: Recall | None, script: Script, scenario: Scenario, plan: Plan
) -> Trial:
    compactions: list[Compaction] = []
    context, stalled = script.opening, None
    while len(compactions) < scenario.generations:
        if compactions:
            context = [*compactions[-1].after, *script.more(scenario.turns)]
        before, after = _until_compacted(compact, context, script, scenario.turns)
        if after is None:
            generation = len(compactions) + 1
            stalled = f"in generation {generation} the compactor gave back all {len(before):,} messages"
            break
        hidden = hidden_summary(before, after)
        compactions.append(Compaction(before=before, after=after, hidden_summary=hidden))
    last = compactions[-1].after if compactions else ()
    session = Session(id=name, format="scenario", compactions=tuple(compactions), messages=last)
    report = audit_session(session, plan.settings, "none")
    own = "\n".join(message.full_text for message in script.opening if message in script.history)
    report = replace(report, compactions=tuple(_without_filler(c, own) for c in report.compactions))
    fetch = partial(is_recalled, recall=recall, history=script.opening) if recall else None
    planted = [Question(aside.question, aside.keyword) for aside in script.asides]
    return Trial(report, tally(session, report, plan, fetch, planted), stalled)


def _until_compacted(
    compact: Compactor, context: Sequence[Message], script: Script, turns: int
) -> tuple[tuple[Message, ...], tuple[Message, ...] | None]:
    """Most compactors wait for a threshold, so the conversation grows until this one acts."""
    while True:
        # Copied both ways: a compactor may change its argument now, or its result later.
        after = _read_result(compact(deepcopy(write_messages(context))))
        if Counter(map(content_key, context)) - Counter(map(content_key, after)):
            return tuple(context), after
        if 2 * turns > _MOST_TURNS:
            return tuple(context), None
        context = [*context, *script.more(turns)]
        turns *= 2


def _read_result(result: Any) -> tuple[Message, ...]:
    if result is None:
        raise InputError("the compactor returned None; return the messages that the model is to be sent")
    messages = getattr(result, "messages", result)
    messages = list(messages) if isinstance(messages, Iterator) else messages
    return parse_snapshot(deepcopy(messages), "what the compactor returned").context


def _without_filler(compaction: CompactionReport, own: str) -> CompactionReport:
    """Losing the scenario's small talk is a compactor's job. Only the user's own facts are at stake."""
    facts = tuple(f for f in compaction.facts if f.kind == "protected" or f.text in own)
    at_stake = {None, *(fact.id for fact in facts)}
    ignored = _OF_REAL_SESSIONS | (ABOUT_THE_SUMMARY if is_by_stand_in(compaction.summary) else frozenset())
    findings = [found for found in compaction.findings if found.code not in ignored]
    findings = [found for found in findings if found.fact in at_stake or found.code == "lost-request"]
    rate = None if compaction.hidden_summary else loss_rate(facts)
    return replace(compaction, facts=facts, findings=tuple(findings), loss_rate=rate, loss_by_content_type=())


# Call the user's functions, whether or not they are async and whether or not a loop is running.


def load_function(name: str) -> Callable[[Any], Any]:
    """Import MODULE:FUNCTION from the current folder or an installed package. MODULE may be a file."""
    module, _, attribute = name.rpartition(":")
    if not (module and attribute):
        raise InputError(f"{name!r} names no function; write it as MODULE:FUNCTION")
    sys.path.insert(0, str(Path.cwd()))
    if module.endswith(".py"):
        sys.path.insert(0, str(Path(module).parent.absolute()))
        module = Path(module).stem
    try:
        function: Callable[[Any], Any] = pkgutil.resolve_name(f"{module}:{attribute}")
    except Exception as error:
        raise InputError(f"cannot load {name}: {error!r}; check the name and the folder") from error
    if not callable(function):
        raise InputError(f"{name} is not a function; name one that takes a list of messages")
    return function


def _called(bridge: Bridge, what: str, function: Callable[[Any], Any], argument: Any) -> Any:
    try:
        return bridge.call(function, argument)
    except Exception as error:
        raise InputError(f"{what} raised {error!r}; mend that and run it again") from error


# Whether given facts survive, and nothing else: what an assertion in a test needs.


class Survival(NamedTuple):
    """`report` is of the first trial with a problem, and holds only its instructions."""

    problems: list[str]
    report: Report


def check_survival(compactor: Compactor, facts: Sequence[str], scenario: Scenario) -> Survival:
    """A fact that cannot be shown to survive is a problem too."""
    if not facts:
        raise InputError("there is no fact to follow; give one, such as 'Never edit billing.sql.'")
    trials = run_trials(compactor, scenario, make_plan(load_settings(), (), facts), None)
    shown = next((trial for trial in trials if any(_problems(trial, facts))), trials[0])
    compactions = [
        replace(compaction, facts=tuple(fact for fact in compaction.facts if fact.stands))
        for compaction in shown.report.compactions
    ]
    mask = Mask("secrets", read_history(scenario.history))
    report = mask.values(replace(shown.report, compactions=tuple(compactions)))
    return Survival(list(map(mask, _problems(shown, facts))), report)


def _problems(trial: Trial, facts: Sequence[str]) -> Iterator[str]:
    if trial.stalled:
        yield f"The test is void: {trial.stalled}. {FULL_HISTORY}"
    compactions = trial.report.compactions
    for text in facts:
        for number, compaction in enumerate(compactions, 1):
            fact = next(f for f in compaction.facts if f.kind == "protected" and f.text == text)
            if fact.verdict not in ("kept", "reworded"):
                why = f" ({fact.reason})" if fact.reason else ""
                yield f"“{text}” is {fact.verdict} after compaction {number} of {len(compactions)}{why}."
                break
