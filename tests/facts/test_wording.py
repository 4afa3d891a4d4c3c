import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff.facts.wording.changes import changes
from compactdiff.facts.wording.overlap import Overlap
from compactdiff.facts.wording.statement import read
from compactdiff.facts.wording.terms import flatten, terms
from compactdiff.text.inflection import stem


def quantities(text):
    return [term.quantity for term in terms(text) if term.quantity]


def aspects(said, found):
    return {change.aspect for change in changes(Overlap(read(said), read(found)))}


@pytest.mark.parametrize(
    "forms",
    [
        "use uses used using",
        "commit commits committed committing",
        "copy copies copied",
        "write wrote writing",
    ],
)
def test_forms_of_a_word_share_a_stem(forms):
    assert len({stem(form) for form in forms.split()}) == 1


@pytest.mark.parametrize(("one", "other"), [("note", "not"), ("one", "on"), ("use", "us"), ("news", "new")])
def test_different_words_keep_apart(one, other):
    assert stem(one) != stem(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("90 seconds", "1.5 min"),
        ("5k", "5,000"),
        ("twenty-four months", "2 years"),
        ("two hundred and fifty", "250"),
        ("15%", "百分之十五"),
        ("三成", "0.3"),
        ("两万五", "25000 元"),
        ("一百零五", "105"),
        ("1.2万", "12k"),
        ("半小时", "30 minutes"),
        ("3pm", "15:00"),
        ("$40", "forty dollars"),
    ],
)
def test_one_amount_in_two_notations(one, other):
    [first], [second] = quantities(one), quantities(other)
    assert first.equals(second)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("5 seconds", "5 minutes"),
        ("$400", "€400"),
        ("十二", "二十"),
        ("2738999818", "2738999819"),
        ("1.5", "15"),
    ],
)
def test_different_amounts(one, other):
    [first], [second] = quantities(one), quantities(other)
    assert not first.equals(second)


@pytest.mark.parametrize("text", ["v1.2.3", "1.2.3", "2fa", "2025-03-01", "一律", "千万别", "周一"])
def test_not_a_quantity(text):
    assert quantities(text) == []


def test_flatten_ignores_markup_but_not_operators():
    assert flatten("**Don’t** touch  `vendor/x`.") == flatten("dont touch vendor/x")
    assert flatten("a + b") != flatten("a - b")


@pytest.mark.parametrize("text", ["这个特别重要", "看看区别", "后端和前端", "能不能快一点", "no, run it"])
def test_look_alikes_do_not_negate(text):
    assert not read(text).has("not")


@pytest.mark.parametrize(
    ("said", "found"),
    [
        ("never push to main", "pushing to main is forbidden"),
        ("keep the comments", "do not delete the comments"),
        ("never merge without a review", "merge only after a review"),
        ("at most 5 retries", "retries must not exceed five"),
        ("use tabs, not spaces", "use tabs"),
        ("提交前先跑测试", "先跑测试再提交"),
    ],
)
def test_other_grammar_is_no_change(said, found):
    assert aspects(said, found) == set()


@pytest.mark.parametrize(
    ("said", "found", "aspect"),
    [
        ("never push to main", "push to main", "polarity"),
        ("can you always squash commits?", "never squash commits", "polarity"),
        ("don't merge until the build passes", "merge while the build runs", "polarity"),
        ("lint before you test", "test before you lint", "polarity"),
        ("at most 5 retries", "at least 5 retries", "number"),
        ("deploy on Monday", "deploy on Friday", "name"),
        ("必须写测试", "尽量写测试", "force"),
        ("never skip a review", "never skip a review unless it is urgent", "scope"),
    ],
)
def test_a_change_is_named(said, found, aspect):
    assert aspect in aspects(said, found)


def test_a_typo_or_a_spelt_out_identifier_still_matches():
    assert Overlap(read("the implementaton of retry_count"), read("retry count implementation")).missing == []


PIECES = [
    "not ",
    "never ",
    "别",
    "之前",
    "only ",
    "5",
    "十",
    "%",
    "$",
    " - ",
    "_",
    "'t",
    "=",
    ":",
    "?",
    "a.b ",
    " ",
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=12).map("".join), st.text(max_size=30)
)
def test_any_text_can_be_compared_and_equals_itself(text, other):
    changes(Overlap(read(text), read(other + text)))
    changes(Overlap(read(other + text), read(text)))
    assert Overlap(read(text), read(text)).missing == []
