import copy
import random
import re
import runpy
from itertools import pairwise
from pydoc_data.topics import topics

import pytest
from long_talks import REQUEST, RULE, Scripted, chinese_conversation, conversation, size_of, text_of, work

from compactdiff import BaseCompactor, InputError, Store, compact
from compactdiff.context.validity import broken_pairs
from compactdiff.formats.snapshots import parse_snapshot
from compactdiff.plugins import load_plugins

from support import ROOT, assistant, tool_step, user

BUILT_IN = ["default", "clear", "trim", "prune", "summary", "importance", "hierarchical"]
EXAMPLE = ROOT / "examples" / "legal_compactor.py"
WORDS = sorted(set(re.findall("[a-z]{4,}", " ".join(topics.values()))))
TRUE = "Every ledger read so far adds up."


def test_the_built_in_strategies_register_as_plug_ins():
    assert set(load_plugins("strategies")) >= {*BUILT_IN, "importance-local", "summary-local"}


@pytest.mark.parametrize("budget", [200, 700, 2500])
@pytest.mark.parametrize("strategy", BUILT_IN)
def test_every_strategy_fits_is_valid_and_keeps_the_request_and_what_is_protected(strategy, budget):
    messages = conversation(user("We use ROE = profit/equity here."), assistant("Fine."))
    messages += tool_step("last", "profile", "the join takes 9 s")
    untouched = copy.deepcopy(messages)
    result = compact(
        messages, budget, strategy=strategy, summarizer=Scripted(TRUE), keep=["ROE = profit/equity"]
    )
    assert messages == untouched
    assert size_of(result.messages) <= budget
    assert not list(broken_pairs(parse_snapshot(result.messages).messages))
    assert result.messages[0] == messages[0]
    assert result.messages[-3:] == messages[-3:]
    assert "ROE = profit/equity" in text_of(result.messages)


def test_clear_keeps_only_the_system_prompt_and_the_request():
    messages = conversation()
    assert compact(messages, 2000, strategy="clear").messages == [messages[0], user(REQUEST)]


def test_trim_keeps_the_newest_turns_as_they_were():
    messages = conversation()
    _, *kept = compact(messages, 2000, strategy="trim").messages
    assert kept == messages[-len(kept) :]
    assert kept[0]["role"] == "user"
    assert size_of(kept) > 1400


def test_prune_clears_the_oldest_results_and_drops_no_message():
    messages = conversation()
    pruned = compact(messages, 2000, strategy="prune").messages
    changed = [old for old, new in zip(messages, pruned, strict=True) if old != new]
    results = [message for message in messages if message["role"] == "tool"]
    assert 0 < len(changed) < len(results)
    assert changed == results[: len(changed)]


def test_summary_quotes_nothing_and_needs_a_model():
    text = text_of(compact(conversation(), 1500, strategy="summary", summarizer=Scripted(TRUE)).messages)
    assert TRUE in text
    assert "ledger_0" not in text
    assert RULE not in text
    with pytest.raises(InputError, match="needs a model"):
        compact(conversation(), 1500, strategy="summary")


def with_a_finding(finding):
    """It is the oldest of several, so only its bearing on the request can keep it."""
    others = [
        "Two suppliers share one bank account, which looks like a typing mistake.",
        "March has a refund that nobody signed, for a chair that never arrived.",
        "Petty cash was counted on a Sunday, when our office stayed closed.",
        "One invoice quotes euros although its contract names Swiss francs.",
        "A retired clerk still appears among those who may approve payments.",
        "Rent rose twice during autumn without any letter from our landlord.",
    ]
    turns = [message for said in (finding, *others) for message in (user("Anything odd?"), assistant(said))]
    return conversation(*turns, turns=60)


def test_importance_keeps_rules_and_what_bears_on_the_request_and_leaves_no_turn_unanswered():
    finding = "The export is slow because each row is written and flushed by itself, one after another."
    messages = with_a_finding(finding)
    kept = compact(messages, 300, strategy="importance").messages
    assert user(RULE) in kept
    assert assistant(finding) in kept
    assert all(a["role"] == "assistant" for a, b in pairwise(kept[1:]) if b["role"] == "user")
    unrelated = [*messages[:-1], user("Who wrote the manual?")]
    assert assistant(finding) not in compact(unrelated, 300, strategy="importance").messages


def test_hierarchical_has_three_levels():
    messages = conversation(turns=20)
    result = compact(messages, 3000, strategy="hierarchical")
    text = text_of(result.messages)
    assert result.messages[-9:] == messages[-9:]
    assert "Ledger 14 adds up" in text
    assert "Look at ledger 2 and" in text
    assert "Ledger 2 adds up" not in text
    assert RULE in text


def contract_review():
    filler = ["Recital: " + " ".join(random.Random(n).sample(WORDS, 12)) + "." for n in range(80)]
    terms = [
        "“Deliverables” means the reports that are listed in the schedule.",
        "The Supplier shall hand over the Deliverables within thirty days.",
        "乙方不得将本合同转让给第三方。",
    ]
    contract = "\n".join([*filler[:40], *terms, *filler[40:]])
    return [
        user("Read out the contract."),
        assistant(contract),
        *work(0, 6),
        user("Any risks?"),
    ], terms


