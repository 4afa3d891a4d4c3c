import pytest
from monitored import FAITHFUL, FORMULA, HISTORY, LOSSY, samples, summarised
from msgspec.structs import replace

import compactdiff
from compactdiff.context.report import Finding, JudgedFact, Origin
from compactdiff.monitor.metrics import exposition
from compactdiff.monitor.observation import Observation

GAUGES = ("compaction_loss_rate", "retained_entity_ratio", "summary_quality_score")


def compaction(after=LOSSY, **changes):
    [found] = compactdiff.diff(HISTORY, after, keep=[FORMULA]).compactions
    return replace(found, **changes)


def observed(after=LOSSY, source="log", **changes):
    return Observation.of(compaction(after, **changes), source=source)


def fact(kind, verdict, **changes):
    fields = {"id": "", "text": "", "role": "user", "message": 0, "origin": Origin(), "evidence": None}
    fields |= {"method": "lexical", "newly_lost": verdict in ("lost", "altered")}
    return JudgedFact(kind=kind, verdict=verdict, **fields | changes)


def gauges(*observations):
    found = samples(exposition(observations))
    return [found.get((name, "log")) for name in GAUGES]


def test_a_faithful_summary_and_a_lossy_one():
    assert gauges(observed(FAITHFUL)) == [0, 1, 1]
    loss, entities, quality = gauges(observed(LOSSY))
    assert loss > 0.15 and entities < 0.6 and quality < 0.7


def test_entities_count_only_what_was_at_stake():
    facts = [fact("entity", "kept"), fact("name", "reworded"), fact("file", "kept"), fact("value", "altered")]
    others = [fact("name", "unknown"), fact("name", "lost", newly_lost=False), fact("rule", "lost")]
    assert observed(facts=(*facts, *others)).retained_entity_ratio == 0.75
    assert observed(facts=tuple(others)).retained_entity_ratio is None


def test_quality_is_the_mean_of_the_groups_and_falls_with_each_untruth():
    facts = (fact("rule", "kept"), fact("name", "kept"), *[fact("name", "lost")] * 3)
    in_the_tail = fact("todo", "kept", method="alignment")
    assert observed(facts=(*facts, in_the_tail), findings=()).summary_quality_score == 0.625
    findings = tuple(Finding(code="invented", severity=s, text="", remedy="") for s in ("error", "note"))
    assert observed(facts=facts, findings=findings).summary_quality_score == pytest.approx(0.5)


def test_a_refusal_scores_nothing_and_a_trim_has_no_score():
    assert observed(summarised("I'm sorry, but I can't help with that.")).summary_quality_score == 0
    assert observed([HISTORY[0], HISTORY[-1]]).summary_quality_score is None


def test_what_cannot_be_known_is_absent_and_not_left_from_before():
    hidden = observed(hidden_summary="encrypted", loss_rate=None)
    assert gauges(observed(), hidden) == gauges() == [None] * 3
    assert hidden.facts_decided == 0


def test_the_latest_goes_by_time_whatever_the_order():
    early, late = observed(time="2026-01-01T09:00:00+08:00"), observed(FAITHFUL, time="2026-01-01T02:00:00Z")
    assert gauges(late, early, observed(time="yesterday")) == [0, 1, 1]
    found = samples(exposition([late, early]))
    assert found["compaction_last_timestamp_seconds", "log"] == 1_767_232_800
    assert found["compaction_last_protected_loss_timestamp_seconds", "log"] == 1_767_229_200


def test_counts_add_up():
    one = compaction(tokens_before=1000, tokens_after=200, ratio=5, trigger="overflow")
    timed = [Observation.of(one, source="engine", duration=d, overflow_retries=2) for d in (1, 400, None)]
    found = samples(exposition(timed))
    assert found["compactions_total", "summary", "engine", "overflow"] == 3
    totals = {"tokens_before": 3000, "tokens_after": 600, "overflow_retries": 6, "protected_facts_lost": 3}
    assert {name: found[f"compaction_{name}_total", "engine"] for name in totals} == totals
    lost, decided = (found[f"compaction_facts_{name}_total", "engine"] for name in ("lost", "decided"))
    assert lost / decided == one.loss_rate
    buckets = [found["compaction_duration_seconds_bucket", le, "engine"] for le in ("0.25", "1.0", "+Inf")]
    assert (buckets, found["compaction_duration_seconds_sum", "engine"]) == ([0, 1, 2], 401)
    assert found["compaction_ratio_sum", "engine"] == 15


def test_odd_words_never_become_labels():
    odd = observed(source="/home/someone", trigger="session 12", kind='x"y')
    found = samples(exposition([odd]))
    assert found["compactions_total", "other", "other", "other"] == 1
    assert {key[-1] for key in found} == {"other"}
