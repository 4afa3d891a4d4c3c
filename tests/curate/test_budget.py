import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff import InputError
from compactdiff.context.tokens import count_text
from compactdiff.curate.result import fit, fit_ranked

LINES = st.lists(st.text("ab 预算🙂-", max_size=200), min_size=1, max_size=40)


@given(LINES, st.integers(1, 200))
def test_nothing_runs_over_and_every_cut_is_reported(lines, budget):
    whole = "\n".join(lines)
    for fitted in fit(whole, budget, hint="ask again"), fit_ranked(lines, list(map(len, lines)), budget):
        assert count_text(fitted.text) <= budget
        assert bool(fitted.left_out) == (count_text(whole) > budget)


def test_a_cut_falls_between_lines_and_uses_the_budget():
    text = fit("\n".join(f"line number {n}" for n in range(100)), 100, hint="ask again").text
    *kept, notice = text.split("\n")
    assert kept == [f"line number {n}" for n in range(len(kept))]
    assert notice == f"[{100 - len(kept)} of 100 lines left out to fit 100 tokens; ask again]"
    assert count_text(text) > 90


def test_the_best_lines_stay_in_their_order_with_gaps_marked():
    lines = [f"line number {n}" for n in range(100)]
    text = fit_ranked(lines, [-min(abs(n - 70), abs(n - 30) + 1) for n in range(100)], 60).text
    assert text.startswith("…\n")
    assert text.index("number 30") < text.index("…", 1) < text.index("number 70")


def test_an_empty_budget_is_refused():
    with pytest.raises(InputError, match="holds nothing"):
        fit("text", 0)