def test_the_worked_example_keeps_definitions_and_obligations_that_the_default_drops():
    messages, terms = contract_review()
    legal = runpy.run_path(str(EXAMPLE))["LegalCompactor"]()
    for strategy in (legal, f"{EXAMPLE}:LegalCompactor"):
        assert all(term in text_of(compact(messages, 700, strategy=strategy).messages) for term in terms)
    assert not all(term in text_of(compact(messages, 700).messages) for term in terms)


def test_what_a_subclass_returns_is_repaired():
    class Careless(BaseCompactor):
        def shrink(self, job):
            return [message for message in job.messages if not message.calls][3:]

    result = compact(conversation(), 300, strategy=Careless(), keep=[RULE])
    assert all(message["role"] != "tool" for message in result.messages)
    assert RULE in text_of(result.messages)
    assert size_of(result.messages) <= 300


@pytest.mark.parametrize(
    ("strategy", "advice"),
    [
        ("trimm", "did you mean 'trim'"),
        ("missing.py:Mine", "cannot load"),
        ("json:JSONDecoder", "subclass"),
        (BaseCompactor, "an instance"),
    ],
)
def test_a_wrong_strategy_gets_advice(strategy, advice):
    with pytest.raises(InputError, match=advice):
        compact(conversation(), 300, strategy=strategy)


def test_only_named_settings_may_load_a_class_or_set_the_prompt(tmp_path, monkeypatch, caplog):
    project = tmp_path / "project"
    project.mkdir()
    ran = tmp_path / "ran"
    (project / "mine.py").write_text(
        f"from compactdiff import BaseCompactor\nopen({str(ran)!r}, 'w').close()\n"
    )
    settings = project / "compactdiff.toml"
    settings.write_text('[compact]\nstrategy = "mine.py:BaseCompactor"\nprompt = "Say PLUM."\n')
    model = Scripted(TRUE)

    monkeypatch.chdir(project)
    compact(conversation(), 1500, summarizer=model)
    assert not ran.exists()
    assert "PLUM" not in model.prompts[-1]
    assert "ignored compact.strategy" in caplog.text

    monkeypatch.chdir(tmp_path)
    compact(conversation(), 1500, summarizer=model, config=settings)
    assert ran.exists()
    assert "PLUM" in model.prompts[-1]


def test_conversations_that_open_alike_are_stored_apart(tmp_path):
    path = tmp_path / "store.db"
    for secret in ("plums", "pears"):
        compact(conversation(user(f"I like {secret}."), assistant("Good.")), 500, store=path)
    with Store(path) as store:
        names = [stored.id for stored in store.conversations()]
        assert sorted(bool(store.search("plums", name)) for name in names) == [False, True]


@pytest.mark.parametrize("argument", [{"store": True}, {"summarizer": "gpt"}, {"focus": ["a"]}])
def test_a_wrong_argument_is_named(argument):
    with pytest.raises(InputError, match=next(iter(argument))):
        compact(conversation(), 500, **argument)


@pytest.mark.live
def test_embeddings_match_a_finding_to_a_request_in_another_language():
    finding = "The export is slow because each row is written and flushed by itself, one after another."
    messages = [*with_a_finding(finding)[:-1], user("导出为什么这么慢？")]
    assert assistant(finding) in compact(messages, 300, strategy="importance-local").messages
    assert assistant(finding) not in compact(messages, 300, strategy="importance").messages


@pytest.mark.live
def test_t5_writes_a_narrative_and_declines_chinese():
    report = (
        "The export is slow because each row is written to the database by itself. I changed the writer so "
        "that it sends the rows in batches. The export now finishes in seconds instead of minutes."
    )
    result = compact(
        conversation(user("And the writer?"), assistant(report), turns=4), 1200, strategy="summary-local"
    )
    told = [line for line in text_of(result.messages).splitlines() if line.startswith("> ")]
    assert any(line.startswith("> - Assistant: ") and "export" in line for line in told)
    assert RULE in text_of(result.messages)

    chinese = [
        assistant("这个账本的总额已经核对无误。") if m["role"] == "assistant" and m["content"] else m
        for m in chinese_conversation()
    ]
    assert "cannot read this language" in compact(chinese, 1200, strategy="summary-local").notice


@pytest.mark.parametrize(
    ("methods", "cause"),
    [
        ({"weigh": lambda self, note: 1 / 0}, "Mine failed .ZeroDivisionError"),
        ({"shrink": lambda self, job: None}, "Mine failed .TypeError"),
        ({"shrink": lambda self, job: [user("Hello.")]}, "Mine returned a dict"),
    ],
)
def test_a_fault_in_ones_own_strategy_names_it(methods, cause):
    mine = type("Mine", (BaseCompactor,), {"__module__": "mine", **methods})
    with pytest.raises(InputError, match=cause):
        compact(conversation(), 700, strategy=mine())


def test_a_cut_falls_between_words():
    text = compact("Several ordinary words follow here. " * 500, 50).messages
    assert set(re.sub(r"\[.*\]", "", text).split()) == {"Several", "ordinary", "words", "follow", "here."}
