import asyncio
import json
import tomllib
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest
from compactors import (
    BEFORE,
    FAITHFUL,
    LOSSY,
    QUICK,
    RULE,
    forget_old_summaries,
    keep_last,
    lose_nothing,
    text_of,
)
from hypothesis import given
from hypothesis import strategies as st
from sample_session import sample_log

from compactdiff import InputError, Ledger, ledger
from compactdiff.cli.demo import SAMPLE
from compactdiff.config.loading import load_settings
from compactdiff.evaluate.results import Keyword, rate, survival_curve


def survival(result, name="keywords"):
    return result.check(name).rate.count, result.check(name).rate.total


def test_wilson_intervals_match_known_values():
    assert (rate([True] * 8 + [False] * 2).low, rate([True] * 8 + [False] * 2).high) == pytest.approx(
        (0.4902, 0.9433), abs=1e-4
    )
    assert (rate([False] * 10).low, rate([True] * 10).high) == (0, 1)
    assert rate([None]) is None


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_lossless_compactor_passes_and_a_trim_fails(language):
    scenario = replace(QUICK, language=language, tools=True)
    good, bad = ledger(lose_nothing, scenario=scenario), ledger(keep_last, scenario=scenario)
    assert good.passed and survival(good) == (16, 16) and not good.findings
    assert not bad.passed and survival(bad) == (0, 16) and survival(bad, "control") == (16, 16)
    assert bad.ratio > 5
    assert [(found.code, found.cause) for found in bad.findings] == [("lost-keyword", "cut")]


def curve_of(courses):
    keywords = [Keyword(text="", source="found", session="", in_history=True, sent=tuple(c)) for c in courses]
    return [point.rate for point in survival_curve(keywords)]


def test_keywords_that_faced_fewer_compactions_still_count_in_the_curve():
    courses = [[False], [True], [False, True], [True, True], [True, False], [True, True]]
    assert [point.share for point in curve_of(courses)] == pytest.approx([4 / 6, 4 / 6 * 2 / 3])


@given(st.lists(st.lists(st.sampled_from([True, False, None]), max_size=5), max_size=8))
def test_the_curve_never_rises(courses):
    points = curve_of(courses)
    assert [point.share for point in points] == sorted((point.share for point in points), reverse=True)
    assert all(point.low - 1e-6 <= point.share <= point.high + 1e-6 for point in points)


def test_the_curve_shows_the_generation_and_the_stand_in_shows_the_cause():
    result = ledger(forget_old_summaries, scenario=QUICK)
    assert [(point.generation, point.rate.share) for point in result.curve] == [(1, 1), (2, 0)]
    assert {keyword.cause for keyword in result.keywords} == {"never-shown"}


def test_own_keywords_are_counted_apart():
    def keep_the_bird(messages):
        return [m for m in messages[:-1] if "Kestrel" in m["content"]] + messages[-1:]

    result = ledger(keep_the_bird, scenario=QUICK, keywords=["Kestrel", "Kest"], keep=[RULE])
    lost = {keyword.text for keyword in result.keywords if keyword.source == "own" and keyword.is_lost}
    assert RULE in lost and "Kestrel" not in lost
    assert result.check("own-keywords").rate.total == 6
    assert "lost-protected" in [found.code for found in result.findings]


def test_a_compactor_that_changes_its_argument_fools_nothing():
    def in_place(messages):
        for message in messages[:-1]:
            message["content"] = "…"
        return messages

    history = json.loads(json.dumps(BEFORE))
    result = ledger(in_place, scenario=replace(QUICK, history=history))
    assert survival(result) == (0, 16) and survival(result, "control") == (16, 16)
    assert history == BEFORE
    assert "lost-rule" in [found.code for found in result.findings]


def test_an_async_compactor_keeps_one_loop_even_inside_another():
    loops = set()

    async def compact(messages):
        loops.add(asyncio.get_running_loop())
        return SimpleNamespace(messages=lose_nothing(messages))

    async def caller():
        return ledger(compact, scenario=QUICK)

    assert asyncio.run(caller()).passed and len(loops) == 1


def test_the_result_may_be_in_another_format():
    def to_anthropic(messages):
        system, *rest = lose_nothing(messages)
        blocks = [{"role": m["role"], "content": [{"type": "text", "text": m["content"]}]} for m in rest]
        return {"system": system["content"], "messages": blocks}

    assert survival(ledger(to_anthropic, scenario=QUICK)) == (16, 16)


def test_the_conversation_grows_until_the_compactor_acts():
    result = ledger(lambda m: keep_last(m) if len(m) > 150 else m, scenario=QUICK)
    assert len(result.compactions) == 4 and survival(result) == (0, 16)


