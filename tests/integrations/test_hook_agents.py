"""What is particular to each agent's hook, with no agent run."""

import importlib.util
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from hook_calls import added, install, node, respond, rules
from replayed import FIXTURES, run_sql

from compactdiff.formats.agents.gemini_cli import ACKNOWLEDGEMENT
from compactdiff.formats.logs import read_log

from support import write_jsonl

RULE = "Never drop the loans table."
FOUND = "The overdue fines are wrong because renewals reset the due date."
SNAPSHOT = "<state_snapshot>The catalogue is being moved.</state_snapshot>"


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def codex_log(path, *kept):
    said = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": RULE}]}
    encrypted = {"type": "compaction", "encrypted_content": "gAAAA"}
    history = [*(said for _ in kept), encrypted]
    found = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": FOUND}]}
    records = [
        {"type": "session_meta", "payload": {"id": "s"}},
        {"type": "response_item", "payload": said},
        {"type": "response_item", "payload": found},
        {"type": "compacted", "payload": {"message": "", "replacement_history": history}},
    ]
    return write_jsonl(path, records)


def test_codex_gets_back_what_an_encrypted_summary_may_lack_but_not_what_it_keeps(tmp_path):
    log = codex_log(tmp_path / "a.jsonl")
    assert respond("codex", "PostCompact", transcript_path=log, trigger="auto") is None
    reply = respond("codex", "SessionStart", transcript_path=log, source="compact")
    assert rules(added(reply)) == [RULE] and FOUND in added(reply)
    assert respond("codex", "SessionStart", transcript_path=log, source="compact") is None
    kept = codex_log(tmp_path / "b.jsonl", RULE)
    text = added(respond("codex", "SessionStart", transcript_path=kept, source="compact"))
    assert RULE not in text and FOUND in text


@pytest.mark.parametrize("agent", ["codex", "gemini-cli"])
def test_the_commands_that_the_release_installed_still_work_and_need_no_new_trust(agent, tmp_path):
    settings = json.loads(install(agent, "released").read_text())
    if agent == "codex":
        event = {"hook_event_name": "SessionStart", "source": "compact"}
    else:
        messages = [{"role": "user", "content": SNAPSHOT}, {"role": "model", "content": ACKNOWLEDGEMENT}]
        event = {"hook_event_name": "BeforeModel", "llm_request": {"messages": messages}}
    log = (codex_log if agent == "codex" else gemini_log)(tmp_path / "a.jsonl")
    command = settings["hooks"][event["hook_event_name"]][0]["hooks"][0]["command"]
    payload = json.dumps(event | {"transcript_path": str(log)})
    assert RULE in subprocess.check_output(command, shell=True, input=payload, text=True)
    assert json.loads(install(agent).read_text()) == settings


def test_codex_logs_the_reminder_as_no_words_of_the_user(tmp_path):
    log = codex_log(tmp_path / "a.jsonl")
    text = added(respond("codex", "SessionStart", transcript_path=log, source="compact"))
    message = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]}
    with log.open("a") as file:
        print(json.dumps({"type": "response_item", "payload": message}), file=file)
    last = read_log(log).compactions[0].after[-1]
    assert (last.text, last.voice, last.user_words) == (text, "injected", "")


def gemini_log(path, *, is_recent=True):
    def turn(name, kind, text):
        return {"id": name, "type": kind, "content": [{"text": text}]}

    old = [turn("1", "user", RULE), turn("2", "gemini", "Done.") | {"model": "gemini"}]
    new = [turn("3", "user", SNAPSHOT), turn("4", "gemini", ACKNOWLEDGEMENT)]
    rewrite = [*new, {"$patch": {"removeIds": ["1", "2"]}}] if is_recent else [{"$set": {"messages": new}}]
    return write_jsonl(path, [{"sessionId": "s", "projectHash": "p"}, *old, *rewrite])


def gemini_request(log, *texts):
    messages = [{"role": ("user", "model")[index % 2], "content": text} for index, text in enumerate(texts)]
    return respond("gemini-cli", "BeforeModel", transcript_path=log, llm_request={"messages": messages})


def test_gemini_has_the_reminder_in_each_request_and_one_notice(tmp_path):
    log = gemini_log(tmp_path / "a.jsonl")
    assert gemini_request(log, RULE, "Done.", "go on") is None
    assert respond("gemini-cli", "PreCompress", transcript_path=log, trigger="auto") is None
    first, second = (
        gemini_request(log, f"<session_context>{day}</session_context>{SNAPSHOT}", ACKNOWLEDGEMENT, "go on")
        for day in ("Monday", "Tuesday")
    )
    for reply in (first, second):
        [summary] = reply["hookSpecificOutput"]["llm_request"]["messages"]
        assert SNAPSHOT in summary["content"] and rules(summary["content"]) == [RULE]
    assert "systemMessage" in first and "systemMessage" not in second
    assert respond("gemini-cli", "BeforeAgent", transcript_path=log, prompt="go on") is None


