import json
import sys

import httpx
import pytest
from proxying import RULE, SUMMARY, model, proxy_process, sdk, talk_and_compact
from serving import page_with, serving, session_paths
from strict_provider import StrictProvider

from support import assistant, run, user

AGENT = f"""
import json, os, sys, urllib.request
for messages in {[[user(RULE), assistant("Yes."), user("Go on.")], [user(SUMMARY), user("Go on.")]]}:
    body = json.dumps({{"model": "m", "messages": messages}}).encode()
    urllib.request.urlopen(os.environ[sys.argv[1]] + sys.argv[2], body).read()
print(json.dumps(sys.argv[3:]))
sys.exit(3)
"""


def test_its_sessions_are_served_and_measured_and_no_key_is_kept(home):
    keys = ["plain-looking-key-4417", "another-plain-one-9082"]
    with StrictProvider(model) as provider, proxy_process(provider.url) as process:
        talk_and_compact(sdk("anthropic", process.url, key=keys[0]))
        path = f"/v1beta/models/m:generateContent?key={keys[1]}"
        httpx.post(process.url + path, json={"contents": [{"parts": [{"text": "Hi."}]}]}, trust_env=False)
    assert process.log.startswith("Compaction 1 (summary) in conversation-") and process.log.count("\n") == 1
    kept = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file()) + process.log.encode()
    assert RULE.encode() in kept and not any(key.encode() in kept for key in keys)
    with serving() as client:
        [path] = set(session_paths(page_with(client, "/", "conversation-")))
        assert RULE in client.get(path).text
        assert 'compactions_total{kind="summary",source="proxy"' in client.get("/metrics").text


@pytest.mark.parametrize(
    ("variable", "path", "is_named"),
    [("OPENAI_BASE_URL", "/chat/completions", True), ("ANTHROPIC_BASE_URL", "/v1/messages", False)],
)
def test_run_sets_the_base_urls_and_prints_what_was_lost(variable, path, is_named, monkeypatch):
    with StrictProvider() as provider:
        monkeypatch.setenv(variable, "unused" if is_named else provider.url)
        named = ["--upstream", provider.url] * is_named
        done = run("run", *named, "--", sys.executable, "-c", AGENT, variable, path, "--mode", "--", "x")
    assert (done.returncode, json.loads(done.stdout), len(provider.accepted)) == (3, ["--mode", "--", "x"], 2)
    assert RULE in done.stderr


def test_run_says_so_if_the_command_went_its_own_way():
    with StrictProvider() as provider:
        done = run("run", "--upstream", provider.url, "--", sys.executable, "-c", "")
    assert (done.returncode, "no request came through" in done.stderr) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["proxy", "--upstream", "localhost"], "not a URL"),
        (["proxy", "--upstream", "http://me:hunter2@localhost"], "holds a password"),
        (["run", "--", "no-such-agent"], "no program"),
    ],
)
def test_bad_input_gets_one_line(arguments, words):
    done = run(*arguments)
    assert (done.returncode, done.stderr.count("\n"), words in done.stderr) == (2, 1, True)
    assert "hunter2" not in done.stderr
