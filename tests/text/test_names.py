import pytest

from compactdiff.text.names import names_in


@pytest.mark.parametrize(
    "name",
    [
        "retry_limit",
        "getUser",
        "MAX_ROWS",
        "--dry-run",
        "feat/new-cart",
        "src/app.py",
        "package.json",
        "db.internal.example.com",
        "https://example.com/a/b",
        "ops@example.com",
        "192.168.133.114",
        "SHOP-412",
        "a1b2c3d",
        "2719242908",
    ],
)
def test_whatever_cannot_be_spelt_from_the_language_is_a_name(name):
    assert names_in(f"We looked at {name}, and 看了{name}。") == [name]


def test_words_and_amounts_are_no_names():
    assert names_in("NOTE: Monday's read-only and/or well-known 404 rose by 3.5 in 2026.") == []


def test_a_hyphenated_word_is_a_name_where_it_is_quoted():
    assert names_in("Run `pre-commit` on self.rowCount.") == ["pre-commit", "rowCount"]
