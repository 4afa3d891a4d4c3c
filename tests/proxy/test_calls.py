import os
import shutil
import subprocess

import httpx
import pytest
from proxying import RULE, SUMMARY, proxy, remark
from strict_provider import StrictProvider

import compactdiff

from support import ROOT, assistant, require, user

HISTORY = [user(RULE), *(m for n in range(12) for m in (assistant(remark(n)), user("Go on.")))]


@pytest.fixture
def call():
    with StrictProvider() as provider, proxy(provider.url) as url:
        with httpx.Client(base_url=f"{url}/compactdiff/v1/", trust_env=False, timeout=60) as client:
            yield client
        assert provider.requests == []


def test_compact_gives_what_the_library_does_and_stores_nothing(call, home):
    made = call.post("compact", json={"messages": HISTORY, "budget": 600}).json()
    assert made["messages"] == compactdiff.compact(HISTORY, 600).messages
    assert made["changed"] and made["tokens_after"] <= 600 < made["tokens_before"]
    assert not list(home.rglob("*.db"))


def test_what_a_named_conversation_dropped_is_recalled(call):
    made = call.post("compact", json={"messages": HISTORY, "budget": 600, "conversation": "书架"}).json()
    assert remark(3) not in str(made["messages"])
    assert (
        remark(3) in call.post("recall", json={"conversation": "书架", "query": "atlas 317"}).json()["text"]
    )
    assert len(compactdiff.Store().events()) == 1


def test_diff_gives_the_report(call):
    report = call.post("diff", json={"before": HISTORY, "after": [user(SUMMARY)], "keep": ["loans"]}).json()
    assert report == compactdiff.diff(HISTORY, [user(SUMMARY)], keep=["loans"]).to_dict()


def test_a_call_reads_no_file_and_runs_no_code(call, tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')  # {RULE}")
    assert RULE not in call.post("diff", json={"before": str(tmp_path / "own.py"), "after": "x"}).text
    body = {"messages": HISTORY, "budget": 600, "strategy": f"{tmp_path}/own.py:Own"}
    assert call.post("compact", json=body).status_code == 400
    assert not (tmp_path / "ran").exists()


def test_a_bad_call_gets_one_line(call):
    for name, body, status, words in [
        ("compact", {"messages": HISTORY}, 400, "budget"),
        ("compact", {"messages": HISTORY, "budget": 0}, 400, "from 1"),
        ("compact", {"messages": [1], "budget": 9}, 400, "no messages"),
        ("compact", {"messages": HISTORY, "budget": 600, "store": "x"}, 400, "unknown field"),
        ("diff", {"before": "session.jsonl"}, 400, "after"),
        ("diff", None, 400, "not JSON"),
        ("recall", {"query": "loans"}, 400, "needs a conversation"),
        ("recall", {"conversation": "c"}, 400, "nothing to look for"),
        ("forget", {}, 404, "/compactdiff/v1/recall"),
    ]:
        response = call.post(name, json=body)
        assert (response.status_code, words in response.json()["error"]["message"]) == (status, True), words
    assert call.get("diff").status_code == 405


@pytest.mark.parametrize(
    ("language", "command", "expected"),
    [
        ("sh calls", ["curl", "sh"], '"verdict": "lost"'),
        pytest.param("js", ["node", "node", "--input-type=module"], "Shelf 17 holds", marks=pytest.mark.live),
    ],
)
def test_the_manuals_examples_run(language, command, expected, call):
    require(shutil.which(command[0]), f"needs {command[0]}")
    page = (ROOT / "docs/production/proxy.md").read_text(encoding="utf-8")
    code = page.partition(f"```{language}\n")[2].partition("```")[0].replace("8378", str(call.base_url.port))
    bare = {"PATH": os.environ["PATH"]}
    assert expected in subprocess.check_output(command[1:], input=code, text=True, env=bare)
