"""Claude Code's events and its mod's, in the order in which it sends them. The program is not run."""

import json
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hook_calls import added, install, node, respond, rules
from long_chats import small_talk
from sample_session import Log

from compactdiff import Store, diff
from compactdiff.context.tokens import count_text
from compactdiff.facts.reading import originals
from compactdiff.formats.logs import read_log
from compactdiff.integrations.hooks import state
from compactdiff.integrations.hooks.installing import hook_command

from support import run, write_jsonl

LOANS, PNPM = "Never drop the loans table.", "Always use pnpm to install packages."
PINNED = "Deploy only from the release branch."
LOSSY = "The catalogue is being moved to a new schema."
EVENTS = {
    "PreCompact": {"trigger": "auto", "custom_instructions": None},
    "SessionStart": {"source": "compact"},
    "PostCompact": {"trigger": "auto", "compact_summary": LOSSY},
    "UserPromptSubmit": {"prompt": "go on"},
    "PostToolUse": {"tool_name": "Bash", "tool_input": {}, "tool_response": {}, "tool_use_id": "t"},
}


class Chat(Log):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.path = folder, folder / "session.jsonl"

    def say(self, *texts):
        for text in texts:
            self.user(text)
            self.assistant("Understood.")

    def payload(self, event):
        write_jsonl(self.path, self.records)
        return {
            "session_id": "s",
            "transcript_path": str(self.path),
            "cwd": str(self.folder),
            **EVENTS[event],
        }

    def fire(self, event, **changes):
        return respond("claude-code", event, **self.payload(event) | changes)

    def hear(self, reply):
        self.add("attachment", attachment={"type": "hook_additional_context", "content": [added(reply)]})

    def settings(self, text):
        (self.folder / "compactdiff.toml").write_text(text, encoding="utf-8")

    def put_back_after(self, summary):
        self.compact("auto", summary)
        reply = self.fire("SessionStart")
        return rules(added(reply)) if reply else []


