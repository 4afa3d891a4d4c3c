"""Secrets and personal details in all that is made of a conversation."""

import json

import pytest
from talk import assistant, step, user

import compactdiff
from compactdiff.audit.privacy import Mask
from compactdiff.audit.recall import recall_from_log
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, Session

KEY = "glpat-" + "Wq4Zt8Xv" * 3
PASSWORD = "Jk5/Rb7&Ns3p"
COLOURED = f"error: \x1b[1;31m{KEY}\x1b[m refused, \x1b[2mpassword\x1b[22m: \x1b[33m{PASSWORD}\x1b[39m"
PRINTED = {
    "colour": COLOURED,
    "colour in JSON": json.dumps({"output": COLOURED}),
    "Chinese in JSON": json.dumps({"output": f"error: 用{KEY}登录，密码是{PASSWORD}"}),
    "marks in JSON": f'{{"output": "error: {KEY} password\\u003dJk5\\/Rb7\\u0026Ns3p"}}',
}


def shows_a_secret(text):
    return any(part in text for part in ("Wq4Z", "Jk5", "Rb7", "Ns3p"))


def talk(printed):
    failure = step("Bash", {"command": "./ship"}, printed, is_error=True)
    return [*user("Ship it."), *failure, *assistant(f"The server refused {PASSWORD}.")]


def session_of(messages):
    summary = Message("user", "We are shipping.")
    return Session(
        id="s", format="snapshots", compactions=(Compaction(before=tuple(messages), after=(summary,)),)
    )


@pytest.mark.parametrize("printed", PRINTED.values(), ids=PRINTED)
def test_a_report_and_recall_show_no_secret_that_was_coloured_or_escaped(printed):
    session = session_of(talk(printed))
    report = json.dumps(audit_session(session, Settings(), with_contexts=True).to_dict())
    recalled = " ".join(hit.text for hit in recall_from_log("error", session).passages)
    for text in report, recalled:
        assert "error: " in text and not shows_a_secret(text)


@pytest.mark.parametrize("printed", PRINTED.values(), ids=PRINTED)
def test_nor_does_a_summarisers_prompt(printed):
    prompts = []
    filler = [m for n in range(40) for m in (*user(f"Step {n}?"), *assistant(f"Step {n} is done. " * 40))]
    compactdiff.compact(
        [*talk(printed), *filler],
        budget=3000,
        summarizer=lambda prompt: prompts.append(prompt) or "Shipping.",
    )
    assert "The server refused" in str(prompts) and not shows_a_secret(str(prompts))


def test_a_learned_secret_is_known_in_any_spelling():
    mask = Mask("secrets", user("password: 'pa\\\\ss/1234'"))
    for spelling in "pa\\\\ss/1234", "pa\\\\\\\\ss\\/1234", "pa\\\\ss%2F1234", "pa\\\\ss/\x1b[31m1234":
        assert mask(f"try {spelling} now") == "try [secret] now"


@pytest.mark.parametrize(
    ("whole", "hidden"),
    [("zoe.quill@wvxy.org", "[email]"), ("+44 20 7946 0958", "[phone]"), (KEY, "[secret]")],
)
def test_what_an_ellipsis_cuts_in_two_is_masked(whole, hidden):
    mask = Mask("redact", user(f"use {whole} today"))
    for cut in range(4, len(whole) - 3):
        assert mask(f"use {whole[:cut]}…") == f"use {hidden}…"
        assert mask(f"…{whole[cut:]} today") == f"…{hidden} today"
    assert mask("use it tod… or …day") == "use it tod… or …day"


def test_a_redacted_report_holds_no_half_of_an_address():
    for length in range(100, 210, 3):
        said = f"Never deploy build_v2 {'x' * length} until zoe.quill@wvxy.org or +44 20 7946 0958 agrees."
        report = audit_session(session_of([*user(said), *assistant("Fine.")]), Settings(), "redact")
        assert not any(part in json.dumps(report.to_dict()) for part in ("zoe.", "+44 2"))


def test_many_addresses_do_not_keep_a_secret_from_being_learned():
    addresses = " ".join(f"user{n}@example.com" for n in range(900))
    mask = Mask("redact", [*user(addresses), *user(f"password: {PASSWORD}")])
    assert mask(f"try {PASSWORD}") == "try [secret]"