def test_an_older_gemini_keeps_its_request_and_is_reminded_once_at_the_next_prompt(tmp_path):
    log = gemini_log(tmp_path / "a.jsonl", is_recent=False)
    assert gemini_request(log, SNAPSHOT, ACKNOWLEDGEMENT) is None
    assert rules(added(respond("gemini-cli", "BeforeAgent", transcript_path=log, prompt="go on"))) == [RULE]
    assert gemini_request(log, SNAPSHOT, ACKNOWLEDGEMENT) is None
    assert respond("gemini-cli", "BeforeAgent", transcript_path=log, prompt="go on") is None


def pi_log(tmp_path, *later):
    entries = [
        {"type": "session", "version": 3, "id": "s", "cwd": str(tmp_path)},
        {"type": "message", "id": "1", "parentId": None, "message": {"role": "user", "content": RULE}},
        {"type": "compaction", "id": "2", "parentId": "1", "summary": SNAPSHOT, "firstKeptEntryId": "2"},
    ]
    stamped = [entry | {"timestamp": "2026-03-09T14:00:00Z"} for entry in (*entries, *later)]
    return write_jsonl(tmp_path / "pi.jsonl", stamped)


PI = """
    const on = {}, branch = [{ type: "compaction" }];
    const appendEntry = (customType, data) => branch.push({ type: "custom", customType, data });
    plugin.default({ on: (event, handler) => (on[event] = handler), appendEntry });
    const getBranch = () => branch;
    const sessionManager = { getSessionId: () => "s", getSessionFile: () => "pi.jsonl", getBranch };
    const context = { sessionManager, cwd: "." };
    const preparation = { messagesToSummarize: [], turnPrefixMessages: [{}], firstKeptEntryId: "2" };
    const own = (await on.session_before_compact({ preparation }, context)) ?? null;
    await on.session_compact({ compactionEntry: { id: "2" } }, context);
    const history = [{ role: "compactionSummary" }, { role: "user" }];
    const { messages } = on.context({ messages: history }, context);
    const again = on.context({ messages }, context) ?? null;
    const entry = branch.at(-1);
    branch.push({ type: "compaction" });
    const later = on.context({ messages: history }, context) ?? null;
    console.log(JSON.stringify({ preparation, own, messages, entry, unchanged: [again, later] }));
"""


def test_pi_is_steered_and_has_the_record_after_its_summary_and_in_its_log(tmp_path):
    pi_log(tmp_path)
    result = node(install("pi"), PI)
    assert rules(result["preparation"]["turnPrefixMessages"][1]["content"][0]["text"]) == [RULE]
    _, record, _ = result["messages"]
    assert (rules(record["content"]), result["own"], result["unchanged"]) == ([RULE], None, [None, None])
    [compaction] = read_log(pi_log(tmp_path, result["entry"] | {"id": "3", "parentId": "2"})).compactions
    assert (compaction.after[-1].text, compaction.after[-1].voice) == (record["content"], "injected")


def test_pi_takes_our_handoff_as_its_summary_and_no_model_is_called(tmp_path, monkeypatch):
    pi_log(tmp_path)
    monkeypatch.setenv("COMPACTDIFF_MODEL_COMMAND", "touch called")
    compaction = node(install("pi", "replace"), PI)["own"]["compaction"]
    assert (rules(compaction["summary"]), compaction["firstKeptEntryId"]) == ([RULE], "2")
    assert not (tmp_path / "called").exists()


def test_the_extension_that_the_release_installed_in_pi_still_works(tmp_path):
    pi_log(tmp_path)
    script = """
        const on = {}, sent = [], notices = [];
        const sendMessage = (...call) => sent.push(call);
        plugin.default({ on: (event, handler) => (on[event] = handler), sendMessage });
        const sessionManager = { getSessionId: () => "s", getSessionFile: () => "pi.jsonl" };
        const ui = { notify: (text) => notices.push(text) };
        const context = { sessionManager, cwd: ".", hasUI: true, ui };
        const preparation = { messagesToSummarize: [], turnPrefixMessages: [{}] };
        await on.session_before_compact({ preparation }, context);
        await on.session_compact({ compactionEntry: { id: "2" } }, context);
        const held = on.context({ messages: [] }).messages;
        const later = on.context({ messages: held }) ?? null;
        console.log(JSON.stringify([preparation, sent, notices, held, later]));
    """
    preparation, [(message, options)], notices, [held], later = node(install("pi", "released"), script)
    assert preparation["messagesToSummarize"] == []
    assert rules(preparation["turnPrefixMessages"][1]["content"][0]["text"]) == [RULE]
    assert (rules(message["content"]), options, len(notices)) == ([RULE], {"triggerTurn": False}, 1)
    assert (held["content"], later) == (message["content"], None)