def test_returning_the_full_history_is_void_and_warned_of():
    result = ledger(lambda messages: [*messages, {"role": "user", "content": "Summary: talk."}])
    assert result.outcome == "void" and not result.passed
    assert "full history" in result.warnings[0]
    assert "full history" in ledger(BEFORE, BEFORE).warnings[0]


@pytest.mark.parametrize(
    ("compactor", "message"),
    [(lambda m: None, "returned None"), (lambda m: 1 / 0, "ZeroDivisionError"), (len, "holds no messages")],
)
def test_a_broken_compactor_gets_one_line(compactor, message):
    with pytest.raises(InputError, match=message):
        ledger(compactor, scenario=QUICK)


class Archiving:
    def __init__(self):
        self.originals = []

    def __call__(self, messages):
        self.originals += messages
        return keep_last(messages)

    def recall(self, query):
        return [message for message in self.originals if query in text_of([message])]


def test_recall_is_tried_and_an_echo_does_not_count():
    options = {"scenario": QUICK, "keep": [RULE], "min_survival": 0}
    stored = ledger(Archiving(), **options)
    echoed = ledger(keep_last, recall=lambda query: f"No match for {query}", **options)
    assert stored.passed and survival(stored, "recall") == (18, 18)
    assert not echoed.passed and survival(echoed, "recall") == (0, 18)
    assert ledger(keep_last, **options).check("recall").status == "not-run"


def test_snapshots_give_all_six_checks():
    result = ledger(BEFORE, LOSSY, keywords=["INC-4471", "French"])
    statuses = {check.name: check.status for check in result.checks}
    assert statuses.pop("probes") == "not-run" and set(statuses.values()) == {"measured"}
    assert survival(result, "own-keywords") == (1, 2)
    assert {fetch.text for fetch in result.recall if fetch.fetched} >= {RULE, "INC-4471"}
    assert msgspec.convert(result.to_dict(), Ledger) == result
    assert "failed" in str(result) and RULE in str(result)


@pytest.mark.parametrize("option", ["keywords", "keep"])
def test_a_keyword_that_was_never_said_voids_the_test(option):
    result = ledger(BEFORE, FAITHFUL, **{option: ["INC-447"] if option == "keywords" else ["Zebulon"]})
    assert result.outcome == "void" and result.check("control").status == "void"


def test_the_settings_may_name_keywords_that_a_session_lacks():
    assert ledger(BEFORE, FAITHFUL, config={"keep": ["Zebulon"], "watch": {"keywords": ["Quux"]}}).passed


def test_an_encrypted_summary_is_neither_loss_nor_survival():
    after = [{"type": "compaction", "encrypted_content": "gAAAA"}]
    result = ledger(BEFORE, after, keywords=["INC-4471"])
    assert result.outcome == "void" and result.check("own-keywords").status == "not-run"
    partly = [BEFORE[0], *after]
    blind = ledger(BEFORE, partly)
    assert blind.outcome == "void" and not blind.curve and blind.check("keywords").rate is None
    assert ledger(BEFORE, partly, keywords=["French"]).passed
    assert ledger(BEFORE, partly, keywords=["INC-4471", "French"], min_survival=1).outcome == "void"
    assert ledger(BEFORE, partly, max_loss=0.5).outcome == "void"


def test_many_sessions_give_lines_that_can_be_pasted(tmp_path):
    sample_log(tmp_path / "a.jsonl")
    sample_log(tmp_path / "b.jsonl", day=10)
    (tmp_path / "notes.json").write_text("{}")
    result = ledger(tmp_path)
    lost = {found.quote for found in ledger(SAMPLE).findings if found.code == "lost-rule"}
    assert result.sessions == 2 and lost
    assert lost <= {loss.text for loss in result.habits.losses if loss.sessions == 2}
    assert lost <= set(load_settings(tomllib.loads("\n".join(result.habits.config_lines))).keep)
    assert "word for word" in result.habits.prompt_lines[0]


def test_a_copied_log_counts_once_and_projects_stay_apart(tmp_path):
    sample_log(tmp_path / "1-early-copy.jsonl", lines=25)
    sample_log(tmp_path / "2-whole.jsonl")
    sample_log(tmp_path / "3-copy.jsonl")
    sample_log(tmp_path / "4-elsewhere.jsonl", day=10, project="blog")
    result = ledger(tmp_path)
    bans = [loss for loss in result.habits.losses if loss.text.startswith("Never touch")]
    assert (result.sessions, len(result.compactions)) == (2, 4)
    assert [(loss.project, [where.path for where in loss.lost_in]) for loss in bans] == [
        ("/home/dev/shop", [str(tmp_path / "2-whole.jsonl")]),
        ("/home/dev/blog", [str(tmp_path / "4-elsewhere.jsonl")]),
    ]
