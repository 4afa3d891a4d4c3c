"""What each compaction did, in the words of the terminal's view."""

import re
from collections.abc import Callable, Iterator, Sequence

from compactdiff.context.report import CompactionReport, JudgedFact
from compactdiff.context.text import shorten
from compactdiff.render import wording
from compactdiff.render.digest import Digest, digest
from compactdiff.render.html.markup import Content, Markup, language, tag
from compactdiff.render.html.parts import finding_row, first_few, folded, local_time, rows
from compactdiff.render.html.story import Episode

_MOST_FACTS, _MOST_LIKELY, _MOST_FINDINGS, _MOST_OPEN = 3, 5, 3, 10
_QUOTE = 140

Row = tuple[Content, Content]


def compaction_list(story: Sequence[Episode]) -> Markup:
    entries = [_entry(number, episode) for number, episode in enumerate(story)]
    return tag("div.episodes", first_few(entries, _MOST_OPEN))


def fact_link(fact: JudgedFact, *content: Content) -> Markup:
    return tag("a.fact", content, href=f"#fact={fact.id}", data_fact=fact.id, lang=language(fact.text))


def _entry(number: int, episode: Episode) -> Markup:
    compaction = episode.first
    when = wording.moment(compaction.time)
    circumstances = [
        tag("span", local_time(compaction.time), part[len(when) :])
        if when and when in part
        else tag("span", part)
        for part in re.split("(?<=· )", wording.circumstances(compaction))
    ]
    margin = tag(
        "header",
        tag("h3", episode.title),
        tag("p.note", circumstances),
        tag("a", "Before and after", href=f"#compaction={episode.name}", data_episode=number),
    )
    if episode.is_run or not (compaction.index or compaction.findings):
        routine = "trims that lost no fact" if compaction.index else wording.tool_output(episode.compactions)
        body: Content = tag("p.note", routine or "the log does not hold the cleared results")
    else:
        body = _account(compaction)
    return tag("article.episode", margin, tag("div", body), id=f"episode-{number}")


def _account(compaction: CompactionReport) -> Iterator[Content]:
    losses = digest(compaction)
    if compaction.index or losses.instructions:
        yield tag(f"p.verdict.{losses.tone}", losses.headline)
    yield tag("p.note", wording.figures(compaction))
    grave = [finding for finding in losses.findings if finding.severity != "note"][:_MOST_FINDINGS]
    known = {"Instructions": losses.instructions, "Still lost": losses.lost_earlier}
    yield rows([*map(finding_row, grave), *_links(known, lambda fact: tag("q", shorten(fact.text, _QUOTE)))])
    yield likely_words(losses)
    if losses.work:
        yield tag("p.note", losses.work_heading)
        yield rows(_links(losses.work, lambda fact: shorten(wording.work(fact), _QUOTE)))
    rest = [finding_row(finding) for finding in losses.findings if finding not in grave]
    state = [("State", wording.state_change(change)) for change in compaction.state]
    summary = wording.joined("Totals", rest and wording.count(len(rest), "more finding"), state and "state")
    yield folded(summary, rows([*wording.totals(compaction).items(), *rest, *state]))


def likely_words(losses: Digest) -> Content:
    """Which turns are gone, and the few of their statements that are likeliest to matter."""
    listed = [
        (
            f"Turn {fact.origin.turn}" if fact.origin.turn else "",
            [
                fact_link(fact, tag("q", shorten(fact.text, _QUOTE))),
                tag("span.note", wording.joined(wording.answered(fact), fact.id)),
            ],
        )
        for fact in losses.likely[:_MOST_LIKELY]
    ]
    heading = listed and tag("p.note", losses.likely_heading)
    return [losses.turns and tag("p", losses.turns), heading, rows(listed)]


def _links(lists: dict[str, list[JudgedFact]], name: Callable[[JudgedFact], Content]) -> Iterator[Row]:
    for label, facts in lists.items():
        if facts:
            more = len(facts) - _MOST_FACTS
            links = [fact_link(fact, name(fact)) for fact in facts[:_MOST_FACTS]]
            yield label, [links, more > 0 and tag("a.note", f"and {more:,} more", href="#survival")]
