"""Users' patterns, with RE2 and without it."""

import sys

import pytest

from compactdiff.config import patterns
from compactdiff.config.patterns import compile_pattern, matches
from compactdiff.context.errors import InputError

TEXT = "见INC-4471和inc-12，１２ a.b*c École\u3000x_1 $5\nlast line\n"
RUNAWAY = "(a|aa)+$", "a" * 60 + "!"


@pytest.fixture(params=["re2", "regex"])
def engine(request, monkeypatch):
    if request.param == "regex":
        monkeypatch.setitem(sys.modules, "re2", None)
    compile_pattern.cache_clear()
    assert request.param in type(compile_pattern("a")).__module__
    yield request.param
    compile_pattern.cache_clear()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"\bINC-\d+\b", ["INC-4471"]),
        (r"(?i)inc-\d{2,4}|école", ["INC-4471", "inc-12", "École"]),
        (r"\d+", ["4471", "12", "1", "5"]),
        (r"[\w-]{6,}", ["INC-4471", "inc-12"]),
        (r"[^\w\s.*$-]+", ["见", "和", "，１２", "É", "\u3000"]),
        (r"\p{Han}", ["见", "和"]),
        (r"[\x{4e00}-\x{9fff}][[:upper:]]+", ["见INC"]),
        (r"\Qa.b*\Ec", ["a.b*c"]),
        (r"line$", []),
        (r"(?m)\$\d$", ["$5"]),
        (r"(?P<word>line)\n\z", ["line\n"]),
        (r"[$(?=]\d*?5", ["$5"]),
    ],
)
def test_a_pattern_means_the_same_with_either_engine(engine, pattern, expected):
    assert matches(pattern, TEXT) == expected


@pytest.mark.parametrize("pattern", ["(", "[a", "a(?=b)", "(?<!a)b", r"(a)\1", "a++", "a{5000}", "*"])
def test_either_engine_refuses_what_is_not_re2(engine, pattern):
    with pytest.raises(InputError, match="use RE2 syntax"):
        compile_pattern(pattern)


def test_a_runaway_pattern_finishes_or_is_stopped(engine, monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS", 0.05)
    if engine == "re2":
        assert matches(*RUNAWAY) == []
    else:
        with pytest.raises(InputError, match=r"was stopped after .* re2 extra"):
            matches(*RUNAWAY)
