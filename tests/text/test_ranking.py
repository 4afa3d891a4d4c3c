import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff.text.ranking import Query, excerpt, passage, rank, rank_among


def ranked(query, *texts):
    return [texts[hit.index] for hit in rank(query, texts)]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("painting", "I painted it."),
        ("studies", "She is studying law."),
        ("hope", "Still hoping."),
        ("possible", "a possibility"),
        ("When did we meet Zoë?", "ZOË called."),
        ("user", "getUserById"),
        ("9fceb02", "commit 9fceb02d0ae5"),
        ("to be", "To be, or not"),
        ("我什么时候去成都？", "下周飞成都"),
        ("我的猫叫什么名字", "家里有只猫，叫团子"),
    ],
)
def test_finds_other_forms_of_a_word(query, text):
    assert ranked(query, "What is that, and when was it?", "你是什么时候来的", text) == [text]


def test_the_word_itself_beats_one_that_starts_so_and_the_middle_of_one_is_a_last_resort():
    assert ranked("car", "a scar", "my career", "the car") == ["the car", "my career"]
    assert ranked("car", "a scar", "a bus") == ["a scar"]


def test_a_phrase_then_rare_words_then_common_ones():
    texts = ["the test ran", "a test", "a flaky one", "test is flaky", "a flaky  test"]
    assert ranked("flaky test", *texts) == [*texts[:1:-1], *texts[:2]]


def test_words_count_more_together_than_far_apart():
    far, near = "invoice " + "filler " * 200 + "overdue", "filler " * 200 + "overdue is the invoice"
    first, second = rank("invoice overdue", [far, near])
    assert (first.index, near[slice(*first.span)]) == (1, "overdue is the invoice")
    assert first.score == pytest.approx(1) and second.score < 0.7


def test_a_text_borrows_only_the_words_that_it_lacks():
    texts = dict(enumerate(["Which port?", "The proxy has 6543.", "Fine.", "The proxy is slow."]))
    hits = {hit.index: hit for hit in rank_among(Query("proxy port"), texts, nearby={1: 0.5})}
    assert hits[1].score > hits[3].score == hits[1].own
    assert hits[2].span is None and hits[2].score == hits[3].score / 2


@given(st.text("ab İ_-\\金额\n", max_size=8), st.text("abAB İ_-\\金额\n", max_size=60))
def test_spans_lie_in_the_text_and_in_the_passage(query, text):
    ends = [end for span in Query(query).spans(text) for end in span]
    assert ends == sorted(ends) and all(0 <= end <= len(text) for end in ends)
    for hit in rank(query, [text]):
        start, end = passage(text, hit.span, around=5)
        assert 0 <= start <= hit.span[0] < hit.span[1] <= end <= len(text)
        assert excerpt(text, (start, end)).strip("…") == text[start:end]
