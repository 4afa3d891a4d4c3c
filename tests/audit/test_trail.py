"""One trail, whether a session comes whole or a compaction at a time; and what others add to it."""

import json
import sys
from pathlib import Path

import msgspec
import pytest

import compactdiff
from compactdiff import Compaction, Message, Session
from compactdiff.audit import findings
from compactdiff.audit.case import Opinion, Told, finding
from compactdiff.audit.judges.base import Passages
from compactdiff.audit.judges.lexical import LexicalJudge
from compactdiff.audit.report import audit_session
from compactdiff.audit.trail import Trail
from compactdiff.config.settings import Settings
from compactdiff.context.fact import Judgement
from compactdiff.context.report import Finding
from compactdiff.integrations.watching.strand import Lineage

from support import assistant, user

RULE, REMARK = "Never touch billing.sql.", "I'd rather leave refunds out until the rest works"
WINDOWS = [
    ([RULE, REMARK, "ok"], f"Summary: {RULE} {REMARK}."),
    (["import the supplier prices"], f"Summary: {RULE} Supplier prices are imported."),
    (
        ["Always round margins to cents.", "email weekly stock reports"],
        "Summary: stock reports go out weekly by email.",
    ),
    (["You can touch billing.sql now."], "Summary: work goes on."),
]


def compactions(windows=WINDOWS):
    context = ()
    for said, summary in windows:
        before = (
            *context,
            *(m for text in said for m in (Message("user", text), Message("assistant", "Right."))),
        )
        context = (Message("user", summary, voice="summary"),)
        yield Compaction(before=before, after=context, kind="summary")


def whole(settings=None):
    session = Session(id="s", format="test", compactions=tuple(compactions()))
    return audit_session(session, settings or Settings()).compactions


def one_at_a_time(settings=None):
    """The trail is stored and read back between any two."""
    trail, reports = Trail(), []
    for compaction in compactions():
        session = Session(id="s", format="test", compactions=(compaction,))
        reports += audit_session(session, settings or Settings(), trail=trail).compactions
        trail = msgspec.json.decode(msgspec.json.encode(trail), type=Trail)
    return reports


def outline(compaction):
    said = (fact for fact in compaction.facts if fact.is_instruction)
    facts = {(f.id, f.text, f.verdict, f.newly_lost, f.weight, f.origin, f.lineage) for f in said}
    return compaction.index, compaction.lost_turns, facts, compaction.findings


def test_a_live_conversation_is_judged_as_its_log_would_be():
    settings = Settings(keep=("supplier prices",))
    assert list(map(outline, one_at_a_time(settings))) == list(map(outline, whole(settings)))


def test_the_turns_that_are_gone():
    assert [c.lost_turns for c in whole()] == [(), ((2, 3),), ((1, 5),), ((1, 7),)]


def test_a_sliding_window_does_not_look_at_every_old_turn_again(monkeypatch):
    looks, share_of = [], Passages.share_of
    monkeypatch.setattr(Passages, "share_of", lambda *given: looks.append(1) or share_of(*given))
    talk = [Message("user", f"the stock report shows shelf {number}") for number in range(120)]
    slides = [Compaction(before=(*talk[at : at + 3],), after=(*talk[at + 1 : at + 3],)) for at in range(118)]
    Trail().follow(slides, Settings())
    assert len(slides) <= len(looks) < 25 * len(slides)


def test_a_guess_weighs_less_once_its_loss_is_old_news():
    _, new, old, _ = (next(fact for fact in c.facts if fact.text == REMARK) for c in whole())
    assert new.newly_lost and new.weight == new.chance == old.chance > 2 * old.weight


def test_an_id_goes_with_the_words():
    def ids(*said):
        [compaction] = compactdiff.diff(
            [*map(user, said), assistant("Right.")], [user("Summary: work.")]
        ).compactions
        return {fact.text: fact.id for fact in compaction.facts}

    assert ids(RULE)[RULE] == ids("hello there", REMARK, RULE)[RULE] != ids(REMARK)[REMARK]


