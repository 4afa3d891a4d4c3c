"""How the models' scores become verdicts, with the scores scripted; then the real models, as live tests."""

import re
from pathlib import Path

import pytest

from compactdiff.audit.judges.base import Sides
from compactdiff.audit.judges.lexical import LexicalJudge
from compactdiff.audit.judges.local import LocalReviewer
from compactdiff.audit.judging import Reviewed, choose_judge
from compactdiff.config.settings import LocalSettings, Settings
from compactdiff.context.fact import GONE, SURVIVED, Fact, Judgement
from compactdiff.context.message import Message
from compactdiff.context.text import has_chinese
from compactdiff.models.local import Entity, Inference, Neighbour

FOLLOWS, NEUTRAL, CONTRADICTS = Inference(0.95, 0.01), Inference(0.01, 0.01), Inference(0.01, 0.97)
RULE, RESTATED = "no spoilers please", "Later twists must stay hidden."


class Scripted:
    """Scores for the last sentence of the summary. A capitalised word after the first is a person."""

    def __init__(self, forward=FOLLOWS, backward=FOLLOWS, similarity=0.6):
        self.forward, self.backward, self.similarity = forward, backward, similarity
        self.asked = []

    def nearest(self, queries, texts, count):
        self.asked += queries
        self.passage = texts[-1] if texts else None
        return [[Neighbour(len(texts) - 1, self.similarity)] for _ in queries]

    def infer(self, pairs):
        return [self.forward if premise.endswith(self.passage) else self.backward for premise, _ in pairs]

    def entities(self, texts):
        names = r"(?<= )[A-Z]+[a-z]*(?: [A-Z][a-z]+)*"
        return [[Entity(name, "PER") for name in re.findall(names, text)] for text in texts]


def case(text, summary, kind="protected", said=None):
    fact = Fact(kind=kind, text=text, role="user", message=0, weight=1)
    before = [Message("user", said or text)]
    return fact, Sides(before, [Message("user", summary, voice="summary")], before)


def review(text, summary, models, earlier="lost", **options):
    fact, sides = case(text, summary, **options)
    evidence = summary if earlier in ("reworded", "altered") else None
    return LocalReviewer(models).review([(fact, Judgement(earlier, "lexical", evidence))], sides)[0]


@pytest.mark.parametrize("kind", ["protected", "rule", "decision", "todo"])
@pytest.mark.parametrize("earlier", ["lost", "unknown", "altered"])
def test_a_paraphrase_is_found(kind, earlier):
    assert review(RULE, RESTATED, Scripted(), earlier, kind=kind) == Judgement("reworded", "local", RESTATED)


@pytest.mark.parametrize(
    "models",
    [
        Scripted(NEUTRAL, NEUTRAL, similarity=0.99),
        Scripted(similarity=0.05),
        Scripted(Inference(1, 0), NEUTRAL),
        Scripted(Inference(0.05, 0), Inference(1, 0)),
        Scripted(Inference(0.5, 0.45)),
        Scripted(CONTRADICTS, NEUTRAL),
    ],
    ids=["alike only", "off topic", "narrower", "half of it", "doubted", "contradicted one way"],
)
@pytest.mark.parametrize("earlier", ["lost", "unknown"])
def test_weak_evidence_changes_nothing(models, earlier):
    judgement = review(RULE, RESTATED, models, earlier)
    assert (judgement.verdict, judgement.method) == (earlier, "lexical")


@pytest.mark.parametrize(
    ("rule", "summary", "reason"),
    [
        ("retry at most 3 times", "Retry at most 5 times.", "3 became 5"),
        ("never guess a dosage", "Try to avoid estimating doses.", "weakened"),
        ("密码至少十二位", "密码至少八位。", "became"),
        ("ask Ingrid first", "Bills need a nod from Astrid.", "Ingrid became Astrid"),
    ],
)
def test_what_the_nli_model_is_blind_to_is_still_a_change(rule, summary, reason):
    judgement = review(rule, summary, Scripted())
    assert judgement.verdict == "altered"
    assert reason in judgement.reason


def test_one_sentence_cannot_keep_several():
    assert review("No spoilers please. Stay cheerful.", RESTATED, Scripted()).verdict == "lost"


