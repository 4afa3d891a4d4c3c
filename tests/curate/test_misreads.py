"""Files that can be read in more than one way: the right one is taken, or the doubt is said."""

import csv
import io
import json
import sys

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff import InputError, filter, peek
from compactdiff.cli import main
from compactdiff.curate.content.columns import describe
from compactdiff.curate.tools import curation_tools
from compactdiff.formats.decoding import to_utf8


def table(text, **part):
    return peek(text.encode(), name="a.csv", budget=None, **part)


def summary(text):
    return table(text, summary=True).text.split("\n")


def stock(mark, changes):
    rows = [["item", "note", "count"], *([f"bolt{n}", changes.get(n, "fine"), str(n)] for n in range(1, 41))]
    return "".join(mark.join(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Sem alterações", "cp1252"),
        ("DEVOLUÇÃO", "cp1252"),
        ("Päällikkö määrää", "cp1252"),
        ("Größe", "cp1252"),
        ("成都", "gbk"),
        ("用Python写的", "gbk"),
        ("T恤", "gbk"),
        ("資料庫連線失敗，請稍後再試", "big5"),
        ("注文を発送しました", "cp932"),
        ("데이터베이스 연결 실패", "cp949"),
        ("Заказ отправлен покупателю", "cp1251"),
        ("Przesyłka została wysłana, dziękuję", "cp1250"),
    ],
)
def test_a_few_words_among_much_english_show_the_encoding(words, encoding):
    text = "id;note\n" + "".join(f"{n};Order {n} is ready: {words}\n" for n in range(200))
    assert words in peek(text.encode(encoding), name="a.csv", rows=1).text


def test_a_log_in_windows_1252_is_not_taken_for_chinese():
    line = json.dumps({"role": "user", "content": "Não mude a configuração"}, ensure_ascii=False)
    assert to_utf8(line.encode("cp1252"), "a.jsonl").decode() == line


def test_a_doubtful_or_broken_encoding_is_said():
    # Which short words leave the detector in doubt differs between its releases.
    cards = [peek(word).text for word in ("Győr".encode("cp1250"), "yêu".encode("cp1252"))]
    assert any("fits too; if words look wrong, give the encoding" in card for card in cards)
    assert peek("ありがとうございました".encode("cp932")).warnings  # Kana alone are beyond the detector.
    assert not peek("Győr".encode("cp1250"), encoding="cp1250").warnings
    broken = peek("磁盘已满，请清理后重试\n".encode() + b"\xff\n", lines=1)
    assert broken.text == "1\t磁盘已满，请清理后重试" and "not utf-8" in broken.warnings[0]


@pytest.mark.parametrize("mark", ",;\t")
@pytest.mark.parametrize("later", [{}, {30: '"quoted"'}, {30: 'pipe 12"'}, {30: '"also open'}])
def test_an_unclosed_quote_takes_no_row_with_it(mark, later):
    text = stock(mark, {4: '"long one', **later})
    card = table(text).text
    assert "40 rows, 3 columns" in card and "warning: line 5 has an unclosed quotation mark" in card
    assert table(text, rows="4-5").text.split("\n")[1:] == ['4,bolt4,"""long one",4', "5,bolt5,fine,5"]
    kept = filter(text, name="a.csv", fields=["count"])
    assert kept.text.split("\n")[1:] == [str(n) for n in range(1, 41)] and "line 5" in kept.warnings[0]


def test_an_unclosed_quote_in_a_long_file():
    assert "100,001 rows" in table('a,b\n1,"x\n' + "2,y\n" * 100_000).text


def test_quotes_inside_a_cell_stay():
    result = table(stock(",", {1: '"Big" one'}), rows=1)
    assert result.text.endswith('"""Big"" one",1') and not result.warnings


@given(st.lists(st.tuples(*[st.text('ab ,;"\n', max_size=6).map("x{}x".format)] * 2), min_size=1, max_size=5))
def test_proper_csv_is_read_as_it_was_written(rows):
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows([("one", "two"), *rows])
    shown = table("sep=,\n" + written.getvalue(), rows="1-").text
    assert [tuple(row[1:]) for row in csv.reader(io.StringIO(shown))][1:] == rows


def test_other_quoting_is_sniffed_or_else_warned_of(monkeypatch):
    quoted, escaped = ("name,age\n" + f"{cell},31\nBo,42\n" * 5 for cell in ("'Lee, Ann'", "Lee\\, Ann"))
    assert table(quoted, rows=1).text == table(escaped, rows=1).text == '#,name,age\n1,"Lee, Ann",31'
    monkeypatch.setitem(sys.modules, "clevercsv", None)
    assert table(quoted, rows=1).text == '#,name,age\n1,"Lee, Ann",31'
    assert "row 1 has 3 cells for 2 headings" in table(escaped).text


