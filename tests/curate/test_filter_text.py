"""Logs, documents and code, and what holds for every filter."""

import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_files import make_docx, make_pdf

import compactdiff
from compactdiff import InputError, Store
from compactdiff.context.errors import MissingExtraError
from compactdiff.context.tokens import count_text
from compactdiff.curate.peeking import card

TRACEBACK = """2031-03-04 10:05:00 ERROR charge failed for ord_5521
Traceback (most recent call last):
  File "pay.py", line 41, in charge
    card = cards[user]
KeyError: 'u77'"""
SOURCE = "import os\n\n\n" + "\n\n".join(
    f"def step{n}(x):\n    y = x + {n}\n    return y * y\n" for n in range(9)
)


def service_log():
    lines = [
        f"2031-03-04 10:{n // 60:02}:{n % 60:02} INFO GET /items/{n} in {9000 if n == 444 else 10 + n % 9}ms"
        for n in range(600)
    ]
    lines[300] = TRACEBACK
    lines[500] = "2031-03-04 10:08:20 警告 磁盘空间不足"
    return "\n".join(lines)


def test_a_log_keeps_its_traceback_its_rare_lines_and_its_slowest():
    result = compactdiff.filter(service_log(), query="/items/123")
    assert result.kind == "log"
    for kept in TRACEBACK, "磁盘空间不足", "in 9000ms", "/items/123 ", "/items/299 ", "[594 more like this":
        assert kept in result.text
    assert result.tokens_after < 300


def test_under_a_budget_the_error_is_the_last_to_go():
    chatter = [
        f"2031-03-04 10:00:00 INFO loaded {a}{b} from {b}{a}" for a in "ghijklmnop" for b in "qrstuvwxyz"
    ]
    text = compactdiff.filter("\n".join([*chatter[:50], TRACEBACK, *chatter[50:]]), budget=120).text
    assert TRACEBACK in text
    assert text.endswith("left out to fit 120 tokens]")


def test_a_carriage_return_overwrites_a_line_unless_it_is_the_line_end():
    assert (
        compactdiff.filter(service_log().replace("\n", "\r")).text == compactdiff.filter(service_log()).text
    )
    bar = "".join(f"fetching {n}%\r" for n in range(101))
    assert compactdiff.filter(f"{bar}\nDone", kind="log").text == "fetching 100%\nDone"


def test_lines_that_differ_in_one_word_fold_but_not_an_error_among_them():
    lines = [f"10:00:00 INFO session of {a}{b}n was opened" for a in "ghijk" for b in "aeiouy"]
    lines[9] = "10:00:00 INFO session of denied was opened"
    log = "\n".join(lines)
    assert compactdiff.filter(log).text.split("\n")[2:] == lines[8:10]
    assert "×29 from line 1: " in compactdiff.peek(log.encode(), summary=True).text


def test_folded_errors_keep_every_id():
    log = "\n".join(
        f"10:00:{n % 60:02} ERROR refund {n * 7919 + 10**6} was refused by the bank" for n in range(200)
    )
    result = compactdiff.filter(log)
    assert all(str(n * 7919 + 10**6) in result.text for n in range(200))
    assert result.tokens_after < result.tokens_before / 2


def test_a_failed_request_is_not_folded_with_the_good_ones():
    line = '10.0.0.{} - - [04/Mar/2031:10:00:00 +0000] "GET /a HTTP/1.1" {} 12'.format
    text = compactdiff.filter("\n".join(line(n, {40: 503, 60: 404}.get(n, 200)) for n in range(99))).text
    assert line(40, 503) in text
    assert line(60, 404) in text
    assert line(50, 200) not in text


def test_passing_tests_become_a_count():
    passing = [
        f"tests/test_cart.py::test_{a}{b}_error \x1b[32mPASSED\x1b[0m" for a in "abcde" for b in "fghij"
    ]
    failure = ["tests/test_cart.py::test_tax FAILED", ">       assert tax == 19", "E       assert 7 == 19"]
    text = compactdiff.filter("\n".join([*passing, *failure, "1 failed, 25 passed"])).text
    assert text.split("\n")[1:] == ["[24 more lines of passing tests]", *failure, "1 failed, 25 passed"]


def test_safe_folds_only_lines_that_differ_in_time():
    waiting = "\n".join(f"11:00:{n:02} INFO waiting for the lock" for n in range(30))
    text = compactdiff.filter(f"{service_log()}\n{waiting}", safe=True).text
    assert text == f"{service_log()}\n11:00:00 INFO waiting for the lock\n[29 more like this until 11:00:29]"


@pytest.mark.parametrize(
    "text",
    [
        SOURCE,
        "\n".join(f'{n:6}→    log.info("10:00:00 INFO step {n}")' for n in range(1, 40)),
        "\n".join(f"app/log.txt:{n}:10:00:00 INFO ready" for n in range(1, 40)),
        "--- a/x.log\n+++ b/x.log\n@@ -1,0 +1,30 @@\n" + "+10:00:00 INFO ready\n" * 30,
        "ok  \tshop/cart\t0.3s\n" * 3 + "?   \tshop/cmd\t[no test files]\n" * 3,
        "Plain words, with no bulk in them.\n",
        "",
    ],
)
def test_what_an_agent_must_quote_comes_back_exactly(text):
    result = compactdiff.filter(text)
    assert (result.text, result.left_out) == (text, ())


@pytest.mark.parametrize(
    "text", ['{\n  "main": null,\n  "a": 1\n}', "<html><body><p>Hello</p></body></html>"]
)
def test_safe_spares_what_may_be_a_file_but_not_what_was_fetched(text):
    assert compactdiff.filter(text, safe=True).text == text
    assert len(compactdiff.filter(text, safe=True, name="https://shop.test/a").text) < len(text)


