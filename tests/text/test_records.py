import json
import re

from hypothesis import given
from hypothesis import strategies as st

from compactdiff.audit.failures import is_looping
from compactdiff.text.records import abridged, parsed, record_lines

values = st.recursive(
    st.integers() | st.text("ab 仓", max_size=300),
    lambda inner: (
        st.lists(inner, max_size=6) | st.dictionaries(st.text("xyz", min_size=1), inner, max_size=6)
    ),
)


@given(values, st.integers(10, 200))
def test_every_line_closes_its_own_brackets(value, limit):
    for text in (abridged(value, limit), *(line.text for line in record_lines(value))):
        assert text.count("{") == text.count("}")
        assert text.count("[") == text.count("]")


def test_a_part_of_a_large_record_stands_under_the_line_that_names_it():
    order = {"id": "A1", "items": [{"sku": f"S{n}", "note": "x" * 90} for n in range(9)]}
    first, *parts = record_lines(parsed(json.dumps(order)))
    assert first.text == '{"id": "A1", …}'
    assert [(re.search(r"S\d", part.text)[0], part.under) for part in parts] == [
        (f"S{n}", 0) for n in range(9)
    ]


def test_a_loop_is_told_from_a_list():
    assert is_looping(
        "It began well. " + "".join(f"Step {n}: checking the writer again. " for n in range(40))
    )
    assert is_looping("再检查一下写入逻辑。" * 40)
    assert not is_looping("\n".join(f"- Updated {a}{b}.py" for a in "abcdefgh" for b in "stuvwxyz"))