def test_a_trail_that_the_first_release_stored_goes_on():
    stored = json.loads((Path(__file__).parent / "fixtures/lineage-1.json").read_text(encoding="utf-8"))
    session = Session(id="s", format="test", compactions=tuple(compactions())[2:3])
    [compaction] = audit_session(session, Settings(), trail=msgspec.convert(stored, Lineage)).compactions
    [lost] = [fact for fact in compaction.facts if fact.text == RULE]
    assert (compaction.index, lost.origin.turn, lost.newly_lost) == (3, 1, True)
    assert ("lost-rule", RULE) in [(found.code, found.quote) for found in compaction.findings]


def test_a_compactor_reports_each_rule_that_leaves_its_view_also_after_a_restart():
    rules = [f"Never edit {name}_{n}.cfg." for n in range(10) for name in ("red", "green", "blue", "grey")]
    history = []
    for number, rule in enumerate(rules):
        compactor = compactdiff.Compactor(1200, conversation="paint")
        history += [
            user(rule),
            assistant(f"Wall {number} is painted, and it has dried well. " * 6),
            user("go on"),
        ]
        view = compactor.prepare(history)
        history.append(assistant("Done."))
    absent = {rule for rule in rules if rule not in json.dumps(view)}
    reported = [
        f.quote for c in compactor.report().compactions for f in c.findings if f.code.endswith("-rule")
    ]
    assert absent and sorted(reported) == sorted(absent)


class Attentive(LexicalJudge):
    """Stands in for a model. It finds the remark in force, and nothing else."""

    name = "attentive"

    def __init__(self, settings):
        pass

    def read(self, case):
        said = [(case.history.turn(m), m.text) for m in case.originals if m.role == "user"]
        assert said[:2] == [(1, RULE), (2, REMARK)]
        if case.crossing.index == 4:
            return None
        source = next(message for message in case.originals if message.text == REMARK)
        is_kept = any("refunds" in message.text for message in case.after)
        judgement = Judgement("kept" if is_kept else "lost", self.name)
        told = Told(text="leave refunds out", message=source, judgement=judgement, kind="decision")
        return Opinion(self.name, [told], [finding("summary-clash", "It says two things.")])


def check_length(case):
    yield Finding(code="terse", severity="note", text=f"{len(case.crossing.summary)} characters.", remedy="")


def check_nothing(case):
    raise RuntimeError("out of order")


@pytest.fixture
def installed(monkeypatch, tmp_path):
    (tmp_path / "added-1.dist-info").mkdir()
    (tmp_path / "added-1.dist-info/entry_points.txt").write_text(
        "[compactdiff.judges]\nattentive = added:Attentive\n"
        "[compactdiff.findings]\nlength = added:check_length\nbroken = added:check_nothing\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "added", sys.modules[__name__])
    findings._added_checks.cache_clear()
    yield
    findings._added_checks.cache_clear()


@pytest.mark.parametrize("audit", [whole, one_at_a_time])
def test_a_readers_statements_replace_the_guesses_and_are_carried_on(installed, audit):
    reports = audit(Settings(judge="attentive"))
    read = [next(fact for fact in c.facts if fact.text == "leave refunds out") for c in reports]
    assert [(fact.verdict, fact.newly_lost) for fact in read] == [
        ("kept", False),
        ("lost", True),
        *[("lost", False)] * 2,
    ]
    assert {(fact.id, fact.grounds, fact.origin.turn) for fact in read} == {(read[0].id, "read", 2)}
    assert [c.reader for c in reports] == ["attentive"] * 3 + [None]
    assert REMARK not in [fact.text for fact in reports[1].facts]
    raised = {(found.code, found.fact) for found in reports[1].findings}
    assert raised >= {("lost-rule", read[0].id), ("summary-clash", None)}
    assert ("lost-rule", RULE) in [(found.code, found.quote) for found in reports[2].findings]


def test_a_package_adds_a_finding_and_a_broken_one_costs_a_warning(installed, caplog):
    assert "terse" in [found.code for found in whole()[0].findings]
    assert "'broken' failed (out of order)" in caplog.text


def test_a_judge_is_chosen_by_the_name_that_its_package_gives(installed):
    before, after = (list(side) for side in (next(compactions()).before, next(compactions()).after))
    assert compactdiff.diff(before, after, config={"judge": "attentive"}).compactions[0].reader == "attentive"
    with pytest.raises(compactdiff.InputError, match="did you mean 'attentive'"):
        compactdiff.diff(before, after, config={"judge": "atentive"})