@pytest.fixture
def chat(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chat = Chat(tmp_path)
    chat.say(f"Move the catalogue to the new schema. {LOANS}", PNPM)
    return chat


@pytest.mark.parametrize("mode", ["amend", "released"])
def test_the_installed_command_puts_back_what_the_summary_lacks(chat, home, mode):
    install("claude-code", mode)
    [group] = json.loads((home / ".claude/settings.json").read_text())["hooks"]["SessionStart"]
    chat.compact("auto", f"{LOSSY} {PNPM}")
    payload = json.dumps(chat.payload("SessionStart") | {"hook_event_name": "SessionStart"})
    output = subprocess.check_output(group["hooks"][0]["command"], shell=True, input=payload, text=True)
    reply = json.loads(output)
    assert (group["matcher"], reply["hookSpecificOutput"]["hookEventName"]) == ("compact", "SessionStart")
    assert rules(added(reply)) == [LOANS] and PNPM not in added(reply)
    assert reply["systemMessage"].startswith(f"compactdiff put back {count_text(added(reply))} tokens")
    assert run("hook", "preview", chat.path).stdout == added(reply) + "\n"


def test_nothing_is_said_when_nothing_was_lost(chat):
    chat.compact("auto", f"Move the catalogue to the new schema. {LOANS} {PNPM} Understood.")
    assert chat.fire("SessionStart") is None
    assert chat.fire("PostToolUse") is None


@pytest.mark.parametrize("is_in_its_place", [True, False])
def test_the_command_that_the_record_names_finds_an_original(chat, home, is_in_its_place):
    chat.path = (home / ".claude/projects/shop" if is_in_its_place else chat.folder) / "my log.jsonl"
    chat.tool("Bash", "The atlas is on shelf 9.", command="ls")
    [command] = re.findall("`(.* recall WORDS .*)`", added(chat.fire("SessionStart")))
    assert ("my log" in command) != is_in_its_place
    assert "shelf 9" in subprocess.check_output(shlex.split(command.replace("WORDS", "atlas")), text=True)


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_large_budget_stops_at_the_agents_limit(chat, language):
    for message in small_talk(300, language):
        getattr(chat, message["role"], lambda _: None)(message["content"])
    assert 1500 < count_text(added(chat.fire("SessionStart"))) <= 2000
    chat.settings("hook.budget = 20000")
    assert 8000 < len(added(chat.fire("SessionStart", session_id="another")).encode()) <= 10_000


def test_the_summariser_is_given_the_turns_that_it_no_longer_sees(chat):
    chat.compact("auto", LOSSY)
    steering = chat.fire("PreCompact")
    assert rules(steering) == [LOANS, PNPM] and "Move the catalogue" in steering
    assert chat.fire("PreCompact", trigger="manual") is None


@pytest.mark.parametrize("event", ["UserPromptSubmit", "PostToolUse"])
def test_a_summary_not_yet_in_the_log_gets_the_full_record_once(chat, event):
    chat.compact("auto", f"{LOANS} {PNPM}")
    chat.say("go on")
    assert rules(added(chat.fire("SessionStart"))) == [LOANS, PNPM]
    assert chat.fire("PostCompact") is None
    chat.compact("auto", LOSSY)
    assert chat.fire(event) is None
    assert len(Store().events()) == 1


MOD = """
    import { spawnSync } from "node:child_process";
    let compact, instructions;
    const notices = [], starts = [];
    plugin.register((_, handler) => (compact = handler));
    const run = async ([program, ...words], { stdin }) =>
        spawnSync(program, words, { input: stdin, encoding: "utf8" });
    const session = { id: async () => "s", cwd: async () => "." };
    const $ = { session, process: { run }, ui: { log: (text) => notices.push(text) } };
    const message = (role, text, handle) => ({ role, text, toolUses: [], handle });
    const messages = EVENT.texts.map((text, at) => message(at % 2 ? "assistant" : "user", text, `h${at}`));
    const next = async (event) => {
        instructions = event.instructions;
        const stdin = JSON.stringify({ hook_event_name: "SessionStart", source: "compact", session_id: "s" });
        if (event.trigger !== "precompute") starts.push((await run(EVENT.hook, { stdin })).stdout);
        return { messages: [message("user", EVENT.summary, "new"), ...messages.slice(-2)] };
    };
    const result = await compact($, { ...EVENT, messages }, next);
    console.log(JSON.stringify({ ...result, instructions, notices, starts }));
"""


def run_mod(chat, mode, summary=LOSSY, **event):
    chat.user("Count the atlases.")
    chat.assistant("There are twelve.")
    chat.say("Which shelf holds them?")
    chat.path = Path.home() / ".claude/projects/shop/s.jsonl"
    write_jsonl(chat.path, [record | {"sessionId": "s"} for record in chat.records])
    texts = [message.text for message in read_log(chat.path).messages]
    event = {
        "trigger": "auto",
        "texts": texts,
        "summary": summary,
        "hook": hook_command("claude-code"),
    } | event
    return node(install("claude-code", mode), f"const EVENT = {json.dumps(event)};{MOD}")


def test_the_mod_adds_what_the_summary_and_the_kept_messages_lack_and_nothing_else_speaks(chat):
    result = run_mod(chat, "amend", f"{LOSSY} {PNPM}", trigger="manual", instructions="Mind the maps.")
    summary, record, *kept = (message["text"] for message in result["messages"])
    assert (rules(record), kept[0], len(result["notices"])) == ([LOANS], "Which shelf holds them?", 1)
    assert "Count the atlases." in record and "Which shelf" not in record
    assert result["instructions"].startswith("Mind the maps.\n\n") and LOANS in result["instructions"]
    chat.compact("manual", summary)
    assert (result["starts"], chat.fire("PostToolUse")) == ([""], None)


def test_the_mod_can_write_the_summary_itself(chat):
    result = run_mod(chat, "replace")
    handoff, kept = (message["text"] for message in result["messages"])
    assert handoff.startswith("[compactdiff handoff") and "recall WORDS --session s`" in handoff
    assert (rules(handoff), kept, result["starts"]) == ([LOANS, PNPM], "Understood.", [])
    assert chat.fire("SessionStart") is None


@pytest.mark.parametrize("event", [{"agentId": "a1"}, {"trigger": "precompute"}])
def test_the_mod_leaves_a_subagents_summary_and_one_made_ahead_of_need(chat, event):
    assert len(run_mod(chat, "amend", **event)["messages"]) == 3


@pytest.mark.parametrize("mode", ["amend", "replace"])
def test_a_mod_whose_python_is_gone_leaves_the_summary_as_it_is(chat, mode, monkeypatch):
    monkeypatch.setattr("sys.executable", "/gone/python")
    summary, *kept = run_mod(chat, mode)["messages"]
    assert (summary["text"], len(kept)) == (LOSSY, 2)


def test_the_next_step_sends_the_record_if_the_mod_did_not_unless_the_compaction_was_cancelled(chat):
    respond("claude-code", "claim", session_id="s")
    assert chat.fire("UserPromptSubmit") is None
    respond("claude-code", "claim", session_id="s")
    assert chat.fire("SessionStart") is None
    chat.compact("auto", LOSSY)
    assert chat.fire("PostToolUse", agent_id="a1") is None
    assert rules(added(chat.fire("PostToolUse"))) == [LOANS, PNPM]
    assert chat.fire("PostToolUse") is None


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_history_that_a_mod_changed_is_read_as_it_was_sent(chat, is_replaced):
    text = "[compactdiff handoff v2] Earlier." if is_replaced else "[compactdiff reminder] Earlier."
    chat.tool("Bash", "12", command="wc -l atlases")
    kept = chat.records[-2:]
    for _ in range(2):
        chat.add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=chat.parent)
        if not is_replaced:
            chat.user(LOSSY, isCompactSummary=True)
        chat.user(text, rowSource="hook")
        chat.add("assistant", message=kept[0]["message"], copyOf=kept[0]["uuid"])
        # The copy of a result still hangs from the original of its call.
        chat.add("user", message=kept[1]["message"], copyOf=kept[1]["uuid"], parentUuid=kept[0]["uuid"])
        kept = chat.records[-2:]
        chat.say("go on")
    session = read_log(write_jsonl(chat.path, chat.records))
    first, second = session.compactions
    for compaction in (first, second):
        *own, call, result = compaction.after
        assert [m.voice for m in own] == ["summary", "injected"][: 2 - is_replaced] and own[-1].text == text
        assert (call, result) == first.before[-2:] and compaction.hidden_summary is None
    assert len(originals(session)) == len(first.before) + 4
    assert (run("hook", "preview", chat.path).stdout == "") == is_replaced


