"""Scripted models for the frameworks' tests, and what every framework must get right with them."""

import re

from strict_provider import Use

NAME = "My name is Alice."
RULE = "Never edit the files under vendor/."
TASK = f"Find out why the nightly export fails. {RULE}"
SECRET = "the gasket on pump seven was swapped on a rainy day"
TURNS = [NAME, *(f"Tell me about topic {number}." for number in range(5))]
WINDOW = 5_000
LONG_PAGE = 18
IN_TURN = {"trigger": {"ahead": 1}}
"""No summary ahead: each compaction then leaves room for the long last turn of a Reader."""
SUMMARY = "The logs were read one page after another, and nothing stood out in them."


def page(number: int) -> str:
    """Read a page of the log."""
    lines = [f"page {number} line {n}: the worker took another batch from the queue" for n in range(40)]
    lines += ["第七号泵的垫片已经换好，队列里的任务还在排队。"] * (2_000 if number == LONG_PAGE else 0)
    return "\n".join([*lines[:20], *[SECRET] * (number == 1), *lines[20:]])


def echo(sent):
    return f"Noted, number {sum(map(ord, sent.last.text))}."


class Reader:
    """Reads so many pages, recalls a line of the first if it may, and answers with the last result."""

    def __init__(self, pages=12, summary=SUMMARY):
        self.pages, self.summary = pages, summary
        self.read, self.has_recalled = 0, False

    def __call__(self, sent):
        if not sent.tools:
            return self.summary
        if self.read < self.pages:
            self.read += 1
            return Use("page", number=self.read)
        if "recall" in sent.tools and not self.has_recalled:
            self.has_recalled = True
            return Use("recall", query="gasket pump")
        return f"Found: {sent.last.text}"


def awkward(sent):
    """Three calls at once, six times over; the last page is larger than the window."""
    if not sent.tools:
        return SUMMARY
    number = max((int(n) for n in re.findall(r'"number": ?(\d+)', sent.text)), default=0)
    return [Use("page", number=number + n) for n in (1, 2, 3)] if number < LONG_PAGE else "Done."


def steps(provider):
    """The accepted requests that were not a summariser's."""
    return [sent for sent in provider.accepted if sent.tools]


def lost(report):
    return [fact.text for one in report.compactions for fact in one.facts if fact.newly_lost]


def assert_protected(provider, answer, report):
    assert report.compactions
    assert all(RULE in sent.text and "nightly export" in sent.text for sent in steps(provider))
    assert not any(SECRET in turn.text for turn in steps(provider)[-2].turns if turn.answers)
    assert SECRET in answer
    assert all("context" in sent.error or "too long" in sent.error for sent in provider.rejected)


def assert_valid_throughout(provider):
    assert provider.rejected == []
    assert all(RULE in sent.text for sent in steps(provider))
    assert f"page {LONG_PAGE} line 0" in steps(provider)[-1].text


def break_the_audit(monkeypatch):
    def fail(*arguments, **named):
        raise RuntimeError("a fault")

    monkeypatch.setattr("compactdiff.integrations.watching.tracker.audit_session", fail)
