"""Files and commands in the handoff, in each agent's vocabulary."""

import json
import re

import pytest
from long_chats import bulk, entry, handoff

import compactdiff
from compactdiff.engine.handoff.format import read_handoff

from support import assistant, tool_step, user

OLD = "    timeout_seconds = read_setting('timeout', 30)"
NEW = "    timeout_seconds = read_setting('timeout', 90)"
CODE = f"def connect_upstream(host, port):\n{OLD}\n    return open_socket(host, port, timeout_seconds)"
PATH = "/repo/src/net.py"
PATCH = f"*** Begin Patch\n*** Update File: src/net.py\n@@\n-{OLD}\n+{NEW}\n*** End Patch"


def numbered(separator):
    return "\n".join(f"{number}{separator}{line}" for number, line in enumerate(CODE.split("\n"), 1))


AGENTS = {
    "claude code": [
        *tool_step("1", "Read", numbered("→"), file_path=PATH),
        *tool_step("2", "Edit", "ok", file_path=PATH, old_string=OLD, new_string=NEW),
    ],
    "opencode": [
        *tool_step("1", "read", numbered(": "), filePath=PATH),
        *tool_step("2", "edit", "ok", filePath=PATH, oldString=OLD, newString=NEW),
    ],
    "pi": [
        *tool_step("1", "read", CODE, path=PATH),
        *tool_step("2", "edit", "ok", path=PATH, edits=[{"oldText": OLD, "newText": NEW}]),
    ],
    "codex": [
        *tool_step(
            "1",
            "exec_command",
            "Exit code: 0\nOutput:\n" + numbered("\t"),
            cmd=f"nl -ba {PATH} | sed -n 1,9p",
        ),
        *tool_step("2", "apply_patch", "Done", input=PATCH),
    ],
}


def worked(*steps):
    return [user("Sort it out."), *steps, assistant("That is settled."), *bulk()]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_file_is_shown_once_as_it_now_stands(agent):
    text = handoff(worked(*AGENTS[agent]), 2000)
    assert f"### {PATH} (edited)\n```\n{CODE.replace(OLD, NEW)}\n```" in text
    assert OLD not in text


def test_a_carried_excerpt_follows_a_later_edit():
    read, edit = AGENTS["pi"][:2], AGENTS["pi"][2:]
    first = compactdiff.compact(worked(*read), budget=2000).messages
    assert OLD in first[0]["content"]
    text = handoff(first + worked(*edit), 2000)
    assert CODE.replace(OLD, NEW) in text
    assert OLD not in text


def test_a_file_that_a_command_changed_is_not_shown_as_it_was():
    text = handoff(
        worked(*AGENTS["pi"][:2], *tool_step("2", "bash", "", command=f"sed -i s/30/90/ {PATH}")), 2000
    )
    assert OLD not in text
    assert f"- Edited files: {PATH}" in text


def test_only_the_latest_run_of_a_command_is_quoted():
    runs = ["2 checks of the parser have gone wrong", "all 14 checks of the parser have passed"]
    text = handoff(
        worked(*(m for run in runs for m in tool_step("1", "bash", run, command="make report"))), 2000
    )
    assert entry(text, runs[1]) == "### $ make report"
    assert runs[0] not in text


def test_names_stand_under_their_source():
    listings = ["\n".join(f"job_{kind}_{n} is idle" for n in range(300)) for kind in range(20)]
    steps = (m for n, text in enumerate(listings) for m in tool_step("1", "bash", text, command=f"jobs {n}"))
    lists = [note for note in read_handoff(handoff(worked(*steps), 2000)).notes if note.kind == "name"]
    assert lists
    assert all(note.text.startswith(f"job_{note.source.split()[-1]}_") for note in lists)


def test_todos_are_told_apart_by_their_state():
    states = {
        "Write the parser": "completed",
        "Wire up the flag": "in_progress",
        "Update the manual": "pending",
    }
    step = tool_step("1", "TodoWrite", "ok", todos=[{"content": c, "status": s} for c, s in states.items()])
    held = {note.text: note.kind for note in read_handoff(handoff(worked(*step), 2000)).notes}
    assert [held[text] for text in states] == ["finished", "doing", "todo"]


