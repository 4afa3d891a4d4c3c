"""A dismissed line is neither put back nor reported, in its own project, until that is undone."""

import json

import pytest
from hook_calls import added, respond
from project_sessions import COMPACTED, command, project, write_session  # noqa: F401

from compactdiff import InputError, Store, diff
from compactdiff.audit.dismissals import Dismissed, Line
from compactdiff.config.settings import Settings
from compactdiff.web.catalog import Catalog
from compactdiff.web.listing import Address

# ruff: noqa: F811

RULE, OTHER = "Never touch billing.sql.", "Always keep the nightly dumps for 35 days."
CAUSE = "The totals drift because each line is rounded before the tax is added."
TURNS = [f"Move the invoices to Postgres. {RULE}", OTHER, ("Why do the totals drift?", CAUSE), COMPACTED]


def id_of(log, text):
    return next(fact.id for fact in diff(log).compactions[0].facts if fact.text == text)


def views(command, log):
    return [
        command("diff", log).out,
        json.dumps([(f.text, f.verdict) for f in diff(log).compactions[0].facts]),
        command("diff", log, "--format", "prompt").out,
        command("scan", log).out.partition("compaction")[2],
        command("hook", "preview", log).out,
        command("handoff", log).out,
        command("rules", log).out,
    ]


@pytest.mark.parametrize("rule", [RULE, "永远不要直接推送到主分支。"])
def test_a_fact_leaves_every_view_of_its_project_and_comes_back(project, command, tmp_path, rule):
    turns = [TURNS[0].replace(RULE, rule), *TURNS[1:]]
    log, elsewhere = write_session(project, 1, *turns), write_session(tmp_path, 2, *turns)

    def shows(text, log=log):
        return [text in view or json.dumps(text) in view for view in views(command, log)]

    fact = id_of(log, rule)
    assert all(shows(rule)) and fact in command("hook", "preview", "--ids").out
    assert rule in command("dismiss", fact).err
    assert not any(shows(rule)) and all(shows(OTHER)) and all(shows(rule, elsewhere))
    assert "Move the invoices to Postgres. …" in command("hook", "preview").out
    assert command("dismiss", "--list").out == f"{project}\n  {fact}  {rule}\n"
    command("dismiss", "--undo", fact)
    assert all(shows(rule)) and "Nothing is dismissed" in command("dismiss").err


def test_any_line_of_the_preview_has_an_id_that_the_hook_obeys(project, command):
    log = write_session(project, 1, *TURNS)
    lines = dict(row.split("  ", 1)[::-1] for row in command("hook", "preview", "--ids").out.splitlines())
    command("dismiss", lines[CAUSE])
    command("dismiss", lines[TURNS[0]], log)
    event = {"source": "compact", "transcript_path": log, "session_id": "day-1", "cwd": project}
    record = added(respond("claude-code", "SessionStart", **event))
    assert OTHER in record and not any(text in record for text in (CAUSE, RULE, "Postgres"))
    assert RULE not in command("diff").out


def test_a_served_page_follows_a_dismissal(project, command):
    log = write_session(project, 1, *TURNS)
    catalog = Catalog([log], Store(), Settings(), "secrets")

    entry = catalog.entry_at(Address(log, "day-1"))
    assert RULE in catalog.report(entry).prompt
    command("dismiss", id_of(log, RULE))
    shown = catalog.report(entry)
    assert RULE not in shown.prompt and RULE not in [fact.text for fact in shown.report.compactions[0].facts]


def test_only_whole_clauses_are_the_same_words():
    dismissed = Dismissed([Line("1", "push to main", True), Line("2", "Never edit the docs, please.", True)])
    assert dismissed.cut_from("Never push to main.") == "Never push to main."
    assert dismissed.cut_from("push to main.py") == "push to main.py"
    assert dismissed.cut_from("Run the tests, push to main.") == "Run the tests, …."
    assert dismissed.has("3", "Never edit the docs") and not dismissed.has("3", "edit the docs")


def test_what_cannot_be_dismissed_gets_one_line_and_secrets_are_not_stored(project, command, home):
    secret = "Never print the token ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8 in logs."
    log = write_session(project, 1, secret, *TURNS)
    with pytest.raises(InputError, match="no line has the id"):
        command("dismiss", "0123456789")
    with pytest.raises(InputError, match="is not dismissed"):
        command("dismiss", "--undo", "0123456789")
    [pinned] = (f.id for f in diff(log, keep=[OTHER]).compactions[0].facts if f.kind == "protected")
    with pytest.raises(InputError, match="pinned or protected"):
        command("dismiss", pinned, "--keep", OTHER)
    command("dismiss", id_of(log, "Never print the token [secret] in logs."))
    assert "Never print" not in command("hook", "preview").out + command("diff").out
    stored = (home / ".compactdiff/dismissed.json").read_text()
    assert json.loads(stored)["version"] == 1 and "ghp_" not in stored


def test_a_file_of_a_later_version_stops_no_report_and_is_left_alone(project, command, home, caplog):
    log, path = write_session(project, 1, *TURNS), home / ".compactdiff/dismissed.json"
    path.parent.mkdir()
    path.write_text(later := '{"version": 2, "lines": []}')
    assert RULE in command("hook", "preview").out and "no line is dismissed" in caplog.text
    with pytest.raises(InputError, match="mend or remove it"):
        command("dismiss", id_of(log, RULE))
    assert path.read_text() == later
