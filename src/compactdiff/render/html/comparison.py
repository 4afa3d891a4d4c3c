"""A comparison of strategies as a page, with each one's survival against the budget."""

from collections.abc import Iterator, Sequence

from compactdiff.evaluate.compare import Comparison, Outcome
from compactdiff.render import wording
from compactdiff.render.comparison import about, contender_name, figures, legend, shares, verdict, warnings
from compactdiff.render.html.charts import Plot, key, thousands
from compactdiff.render.html.markup import Content, Markup, Page, tag
from compactdiff.render.html.parts import hero, meter, notes, rows, section, table

_LINES = {
    "Names": "names that were needed later",
    "User": "the user's sentences, word for word",
    "Answers": "the agent's answers",
}


def comparison_page(comparison: Comparison, others: Sequence[Comparison]) -> Page:
    """`others` are the same comparison at other budgets."""
    headings = ("Strategy", *figures(comparison.outcomes[0]))
    results = table(headings, map(_row, comparison.outcomes), headings[2:])
    runs = sorted([comparison, *others], key=lambda run: run.budget)
    curves = [curve for name in comparison.without_model if (curve := _curve(name, runs))]
    keys = tag("p.keys", [key(f"trace.{measure.lower()}", meaning) for measure, meaning in _LINES.items()])
    explained = tag("div.note", rows(legend(comparison).items()))
    multiples = tag("div.multiples", curves)
    main = [
        hero(comparison.session, about(comparison), verdict(comparison), results, explained),
        curves and section("survival", "Survival", "Against the budget, in tokens.", keys, multiples),
        notes("warnings", "Warnings", warnings(comparison)),
    ]
    return Page(comparison.session, main)


def _row(outcome: Outcome) -> list[Content]:
    name = tag("span.note" if outcome.source == "none" else "b", contender_name(outcome))
    score, *rest = figures(outcome).values()
    return [name, score if outcome.score is None else meter(outcome.score), *rest]


def _curve(name: str, runs: Sequence[Comparison]) -> Markup | None:
    """Nothing for a strategy that met no budget."""
    plot = Plot(max(len(runs) - 1, 1), 1)
    lines = [line for measure in _LINES for line in _line(plot, name, measure, runs)]
    budgets = [plot.below(n, thousands(float(f"{run.budget:.2g}"))) for n, run in enumerate(runs)]
    chart = plot.figure(f"What {name} keeps at each budget", wording.percent, [lines, budgets], None)
    return tag("div", tag("h3", name), chart) if lines else None


def _line(plot: Plot, name: str, measure: str, runs: Sequence[Comparison]) -> Iterator[Markup]:
    points = [
        (n, share)
        for n, run in enumerate(runs)
        for outcome in run.outcomes
        if (outcome.name, outcome.source, outcome.uses_model) == (name, "strategy", False)
        and (share := shares(outcome)[measure]) is not None
    ]
    if points:
        yield plot.shape(f"polyline.trace.{measure.lower()}", points)
    for n, share in points:
        title = f"{wording.percent(share)} of {_LINES[measure]}, in {runs[n].budget:,} tokens"
        yield plot.dot(f"point.{measure.lower()}", (n, share), title)
