"""What became of each message, and which kind of compaction that makes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import compactdiff
from compactdiff.audit.alignment import align

from support import assistant, system, tool_step, user

SUMMARY = user("Summary of the conversation so far: the parser was discussed.")
TALK = [
    system("Be brief."),
    user("Fix the parser."),
    assistant("Fixed."),
    user("Now the lexer."),
    assistant("Done."),
]


def compare(before, after, **options):
    return compactdiff.diff(before, after, **options).to_dict()["compactions"][0]


def statuses(before, after):
    return [message["status"] for message in compare(before, after)["messages"]]


@given(st.integers(0, 8), st.integers(0, 3), st.integers(0, 5), st.booleans())
def test_a_window_aligns_the_same_whether_its_messages_are_shared_or_copied(dropped, copied, new, has_prompt):
    def window(numbers):
        return [compactdiff.Message("system", "Be brief.")] * has_prompt + [
            compactdiff.Message("user", chr(ord("a") + number) * 20) for number in numbers
        ]

    before, copies = window(range(12)), window(range(dropped, 12 + new))
    shared = before[has_prompt + dropped : len(before) - copied]
    after = [*copies[:has_prompt], *shared, *copies[has_prompt + len(shared) :]]
    kept = {has_prompt + at: has_prompt + dropped + at for at in range(12 - dropped)}
    assert align(before, after) == align(before, copies) == kept | ({0: 0} if has_prompt else {})


def test_repeated_messages_align_with_the_tail():
    before = [user("go on"), assistant("ok")] * 4
    assert statuses(before, [SUMMARY, *before[-2:]]) == ["dropped"] * 6 + ["kept", "kept", "added"]


def test_repeated_messages_align_with_head_and_tail():
    before = [user("go on"), assistant("ok")] * 3
    expected = ["kept"] * 2 + ["dropped"] * 2 + ["kept"] * 2 + ["added"]
    assert statuses(before, [*before[:2], SUMMARY, *before[-2:]]) == expected


def test_reissued_call_ids_are_still_kept():
    before = [user("List them."), *tool_step("a", "ls", "x.py"), *tool_step("b", "ls", "y.py")]
    after = [SUMMARY, *tool_step("fresh", "ls", "y.py")]
    assert statuses(before, after) == ["dropped"] * 3 + ["kept", "kept", "added"]


def test_a_reused_call_id_pairs_with_its_own_call():
    before = [
        user("Look."),
        *tool_step("1", "get", "first " * 50, n=1),
        *tool_step("1", "get", "second", n=2),
    ]
    after = [user("Look."), *tool_step("1", "get", "[cleared]", n=1), *tool_step("1", "get", "second", n=2)]
    compaction = compare(before, after)
    assert [m["status"] for m in compaction["messages"]] == ["kept", "kept", "shortened", "kept", "kept"]
    assert (compaction["kind"], compaction["index"]) == ("prune", None)


@pytest.mark.parametrize(
    ("old", "new", "removed", "added"),
    [
        (
            "The service listens on port 5432 in staging.",
            "The service listens on port 6543 in staging.",
            "5432",
            "6543",
        ),
        ("这个服务的日志保留三十天，然后归档。", "这个服务的日志保留七十天，然后归档。", "三", "七"),
    ],
)
def test_a_changed_message_names_its_words(old, new, removed, added):
    [message] = compare([assistant(old)], [assistant(new)])["messages"]
    assert (message["status"], message["words"]) == ("changed", [{"removed": removed, "added": added}])


def test_a_cut_message_is_shortened():
    text = "Here is the whole plan. " + "Then another step follows. " * 30
    assert statuses([assistant(text)], [assistant(text[:60] + " [truncated]")]) == ["shortened"]


@pytest.mark.parametrize(
    ("after", "kind"),
    [
        ([TALK[0], SUMMARY, *TALK[3:]], "summary"),
        ([TALK[0], assistant("The parser is fixed."), *TALK[3:]], "summary"),
        ([system("Be brief.\n\nEarlier, the parser was fixed and tested."), *TALK[3:]], "summary"),
        ([TALK[0], TALK[3], SUMMARY], "summary"),
        ([TALK[0], *TALK[3:]], "trim"),
        ([TALK[0], *TALK[3:], user("And the docs, please.")], "trim"),
        ([TALK[0]], "clear"),
        ([TALK[0], user("What is the capital of Peru?")], "clear"),
        ([], "clear"),
    ],
)
def test_kind(after, kind):
    assert compare(TALK, after)["kind"] == kind


def test_new_conversation_does_not_keep_a_rule():
    before = [user("Never touch billing.sql."), assistant("Sure."), user("Tidy up."), assistant("Tidied.")]
    compaction = compare(before, [*before[2:], user("I said: never touch billing.sql.")])
    [rule] = [fact for fact in compaction["facts"] if fact["kind"] == "rule"]
    assert rule["verdict"] == "lost"
    assert [repeat["turn"] for repeat in rule["repeats"]] == [3]
    assert "added" not in [message["status"] for message in compaction["messages"]]


@given(st.lists(st.sampled_from(["yes", "no", "go on", "继续"]), min_size=1, max_size=30), st.data())
def test_any_kept_tail_is_found(texts, data):
    before = [(user, assistant)[index % 2](text) for index, text in enumerate(texts)]
    cut = data.draw(st.integers(1, len(before)))
    assert statuses(before, [SUMMARY, *before[cut:]]) == ["dropped"] * cut + ["kept"] * (
        len(before) - cut
    ) + ["added"]


def test_state_is_diffed_as_json():
    before = {"messages": TALK, "state": {"todos": ["a", "b"], "cursor": 3, "db_password": "tr0ub4dor&3"}}
    after = {"messages": TALK[:1], "state": {"todos": ["b"], "cursor": 4, "a/b": True}}
    assert compare(before, after)["state"] == [
        {"path": "/todos/0", "status": "dropped", "before": '"a"', "after": None},
        {"path": "/cursor", "status": "changed", "before": "3", "after": "4"},
        {"path": "/db_password", "status": "dropped", "before": '"[secret]"', "after": None},
        {"path": "/a~1b", "status": "added", "before": None, "after": "true"},
    ]
