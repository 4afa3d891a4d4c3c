import json
import re
import shutil
import sys
from xml.etree import ElementTree

import pytest
from compactors import BEFORE, FAITHFUL, LOSSY, RULE
from sample_session import sample_log

from compactdiff.cli import main
from compactdiff.cli.demo import SAMPLE

from support import run, write_jsonl

FORMATS = ["text", "json", "markdown", "junit", "github"]
PAIR = ("before.json", "lossy.json")


@pytest.fixture
def audit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, messages in {"before": BEFORE, "faithful": FAITHFUL, "lossy": LOSSY}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(messages))

    def call(*arguments):
        try:
            status = main(["audit", *map(str, arguments)])
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return call


def with_rule(tmp_path, rule):
    (tmp_path / "before.json").write_text(json.dumps([{"role": "user", "content": rule}, *BEFORE]))


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_has_the_same_status_and_names_the_loss(audit, name):
    status, out, _ = audit(*PAIR, "--format", name)
    assert status == 1 and RULE in out and "not run" in out
    assert audit("before.json", "faithful.json", "--format", name)[0] == 0


def test_the_text_ends_with_why_the_gate_failed(audit):
    _, out, _ = audit(*PAIR, "--max-loss", "15%")
    assert (
        "The worst loss rate is 50.0% (1 of 2), over the limit of 15%."
        in out.partition("The gate failed.")[2]
    )
    assert audit(*PAIR, "--max-loss", "0.5")[0] == audit(*PAIR, "--max-loss", "50%")[0] == 0


def test_the_gate_reads_its_settings(audit, tmp_path):
    (tmp_path / "compactdiff.toml").write_text('[gate]\nfail_on = "never"\n')
    assert audit(*PAIR)[0] == 0
    assert audit(*PAIR, "--fail-on", "lost-rule")[0] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*PAIR, "--max-loss", "15"), "not a share"),
        ((*PAIR, "--min-survival", "nan"), "not a share"),
        ((*PAIR, "--fail-on", "eror"), "did you mean 'error'"),
        ((*PAIR, "--baseline", "none.json"), "--save-baseline"),
        ((*PAIR, "--save-baseline", "before.json"), "is not a baseline"),
        ((*PAIR, "--keyword", "Zebulon"), "void"),
        ((*PAIR, "--trials", "2"), "is for a compactor"),
        ((*PAIR, "--compactor", "compactors:keep_last"), "--history"),
        (("--compactor", "compactors"), "MODULE:FUNCTION"),
        (("--compactor", "compactors:absent"), "cannot load"),
        (("--compactor", "compactors:RULE"), "not a function"),
        ((".",), "there is no compaction"),
        ((SAMPLE, SAMPLE, "absent.jsonl"), "cannot read"),
    ],
)
def test_what_cannot_be_judged_exits_2_with_one_line(audit, arguments, message):
    status, _, err = audit(*arguments)
    assert status == 2 and message in err and err.count("\n") == 1


def test_a_log_without_a_compaction_is_an_error_in_junit(audit, tmp_path):
    records = [json.loads(line) for line in SAMPLE.read_text(encoding="utf-8").splitlines()[:4]]
    status, out, _ = audit(write_jsonl(tmp_path / "short.jsonl", records), "--format", "junit")
    assert status == 2 and ElementTree.fromstring(out).get("errors") == "1"


def test_a_baseline_is_saved_and_only_moves_forward(audit, tmp_path):
    assert audit(*PAIR, "--save-baseline", "b.json")[0] == 0
    assert audit(*PAIR, "--baseline", "b.json")[0] == 0
    ratchet = ("--baseline", "b.json", "--save-baseline", "b.json")
    assert audit("before.json", "faithful.json", *ratchet)[0] == 0
    clean = (tmp_path / "b.json").read_text()
    assert audit(*PAIR, *ratchet)[0] == 1
    assert (tmp_path / "b.json").read_text() == clean


@pytest.mark.parametrize("name", FORMATS)
def test_secrets_reach_no_output_and_no_baseline(audit, tmp_path, name):
    secret = "Tr0ub4dor-x91"
    with_rule(tmp_path, f"The database password is {secret}. Never print {secret} in a log.")
    arguments = (*PAIR, "--keyword", secret, "--keep", f"Never print {secret} in a log.", "--format", name)
    _, out, err = audit(*arguments)
    audit(*arguments, "--save-baseline", "b.json")
    assert "secret" in out and secret not in out + err + (tmp_path / "b.json").read_text()
    assert secret in audit(*arguments, "--show-secrets")[1]


def test_junit_is_valid_whatever_the_text(audit, tmp_path):
    rule = "Never use <b> & \x01 \x1b[2J \uffff ]]> here."
    with_rule(tmp_path, rule)
    root = ElementTree.fromstring(audit(*PAIR, "--keep", rule, "--format", "junit")[1])
    failures = [failure.get("message") for failure in root.iter("failure")]
    assert int(root.get("failures")) == len(failures)
    assert any("<b> & \\x01" in message for message in failures)
    assert [case.get("name") for case in root.iter("testcase") if case.find("skipped") is not None] == [
        "Probes"
    ]


def test_annotations_cannot_be_broken_out_of(audit, tmp_path):
    rule = "Keep 100% of it\n::add-mask::x\rand more"
    with_rule(tmp_path, rule)
    out = audit(*PAIR, "--keep", rule, "--format", "github")[1]
    assert all(re.match("::(error|warning) ", line) for line in out.splitlines())
    assert "100%25 of it%0A" in out
    log = shutil.copy(SAMPLE, tmp_path / "a,b:c.jsonl")
    assert re.search(r"file=[^,:]*a%2Cb%3Ac.jsonl,line=\d+::", audit(log, "--format", "github")[1])


def test_two_logs_are_not_taken_for_snapshots(audit, tmp_path):
    _, out, _ = audit(SAMPLE, sample_log(tmp_path / "next.jsonl", day=10))
    assert "2 sessions" in out and "keep = [" in out
    assert "keep = [" in audit(SAMPLE, tmp_path / "next.jsonl", "--format", "markdown")[1]


def test_a_compactor_from_the_current_folder(tmp_path):
    (tmp_path / "mine.py").write_text("def trim(messages):\n    print('busy')\n    return messages[-1:]\n")
    options = [
        "--language",
        "zh",
        "--trials",
        "2",
        "--generations",
        "2",
        "--keyword",
        "蓝鲸",
        "--format",
        "json",
    ]
    result = run("audit", "--compactor", "mine.py:trim", *options, cwd=tmp_path)
    ledger = json.loads(result.stdout)
    assert result.returncode == 1 and ledger["schema"] == 1
    assert [point["rate"]["total"] for point in ledger["curve"]] == [18, 18]


def test_planting_into_a_log(audit):
    status, out, _ = audit("--compactor", "compactors:lose_nothing", "--history", SAMPLE, "--trials", "1")
    assert status == 0 and "8 of 8 planted" in out


def test_two_files_of_one_message_a_line_are_snapshots(audit, tmp_path):
    sides = [write_jsonl(tmp_path / f"{n}.jsonl", side) for n, side in enumerate((BEFORE, LOSSY))]
    assert audit(*sides) == audit(*PAIR)


def test_two_arrays_of_requests_are_logs(audit, tmp_path):
    for name in ("a.json", "b.json"):
        (tmp_path / name).write_text(json.dumps([{"messages": BEFORE}, {"messages": LOSSY}]))
    assert json.loads(audit("a.json", "b.json", "--format", "json")[1])["subject"] == "sessions"
