from dataclasses import replace

import pytest
from compactors import BEFORE, FAITHFUL, LOSSY, QUICK, keep_last, lose_nothing, summarised

from compactdiff import InputError, ledger
from compactdiff.evaluate.gate import save_baseline

from support import ROOT

AS_WARNING = {"findings": {"lost-rule": "warning"}}


@pytest.mark.parametrize(
    ("options", "passes"),
    [
        ({}, False),
        ({"fail_on": "never"}, True),
        ({"fail_on": "empty-summary, broken-tool-pair"}, True),
        ({"fail_on": ["empty-summary", "lost-rule"]}, False),
        ({"config": AS_WARNING}, True),
        ({"config": AS_WARNING, "fail_on": "warning"}, False),
        ({"config": AS_WARNING, "fail_on": "note"}, False),
        ({"max_loss": 0.5}, True),
        ({"max_loss": 0.49}, False),
        ({"max_loss": 0.5, "fail_on": "error"}, False),
        ({"config": {"gate": {"max_loss": 0.5}}}, True),
        ({"config": {"gate": {"max_loss": 0.5}}, "max_loss": 0}, False),
        ({"keywords": ["French", "INC-4471"], "max_loss": 1}, False),
        ({"keywords": ["French", "INC-4471"], "max_loss": 1, "min_survival": 0.5}, True),
        ({"keywords": ["French", "INC-4471"], "max_loss": 1, "min_survival": 0.6}, False),
    ],
)
def test_one_of_two_rules_lost(options, passes):
    assert ledger(BEFORE, LOSSY, **options).outcome == ("passed" if passes else "failed")


def test_nothing_lost_passes_the_strictest_gate():
    assert ledger(BEFORE, FAITHFUL, max_loss=0, min_survival=1).passed


@pytest.mark.parametrize(
    ("options", "message"), [({"fail_on": "lost-rules"}, "did you mean"), ({"max_loss": 15}, "from 0 to 1")]
)
def test_bad_thresholds_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        ledger(BEFORE, LOSSY, **options)


@pytest.fixture
def saved(tmp_path):
    def save(result):
        save_baseline(result, tmp_path / "baseline.json")
        return tmp_path / "baseline.json"

    return save


def test_a_baseline_accepts_the_known_and_fails_on_the_new(saved):
    baseline = saved(ledger(BEFORE, LOSSY))
    assert ledger(BEFORE, LOSSY, baseline=baseline).passed
    assert ledger(BEFORE, FAITHFUL, baseline=baseline).passed
    worse = ledger(BEFORE, summarised("The export reads every row twice."), baseline=baseline)
    assert [found.quote for found in worse.findings if found.fails] == ["Always answer in French."]
    assert any("loss rate" in reason for reason in worse.reasons)


def test_a_baseline_that_the_first_release_saved_still_holds():
    baseline = ROOT / "tests/fixtures/baseline.v1.json"
    assert not ledger(BEFORE, LOSSY).passed and ledger(BEFORE, LOSSY, baseline=baseline).passed
    assert not ledger(BEFORE, summarised("The export reads every row twice."), baseline=baseline).passed


def test_a_finding_that_grew_more_severe_is_new(saved):
    assert not ledger(BEFORE, LOSSY, baseline=saved(ledger(BEFORE, LOSSY, config=AS_WARNING))).passed


def test_a_compactor_regresses_by_its_survival(saved):
    def keep_half(messages):
        return [*messages[: len(messages) // 3], messages[-1]]

    once = replace(QUICK, generations=1)
    baseline = saved(ledger(keep_half, scenario=once))
    assert ledger(keep_half, scenario=once, baseline=baseline).passed
    assert ledger(lose_nothing, scenario=once, baseline=baseline).passed
    assert "down from" in ledger(keep_last, scenario=once, baseline=baseline).reasons[0]
    with pytest.raises(InputError, match="cannot share"):
        ledger(BEFORE, LOSSY, baseline=baseline)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\xff[", "not a baseline"),
        (b'{"schema": 1}', "not a baseline"),
        (b'{"kind": "compactdiff-baseline", "schema": 2}', "another version"),
    ],
)
def test_a_bad_baseline_gets_one_line(tmp_path, content, message):
    (tmp_path / "b.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        ledger(BEFORE, LOSSY, baseline=tmp_path / "b.json")
