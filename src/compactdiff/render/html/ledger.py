"""A ledger as a page: the gate, the six checks, the survival curve and the findings."""

from collections.abc import Callable

from compactdiff.context.text import shorten
from compactdiff.evaluate.results import CHECK_TITLES, Check, FrequentLoss, Habits, Ledger, LostIn
from compactdiff.render import ledger as words
from compactdiff.render import wording
from compactdiff.render.html import parts
from compactdiff.render.html.charts import Plot, key
from compactdiff.render.html.markup import Content, Markup, Page, language, tag
from compactdiff.render.html.parts import Row, badge, first_few, meter, quotation, rows, section

_MOST_LABELS, _MOST_SHOWN, _MOST_KEYWORDS, _MOST_LINKS = 10, 10, 200, 3


def ledger_page(ledger: Ledger) -> Page:
    gate = rows((badge(condition.status), condition.text) for condition in ledger.gate)
    checks = parts.table(("Check", "Result", "Share"), (_check(check, ledger) for check in ledger.checks))
    main = [
        parts.hero(ledger.title, words.overview(ledger), words.VERDICTS[ledger.outcome], gate),
        bool(ledger.compactions) and section("checks", "Checks", None, checks),
        _survival(ledger) if ledger.curve else None,
        habits_section(ledger.habits) if ledger.habits else None,
        _findings(ledger),
        _lost_keywords(ledger),
        parts.notes("warnings", "Warnings", ledger.warnings),
    ]
    return Page(ledger.title, main)


def habits_section(habits: Habits, address: Callable[[LostIn], str | None] = lambda _: None) -> Markup:
    """`address` gives the page of a session, where there is one to link to."""
    projects = [
        [tag("h3", folder or words.NO_PROJECT), rows(_loss(loss, address) for loss in losses)]
        for folder, losses in words.by_project(habits).items()
    ]
    lost = [loss for loss in habits.kinds if loss.rate.count]
    kinds = rows((loss.kind, meter(loss.rate.share, f"{loss.rate} lost")) for loss in lost)
    advice = []
    for number, (title, lines) in enumerate(words.advice(habits).items()):
        text = tag("pre", "\n".join(lines), id=(name := f"advice-{number}"))
        advice.append(tag("div.advice", tag("h3", title), text, parts.copy_button("Copy", name)))
    columns = tag("div.columns", projects and tag("div", projects), kinds)
    return section(
        "habits",
        "Lost most often",
        bool(projects) and words.SAFEST,
        columns if projects or kinds else tag("p.note", "Nothing is known to be lost."),
        advice and parts.folded("The lines that would protect them", advice),
    )


def _loss(loss: FrequentLoss, address: Callable[[LostIn], str | None]) -> Row:
    links = [
        tag("p", "in ", tag("a", shorten(where.title, 60), href=address(where), lang=language(where.title)))
        for where in loss.lost_in
    ]
    sessions = tag("div.note.losers", first_few(links, _MOST_LINKS))
    return wording.count(loss.sessions, "session"), [quotation(loss.text), sessions]


def _check(check: Check, ledger: Ledger) -> list[Content]:
    is_suspect = check.status in ("void", "unreliable")
    share = words.check_share(check, ledger)
    bar = meter(check.rate.share, share) if check.rate and share else None
    text = tag("span.note" if check.status == "not-run" else "span", check.text)
    return [tag("b", CHECK_TITLES[check.name]), text, badge(check.status) if is_suspect else bar]


def _survival(ledger: Ledger) -> Markup:
    """One session is no sample, so it gets no interval."""
    curve, plot = ledger.curve, Plot(ledger.curve[-1].generation, 1)
    is_sample = ledger.subject != "session"
    band = [(0, 1), *((p.generation, p.rate.high) for p in curve)]
    band += [(p.generation, p.rate.low) for p in reversed(curve)]
    figures = {p.generation: words.point(p, ledger) for p in curve}
    marks = [
        is_sample and plot.shape("polygon.area", band),
        plot.shape("polyline.trace", [(0, 1), *((point.generation, point.rate.share) for point in curve)]),
        [plot.dot("point", (p.generation, p.rate.share), figures[p.generation]) for p in curve],
        [plot.below(n, str(n)) for n in range(0, curve[-1].generation + 1, len(curve) // _MOST_LABELS + 1)],
    ]
    legend = [
        key("trace", "keywords never lost, of those decided"),
        is_sample and key("area", "95% interval"),
    ]
    chart = plot.figure("Share of keywords that survive each compaction", wording.percent, marks, legend)
    points = rows((f"Generation {p.generation}", figures[p.generation]) for p in words.curve(ledger))
    return section("survival", "Survival", "By the number of compactions faced.", chart, points)


def _findings(ledger: Ledger) -> Content:
    entries = []
    for found in words.worth_showing(ledger):
        where = wording.joined(words.where(found, ledger), found.fails and "fails the gate")
        entries.append(rows([parts.finding_row(found, where)]))
    return entries and section("findings", "Findings", None, first_few(entries, _MOST_SHOWN))


def _lost_keywords(ledger: Ledger) -> Content:
    lost = sorted((k for k in ledger.keywords if k.is_lost), key=lambda k: k.source != "own")
    shown = lost[:_MOST_KEYWORDS]
    entries = [rows([(f"lost in generation {k.sent.index(False) + 1}", quotation(k.text))]) for k in shown]
    note = shown != lost and f"The first {_MOST_KEYWORDS} of {len(lost):,}; --format json has all."
    return entries and section("keywords", "Lost keywords", note, first_few(entries, _MOST_SHOWN))
