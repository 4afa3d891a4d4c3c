"""The report page. Its summary is plain HTML; scripts draw the survival grid and the messages."""

from collections.abc import Sequence
from typing import get_args

from compactdiff.context.fact import Verdict
from compactdiff.context.message import Role
from compactdiff.context.report import Finding, JudgedFact, MessageText, Report, Status
from compactdiff.context.text import shorten
from compactdiff.render import wording
from compactdiff.render.digest import digest, needs_reading
from compactdiff.render.html.charts import size_chart
from compactdiff.render.html.compactions import compaction_list, fact_link, likely_words
from compactdiff.render.html.document import Page, assets
from compactdiff.render.html.markup import Content, Markup, language, tag
from compactdiff.render.html.parts import (
    badge,
    choice,
    copy_button,
    damage,
    finding_row,
    first_few,
    folded,
    hero,
    notes,
    quotation,
    rows,
    section,
)
from compactdiff.render.html.payload import pack
from compactdiff.render.html.story import Episode, consequences, repeated, session_digest, tell
from compactdiff.render.html.words import compare_words, highlighted
from compactdiff.render.prompt import prompt_from

_MOST_QUOTED, _MOST_ERRORS, _QUOTE = 4, 3, 400
_SCRIPTS = (
    "model.js",
    "text.js",
    "lazy-list.js",
    "grid.js",
    "sides.js",
    "search.js",
    "fact.js",
    "place.js",
    "controls.js",
)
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
    name, story = report.title or report.session, tell(report)
    limits = [*wording.limits(report), *report.warnings]
    opening = _opening(report, name, otherwise, prompt_from(report) if prompt is None else prompt)
    closing = notes("limits", "Limits of this log", limits)
    if not story and not rest:
        return Page(name, [opening, closing])
    explorer = tag(
        "div.explorer",
        tag("noscript", tag("p.note", "The survival grid and the messages need JavaScript.")),
        _finder(),
        bool(story) and [_survival(story), _sides(story)],
        section("conversation", "Conversation", "Every message, in order.", _pane("Every message")),
    )
    main = [
        opening,
        bool(story) and section("size", "Context size", "Tokens, message by message.", size_chart(story)),
        explorer,
        bool(story) and section("compactions", "Each compaction", None, compaction_list(story)),
        closing,
    ]
    navigation = [
        bool(story) and tag("a.skip", "Skip to the summary", href="#after"),
        bool(story) and [tag("a.wide", title, href=f"#{place}") for place, title in _SECTIONS.items()],
        tag("button.quiet.wide", "Keys ", tag("kbd", "?"), id="show-keys", type="button"),
    ]
    overlays = [
        tag("aside.bar", id="fact", aria_label="The chosen fact", tabindex=-1, hidden=""),
        _keys(),
        tag("script", pack(report, story, rest), id="data", type="application/octet-stream"),
    ]
    return Page(name, main, navigation, overlays, assets("report.css", "explorer.css"), assets(*_SCRIPTS))


def _opening(report: Report, name: str, otherwise: str | None, prompt: str) -> Markup:
    losses = session_digest(report)
    about = wording.joined(
        report.format and wording.overview(report), name != report.session and report.session
    )
    if losses is None:
        headline = otherwise or "No compaction in this session."
        return hero(name, about, headline, damage(report.warnings))
    findings = consequences(report)
    quoted = [_instruction(fact, findings.get(fact.id, [])) for fact in losses.instructions]
    return hero(
        name,
        about,
        losses.headline,
        damage(report.warnings),
        quoted and tag("div.instructions", first_few(quoted, _MOST_QUOTED)),
        rows(map(finding_row, _errors(report, losses.instructions))),
        likely_words(losses),
        needs_reading(report) and tag("p.note", wording.how_to_read(report)),
        _prompt(prompt),
    )


def _errors(report: Report, quoted: Sequence[JudgedFact]) -> list[Finding]:
    """What else is grave, which a headline about instructions would pass over."""
    told = {fact.id for fact in quoted}
    findings = (finding for compaction in report.compactions for finding in digest(compaction).findings)
    return [f for f in findings if f.severity == "error" and f.fact not in told][:_MOST_ERRORS]


def _instruction(fact: JudgedFact, findings: Sequence[Finding]) -> Markup:
    said: Content = shorten(fact.text, _QUOTE)
    now = None
    if fact.verdict == "altered" and fact.evidence:
        old, new = compare_words(shorten(fact.text, _QUOTE), shorten(fact.evidence, _QUOTE))
        said = highlighted(old, "del")
        reason = fact.reason and tag("span.note", f" {fact.reason}")
        now = tag("p", "It became ", tag("q", highlighted(new, "ins"), lang=language(fact.evidence)), reason)
    lineage = wording.lineage(fact)
    return tag(
        "article",
        badge(fact.verdict),
        tag(
            "div",
            tag("blockquote", fact_link(fact, tag("q", said), tag("span.note", wording.about(fact)))),
            tag("p.note", f"{lineage[0].upper()}{lineage[1:]} · {fact.id}"),
            now,
            [tag("p", finding.text) for finding in findings if finding.severity == "error"][:_MOST_ERRORS],
            [tag("p", text, quotation(quote)) for text, quote in repeated(fact)[:1]],
        ),
    )


def _prompt(prompt: str) -> Content:
    text = tag("pre", prompt, id="prompt", lang=language(prompt))
    button = copy_button("Copy what the agent lacks", "prompt")
    return prompt and tag("div.actions", button, folded("Show it, ready to paste", text))


def _finder() -> Markup:
    hint = "Search all the text"
    steps = [
        tag("button", sign, type="button", data_step=step, aria_label=label, title=label)
        for sign, step, label in (("↑", -1, "Previous hit"), ("↓", 1, "Next hit"))
    ]
    return tag(
        "div.finder.bar",
        tag("input", type="search", name="search", placeholder=hint, aria_label=hint, autocomplete="off"),
        tag("output.note", id="hits"),
        steps,
        tag("a.note.wide", href="#survival", id="to-matches", hidden=""),
        role="search",
    )


def _survival(story: Sequence[Episode]) -> Markup:
    filters = [
        _filter("kind", "Kind", sorted({fact.kind for episode in story for fact in episode.facts})),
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
        choice("episode", "Show", {str(number): episode.title for number, episode in enumerate(story)}),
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
    return choice(name, label, {"": "all"} | {value: value for value in values})


def _keys() -> Markup:
    return tag(
        "dialog",
        tag("h2", "Keys"),
        rows((tag("kbd", key), meaning) for key, meaning in _KEYS.items()),
        tag("button", "Close", type="button"),
        id="keys",
        aria_label="Keys",
    )