def opencode_database(home, text=SNAPSHOT):
    def row(name, number, info, *parts):
        rows = [f"INSERT INTO message VALUES ('{name}', 'ses_1', {number}, '{json.dumps(info)}');"]
        quoted = (json.dumps(part).replace("'", "''") for part in parts)
        return rows + [f"INSERT INTO part VALUES ('p{name}', '{name}', 'ses_1', '{p}');" for p in quoted]

    summary = {"role": "assistant", "summary": True, "finish": "stop", "parentID": "m2"}
    script = [
        "CREATE TABLE session (id, time_updated); INSERT INTO session VALUES ('ses_1', 1);",
        "CREATE TABLE message (id, session_id, time_created, data);",
        "CREATE TABLE part (id, message_id, session_id, data);",
        *row("m1", 1, {"role": "user"}, {"type": "text", "text": RULE}),
        *row("m2", 2, {"role": "user"}, {"type": "compaction"}),
        *row("m3", 3, summary, {"type": "text", "text": text}),
    ]
    path = home / ".local/share/opencode/opencode.db"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    run_sql(path, "\n".join(script))
    return path


OPENCODE = """
    const toasts = [], steering = { context: [] }, requests = [];
    const client = { tui: { showToast: async (toast) => toasts.push(toast) } };
    const hooks = await plugin.Compactdiff({ client, directory: "." });
    await hooks["experimental.session.compacting"]({ sessionID: "ses_1" }, steering);
    for (const _ of [1, 2]) {
        const summary = { id: "m3", sessionID: "ses_1", summary: true, finish: "stop" };
        const question = { role: "user", summary: { diffs: [] } };
        const messages = [question, summary, { id: "m4" }].map((info) => ({ info }));
        for (const _ of ["user", "project"]) {
            await hooks["experimental.chat.messages.transform"]({}, { messages });
        }
        requests.push(messages);
    }
    console.log(JSON.stringify([steering.context, requests, toasts.length]));
"""


@pytest.mark.parametrize("mode", ["amend", "released"])
def test_an_opencode_whose_summary_was_not_amended_has_the_record_in_each_request(home, mode):
    opencode_database(home)
    [steering], (first, second), toasts = node(install("opencode", mode), OPENCODE)
    assert rules(steering) == rules(first[2]["parts"][0]["text"]) == [RULE]
    assert (first[2]["info"]["role"], first[3]["info"]["id"], second, toasts) == ("user", "m4", first, 1)


OPENCODE_SUMMARISING = """
    const hooks = await plugin.Compactdiff({ client: {}, directory: "." }), session = { sessionID: "ses_1" };
    const history = () => [{ info: { role: "user", ...session }, parts: [{ type: "text", text: "Hello." }] }];
    const request = { context: [] }, shown = history(), summary = { text: "The catalogue is being moved." };
    await hooks["experimental.session.compacting"](session, request);
    await hooks["experimental.chat.messages.transform"]({}, { messages: shown });
    await hooks["experimental.text.complete"](session, summary);

    const untouched = [];
    for (const isInterrupted of [true, false]) {
        await hooks["experimental.session.compacting"](session, { context: [] });
        if (!isInterrupted) await hooks["experimental.chat.messages.transform"]({}, { messages: history() });
        const messages = history(), reply = { text: "Hi." };
        await hooks["chat.message"](session);
        await hooks["experimental.chat.messages.transform"]({}, { messages });
        await hooks["experimental.text.complete"](session, reply);
        untouched.push([messages.length, reply.text]);
    }
    console.log(JSON.stringify([summary.text, shown.length, "prompt" in request, untouched]));
"""


@pytest.mark.parametrize("mode", ["amend", "replace"])
def test_opencode_stores_the_record_with_its_summary_and_a_failed_one_changes_no_reply(home, mode):
    opencode_database(home)
    text, shown, is_prompted, untouched = node(install("opencode", mode), OPENCODE_SUMMARISING)
    assert (rules(text), untouched) == ([RULE], [[1, "Hi."]] * 2)
    assert (shown, is_prompted) == ((0, True) if mode == "replace" else (1, False))
    [compaction] = read_log(opencode_database(home, text)).compactions
    voices = [message.voice for message in compaction.after[1:]]
    assert voices == (["summary"] if mode == "replace" else ["summary", "injected"])
    assert respond("opencode", "after", session_id="ses_1", compaction="m3")["text"] == ""


def test_a_plugin_whose_python_is_gone_changes_nothing(monkeypatch):
    monkeypatch.setattr("sys.executable", "/gone/python")
    steering, requests, toasts = node(install("opencode"), OPENCODE)
    assert (steering, list(map(len, requests)), toasts) == ([], [3, 3], 0)


