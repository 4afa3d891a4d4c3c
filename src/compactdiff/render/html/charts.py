"""Line charts in SVG. Places are percentages, so a chart fits any width and its text keeps its size."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from compactdiff.context.report import CompactionReport
from compactdiff.render import wording
from compactdiff.render.digest import Episode, digest
from compactdiff.render.html.markup import Content, Markup, tag
from compactdiff.render.html.parts import TONE_SIGNS

Point = tuple[float, float]
_MOST_LINES = 4


@dataclass(frozen=True)
class Plot:
    """From 0 to `right`, and from 0 to `top`."""

    right: float
    top: float

    def x(self, value: float) -> str:
        return f"{value / self.right:.2%}"

    def y(self, value: float) -> str:
        return f"{1 - value / self.top:.2%}"

    def shape(self, selector: str, points: Sequence[Point]) -> Markup:
        """A polyline or a polygon."""
        places = " ".join(f"{100 * x / self.right:.2f},{100 - 100 * y / self.top:.2f}" for x, y in points)
        drawn = tag(selector, points=places)
        return tag("svg", drawn, viewBox="0 0 100 100", preserveAspectRatio="none", aria_hidden="true")

    def dot(self, style: str, point: Point, title: str) -> Markup:
        return tag(f"circle.{style}", tag("title", title), cx=self.x(point[0]), cy=self.y(point[1]), r=4)

    def below(self, x: float, text: str, anchor: str = "middle") -> Markup:
        return tag("text", text, x=self.x(x), y="100%", dy=20, text_anchor=anchor)

    def figure(self, about: str, label: Callable[[float], str], marks: Content, legend: Content) -> Markup:
        drawing = tag("svg.plot", self._rules(label), marks, role="group", aria_label=about)
        return tag("figure.chart", drawing, legend and tag("figcaption.keys", legend))

    def _rules(self, label: Callable[[float], str]) -> Iterator[Markup]:
        step = _round_step(self.top)
        for value in (step * n for n in range(int(self.top / step + 1e-9) + 1)):
            y = self.y(value)
            yield tag("line.rule", x1=0, x2="100%", y1=y, y2=y)
            yield tag("text", label(value), x=-10, y=y, dy=4, text_anchor="end", aria_hidden="true")


def _round_step(top: float) -> float:
    """The gap between a chart's rules: 1, 2, 2.5 or 5 times a power of ten."""
    unit: float = 10 ** math.floor(math.log10(top / _MOST_LINES))
    return next(unit * size for size in (1, 2, 2.5, 5, 10) if unit * size * _MOST_LINES >= top)


def key(style: str, text: str) -> Markup:
    """An entry of a legend."""
    return tag("span", tag(f"i.key.{style}"), text)


def thousands(value: float) -> str:
    if value >= 1e6:
        return f"{value / 1e6:g}M"
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:g}"


# The size of the context over a session. The line is all estimates; a provider's counts stand apart.

_MOST_POINTS = 600
_CROWDED = 0.035  # Of the width: marks closer than this would cover each other.


class _Drop(NamedTuple):
    x: int
    compaction: CompactionReport
    episode: int


def size_chart(story: Sequence[Episode]) -> Markup:
    points, drops = _trace(story)
    counted = list(_provider_counts(drops))
    top = max(y for _, y in [*points, *(point for point, _ in counted)])
    plot = Plot(max(points[-1][0], drops[-1].x * 1.04, 1), max(top * 1.05, 10))
    messages, last_size = points[-1]
    points.append((plot.right, last_size))  # Or the result of a compaction at the very end would not show.
    marks = [
        plot.shape("polygon.area", [(0, 0), *points, (plot.right, 0)]),
        _marks(plot, drops),
        plot.shape("polyline.trace", points),
        [plot.dot("counted", point, title) for point, title in counted],
        plot.below(0, "start", "start"),
        plot.below(plot.right, wording.count(int(messages), "message"), "end"),
    ]
    legend = [
        key("trace", "estimate, from the text in the log"),
        bool(counted) and key("counted", "provider's count, of the whole prompt"),
        any(drop.compaction.index for drop in drops) and key("drop", "compaction"),
        any(not drop.compaction.index for drop in drops) and key("prune", "prune"),
    ]
    return plot.figure("Tokens in the context, message by message", thousands, marks, legend)


def _trace(story: Sequence[Episode]) -> tuple[list[Point], list[_Drop]]:
    """A point for each new message, and one for each compaction's result."""
    compactions = [(c, number) for number, episode in enumerate(story) for c in episode.compactions]
    climbs: list[list[Point]] = []
    drops = []
    x = held = size = 0
    for compaction, number in compactions:
        sizes = list(accumulate(m.tokens_before for m in compaction.messages if m.index is not None))
        new = [size, *(sizes[held:] or sizes[-1:])]
        climbs.append(list(enumerate(new, x)))
        x += len(new) - 1
        drops.append(_Drop(x, compaction, number))
        held = sum(message.after_index is not None for message in compaction.messages)
        size = sum(message.tokens_after for message in compaction.messages)
    contexts = compactions[-1][0].contexts
    following = [message.tokens for message in contexts.following] if contexts else []
    climbs.append(list(enumerate(accumulate(following, initial=size), x)))
    stride = (x + len(following)) // _MOST_POINTS + 1
    return [point for climb in climbs for point in [*climb[:-1:stride], climb[-1]]], drops


def _provider_counts(drops: Sequence[_Drop]) -> Iterator[tuple[Point, str]]:
    for x, compaction, _ in drops:
        sides = {"before": compaction.provider_tokens_before, "after": compaction.provider_tokens_after}
        for side, tokens in sides.items():
            if tokens and compaction.index:
                yield (x, tokens), f"Provider's count {side} compaction {compaction.index}: {tokens:,}"


def _marks(plot: Plot, drops: Sequence[_Drop]) -> Iterator[Markup]:
    labelled = -plot.right
    for x, compaction, episode in drops:
        place = plot.x(x)
        if not compaction.index:
            yield tag("line.prune", x1=place, x2=place, y1="94%", y2="100%")
            continue
        losses, flag = digest(compaction), None
        if x - labelled >= _CROWDED * plot.right:
            labelled, text = x, f"{compaction.index} {TONE_SIGNS[losses.tone]}"
            flag = tag("text", text, x=place, y=-9, text_anchor="middle")
        title = tag("title", f"Compaction {compaction.index}: {wording.size(compaction)}. {losses.headline}")
        line = tag("line", x1=place, x2=place, y1=0, y2="100%")
        yield tag(f"a.drop.{losses.tone}", title, line, flag, href=f"#episode-{episode}")