def names_of(messages):
    listed = read_handoff(handoff(messages + bulk(), 1500)).notes
    return {name for note in listed if note.kind == "name" for name in note.text.split()}


def test_half_a_word_near_an_edit_is_no_name():
    code = "\n".join(f"    row{n}_total = sum_of_everything_before(row{n}_total_so_far)" for n in range(400))
    messages = [
        user("Fix the totals."),
        *tool_step("1", "Read", code, file_path=PATH),
        *tool_step("2", "Edit", "ok", file_path=PATH, old_string="row200_total =", new_string="row200_sum ="),
    ]
    assert set() < names_of(messages) <= {*re.findall(r"\w+", code), "row200_sum"}


def test_the_keys_of_a_commands_json_are_no_names():
    output = "Fetched.\n" + "\n".join(f'{{"avatar_url": "\\u003c", "job": "build_{n}x"}}' for n in range(300))
    names = names_of([user("List the jobs."), *tool_step("1", "bash", output, command="ci jobs")])
    assert names
    assert all(name.startswith("build_") for name in names)


def test_runs_that_differ_only_in_how_much_they_show_are_one_command():
    messages = [
        user("Run the tests."),
        *tool_step("1", "bash", "3 passed", command="make report 2>&1 | tail -30"),
        *tool_step("2", "bash", "4 passed", command="make report | head -n 5"),
    ]
    assert re.findall("make report.*", handoff(messages + bulk(), 1500)) == ["make report | head -n 5"]


def test_hashes_and_like_calls_are_not_listed_in_rows():
    log = "\n".join(f"a{number}c09f1e " + "tidy up " * 30 for number in range(60))
    messages = [user("Look around."), *tool_step("log", "bash", log, command="git log")]
    for number in range(30):
        messages += tool_step(str(number), "bash", "", command=f"ping host{number % 3}.{number}")
    assert 0 < len([name for name in names_of(messages) if name.endswith("c09f1e")]) <= 4
    assert handoff(messages + bulk(), 1500).count("$ ping") <= 5


def test_a_huge_output_is_not_cut_inside_a_private_key():
    key = "-----BEGIN PRIVATE KEY-----\n" + ("Zq8vK2mX" * 8 + "\n") * 40 + "-----END PRIVATE KEY-----\n"
    step = tool_step("1", "bash", "a line\n" * 8500 + key + "a line\n" * 4100, command="show")
    assert "Zq8vK2mX" not in handoff(worked(*step), 25_000)


def test_a_long_folder_is_said_once_and_comes_back_whole():
    folder = "/home/dev/projects/warehouse"
    steps = (
        m for n in range(12) for m in tool_step("1", "Read", CODE * n, file_path=f"{folder}/part{n}/x.py")
    )
    text = handoff(worked(*steps), 2000)
    assert f"$ROOT is {folder}\n" in text
    assert all(line.startswith("- Files in hand") for line in text.split("\n")[2:] if folder in line)
    assert {f"{folder}/part{n}/x.py" for n in range(12)} <= {note.source for note in read_handoff(text).notes}


RECORDS = [
    {
        "fare": 110 + n * 13,
        "seats": {"economy": 18, "business": n},
        "remark": "on time " * 9,
        "code": f"KL{n}",
    }
    for n in range(12)
]


@pytest.mark.parametrize("budget", range(300, 900, 70))
@pytest.mark.parametrize("is_newest", [False, True])
@pytest.mark.parametrize(
    "output", [json.dumps(RECORDS), json.dumps({"rows": RECORDS}, indent=2), repr(RECORDS)]
)
def test_a_cut_never_joins_two_records(output, is_newest, budget):
    step = tool_step("1", "search_flights", output, to="Oslo")
    messages = [user("Find flights."), *step, *([] if is_newest else [assistant("Found."), user("Which?")])]
    text = "\n".join(message["content"] or "" for message in compactdiff.compact(messages, budget).messages)
    shown = [line for line in text.split("\n") if "fare" in line]
    if output not in text:
        assert shown
        assert all(json.loads(line.removeprefix("rows: ")) in RECORDS for line in shown)
