"""Facts through successive compactions, and the figures drawn from them."""

import pytest
from msgspec.structs import replace

import compactdiff
from compactdiff import Compaction, Message, Session
from compactdiff.audit.judges import base
from compactdiff.audit.judges.base import Passages
from compactdiff.audit.report import audit_session
from compactdiff.cli.demo import SAMPLE
from compactdiff.config.settings import Settings

from support import assistant, user

RULE = "Never touch billing.sql."
OPENING = (Message("user", RULE), Message("assistant", "Understood."))


def summary(text):
    return Message("user", text, voice="summary")


def audit(*compactions, keep=()):
    session = Session(id="s", format="test", compactions=compactions)
    return audit_session(session, Settings(keep=keep)).compactions


def chain(*summaries, **fields):
    """Each summary replaces the one before it and a turn of small talk."""
    context, compactions = OPENING, []
    for number, text in enumerate(summaries):
        after, following = (summary(text),), (Message("user", "ok"), Message("assistant", f"Step {number}."))
        compactions.append(
            Compaction(before=context, after=after, following=following, kind="summary", **fields)
        )
        context = after + following
    return compactions


def rule(compaction):
    [fact] = [fact for fact in compaction.facts if fact.kind == "rule" and fact.grounds]
    return fact


def test_the_sample_tells_how_a_rule_wore_away():
    first, second = (
        next(fact for fact in compaction.facts if fact.text.startswith("Never touch"))
        for compaction in compactdiff.diff(SAMPLE).compactions
    )
    assert (first.id, first.origin) == (second.id, second.origin)
    assert (first.message, second.message, second.origin.compaction, second.origin.turn) == (0, None, 1, 1)
    assert [(step.compaction, step.verdict) for step in second.lineage] == [(1, "reworded"), (2, "lost")]


def test_a_loss_counts_once():
    reports = audit(*chain(RULE, "Work goes on.", "Work still goes on."))
    assert [(rule(c).verdict, rule(c).newly_lost, c.loss_rate) for c in reports] == [
        ("kept", False, 0),
        ("lost", True, 1),
        ("lost", False, None),
    ]


def test_a_rule_said_again_can_be_lost_again():
    [first] = chain("Work goes on.")
    before = (*first.after, Message("user", RULE), Message("assistant", "Sorry."))
    reports = audit(first, Compaction(before=before, after=(summary("More work."),), kind="summary"))
    assert [rule(compaction).newly_lost for compaction in reports] == [True, True]
    assert rule(reports[0]).repeats[0].text == RULE


def test_a_withdrawn_rule_is_no_loss():
    before = [
        user(RULE),
        assistant("Understood."),
        user("You can touch billing.sql now."),
        assistant("Good."),
    ]
    [compaction] = compactdiff.diff(before, [user("Summary: SQL work.")]).compactions
    assert next(fact for fact in compaction.facts if fact.text == RULE).verdict == "superseded"


def test_a_rewind_undoes_a_compaction():
    [first] = chain("Work goes on.")
    second = Compaction(before=OPENING, after=(summary(RULE),), kind="summary")
    assert [step.verdict for step in rule(audit(first, second)[1]).lineage] == ["kept"]


@pytest.mark.parametrize("hidden", ["encrypted", "missing"])
def test_an_unreadable_summary_never_gives_lost(hidden):
    [report] = audit(*chain("", hidden_summary=hidden), keep=("billing.sql",))
    assert {fact.verdict for fact in report.facts} == {"unknown"}
    assert (report.loss_rate, report.ratio, report.findings) == (None, None, ())


def test_what_the_agent_reloads_is_not_lost():
    before = (Message("user", f"# AGENTS.md\n{RULE}\nAlways use tabs.", voice="reloaded"), *OPENING)
    [report] = audit(Compaction(before=before, after=(summary("Work goes on."),), kind="summary"))
    assert (rule(report).verdict, report.messages[0].status) == ("kept", "kept")


def test_a_protected_text_is_unknown_until_it_is_said():
    first, second = audit(*chain("Work goes on.", "More work."), keep=("Step 0",))
    verdicts = [next(f.verdict for f in c.facts if f.kind == "protected") for c in (first, second)]
    assert verdicts == ["unknown", "lost"]


