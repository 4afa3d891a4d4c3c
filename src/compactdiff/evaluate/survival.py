"""Whether given facts survive a compactor, and nothing else: what an assertion in a test needs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.config.loading import load_settings
from compactdiff.context.errors import InputError
from compactdiff.context.report import Report
from compactdiff.evaluate.api import make_plan
from compactdiff.evaluate.assembly import FULL_HISTORY
from compactdiff.evaluate.compactor import Compactor, Trial, run_trials
from compactdiff.evaluate.scenarios import Scenario, read_history


class Survival(NamedTuple):
    """`report` is of the first trial with a problem, and holds only its instructions."""

    problems: list[str]
    report: Report


def check_survival(compactor: Compactor, facts: Sequence[str], scenario: Scenario) -> Survival:
    """A fact that cannot be shown to survive is a problem too."""
    if not facts:
        raise InputError("there is no fact to follow; give one, such as 'Never edit billing.sql.'")
    trials = list(run_trials(compactor, scenario, make_plan(load_settings(), (), facts), None))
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
