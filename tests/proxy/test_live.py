"""The real agents, and the official SDKs for Node, go through the proxy in each mode."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from agent_runs import RULE, SUMMARY, isolated
from proxying import APIS, ASK, MODES, model, proxy, remark
from strict_provider import StrictProvider

import compactdiff

pytestmark = pytest.mark.live
each_mode = pytest.mark.parametrize("mode", MODES)


def stored():
    """Each compaction's verdict on the rule, once it is known that all are one conversation's."""
    events = compactdiff.Store().events()
    assert len({event.conversation for event in events}) == 1
    facts = (fact for event in events for fact in event.report.compactions[0].facts)
    return [fact.verdict for fact in facts if fact.text == RULE]


@each_mode
@pytest.mark.parametrize("agent", ["codex", "gemini-cli", "opencode", "pi"])
def test_a_real_agent(agent, mode, home):
    run = isolated(agent, mode, home)
    steps = [request["text"] for request in run["requests"] if not request["is_summary"]]
    assert not any(request["error"] for request in run["requests"]) and "failed" not in run["log"]
    if mode == "watch":
        assert (run["changed"], RULE in steps[-1], stored()) == (0, False, ["lost", "lost"])
    else:
        assert all(RULE in text for text in steps)
        assert (SUMMARY in steps[-1], set(stored())) == (mode == "protect", {"kept"})


def test_what_codex_keeps_beside_the_servers_summary_is_not_lost(home):
    run = isolated("codex", "watch", home, "encrypted")
    assert (run["changed"], RULE in run["requests"][-1]["text"], stored()) == (0, True, ["kept", "kept"])


@pytest.fixture(scope="module")
def node_project(tmp_path_factory):
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs node and npm")
    folder = tmp_path_factory.mktemp("node")
    packages = ["openai@latest", "@anthropic-ai/sdk@latest", "@google/genai@latest"]
    subprocess.run(["npm", "install", "--ignore-scripts", "--prefix", folder, *packages], check=True)
    return shutil.copy(Path(__file__).with_name("sdks.mjs"), folder)


@each_mode
@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("api", APIS)
def test_an_sdk_for_node(api, streams, mode, node_project):
    remarks = [remark(number) for number in range(16)]
    texts = [RULE, *remarks] if mode == "compact" else [RULE, *remarks[:3], ASK, *remarks[3:6]]

    def talk(url):
        task = json.dumps({"api": api, "url": url, "streams": streams, "texts": texts, "ask": ASK})
        bare = {name: os.environ[name] for name in ("PATH", "HOME")}
        subprocess.run(["node", node_project], input=task, text=True, env=bare, check=True)

    with StrictProvider(model, window=2000) as provider:
        with proxy(provider.url, mode, window=2000) as url:
            talk(url)
        if mode == "watch":
            talk(provider.url)
    contents = [sent.wire.content for sent in provider.requests]
    assert not provider.rejected and set(stored()) == {"lost" if mode == "watch" else "kept"}
    if mode == "watch":
        assert contents[: len(texts)] == contents[len(texts) :]
    else:
        assert [RULE in sent.text for sent in provider.requests] == [True] * len(texts)
