import json

import pytest
from stored_samples import said

from compactdiff import InputError, Message, ToolCall

ORIGINALS = {
    "rule": said("Never run the migrations on production."),
    "table": Message("assistant", "The table is documents_v2, read by getUserById and parseHTTPResponse."),
    "chinese": said("数据库迁移之前必须先备份，ROE公式的分母是净资产"),
    "commit": Message(
        "tool", "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 for order ORD48213", call_id="1"
    ),
    "call": Message("assistant", calls=(ToolCall("1", "bash", '{"command": "cat src/app/config.py"}'),)),
    "syntax": said('a NEAR(b c) OR "d" -e* & !f:* => 100%'),
    "json": Message("tool", json.dumps({"note": "first\nwombat 杭州西湖"}) + r" C:\team\notebook"),
    "accents": said("Le CAFÉ de Zoë"),
}
QUERIES = {
    "rule": ["migration", "PRODUCTION migrations", "rule about production migrations"],
    "table": ["documents_v2", "v2", "getuserbyid", "UserById", "response", "HTTP"],
    "chinese": ["迁移", "备份", "产", "净资产 分母", "roe", "ROE公式"],
    "commit": ["9fceb02", "9fceb02d0ae598e95dc970b74767f19372d61af8", "48213"],
    "call": ["app/config.py", "bash"],
    "syntax": ["NEAR(b c)", '"d"', "-e*", "!f:*", "=>", "%"],
    "json": ["wombat", "西湖", "notebook", "\\"],
    "accents": ["café", "ZOË"],
    None: ["zeppelin", "the zeppelin hangar", "火车", "'); DROP TABLE_X --", "*zzz", "\0", "__"],
}


def found(store, query, **options):
    return [match.original.message.full_text for match in store.search(query, "c", **options)]


def test_finds_words_parts_of_names_and_chinese_and_takes_no_query_for_syntax(store):
    store.save("c", list(ORIGINALS.values()))
    expected = {
        query: [ORIGINALS[name].full_text] if name else [] for name in QUERIES for query in QUERIES[name]
    }
    assert {query: found(store, query) for query in expected} == expected


def test_the_users_words_come_first_among_equals_then_the_newest(store):
    store.save("c", [said("use pnpm, first"), said("use pnpm, second")])
    store.save(
        "c", [Message("user", "use pnpm, summary", voice="summary"), Message("assistant", "use pnpm, mine")]
    )
    store.save("c", [Message("tool", f"use pnpm, {number}") for number in range(2_500)])
    endings = [text.rpartition(" ")[2] for text in found(store, "use pnpm", top=4)]
    assert endings == ["second", "first", "mine", "2499"]


def test_a_rare_word_outweighs_common_ones(store):
    store.save("c", [said(f"run the test {number}") for number in range(50)] + [Message("tool", "flaky")])
    assert found(store, "the flaky test") == ["flaky"]


def test_finds_the_last_word_of_a_message_with_very_many(store):
    text = " ".join(f"{number:x}abcdefghijklmnop" for number in range(60_000)) + " needle " + "x" * 5_000
    store.save("c", [said(text)])
    [match] = store.search("needle", "c")
    assert "needle" in match.passage and len(match.passage) < 600 and match.start > len(text) - 6_000


def test_a_blank_query_is_refused(store):
    with pytest.raises(InputError, match="blank"):
        store.search(" ")


def test_finds_other_forms_of_a_word_through_the_index(store):
    forms = {
        "painting": "I painted it",
        "studies": "a study",
        "hope": "still hoping",
        "possible": "a possibility",
    }
    store.save("c", list(map(said, forms.values())))
    assert {query: found(store, query)[0] for query in forms} == forms


def test_a_turn_gains_from_its_neighbours_in_its_own_conversation_alone(store):
    filler = [Message("assistant", f"step {number}") for number in range(6)]
    store.save("c", [Message("assistant", "And for staging?")])
    store.save("other", [said("nothing"), said("staging")])
    store.save("c", [said("port 6543"), *filler, said("port 5432")])
    assert [text for text in found(store, "staging port") if "port" in text] == ["port 6543", "port 5432"]


def test_an_earlier_recall_does_not_hide_what_it_looked_for(store):
    query = "which city did I move to"
    call = ToolCall("1", "mcp__compactdiff__recall", json.dumps({"query": query}))
    store.save("c", [said("I moved, and the city is Lyon."), Message("assistant", calls=(call,))])
    assert found(store, query)[0] == "I moved, and the city is Lyon."


def test_a_repeat_is_given_once_in_each_conversation(store):
    for name in ("c", "other"):
        store.save(name, [Message("tool", "disk full", call_id=call) for call in "12"])
    assert sorted(match.original.conversation for match in store.search("disk")) == ["c", "other"]
