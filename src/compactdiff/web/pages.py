"""The server's own pages, and what it adds to a report's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import PureWindowsPath
from urllib.parse import urlencode

from msgspec import structs
from starlette.responses import HTMLResponse, Response

from compactdiff.context.text import shorten
from compactdiff.evaluate.habits import find_habits
from compactdiff.evaluate.results import LostIn
from compactdiff.render import wording
from compactdiff.render.html import parts
from compactdiff.render.html.ledger import habits_section
from compactdiff.render.html.markup import Content, Markup, Page, assets, language, tag
from compactdiff.render.html.parts import choice, damage, hero, local_time
from compactdiff.render.html.report import report_page
from compactdiff.web.listing import PAGE_SIZE, Choice, Entry, Listing, Shown
from compactdiff.web.search import Found, Results

NO_FRAMES = "frame-ancestors 'none'"
_HOME = tag("a", "All sessions", href="/")
_ORDERS = {"": "newest first", "loss": "most lost first"}
_SCOPES = {"": "compacted", "1": "all"}


def respond(page: Page, status: int = 200) -> Response:
    return HTMLResponse(page.html(), status, {"Content-Security-Policy": f"{page.policy}; {NO_FRAMES}"})


def index_page(listing: Listing, places: Sequence[str], chosen: Choice, at: str | None = None) -> Page:
    """`places` are where the logs are looked for. The page is turned to the session whose key is `at`."""
    entries = listing.chosen(chosen)
    # Damage may have hidden a compaction.
    notable = [entry for entry in entries if entry.tone or entry.warnings]
    if (wanted := listing.entries.get(at or "")) in entries and wanted not in notable:
        chosen = replace(chosen, all="1")
    shown = entries if chosen.all else notable or entries
    start = shown.index(wanted) // PAGE_SIZE * PAGE_SIZE if wanted in shown else chosen.start
    chosen = replace(chosen, start=start if start < len(shown) else 0)
    counted = [entry for entry in entries if entry.tone and entry.address.key not in listing.copies]
    tallies = [entry.tally for entry in counted if entry.tally]
    advice = not listing.entries and listing.unread == 0 and _where_it_looked(places)
    title, headline = wording.count(len(entries), "session"), _headline(listing, entries, counted)
    opening = hero(title, _progress(listing), headline, advice)
    fields = [choice("all", "Show", _SCOPES, chosen.all), choice("order", "Order", _ORDERS, chosen.order)]
    rows = [_session(entry, listing) for entry in shown[chosen.start :][:PAGE_SIZE]]
    listed = _live("rows", rows and tag("ol.sessions", rows), _pager("/", chosen, len(shown)))
    habits = bool(tallies) and habits_section(find_habits(tallies), _address)
    main = [
        _live("opening", opening, data_poll="/version", data_version=listing.version),
        tag("div", _filters(listing, chosen, fields), listed, id="sessions"),
        _live("closing", habits, parts.notes("warnings", "Could not be read", listing.warnings)),
    ]
    navigation = [habits and tag("a.wide", "Lost most often", href="#habits"), _search_form("")]
    return _served(Page("Sessions", main, navigation, _banner()))


def session_page(shown: Shown, entry: Entry) -> Page:
    key, report = entry.address.key, structs.replace(shown.report, title=entry.name)
    page = report_page(report, shown.rest, entry.headline, shown.prompt)
    home = tag("a", "All sessions", href=f"/?at={key}#s{key}", id="home")
    banner = _banner(data_poll=f"/sessions/{key}/version", data_version=entry.version)
    return _served(replace(page, navigation=[home, page.navigation], overlays=[page.overlays, banner]))


def sign_in_page(*, has_failed: bool) -> Page:
    """The form is sent to the address that was asked for, so that the reader arrives there."""
    box = tag("input", type="password", name="token", required="", autofocus="", autocomplete="off")
    form = tag("form.sign-in", tag("label", "Token", box), tag("button.primary", "Sign in"), method="post")
    variable = tag("code", "COMPACTDIFF_TOKEN")
    where = ["It is the server's ", variable, ", or else in the address that it printed."]
    headline = "That is not the token." if has_failed else "This server needs its token."
    return _served(Page("Sign in", tag("section.hero", tag("h1", headline), form, tag("p.note", where))))


def search_page(listing: Listing, chosen: Choice, results: Results, version: str) -> Page:
    asked = f"for “{shorten(chosen.q, 80)}”"
    headline = f"{wording.count(results.count, 'passage') if results.count else 'Nothing'} {asked}."
    if results.is_partial or results.warnings:
        headline = f"{wording.count(results.count, 'passage')} so far {asked}."
    about = "still reading logs" if results.is_partial else "every message that holds each word"
    opening = hero("Search", about, headline, damage(results.warnings))
    passages = [_passage(found, chosen.q) for found in results.found]
    main = [
        _live("opening", opening, data_poll="/search/version", data_version=version),
        _filters(listing, chosen, tag("input", type="hidden", name="q", value=chosen.q)),
        _live("rows", passages, _pager("/search", chosen, results.count)),
    ]
    return _served(Page("Search", main, [tag("span.wide", _HOME), _search_form(chosen.q)], _banner()))


def problem_page(headline: str, text: str) -> Page:
    return _served(Page(headline, tag("section.hero", tag("h1", headline), tag("p", text)), _HOME))


def _served(page: Page) -> Page:
    style, script = assets("served.css", "live.js", package="compactdiff.web")
    return replace(page, styles=[*page.styles, style], scripts=[*page.scripts, script], is_served=True)


def _address(loss: LostIn) -> str:
    return f"/sessions/{loss.path}#fact={loss.fact}"


def _live(name: str, *content: Content, **attributes: str) -> Markup:
    """A part that the page's script replaces with its latest version."""
    return tag("div", content, id=name, data_live="", **attributes)


