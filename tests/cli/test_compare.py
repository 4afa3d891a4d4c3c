import json

import pytest
from long_talks import conversation, work
from mock_model import MockModel

from compactdiff import Message, ToolCall
from compactdiff.cli import main
from compactdiff.context.tokens import count_text
from compactdiff.engine.job import Meter
from compactdiff.evaluate.compare import Hindsight, Prices, Spent, Survival, cost

from support import ROOT, assistant, shared, tool_step, user

SAMPLE = ROOT / "src" / "compactdiff" / "cli" / "sample-session.jsonl"


@pytest.fixture
def compare(capsys):
    def outcomes(*arguments):
        assert main(["compare", "--format", "json", *map(str, arguments)]) == 0
        found = json.loads(capsys.readouterr().out)
        return found, {(row["name"], row["uses_model"]): row for row in found["outcomes"]}

    return outcomes


@pytest.fixture
def talk(tmp_path):
    """Never compacted. Its last call needs a name from its middle."""
    messages = conversation(user("The table is invoices_v2."), assistant("Noted that."), turns=30)
    messages += [*work(40, 42), *tool_step("last", "sql", "ok", query="select * from invoices_v2")]
    path = tmp_path / "talk.json"
    path.write_text(json.dumps(messages))
    return path


def test_the_agents_own_result_stands_beside_the_strategies(compare, capsys):
    found, rows = compare(SAMPLE)
    assert rows["claude-code", True]["source"] == "agent"
    assert rows["claude-code", True]["sentences"]["kept"] < rows["default", False]["sentences"]["kept"]
    assert all(row["tokens"] <= found["budget"] for row in rows.values() if row["source"] == "strategy")
    main(["compare", str(SAMPLE)])
    assert "Claude Code itself" in capsys.readouterr().out


def test_strategies_are_ranked_by_what_a_successor_needs_and_the_best_is_named(compare, talk, capsys):
    options = [talk, "--budget", 1500, "--strategy", "clear", "--strategy", "trim", "--strategy", "default"]
    found, rows = compare(*options)
    assert [row["name"] for row in found["outcomes"]] == ["no compaction", "default", "trim", "clear"]
    shares = [rows["trim", False][measure] for measure in ("names", "sentences", "answers")]
    assert rows["trim", False]["score"] == pytest.approx(
        sum(s["kept"] / s["total"] for s in shares) / 3, 0.01
    )
    assert found["best"] == "default"
    main(["compare", *map(str, options)])
    assert "The best strategy is default" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("answer", "reworded"),
    [
        (
            "The cache misses because its keys hold a timestamp.",
            "- Cause of cache misses: timestamps in keys",
        ),
        ("缓存失效是因为键里带了时间戳。", "原因：键里带时间戳，导致缓存失效"),
    ],
)
def test_an_answer_counts_in_other_words_but_not_when_scattered(answer, reworded):
    aside = Message("assistant", "Let me read the configuration files first.")
    hindsight = Hindsight([Message("user", "Why?"), aside, Message("assistant", answer)], [])
    scattered = "\n".join(answer.split() if " " in answer else answer)
    assert hindsight.answers([Message("user", reworded)]) == Survival(kept=1, total=1)
    assert hindsight.answers([Message("user", scattered)]) == Survival(kept=0, total=1)


def test_without_a_compaction_the_end_of_the_session_shows_what_was_needed(compare, talk):
    found, rows = compare(talk, "--budget", 1500, "--strategy", "default", "--strategy", "trim")
    assert found["compaction"] is None
    assert rows["default", False]["names"] == {"kept": 1, "total": 1}
    assert rows["trim", False]["names"] == {"kept": 0, "total": 1}


def test_a_model_is_called_only_on_request_and_its_tokens_are_priced(compare, talk, monkeypatch):
    with MockModel("Every ledger adds up.") as mock:
        for name, value in mock.environment().items():
            monkeypatch.setenv(name, value)
        compare(talk)
        assert mock.requests == []
        _, rows = compare(talk, "--use-model", "--strategy", "default")
    prompt = count_text(mock.requests[0].prompt) * 3 / 1e6
    assert rows["default", True]["cost"]["total"] > rows["default", False]["cost"]["total"] + 0.9 * prompt
    assert rows["summary", True]["notes"] == []


def test_prices_can_be_set(compare):
    found, rows = compare(SAMPLE, "--strategy", "trim", "--price", 10, "--cache-read", 0.5, "--requests", 4)
    assert rows["no compaction", False]["cost"]["total"] == pytest.approx(
        found["tokens"] * 4 * 0.5 * 10 / 1e6
    )


def test_a_budget_that_cannot_be_met_is_a_note_on_its_row(compare, talk):
    found, rows = compare(talk, "--budget", 5, "--strategy", "trim")
    row = rows["trim", False]
    assert row["tokens"] is found["best"] is None
    assert "cannot fit" in row["notes"][0]


def test_an_encrypted_summary_is_not_scored(compare):
    row = compare(shared("data/logs/codex/codex-scripted-encrypted.jsonl"), "--strategy", "clear")[1][
        "codex", True
    ]
    assert row["names"] is None
    assert "encrypted" in row["notes"][0]


def test_only_what_changed_is_written_to_the_cache_again():
    prompt, old, new = Message("system", "s" * 996), Message("user", "o" * 1996), Message("user", "n" * 996)
    priced = cost([prompt, old], [prompt, new], Spent(), Prices(input=1), 10, Meter(len))
    assert priced.total == pytest.approx((1000 * 0.1 + 1000 * 1.25 + 9 * 2000 * 0.1) / 1e6)
    assert priced.pays_back_after == 12


def test_a_name_that_was_shown_again_before_its_use_was_not_needed():
    def call(arguments):
        return Message("assistant", calls=(ToolCall("1", "run", json.dumps(arguments)),))

    before = [Message("tool", "file_path: setup.go, userId, retry_limit and plain words")]
    later = [
        Message("tool", "userId"),
        call({"file_path": "cmd/setup.go", "text": "userId\nretry_limit words"}),
    ]
    assert Hindsight(before, later).names([Message("user", "see setup.go")]) == Survival(kept=1, total=2)
