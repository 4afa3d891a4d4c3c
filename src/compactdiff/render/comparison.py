"""A comparison of strategies for the terminal, and the words that its page shares."""

from collections.abc import Iterator

from compactdiff.evaluate.compare import Comparison, Outcome
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, Sheet, Span, clip_start, pad

_NAME = 20
_WIDTHS = {
    "Score": 6,
    "Names": 7,
    "User": 6,
    "Answers": 9,
    "Tokens": 9,
    "Time": 8,
    "Cost": 8,
    "Pays back": 11,
}
UNKNOWN = "–"


def render_comparison(comparison: Comparison, screen: Screen) -> str:
    is_roomy = screen.width >= 2 + _NAME + sum(_WIDTHS.values())
    widths = {title: width for title, width in _WIDTHS.items() if is_roomy or title != "Time"}
    sheet = Sheet(screen, 13)
    sheet.heading(f"Session {comparison.session}", about(comparison))
    sheet.line()
    sheet.say(("good" if comparison.best else "doubt", verdict(comparison)), indent=2)
    sheet.line()
    sheet.line(("faint", " " * (_NAME + 2) + "".join(title.rjust(width) for title, width in widths.items())))
    for outcome in comparison.outcomes:
        sheet.line(("plain", "  "), *_cells(outcome, comparison, widths))
    sheet.line()
    for label, text in legend(comparison).items():
        sheet.row(label, ("faint", text), style="plain")
    for warning in warnings(comparison):
        sheet.row("! warning", ("plain", warning), style="doubt")
    return str(sheet)


def _cells(outcome: Outcome, comparison: Comparison, widths: dict[str, int]) -> Iterator[Span]:
    rivals = [shares(other) for other in comparison.outcomes if other.source != "none"]
    is_baseline, own, texts = outcome.source == "none", shares(outcome), figures(outcome)
    yield "faint" if is_baseline else "strong", pad(clip_start(contender_name(outcome), _NAME), _NAME)
    for title, width in widths.items():
        is_best = own.get(title) and own[title] == max(rival[title] or 0 for rival in rivals)
        yield "faint" if is_baseline else "good" if is_best else "plain", f" {texts[title]:>{width - 1}}"


def shares(outcome: Outcome) -> dict[str, float | None]:
    measures = {"Names": outcome.names, "User": outcome.sentences, "Answers": outcome.answers}
    parts = {title: kept.share if kept else None for title, kept in measures.items()}
    return {"Score": outcome.score} | parts


def figures(outcome: Outcome) -> dict[str, str]:
    cost = outcome.cost
    return {
        **{title: UNKNOWN if s is None else wording.percent(s) for title, s in shares(outcome).items()},
        "Tokens": UNKNOWN if outcome.tokens is None else f"{outcome.tokens:,}",
        "Time": UNKNOWN if outcome.seconds is None else f"{outcome.seconds:.2f} s",
        "Cost": f"${cost.total:,.3f}" if cost else UNKNOWN,
        "Pays back": f"{cost.pays_back_after:,}" if cost and cost.pays_back_after else UNKNOWN,
    }


def contender_name(outcome: Outcome) -> str:
    if outcome.source == "agent":
        return f"{wording.agent(outcome.name)} itself"
    return f"{outcome.name} + model" if outcome.uses_model and outcome.name != "summary" else outcome.name


def about(comparison: Comparison) -> str:
    return wording.joined(
        wording.agent(comparison.format),
        f"before compaction {comparison.compaction}" if comparison.compaction else "no compaction in it",
        wording.count(comparison.messages, "message"),
        f"budget {comparison.budget:,}",
    )


def verdict(comparison: Comparison) -> str:
    best, *others = (outcome for outcome in comparison.outcomes if outcome.source == "strategy")
    if not best.score:
        return "No strategy is best: none kept anything that could be measured."
    tied = ", ".join(contender_name(other) for other in others if other.score == best.score)
    agents = "".join(
        f", against {wording.percent(outcome.score)} for {contender_name(outcome)}"
        for outcome in comparison.outcomes
        if outcome.source == "agent" and outcome.score is not None
    )
    name = contender_name(best) + (f" (tied with {tied})" if tied else "")
    return f"The best strategy is {name}: it scores {wording.percent(best.score)}{agents}."


def warnings(comparison: Comparison) -> list[str]:
    return [f"{contender_name(outcome)}: {note}" for outcome in comparison.outcomes for note in outcome.notes]


def legend(comparison: Comparison) -> dict[str, str]:
    whole, prices = comparison.outcomes[0], comparison.prices
    names, said, answers = (
        each.total if each else 0 for each in (whole.names, whole.sentences, whole.answers)
    )
    later = f"the next {wording.count(comparison.later_messages, 'message')}"
    used = f"kept, of {wording.count(names, 'name')} from this context that tool calls in {later} used"
    return {
        "Score": "what a successor needs: the mean of the next three, where they were measured",
        "Names": used if names else f"not measured: no tool call in {later} used a name from this context",
        "User": f"kept word for word, of the user's {wording.count(said, 'sentence')}",
        "Answers": f"kept in most of their words, of {wording.count(answers, 'sentence')} that ended a turn",
        "Cost": f"of compacting and the next {wording.count(comparison.requests, 'request')}, at "
        f"${prices.input:g} a million tokens; cache read ×{prices.cache_read:g}, "
        f"cache write ×{prices.cache_write:g}, output ×{prices.output:g}",
        "Pays back": "after this many requests, against no compaction",
    }