def test_two_compactions_in_a_row_do_not_cost_the_rules(chat):
    reply = chat.fire("SessionStart")
    chat.compact("manual", LOSSY)
    chat.hear(reply)
    assert rules(added(chat.fire("SessionStart"))) == [LOANS, PNPM]
    chat.compact("manual", "The work goes on.")
    assert chat.fire("UserPromptSubmit") is None


def test_of_parallel_tool_calls_one_gets_what_is_pending():
    state.put("pending", "text")
    with ThreadPoolExecutor(8) as pool:
        assert [text for text in pool.map(state.take, ["pending"] * 8) if text] == ["text"]


def test_a_compaction_is_answered_and_recorded_once(chat):
    assert chat.put_back_after(LOSSY) == [LOANS, PNPM]
    assert chat.fire("SessionStart") is None
    [event] = Store().events("invoices-to-postgres")
    assert event.source == "hook"
    assert [compaction.index for compaction in event.report.compactions] == [1]


@pytest.mark.parametrize("source", ["startup", "resume", "clear"])
def test_other_starts_are_left_alone(chat, source):
    chat.compact("auto", LOSSY)
    assert chat.fire("SessionStart", source=source) is None


def test_an_altered_rule_comes_back_and_a_withdrawn_one_does_not(chat):
    chat.say(
        "Always keep the nightly dumps for 35 days.",
        "Forget what I said about using pnpm to install packages.",
    )
    assert chat.put_back_after(f"{LOANS} Always keep the nightly dumps for 30 days.") == [
        "Always keep the nightly dumps for 35 days."
    ]


def test_a_rule_lost_again_comes_back_again_and_was_never_repeated_by_the_user(chat):
    sent = []
    for _ in range(3):
        chat.compact("auto", f"{LOSSY} {len(chat.records)}")
        chat.tool("Bash", "ok", command="ls")
        state.put(state.name_for("claude-code", "s", "pending"), "")
        reply = chat.fire("PostToolUse")
        assert rules(added(reply)) == [LOANS, PNPM]
        chat.hear(reply)
        sent.append(("injected", added(reply)))
        chat.say("go on")
    compactions = read_log(write_jsonl(chat.path, chat.records)).compactions
    assert [(compaction.after[-1].voice, compaction.after[-1].text) for compaction in compactions] == sent
    for compaction in diff(chat.path).compactions:
        assert [fact.repeats for fact in compaction.facts if fact.kind == "rule"] == [(), ()]
        assert "user-repeated" not in [finding.code for finding in compaction.findings]


def test_pinned_rules_come_first_even_if_never_said(chat):
    chat.settings(f'keep = ["{PINNED}"]')
    assert chat.put_back_after(LOSSY) == [PINNED, LOANS, PNPM]


def test_a_subagent_is_not_given_its_parents_rules(chat):
    assert chat.fire("PreCompact", agent_id="a1") is None
    assert chat.fire("SessionStart", agent_id="a1") is None


def test_secrets_are_masked_in_all_that_is_said_or_kept(chat, home):
    key = "sk-ant-api03-" + "aB3dE5" * 8
    chat.say(f"Always use the key {key} for staging.")
    assert "Always use the key [secret] for staging." in rules(chat.fire("PreCompact"))
    assert "Always use the key [secret] for staging." in rules(added(chat.fire("SessionStart")))
    assert not any(key.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())


def test_a_chinese_session_is_reminded_in_chinese(chat):
    chat.say("书名必须保留繁体字，不要自动转换。", "先迁移借阅表。", "再看看书架。")
    chat.compact("auto", f"{LOANS} {PNPM}")
    text = added(chat.fire("SessionStart"))
    assert "上下文已被压缩" in text and "书名必须保留繁体字" in text


def test_broken_settings_leave_the_sessions_rules_and_a_missing_log_the_pinned_ones(chat):
    chat.settings("keep = [")
    assert chat.put_back_after(LOSSY) == [LOANS, PNPM]
    assert "not valid TOML" in state.last_failure()["cause"]
    chat.settings(f'keep = ["{PINNED}"]')
    assert rules(added(chat.fire("SessionStart", transcript_path="gone.jsonl"))) == [PINNED]
    assert "gone.jsonl" in state.last_failure()["cause"]
