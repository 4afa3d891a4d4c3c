"""The report page. Its summary is plain HTML; scripts draw the survival grid and the messages."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from typing import get_args

from compactdiff.context.fact import Verdict
from compactdiff.context.message import Role
from compactdiff.context.report import CompactionReport, Finding, JudgedFact, MessageText, Report, Status
from compactdiff.context.text import HAN, one_line, shorten
from compactdiff.render import wording
from compactdiff.render.digest import Digest, Episode, digest, episodes, needs_reading
from compactdiff.render.html import parts
from compactdiff.render.html.charts import size_chart
from compactdiff.render.html.markup import Content, Markup, Page, assets, language, tag
from compactdiff.render.html.parts import Row, badge, finding_row, first_few, folded, hero, rows, section
from compactdiff.render.html.story import (
    at_their_worst,
    consequences,
    name_of,
    pack,
    repeated,
    session_digest,
)
from compactdiff.render.prompt import prompt_from

_MOST_QUOTED, _MOST_LIKELY, _MOST_FACTS, _MOST_FINDINGS, _MOST_OPEN = 4, 5, 3, 3, 10
_QUOTE, _BRIEF = 400, 140
_PART_OF_A_WORD = re.compile(rf"(?: |(?<=[{HAN}]))[^ {HAN}]{{1,40}}…$")
_SCRIPTS = ("model", "text", "lazy-list", "grid", "sides", "search", "fact", "place", "controls")
_SECTIONS = {
    "survival": "Survival",
    "sides": "Before and after",
    "conversation": "Conversation",
    "compactions": "Each compaction",
}
_KEYS = {
    "j": "next loss",
    "k": "previous loss",
    "]": "next compaction",
    "[": "previous compaction",
    "s": "the summary",
    "/": "search",
    "Enter, n": "next hit; with Shift, the previous",
    "↑ ↓": "move in the grid, or among messages",
    "c": "copy what the agent lacks",
    "Esc": "close the fact, or clear the search",
    "?": "this list",
}


def report_page(
    report: Report, rest: Sequence[MessageText] = (), otherwise: str | None = None, prompt: str | None = None
) -> Page:
    """`rest` holds the messages that are in no context. `otherwise` heads a report that has no compaction.

    `prompt` is for the copy button, where the session is at hand to write it from.
    """
    name, story = report.title or report.session, episodes(report)
    limits = [*wording.limits(report), *report.warnings]
    opening = _opening(report, name, otherwise, prompt_from(report) if prompt is None else prompt)
    closing = parts.notes("limits", "Limits of this log", limits)
    if not story and not rest:
        return Page(name, [opening, closing])
    explorer = tag(
        "div.explorer",
        tag("noscript", tag("p.note", "The survival grid and the messages need JavaScript.")),
        _finder(),
        bool(story) and [_survival(story), _sides(story)],
        section("conversation", "Conversation", "Every message, in order.", _pane("Every message")),
    )
    entries = tag("div.episodes", first_few(list(starmap(_entry, enumerate(story))), _MOST_OPEN))
    main = [
        opening,
        bool(story) and section("size", "Context size", "Tokens, message by message.", size_chart(story)),
        explorer,
        bool(story) and section("compactions", "Each compaction", None, entries),
        closing,
    ]
    navigation = [
        bool(story) and tag("a.skip", "Skip to the summary", href="#after"),
        bool(story) and [tag("a.wide", title, href=f"#{place}") for place, title in _SECTIONS.items()],
        tag("button.quiet.wide", "Keys ", tag("kbd", "?"), id="show-keys", type="button"),
    ]
    keys = rows((tag("kbd", key), meaning) for key, meaning in _KEYS.items())
    close = tag("button", "Close", type="button")
    overlays = [
        tag("aside.bar", id="fact", aria_label="The chosen fact", tabindex=-1, hidden=""),
        tag("dialog", tag("h2", "Keys"), keys, close, id="keys", aria_label="Keys"),
        tag("script", pack(report, story, rest), id="data", type="application/octet-stream"),
    ]
    scripts = assets(*(f"{script}.js" for script in _SCRIPTS))
    return Page(name, main, navigation, overlays, assets("report.css", "explorer.css"), scripts)


def _opening(report: Report, name: str, otherwise: str | None, prompt: str) -> Markup:
    losses = session_digest(report)
    about = wording.joined(
        report.format and wording.overview(report), name != report.session and report.session
    )
    if losses is None:
        return hero(name, about, otherwise or "No compaction in this session.", parts.damage(report.warnings))
    findings = consequences(report)
    quoted = [_instruction(fact, findings.get(fact.id, [])) for fact in losses.instructions]
    return hero(
        name,
        about,
        losses.headline,
        parts.damage(report.warnings),
        quoted and tag("div.instructions", first_few(quoted, _MOST_QUOTED)),
        rows(map(finding_row, _errors(report, losses.instructions))),
        _likely_words(losses),
        needs_reading(report) and tag("p.note", wording.how_to_read(report)),
        _prompt(prompt),
    )


def _errors(report: Report, quoted: Sequence[JudgedFact]) -> list[Finding]:
    """What else is grave, which a headline about instructions would pass over."""
    told = {fact.id for fact in quoted}
    findings = (finding for compaction in report.compactions for finding in digest(compaction).findings)
    return [f for f in findings if f.severity == "error" and f.fact not in told][:_MOST_FINDINGS]


def _instruction(fact: JudgedFact, findings: Sequence[Finding]) -> Markup:
    said: Content = shorten(fact.text, _QUOTE)
    now = None
    if fact.verdict == "altered" and fact.evidence:
        old, new = parts.compare_words(shorten(fact.text, _QUOTE), shorten(fact.evidence, _QUOTE))
        said = parts.highlighted(old, "del")
        reason = fact.reason and tag("span.note", f" {fact.reason}")
        now = tag(
            "p", "It became ", tag("q", parts.highlighted(new, "ins"), lang=language(fact.evidence)), reason
        )
    lineage = wording.lineage(fact)
    account = [
        tag("blockquote", _fact_link(fact, tag("q", said), tag("span.note", wording.about(fact)))),
        tag("p.note", f"{lineage[0].upper()}{lineage[1:]} · {fact.id}"),
        now,
        [tag("p", finding.text) for finding in findings if finding.severity == "error"][:_MOST_FINDINGS],
        [tag("p", text, parts.quotation(quote)) for text, quote in repeated(fact)[:1]],
    ]
    return tag("article", badge(wording.verdict(fact)), tag("div", account))


def _prompt(prompt: str) -> Content:
    text = tag("pre", prompt, id="prompt", lang=language(prompt))
    button = parts.copy_button("Copy what the agent lacks", "prompt")
    return prompt and tag("div.actions", button, folded("Show it, ready to paste", text))


def _finder() -> Markup:
    hint = "Search all the text"
    steps = [
        tag("button", sign, type="button", data_step=step, aria_label=label, title=label)
        for sign, step, label in (("↑", -1, "Previous hit"), ("↓", 1, "Next hit"))
    ]
    box = tag("input", type="search", name="search", placeholder=hint, aria_label=hint, autocomplete="off")
    matches = tag("a.note.wide", href="#survival", id="to-matches", hidden="")
    return tag("div.finder.bar", box, tag("output.note", id="hits"), steps, matches, role="search")


def _survival(story: Sequence[Episode]) -> Markup:
    filters = [
        _filter(
            "kind", "Kind", sorted({fact.kind for each in story for fact in at_their_worst(each.compactions)})
        ),
        _filter("verdict", "Verdict", get_args(Verdict)),
        _filter("role", "Said by", get_args(Role)),
    ]
    earlier = tag("span.badge", tag("span.sign.bad.earlier", "✗", aria_hidden="true"), "gone already")
    return section(
        "survival",
        "Survival",
        ["Each fact at each compaction. Choose one, or press ", tag("kbd", "j"), " for the next loss."],
        tag("div.choices", filters, tag("output.note", id="matches")),
        tag("p.legend", [badge(state) for state in (*get_args(Verdict), "repeated")], earlier),
        tag("div.scroller", id="grid"),
    )


def _sides(story: Sequence[Episode]) -> Markup:
    choices = tag(
        "div.choices",
        parts.choice("episode", "Show", {str(number): episode.title for number, episode in enumerate(story)}),
        _filter("status", "Messages", get_args(Status)),
        _filter("speaker", "Role", get_args(Role)),
        tag("p.note", id="sides-note"),
        tag("button.link", "How it went on", type="button", id="to-sequel"),
    )
    panes = [
        tag("div.side", tag("h3", title, " ", tag("span.note")), _pane(title), id=title.lower())
        for title in ("Before", "After")
    ]
    return section("sides", "Before and after", None, choices, tag("div.panes", panes))


def _pane(label: str) -> Markup:
    return tag("div.pane", tabindex=0, role="region", aria_label=label)


def _filter(name: str, label: str, values: Sequence[str]) -> Markup:
    return parts.choice(name, label, {"": "all"} | {value: value for value in values})


# What each compaction did, in the words of the terminal's view.


def _fact_link(fact: JudgedFact, *content: Content) -> Markup:
    return tag("a.fact", content, href=f"#fact={fact.id}", data_fact=fact.id, lang=language(fact.text))


def _entry(number: int, episode: Episode) -> Markup:
    compaction = episode.first
    when = wording.moment(compaction.time)
    circumstances = [
        tag("span", [parts.local_time(compaction.time), part[len(when) :]] if when and when in part else part)
        for part in re.split("(?<=· )", wording.circumstances(compaction))
    ]
    link = tag("a", "Before and after", href=f"#compaction={name_of(episode, number)}", data_episode=number)
    margin = tag("header", tag("h3", episode.title), tag("p.note", circumstances), link)
    body = tag("p.note", episode.routine) if episode.routine else _account(compaction)
    return tag("article.episode", margin, tag("div", body), id=f"episode-{number}")


def _account(compaction: CompactionReport) -> Iterator[Content]:
    losses = digest(compaction)
    if compaction.index or losses.instructions:
        yield tag(f"p.verdict.{losses.tone}", losses.headline)
    yield tag("p.note", wording.figures(compaction))
    grave = [finding for finding in losses.findings if finding.severity != "note"][:_MOST_FINDINGS]
    known = {"Instructions": losses.instructions, "Still lost": losses.lost_earlier}
    yield rows([*map(finding_row, grave), *_links(known, lambda fact: tag("q", _opening_of(fact.text)))])
    yield _likely_words(losses)
    if losses.work:
        yield tag("p.note", losses.work_heading)
        yield rows(_links(losses.work, lambda fact: _opening_of(wording.work(fact))))
    rest = [finding_row(finding) for finding in losses.findings if finding not in grave]
    state = [("State", wording.state_change(change)) for change in compaction.state]
    summary = wording.joined("Totals", rest and wording.count(len(rest), "more finding"), state and "state")
    yield folded(summary, rows([*wording.totals(compaction).items(), *rest, *state]))


def _likely_words(losses: Digest) -> Content:
    """Which turns are gone, and the few of their statements that are likeliest to matter."""
    listed = []
    for fact in losses.likely[:_MOST_LIKELY]:
        link = _fact_link(fact, tag("q", _opening_of(fact.text)))
        note = tag("span.note", wording.joined(wording.answered(fact, _opening_of), fact.id))
        listed.append((f"Turn {fact.origin.turn}" if fact.origin.turn else "", [link, note]))
    heading = listed and tag("p.note", losses.likely_heading)
    return [losses.turns and tag("p", losses.turns), heading, rows(listed)]


def _opening_of(text: str, limit: int = _BRIEF) -> str:
    """Cut between words. Chinese has no spaces, and a very long word is cut where it must be."""
    whole, cut = one_line(text[: limit * 8]), shorten(text, limit)
    if cut != whole and whole[len(cut) - 1 : len(cut)] not in " ":
        return _PART_OF_A_WORD.sub("…", cut)
    return cut


def _links(lists: dict[str, list[JudgedFact]], name: Callable[[JudgedFact], Content]) -> Iterator[Row]:
    for label, facts in lists.items():
        if facts:
            more = len(facts) - _MOST_FACTS
            links = [_fact_link(fact, name(fact)) for fact in facts[:_MOST_FACTS]]
            yield label, [links, more > 0 and tag("a.note", f"and {more:,} more", href="#survival")]