@pytest.fixture
def openclaw(home):
    """With a package that stands in for OpenClaw's, and calls the provider as its own compaction does."""
    package = home / ".openclaw/node_modules/openclaw"
    package.mkdir(parents=True)
    (package / "package.json").write_text('{"exports": {"./plugin-sdk/core": "./core.mjs"}}')
    delegate = "export const delegateCompactionToRuntime = () => provider.summarize({ messages: [] });"
    (package / "core.mjs").write_text(delegate)
    (home / ".openclaw/agents/main/agent").mkdir(parents=True)
    script = (FIXTURES / "openclaw/store.sql").read_text(encoding="utf-8")
    run_sql(home / ".openclaw/agents/main/agent/openclaw-agent.sqlite", script)


OPENCLAW = """
    let build, factory;
    const start = (contextEngine) => plugin.default.register({
        config: { plugins: { slots: { contextEngine } } },
        logger: { info() {} },
        on: (_, handler) => (build = handler),
        registerContextEngine: (_, given) => (factory = given),
        registerCompactionProvider: (given) => (globalThis.provider = given),
    });
    const summary = { role: "compactionSummary", timestamp: 5 }, sessionId = "catalogue";
    const history = (...times) => [summary, ...times.map((timestamp) => ({ role: "assistant", timestamp }))];
"""


def test_openclaws_engine_keeps_the_record_where_it_was_first_sent_across_restarts(openclaw):
    script = """
        const sent = [];
        for (const messages of [history(4, 6), history(4, 6, 7)]) {
            start("compactdiff");
            sent.push((await (await factory()).assemble({ sessionId, messages })).messages);
        }
        console.log(JSON.stringify([sent, build ?? null]));
    """
    (first, second), build = node(install("openclaw"), OPENCLAW + script)
    assert RULE in rules(first[-1]["content"]) and (second[:-1], build) == (first, None)


@pytest.mark.parametrize(("last", "is_added"), [(4, True), (6, False)])
def test_without_the_engine_openclaws_system_prompt_changes_at_once_or_never(openclaw, last, is_added):
    script = f"""
        start("another");
        const turn = (messages) => build({{ messages }}, {{ sessionId }});
        console.log(JSON.stringify([await turn(history({last})), await turn(history({last}, 7))]));
    """
    first, second = node(install("openclaw"), OPENCLAW + script)
    assert first == second and (RULE in str(first)) == is_added


def test_openclaws_provider_writes_a_summary_only_for_a_session_that_it_knows(openclaw):
    script = """
        start("compactdiff");
        const known = await (await factory()).compact({ sessionId });
        console.log(JSON.stringify([known, await provider.summarize({ messages: [] })]));
    """
    known, unknown = node(install("openclaw", "replace"), OPENCLAW + script)
    assert RULE in rules(known) and unknown == ""


def test_the_plugin_that_the_release_installed_in_openclaw_still_works(openclaw):
    script = """
        let build;
        plugin.default.register({ on: (_, handler) => (build = handler), logger: { info() {} } });
        const turn = (role) => build({ messages: [{ role }] }, { sessionId: "catalogue" });
        console.log(JSON.stringify([await turn("user"), await turn("compactionSummary")]));
    """
    before, after = node(install("openclaw", "released"), script)
    assert before is None and RULE in rules(after["appendSystemContext"])


@pytest.mark.parametrize(("is_rotated", "mode"), [(False, "amend"), (True, "amend"), (False, "released")])
def test_hermes_has_the_reminder_after_its_summary_in_each_protocol(home, is_rotated, mode):
    specification = importlib.util.spec_from_file_location("hermes_plugin", install("hermes", mode))
    plugin = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(plugin)
    run_sql(home / ".hermes/state.db", (FIXTURES / "hermes/state.sql").read_text(encoding="utf-8"))
    with closing(sqlite3.connect(home / ".hermes/state.db")) as database:
        query = "SELECT id FROM sessions WHERE (parent_session_id NOTNULL) = ? AND end_reason ISNULL"
        [(session_id,)] = database.execute(query, (is_rotated,))
    summary = "[CONTEXT COMPACTION] Moving the catalogue.\n--- END OF CONTEXT SUMMARY ---"
    parts = [{"type": "text", "text": summary}]
    for key, content in (("messages", summary), ("messages", parts), ("input", summary)):
        reply = plugin.put_back({key: [{"role": "user", "content": content}]}, session_id=session_id)
        assert "不要自动转换" in str(reply["request"][key][0]["content"])
    assert (
        plugin.put_back({"messages": [{"role": "tool", "content": summary}]}, session_id=session_id) is None
    )