def _banner(**attributes: str) -> Markup:
    news = tag("span", id="news", role="status")
    reload = tag("button", "Reload", type="button")
    return tag("aside.banner.bar", news, " ", reload, id="banner", hidden="", aria_label="News", **attributes)


def _headline(listing: Listing, entries: Sequence[Entry], counted: Sequence[Entry]) -> str:
    total = wording.count(len(counted), "compacted session")
    if losers := sum(entry.tone == "bad" for entry in counted):
        return f"{losers:,} of {total} lost an instruction."
    if forgetful := sum(entry.has_lost_turns for entry in counted):
        return f"{forgetful:,} of {total} lost some of what you said."
    if counted:
        return f"No instruction is known to be lost in {total}."
    if listing.unread != 0:
        return "Looking for sessions…"
    if entries:
        return "No compaction was found."
    return "No session fits these choices." if listing.entries else "No session was found."


def _where_it_looked(places: Sequence[str]) -> Markup:
    looked = ", ".join(places) or "the agents' own places"
    advice = "To look where the agents keep their logs, run " if places else "To look in another folder, run "
    command = tag("code", "compactdiff serve" if places else "compactdiff serve DIR")
    return tag("p", f"There is no log in {looked} yet. ", advice, command)


def _progress(listing: Listing) -> Content:
    state = "updated as agents write"
    if listing.unread != 0:
        state = f"still reading {wording.count(listing.unread, 'file')}" if listing.unread else "reading"
    return [tag("span.if-live", state), tag("span.if-offline", "no longer updated")]


def _filters(listing: Listing, chosen: Choice, others: Content) -> Markup:
    folders = {entry.project for entry in listing.listed if entry.project} | {chosen.project} - {""}
    ends = Counter(map(_last_part, folders))
    names = {folder: _last_part(folder) if ends[_last_part(folder)] == 1 else folder for folder in folders}
    projects = {"": "all", **dict(sorted(names.items(), key=lambda item: item[1].casefold()))}
    day = tag("label", tag("span", "Day"), tag("input", type="date", name="day", value=chosen.day))
    fields = [choice("project", "Project", projects, chosen.project), day, others]
    apply = tag("noscript", tag("button", "Apply"))
    return tag(
        "form.choices", fields, apply, id="choice", data_live="", hidden=None if listing.entries else ""
    )


def _last_part(folder: str) -> str:
    return PureWindowsPath(folder).name or folder  # It takes either kind of slash.


def _pager(path: str, chosen: Choice, total: int) -> Content:
    def link(text: str, start: int) -> Markup:
        return tag("a", text, href=f"{path}?{replace(chosen, start=start).query}")

    start, end = chosen.start, chosen.start + PAGE_SIZE
    return total > PAGE_SIZE and tag(
        "p.pager",
        start and link("Previous", max(start - PAGE_SIZE, 0)),
        tag("span.note", f"{start + 1:,} to {min(end, total):,} of {total:,}"),
        end < total and link("Next", end),
    )


def _session(entry: Entry, listing: Listing) -> Markup:
    tone, sign = entry.tone or "faint", parts.TONE_SIGNS.get(entry.tone or "", "–")
    if entry.warnings and entry.tone != "bad":
        tone, sign = "doubt", "!"
    place = tag("p.note.place", tag("bdi", entry.project or entry.place), title=entry.place)
    name = tag("div", tag("h2", _link(entry)), tag("p.note", entry.about), place)
    outcome = tag(
        "div",
        damage(entry.warnings),
        entry.headline and tag("p", entry.headline),
        entry.worst_loss and parts.quotation(shorten(entry.worst_loss, 160)),
        entry.address.key in listing.copies and tag("p.note", "A copy of another log, so not counted."),
    )
    marker = tag(f"span.sign.{tone}", sign, aria_hidden="true")
    time = tag("span.note", local_time(entry.updated))
    return tag("li", marker, name, outcome, time, id=f"s{entry.address.key}")


def _link(entry: Entry, rest: str = "") -> Markup:
    address = f"/sessions/{entry.address.key}{rest}"
    return tag("a", shorten(entry.name, 120), href=address, lang=language(entry.name))


def _passage(found: Found, query: str) -> Markup:
    entry, text = found.entry, found.passage.text
    cuts = [0, *(cut for span in found.marks for cut in span), len(text)]
    pieces = [text[start:end] for start, end in pairwise(cuts)]
    # The page's own search knows no other forms of a word, so it is given those that were found.
    is_literal = all(word in text.lower() for word in query.lower().split())
    words = query if is_literal else " ".join(dict.fromkeys(pieces[1::2])) or query
    link = _link(entry, f"/passage?{urlencode({'spot': found.spot, 'search': words})}")
    about = wording.joined(entry.project and _last_part(entry.project), found.passage.role, found.about)
    time = local_time(found.passage.time or entry.updated)
    quoted = tag("p", parts.highlighted(pieces, "mark"), lang=language(text))
    return tag("article.passage", tag("h2", link), tag("p.note", about, time and [" · ", time]), quoted)


def _search_form(query: str) -> Markup:
    hint = "Search every session"
    box = tag("input", type="search", name="q", value=query, placeholder=hint, aria_label=hint)
    return tag("form.search", box, action="/search", role="search")