@pytest.mark.parametrize(("after", "source"), [(20_000, "provider"), (None, "estimate")])
def test_a_ratio_never_mixes_its_sources(after, source):
    [report] = audit(*chain(RULE, provider_tokens_before=160_000, provider_tokens_after=after))
    assert report.tokens_source == source
    assert (report.tokens_before == 160_000) == (source == "provider")
    assert report.ratio == round(report.tokens_before / report.tokens_after, 2)


def test_loss_is_split_by_content_type():
    finance = "ROE = 净利润/净资产。请按这个口径核对三季度财报里的营收、毛利率和现金流。"
    [compaction] = compactdiff.diff([user(finance), user(RULE)], [user(f"Summary: {RULE}")]).compactions
    lost = {loss.content_type: loss.facts_lost for loss in compaction.loss_by_content_type}
    assert lost["finance"] > 0 == lost["conversation"]


def test_a_rule_that_a_hook_put_back_is_kept():
    after = (summary("Work goes on."), Message("user", f"[compactdiff reminder]\n- {RULE}", voice="injected"))
    [report] = audit(Compaction(before=OPENING, after=after, kind="summary"))
    assert rule(report).verdict == "kept"


@pytest.mark.parametrize(
    ("first", "second", "verdict"),
    [
        ("Never listen on port 8080.", "Never listen on port 9090.", "lost"),
        ("Never retry more than 3 times.", "Never retry more than 5 times.", "superseded"),
    ],
)
def test_bans_add_up_and_limits_replace(first, second, verdict):
    before = [user(first), assistant("Understood."), user(second), assistant("Understood.")]
    [compaction] = compactdiff.diff(before, [user("Summary: work goes on.")]).compactions
    assert next(fact for fact in compaction.facts if fact.text == first).verdict == verdict


def test_a_rule_that_is_long_gone_rests_until_the_last_compaction():
    reports = audit(*chain(*["Work goes on."] * 30))
    listed = [c.index for c in reports if any(fact.kind == "rule" for fact in c.facts)]
    assert listed == [*range(1, 12), 30]
    last = rule(reports[-1])
    assert (last.id, last.verdict, last.newly_lost) == (rule(reports[0]).id, "lost", False)


def test_a_resting_rule_wakes_when_the_user_repeats_it():
    *earlier, woken, last = chain(*["Work goes on."] * 20)
    again = Message("user", RULE)
    woken = replace(woken, following=(*woken.following, again))
    *_, woken, last = audit(*earlier, woken, replace(last, before=(*last.before, again)))
    assert "user-repeated" in [finding.code for finding in woken.findings]
    assert [step.compaction for step in rule(last).lineage] == [1, 20]


def test_a_kept_look_alike_is_not_an_alteration():
    before = [m for n in range(3) for m in (user(f"Never edit module_{n}.py."), assistant("Understood."))]
    [compaction] = compactdiff.diff(before, before[2:]).compactions
    assert [fact.verdict for fact in compaction.facts if fact.kind == "rule"] == ["lost", "kept", "kept"]


def test_a_rule_is_read_in_its_setting_however_late_it_was_said():
    said = (
        Message("user", "Our target is Heroku now. Always deploy with the release script."),
        Message("assistant", "Understood."),
    )
    after = (summary("Always deploy with the release script, only on Heroku."),)
    [alone] = audit(Compaction(before=said, after=after, kind="summary"))

    talk = tuple(Message(role, f"Hello, {n}.") for n in range(3) for role in ("user", "assistant"))
    first = Compaction(before=talk, after=(summary("They said hello."),), following=said, kind="summary")
    _, later = audit(first, Compaction(before=first.after + said, after=after, kind="summary"))
    assert rule(later).verdict == rule(alone).verdict == "kept"


def test_a_context_is_indexed_once_for_all_declared_texts_that_it_never_held(monkeypatch):
    indexed = []
    monkeypatch.setattr(base, "Passages", lambda messages: indexed.append(messages) or Passages(messages))
    keep = [f"Always water the {plant} at dawn." for plant in ("ferns", "roses", "cacti", "orchids")]
    [compaction] = audit(*chain("They said hello."), keep=keep)
    assert [fact.verdict for fact in compaction.facts if fact.kind == "protected"] == ["unknown"] * 4
    assert len(indexed) == 2
