"""A comparison of strategies for the terminal, and the words that its page shares."""

from collections.abc import Iterator

from compactdiff.evaluate.compare import Comparison, Outcome
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, Style, clip_start, pad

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
    header = f"{'':<{_NAME + 2}}" + "".join(f"{title:>{width}}" for title, width in widths.items())
    lines = [
        screen.paragraph([("strong", f"Session {comparison.session}"), ("faint", f"  {about(comparison)}")]),
        "",
        screen.paragraph([("good" if comparison.best else "doubt", verdict(comparison))], indent=2),
        "",
        screen.paint("faint", header),
        *(_row(outcome, comparison, widths, screen) for outcome in comparison.outcomes),
        "",
        *(
            screen.paragraph([("faint", text)], ("plain", f"  {label}"), 13)
            for label, text in legend(comparison)
        ),
        *(
            screen.paragraph([("plain", f"{contender_name(outcome)}: {note}")], ("doubt", "  ! warning"), 13)
            for outcome in comparison.outcomes
            for note in outcome.notes
        ),
    ]
    return "\n".join(lines) + "\n"


def _row(outcome: Outcome, comparison: Comparison, widths: dict[str, int], screen: Screen) -> str:
    rivals = [shares(other) for other in comparison.outcomes if other.source != "none"]
    cells: dict[str, tuple[Style, str]] = {title: ("plain", text) for title, text in figures(outcome).items()}
    for title, share in shares(outcome).items():
        is_best = share and share == max(rival[title] or 0 for rival in rivals)
        cells[title] = "good" if is_best else "plain", UNKNOWN if share is None else wording.percent(share)
    is_baseline = outcome.source == "none"
    name = screen.paint(
        "faint" if is_baseline else "strong", pad(clip_start(contender_name(outcome), _NAME), _NAME)
    )
    return f"  {name}" + "".join(
        screen.paint("faint" if is_baseline else cells[title][0], f" {cells[title][1]:>{width - 1}}")
        for title, width in widths.items()
    )


def shares(outcome: Outcome) -> dict[str, float | None]:
    measures = {"Names": outcome.names, "User": outcome.sentences, "Answers": outcome.answers}
    return {"Score": outcome.score} | {
        title: kept.share if kept else None for title, kept in measures.items()
    }


def figures(outcome: Outcome) -> dict[str, str]:
    cost = outcome.cost
    return {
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


def legend(comparison: Comparison) -> Iterator[tuple[str, str]]:
    whole, prices = comparison.outcomes[0], comparison.prices
    names, said, answers = (
        kept.total if kept else 0 for kept in (whole.names, whole.sentences, whole.answers)
    )
    later = f"the next {wording.count(comparison.later_messages, 'message')}"
    yield "Score", "what a successor needs: the mean of the next three, where they were measured"
    yield (
        "Names",
        f"kept, of {wording.count(names, 'name')} from this context that tool calls in {later} used"
        if names
        else f"not measured: no tool call in {later} used a name from this context",
    )
    yield "User", f"kept word for word, of the user's {wording.count(said, 'sentence')}"
    yield "Answers", f"kept in most of their words, of {wording.count(answers, 'sentence')} that ended a turn"
    yield (
        "Cost",
        f"of compacting and the next {wording.count(comparison.requests, 'request')}, at ${prices.input:g} a "
        f"million tokens; cache read ×{prices.cache_read:g}, cache write ×{prices.cache_write:g}, "
        f"output ×{prices.output:g}",
    )
    yield "Pays back", "after this many requests, against no compaction"
