"""A ledger for CI: as JUnit XML, as GitHub Actions annotations, and as Markdown for a job summary."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from compactdiff.context.text import fenced, shorten
from compactdiff.evaluate.results import CHECK_TITLES, Habits, Ledger
from compactdiff.render import ledger as words
from compactdiff.render.markdown import escape, table
from compactdiff.render.terminal import harmless

# A ledger as JUnit XML. It holds a failure or an error exactly when the gate did not pass.

_RESULTS = {"failed": "failure", "void": "error", "not-run": "skipped"}
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def render_junit(ledger: Ledger) -> str:
    cases = list(_cases(ledger))
    totals = {"tests": str(len(cases))} | {
        total: str(sum(case.find(result) is not None for case in cases))
        for total, result in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items()
    }
    root = ElementTree.Element("testsuites", totals, name="compactdiff")
    suite = ElementTree.SubElement(root, "testsuite", totals, name=_text(ledger.title))
    suite.extend(cases)
    if ledger.warnings:
        ElementTree.SubElement(suite, "system-err").text = _text("\n".join(ledger.warnings))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _cases(ledger: Ledger) -> Iterator[ElementTree.Element]:
    for condition in ledger.gate:
        yield _case("gate", condition.name, _RESULTS.get(condition.status), condition.text)
    # A measurement has no pass mark of its own, so only those that are missing are cases.
    for check in ledger.checks:
        if check.status != "measured":
            yield _case("ledger", CHECK_TITLES[check.name], "skipped", check.text)
    for found in ledger.findings:
        if found.fails:
            name = f"{found.code}: {shorten(found.quote or found.text, 80)} {words.where(found, ledger)}"
            yield _case("findings", name.strip(), "failure", found.text, found.remedy)


def _case(group: str, name: str, result: str | None, text: str, remedy: str = "") -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=f"compactdiff.{group}", name=_text(name))
    attributes = {"message": _text(text)} if result else {}
    ElementTree.SubElement(case, result or "system-out", attributes).text = _text(f"{text}\n{remedy}".strip())
    return case


def _text(text: str) -> str:
    """XML 1.0 cannot hold most control characters, even escaped."""
    return _NOT_XML.sub("\ufffd", harmless(text))


# A ledger as GitHub Actions annotations. Only what fails the gate is an error.

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def render_github(ledger: Ledger) -> str:
    """The verdict comes first, because GitHub shows only the first ten of each level."""
    verdict = " ".join([words.VERDICTS[ledger.outcome], *ledger.reasons])
    checks = [f"{CHECK_TITLES[check.name]}: {check.text}" for check in ledger.checks]
    lines = [_annotation("notice" if ledger.passed else "error", "\n".join([verdict, *checks]))]
    lines += [_annotation("warning", warning) for warning in ledger.warnings]
    for found in words.worth_showing(ledger):
        level, title = "error" if found.fails else "warning", f"{found.code} {words.where(found, ledger)}"
        place = {"file": found.path, "line": found.line} if found.path else {}
        lines.append(_annotation(level, f"{found.text}\n{found.remedy}", title.strip(), **place))
    return "".join(lines)


def _annotation(level: str, message: str, title: str = "compactdiff", **place: object) -> str:
    properties = {key: harmless(str(value)) for key, value in {"title": title, **place}.items() if value}
    pairs = ",".join(f"{key}={value.translate(_IN_A_PROPERTY)}" for key, value in properties.items())
    return f"::{level} {pairs}::{harmless(message).translate(_IN_A_MESSAGE)}\n"


# A ledger as Markdown, for a pull request or a job summary.


def render_ledger_markdown(ledger: Ledger) -> str:
    return "\n\n".join(filter(None, _blocks(ledger))) + "\n"


def _blocks(ledger: Ledger) -> Iterator[str]:
    yield f"# {escape(ledger.title)}"
    yield f"**{words.VERDICTS[ledger.outcome]}** {escape(words.overview(ledger))}"
    yield "\n".join(f"- **{c.status.replace('-', ' ')}** {escape(c.text)}" for c in ledger.gate)
    yield from (f"> {escape(warning)}" for warning in ledger.warnings)
    checks = [(CHECK_TITLES[c.name], c.text, words.check_share(c, ledger)) for c in ledger.checks]
    yield table(("Check", "Result", "Share"), checks)
    if points := [(str(p.generation), words.point(p, ledger)) for p in words.curve(ledger)]:
        yield from ("## Survival", table(("Generation", "Never lost"), points))
    if ledger.habits:
        yield from _habits(ledger.habits)
    findings = [
        ("yes" if found.fails else "no", found.severity, found.code, found.text, words.where(found, ledger))
        for found in words.worth_showing(ledger)
    ]
    if findings:
        yield from ("## Findings", table(("Fails", "Severity", "Code", "Finding", "Where"), findings))


def _habits(habits: Habits) -> Iterator[str]:
    yield "## Lost most often"
    if habits.losses:
        losses = [(str(loss.sessions), loss.text, loss.project or "") for loss in habits.losses]
        yield table(("Sessions", "Lost", "Project"), losses)
    yield f"By kind: {words.kinds(habits)}."
    for title, lines in words.advice(habits).items():
        yield from (f"### {escape(title)}", fenced(harmless("\n".join(lines))))
    if habits.config_lines:
        yield words.SAFEST