def test_two_marks_that_fit_alike_are_said():
    assert "semicolons, but commas fit too" in table("a;b,c\nd;e,f\n").text
    assert not table("sep=,\na;b,c\nd;e,f\n").warnings


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (
            "n;x\n2.500;a\n640;b\n17.300;c",
            "n: numbers, 640 to 17.300, median 2.500; 2.500 is read as 2500, but",
        ),
        (
            "n,x\n2.500,a\n640,b\n17.300,c",
            "n: numbers, 640 to 17.300, median 2.500; 2.500 is read as 2500, but",
        ),
        (
            "n,x\n2.125,a\n640,b\n17.375,c",
            "n: numbers, 2.125 to 640, median 17.375; 2.125 is read as 2.125, but",
        ),
        ("n;x\n2,125;a\n3;b\n1,375;c", "n: numbers, 1,375 to 3, median 2,125; 2,125 is read as 2.125, but"),
    ],
)
def test_a_guess_at_thousands_is_said(text, line):
    assert summary(text)[1].startswith(line)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("n;x\n2.125;1,5\n640;2\n17.375;3", "n: numbers, 640 to 17.375, median 2.125"),
        ("n;x\n2.500;1.5\n640;2\n17.300;3", "n: numbers, 2.500 to 640, median 17.300"),
        ("n;x\n2.500;a\n640;b\n1.017.300;c", "n: numbers, 640 to 1.017.300, median 2.500"),
        ("n;x\n2.500;a\n6400;b\n17.300;c", "n: numbers, 2.500 to 6400, median 17.300"),
        ("n;x\n2.500;a\n1.250;b\n17.300;c", "n: numbers, 1.250 to 17.300, median 2.500"),
        ("n;x\n1,23,456;a\n640;b\n17,300;c", "n: numbers, 640 to 1,23,456, median 17,300"),
        ("n,x\n10.200.3.4,a\n10.200.3.5,b", "n: text, 2 different"),
        ("n,x\n00731,a\n10115,b\n01067,c", "n: codes, 00731 to 10115"),
    ],
)
def test_numbers_that_the_file_settles(text, line):
    assert summary(text)[1] == line


def test_a_json_number_has_a_decimal_point():
    rows = b'[{"n": 2.500}, {"n": 640}, {"n": 17.300}]'
    assert peek(rows, summary=True).text.endswith("n: numbers, 2.500 to 640, median 17.300")


@pytest.mark.parametrize(
    "dates",
    [
        ("2031/2/9", "2031/2/10", "2031/11/1"),
        ("2031年2月9日", "2031年2月10日", "2031年11月1日"),
        ("09.02.2031", "10.02.2031", "01.11.2031"),
        ("9/2/2031", "25/2/2031", "1/11/2031"),
        ("2/9/2031 11:05 AM", "2/9/2031 12:05 PM", "2/13/2031 1:00 AM"),
        ("9 Feb 2031", "1 Apr 2031", "1 Jan 2032"),
        ("February 9, 2031", "April 1, 2031", "January 1, 2032"),
    ],
)
def test_dates_are_put_in_order(dates):
    assert describe([dates[1], dates[2], dates[0]]) == f"dates, {dates[0]} to {dates[2]}"


def test_dates_that_could_be_either_way_round_are_said():
    assert describe(["01/02/2031", "02/01/2031"]).endswith("day and month cannot be told apart")


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ('"a","b"\n"x",1,2\n"y",3,4\n', "column 1,a,b"),
        ("a\tb\tc\td\nx\t1\t2\t3\t4\ny\t5\t6\t7\t\n", "column 1,a,b,c,d"),
        ("a,,c\nx,1,2\ny,3,4\n", "a,column 2,c"),
        ("a,b,\nx,1,2\ny,3,4\n", "a,b,column 3"),
        ("a,b\nx,1,\ny,3,\n", "a,b"),
        ("city,2030,2031\nx,1,2\ny,3,4\n", "city,2030,2031"),
        ("x,1990,2015\ny,1985,2020\n", "column 1,column 2,column 3"),
        ("x,2031-02-09\ny,2031-02-10\n", "column 1,column 2"),
        ("a,b,c\n,kg,m\nx,1,2\ny,3,4\n", "a,b,c"),
    ],
)
def test_the_header_is_found_and_names_the_right_cells(text, columns):
    assert "\n2 rows" in table(text).text
    assert table(text, rows=1).text.split("\n")[0] == f"#,{columns}"


def test_a_row_of_units_is_shown_as_that():
    text = "part,mass\n,kg\nx,1\ny,3\n"
    assert summary(text)[:2] == ["2 rows", "units: mass in kg"]
    assert filter(text, name="a.csv", fields=["Mass"]).text == "mass\nkg\n1\n3"
    with pytest.raises(InputError, match="it is empty"):
        filter("", name="a.csv", fields=["mass"])


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (731, "00000", "00731"),
        (123456, "0000", "123456"),
        (21341234, r"[<=99999]00000;00000\-0000", "02134-1234"),
        (42, '"INV-"0000', "INV-0042"),
        (1234567890, r"000\.000\.000\-00", "012.345.678-90"),
        (7, "#,##0.00", "7"),
        (0.5, "00000", "0.5"),
        ("#DIV/0!", "General", "#DIV/0!"),
    ],
)
def test_a_sheet_keeps_its_leading_zeros_and_errors(tmp_path, value, form, shown):
    book = openpyxl.Workbook()
    book.active["B2"], book.active["C2"], book.active["B3"], book.active["C3"] = "name", "code", "x", value
    book.active["C3"].number_format = form
    book.save(tmp_path / "a.xlsx")
    assert peek(tmp_path / "a.xlsx", region="B3:C3").text == f"x,{shown}"
    assert filter(tmp_path / "a.xlsx").text.endswith(f"x,{shown}")


def test_a_keyword_finds_chinese_that_json_escaped():
    lines = "\n".join(json.dumps({"city": city}) for city in ("成都", "杭州")).encode()
    for part in {}, {"rows": "1-"}:
        assert peek(lines, keyword="杭州", **part).text.startswith("2\t")


def test_a_warning_reaches_a_person_and_a_model_once(tmp_path, capsys):
    path = tmp_path / "a.csv"
    path.write_text(stock(",", {4: '"long one'}))
    for part, stream in ([], "out"), (["--rows", "1-9"], "err"):
        main(["peek", str(path), *part])
        printed = capsys.readouterr()
        assert "unclosed" in getattr(printed, stream) and (printed.out + printed.err).count("unclosed") == 1
    answer = curation_tools([tmp_path])["peek"](path="a.csv", rows="1-", budget=120)
    assert answer.startswith("warning: line 5") and "go on with rows=" in answer