def test_an_outline_has_to_be_asked_for():
    assert compactdiff.filter(SOURCE, name="steps.py").text == SOURCE
    text = compactdiff.filter(SOURCE, name="steps.py", outline=True).text
    assert "def step8(x)" in text
    assert "return" not in text


def test_running_headers_and_footers_go_from_a_pdf(tmp_path):
    bodies = [
        [f"Berth {n} is {n * 3} metres deep.", f"Its crane lifts {n * 11} tonnes."] for n in range(1, 7)
    ]
    pages = [["港口年度报告", *body, f"Page {n} of 6"] for n, body in enumerate(bodies, 1)]
    result = compactdiff.filter(make_pdf(tmp_path / "a.pdf", pages))
    assert result.text.split() == " ".join(["港口年度报告", *map(" ".join, bodies)]).split()
    assert result.left_out == ("11 lines of running headers and footers",)


def test_a_chapter_header_runs_but_a_chapter_title_does_not():
    def kept(top):
        pages = (f"{top.format(n)}\nOn {topic}.\nMore on {topic}." for n, topic in enumerate("wxyz", 1))
        return compactdiff.filter("\f".join(pages)).text.count("Chapter")

    assert (kept("Chapter 7: Tides {}"), kept("Chapter {}")) == (0, 4)


def test_pages_of_plain_text_are_found_by_their_numbers():
    text = "".join(
        f"ACME Ltd\nClause on {topic}.\nIt binds the {topic} desk.\n第 {n} 页\n"
        for n, topic in enumerate("xyzw", 1)
    )
    kept = compactdiff.filter(text).text
    assert (kept.count("ACME"), kept.count("页"), kept.count("Clause"), kept.count("binds")) == (1, 0, 4, 4)


def test_a_docx_becomes_markdown(tmp_path):
    assert compactdiff.filter(make_docx(tmp_path / "a.docx")).text.split("\n") == [
        "# Lease",
        "The rent is 1,250 euros a month, due on the third day. It rises each year.",
        "## 押金",
        "- 押金为两个月租金。",
        "| Room | Area |",
        "|---|---|",
        "| Attic | 14 |",
    ]


def test_a_query_chooses_the_prose_that_a_budget_keeps():
    lines = [f"The {a}{b} valve is checked weekly." for a in "abcdefgh" for b in "ijklmnop"]
    lines[40] = "The boiler warranty ends in May."
    assert (
        lines[40] in compactdiff.filter("\n".join(lines), budget=60, query="when does the warranty end?").text
    )


def test_a_store_may_be_given_by_its_path(tmp_path):
    place = {"store": tmp_path / "own.db", "conversation": "c"}
    peek = compactdiff.curation_tools(tmp_path, **place)["peek"]
    for log, reduce in (("a\n" + service_log(), compactdiff.filter), ("b\n" + service_log(), card)):
        assert log.splitlines()[1] in peek(path=reduce(log, **place).original, lines="2")


def test_the_original_is_stored_only_if_something_changed(tmp_path):
    with Store(tmp_path / "store.db") as store:
        assert compactdiff.filter("short", store=store, conversation="c").original is None
        assert store.conversations() == []
        result = compactdiff.filter(service_log(), store=store, conversation="c", explain=True)
        assert result.text.endswith(f"Recall {result.original} for the original]")
        assert store.fetch("c", result.original).message.text == service_log()


def test_secrets_are_masked_before_a_table_hides_their_labels():
    text = json.dumps([{"user": f"u{n}", "password": f"hunter{n}x9", "age": n} for n in range(9)])
    result = compactdiff.filter(text, masking="secrets")
    assert "hunter" not in result.text
    assert result.left_out == ("secrets, which are masked",)


def test_json_and_logs_need_no_extra_and_html_names_it(monkeypatch):
    for module in "lxml", "lxml.html", "lxml.etree", "trafilatura", "pypdfium2", "tree_sitter":
        monkeypatch.setitem(sys.modules, module, None)
    assert compactdiff.filter('{"a": 1, "b": null}').text == '{"a":1}'
    assert compactdiff.filter(service_log()).left_out
    assert compactdiff.filter(SOURCE).text == SOURCE
    with pytest.raises(MissingExtraError, match="'curate' extra"):
        compactdiff.filter("<html><p>Hello</p></html>")


@pytest.mark.parametrize("options", [{"kind": "yaml"}, {"html": "dom"}, {"fields": ["a"]}, {"budget": 0}])
def test_a_wrong_option_is_refused(options):
    with pytest.raises(InputError):
        compactdiff.filter("words", **options)


def test_a_value_that_is_not_text_is_refused():
    with pytest.raises(InputError, match="cannot filter a dict"):
        compactdiff.filter({"a": 1})


PARTS = [
    "10:00:01 ",
    "ERROR ",
    "INFO ",
    "x1 ",
    "\n",
    "\n",
    "\f",
    "\r",
    '"',
    ",",
    ";",
    "<p>",
    "页",
    "\ud83d",
    "  ",
]


@given(
    st.lists(st.sampled_from(PARTS), max_size=120).map("".join),
    st.sampled_from([None, "log", "csv", "document", "html"]),
    st.none() | st.integers(1, 80),
    st.booleans(),
)
def test_no_text_grows_or_runs_over(text, kind, budget, explain):
    result = compactdiff.filter(text, kind=kind, budget=budget, explain=explain, query="x1")
    assert count_text(result.text) <= min(count_text(text), budget or 10**9)