@pytest.mark.parametrize(("forward", "verdict"), [(Inference(0.5, 0), "lost"), (FOLLOWS, "reworded")])
def test_what_reads_as_a_report_needs_more_to_keep_a_rule(forward, verdict):
    assert review(RULE, "The twists were hidden yesterday.", Scripted(forward)).verdict == verdict


def test_a_heading_is_read_with_its_line():
    models = Scripted()
    premises = []
    models.infer = lambda pairs: [premises.append(premise) or NEUTRAL for premise, _ in pairs]
    review(RULE, "Never:\n- reveal the twists", models)
    assert premises[0].startswith("Never")


@pytest.mark.parametrize(
    ("kind", "verdict"), [("protected", "altered"), ("rule", "unknown"), ("todo", "reworded")]
)
def test_a_contradiction_takes_back_a_match_of_words(kind, verdict):
    models = Scripted(CONTRADICTS, CONTRADICTS)
    assert (
        review("keep the tone light", "Keep the tone grave.", models, "reworded", kind=kind).verdict
        == verdict
    )


def test_initials_are_not_another_name():
    assert (
        review("ship to the US", "Ship to the United States.", Scripted(), "reworded").verdict == "reworded"
    )


@pytest.mark.parametrize(
    ("summary", "inference", "expected"),
    [
        ("Their lawyer is Okafor.", FOLLOWS, ("reworded", "named as Okafor")),
        ("Their lawyer is Dana Reyes.", FOLLOWS, ("altered", "Ada Okafor became Dana Reyes")),
        ("Their plumber is Dana Reyes.", NEUTRAL, ("lost", None)),
        ("Their lawyer is Tom.", FOLLOWS, ("lost", None)),
    ],
)
def test_an_entity_is_followed_by_its_role(summary, inference, expected):
    said = "My lawyer is Ada Okafor. I also asked Tom."
    judgement = review("Ada Okafor", summary, Scripted(inference, inference), kind="entity", said=said)
    assert (judgement.verdict, judgement.reason) == expected


def test_only_doubtful_facts_reach_the_models_and_order_is_kept():
    texts = {"file": "src/gone.py", "rule": RULE, "value": "42 ms", "protected": RESTATED, "entity": "Ada"}
    facts = [case(text, RESTATED, kind)[0] for kind, text in texts.items()]
    models = Scripted()
    judgements = Reviewed(LocalReviewer(models)).judge(facts, case(RULE, RESTATED)[1])
    assert sorted(models.asked) == ["Ada", RULE]
    assert [judgement.verdict for judgement in judgements] == ["lost", "reworded", "lost", "kept", "lost"]


def test_an_empty_context_needs_no_model():
    fact, sides = case(RULE, "")
    assert Reviewed(LocalReviewer(None)).judge([fact], sides)[0].verdict == "lost"


def development_pairs():
    for line in (Path(__file__).parent / "fixtures/meaning_pairs.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            is_kept = line.startswith("[kept")
        elif line and not line.startswith("#"):
            yield is_kept, *case(*line.replace(" // ", "\n").split(" => "))


@pytest.fixture
def real_judge():
    return choose_judge(Settings(judge="local", local=LocalSettings(threads=1)))


@pytest.mark.live
def test_the_real_models_beat_wording_in_both_languages(real_judge):
    def rows(judge):
        return [(kept, f.text, judge.judge([f], sides)[0].verdict) for kept, f, sides in development_pairs()]

    def right(rows, chinese):
        flags = [v in (SURVIVED if kept else GONE) for kept, text, v in rows if has_chinese(text) == chinese]
        return sum(flags) / len(flags)

    local, lexical = rows(real_judge), rows(LexicalJudge())
    for chinese in (False, True):
        assert right(local, chinese) >= max(0.8, right(lexical, chinese))
    false_kept = [sum(v in SURVIVED for kept, _, v in found if not kept) for found in (local, lexical)]
    assert false_kept[0] <= false_kept[1] + 2


@pytest.mark.live
@pytest.mark.parametrize(
    ("summary", "verdict"),
    [
        ("The user's lawyer is Ms Okafor.", "reworded"),
        ("The user's lawyer is Dana Reyes.", "altered"),
        ("The user's plumber is Dana Reyes.", "lost"),
    ],
)
def test_the_real_models_follow_a_name(real_judge, summary, verdict):
    fact, sides = case("Ada Okafor", summary, "entity", "My lawyer is Ada Okafor.")
    assert real_judge.judge([fact], sides)[0].verdict == verdict
