import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff.text.sentences import sentence_spans, sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It broke. Why? Fix it!", ["It broke.", "Why?", "Fix it!"]),
        (
            "Pin v1.2.3 in setup.py, e.g. with ==. Then push.",
            ["Pin v1.2.3 in setup.py, e.g. with ==.", "Then push."],
        ),
        ("Run `make a. b` first. Done", ["Run `make a. b` first.", "Done"]),
        ('He said "stop." I did.', ['He said "stop."', "I did."]),
        ("- [ ] one\r\n2. two\n## Three", ["one", "two", "Three"]),
        ("先备份。再升级；别忘了！", ["先备份。", "再升级；", "别忘了！"]),
        ("改好了吗?那就提交", ["改好了吗?", "那就提交"]),
        ("1.先备份\n（2）再升级\n3、最后验证\n1.5倍就够", ["先备份", "再升级", "最后验证", "1.5倍就够"]),
        (" \n\t\n", []),
    ],
)
def test_cuts_at_the_ends_of_sentences(text, expected):
    assert sentences(text) == expected


@given(st.text(alphabet='ab 1.?!`\n-。中）"', max_size=60))
def test_spans_are_ordered_trimmed_and_within_a_line(text):
    previous = 0
    for start, end in sentence_spans(text):
        piece = text[start:end]
        assert previous <= start < end
        assert piece == piece.strip()
        assert "\n" not in piece
        previous = end
