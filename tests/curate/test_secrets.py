"""Secrets that a cut or a table would part from their labels."""

import base64
import json
import random
import re

import openpyxl
import pytest
from made_files import make_pdf

from compactdiff.curate.code.repository_map import repository_map
from compactdiff.curate.code.selection import select
from compactdiff.curate.filtering import filter_text
from compactdiff.curate.peeking import peek

PASSWORD = "vT9xq2Lm7Rz4"
ROWS = [["name", "api_key", "max_tokens"], ["shop", PASSWORD, "4096"], ["blog", "", "512"]]
RANDOM = base64.b64encode(random.Random(1).randbytes(1500), b"Zz").decode()
BODY = re.findall(".{64}", RANDOM)[:20]
KEY = ["-----BEGIN PRIVATE KEY-----", *BODY, "-----END PRIVATE KEY-----"]
JWT = f"eyJ{RANDOM[:30]}.{RANDOM[30:1900]}.{RANDOM[1900:]}"


def shows(text, secret=RANDOM):
    return any(secret[at : at + 6] in text for at in range(len(secret) - 5))


def masked(source, **part):
    return peek(source.encode() if isinstance(source, str) else source, masking="secrets", **part).text


@pytest.fixture(params=["csv", "xlsx"])
def table(request, tmp_path):
    path = tmp_path / f"accounts.{request.param}"
    if request.param == "csv":
        path.write_text("\n".join(map(";".join, ROWS)))
    else:
        book = openpyxl.Workbook()
        for row in ROWS:
            book.active.append(row)
        book.save(path)
    return path


def test_a_heading_labels_the_cells_below_it(table):
    masking = {"masking": "secrets"}
    for result in (filter_text(table, **masking), peek(table), peek(table, rows="1-", **masking)):
        assert "shop,[secret],4096" in result.text
    assert PASSWORD in filter_text(table, masking="none").text and PASSWORD in peek(table, rows="1-").text


@pytest.mark.parametrize("gap", range(165, 200, 5))
def test_an_excerpt_holds_a_secret_whole(gap):
    secret = f" postgres://shop:{PASSWORD}@db "
    line = "x " * 300 + secret + "-" * gap + "needle" + "-" * gap + secret + "x " * 300
    text = peek(line.encode(), keyword="needle", masking="secrets").text
    assert "needle" in text and PASSWORD[:3] not in text and PASSWORD[-3:] not in text


@pytest.mark.parametrize("line", [f"DB_PASSWORD={PASSWORD} ok", f"see postgres://shop:{PASSWORD}@db"])
def test_no_region_shows_a_part_of_a_secret(line):
    for cut in range(1, len(line)):
        assert not shows(masked(line, region=f"1-{cut}") + masked(line, region=f"{cut + 1}-"), PASSWORD)
    assert masked(line, region="1-") == line.replace(PASSWORD, "[secret]")
    assert peek(line.encode(), region=f"{line.index(PASSWORD) + 3}-").text.startswith(PASSWORD[2:])


def test_a_part_of_a_private_key_is_masked_and_lines_keep_their_numbers():
    text = "\n".join(["notes", *KEY, "the end"])
    assert masked(text, lines="5-6,24") == "5\t[secret]\n6\t[secret]\n24\tthe end"
    assert masked(text, keyword=BODY[3][:8]) == "6\t[secret]"
    assert peek(text.encode(), lines=6).text == f"6\t{BODY[3]}"


@pytest.mark.parametrize("kind", ["text", "log"])
def test_cards_and_summaries_show_no_line_of_a_private_key(kind):
    text = "\n".join([*KEY[:5], f"FAIL{BODY[4]}", *BODY[5:]])
    assert not shows(peek(text.encode(), kind=kind).text)
    assert not shows(masked(text, kind=kind, summary=True))


def test_a_long_token_is_masked_wherever_a_card_an_excerpt_or_a_budget_cuts_it():
    line = f"sent {JWT} needle " + "x " * 1500
    assert not shows(peek(line.encode()).text + peek(line.encode(), kind="log").text)
    assert not shows(masked(line, keyword="needle"))
    assert masked(line, lines=1).startswith("1\tsent [secret] needle")
    for budget in (20, 100, 500):
        assert not shows(masked(line, region="1-", budget=budget))


def test_a_secret_may_lie_across_two_blocks_of_a_large_file():
    lines = (1024**2 - 600) // 8
    text = "a short\n" * lines + "\n".join(KEY)
    assert masked(text, lines=lines + 19) == f"{lines + 19}\t[secret]"
    text = "x " * (3 * 1024**2 // 2 - 500) + JWT + " end"
    assert masked(text, region=f"{len(text) - 1500}-{len(text) - 1400}") == "[secret]"
    assert masked(text, region=f"{len(text) - 20}-") == "[secret] end"


def test_a_pdf_shows_no_part_of_a_key_that_runs_over_a_page(tmp_path):
    path = make_pdf(tmp_path / "a.pdf", [KEY[:10], [*KEY[10:], "keep it safe"]])
    for part in ({"pages": 2}, {"keyword": "keep it"}):
        assert "keep it safe" in masked(path, **part) and not shows(masked(path, **part))
    assert not shows(masked(path, summary=True))
    assert BODY[12] in peek(path, pages=2).text


def test_what_is_shortened_for_an_outline_or_a_tree_is_masked_first(tmp_path):
    (tmp_path / "settings.py").write_text(f'DATABASE = "postgres://shop:{RANDOM[:90]}@db/shop"\n')
    for text in masked(tmp_path / "settings.py", summary=True), repository_map(tmp_path).text:
        assert "postgres://shop:[secret]@db" in text
    page = f'<html><body><a href="/enter/{JWT}">Enter</a></body></html>'
    assert "href=/enter/[secret]" in filter_text(page, html="tree", masking="secrets").text


@pytest.mark.parametrize("body", [BODY, BODY[:1]])
def test_no_snippet_holds_a_line_of_a_private_key(tmp_path, body):
    lines = ['KEY = """', KEY[0], *body, KEY[-1], '"""', "needle = 1"]
    (tmp_path / "keys.txt").write_text("\n".join(lines))
    for tokens in range(20, 200, 5):
        text = select("needle", tmp_path, tokens=tokens).text
        assert "needle = 1" in text and not shows(text)


def test_a_key_labels_its_values_in_a_summary_of_json():
    rows = [{"api_key": RANDOM[n % 2 * 20 :][:12], "password": 481516 + n} for n in range(10)]
    text = masked(json.dumps(rows), summary=True)
    assert "api_key: [secret] ×10" in text and '"password":"[secret]"' in text
    assert not shows(text) and "4815" not in text
    assert "481516 to 481525" in peek(json.dumps(rows).encode(), summary=True).text


@pytest.mark.parametrize("detail", ["zoe.quill@mail.wvxy.org", "+44 20 7946 0958", "/home/zoequill"])
def test_no_cut_shows_a_part_of_a_personal_detail(detail):
    def leaks(text, **part):
        shown = re.sub(r"\[\w{12}\]", "", peek(text.encode(), masking="redact", **part).text)
        return re.search("zoe|uill|wvxy|44 2|794|958", shown)

    line = f"ask {detail} today"
    for cut in range(1, len(line)):
        assert not leaks(line, region=f"1-{cut}") and not leaks(line, region=f"{cut + 1}-")
    for gap in range(135, 200):
        assert not leaks("-" * gap + f" {line}")
        assert not leaks("x " * 300 + "needle" + "-" * gap + f" {line}", keyword="needle")
    assert detail[:6] in masked(line, region="1-10")


def test_a_value_on_the_line_after_its_name_is_masked_in_a_range():
    assert masked(f"- name: DB_PASSWORD\n  value: {PASSWORD}\n", lines=2) == "2\t  value: [secret]"


def test_filter_masks_unless_the_text_must_stay_exact():
    text = f"DB_PASSWORD={PASSWORD}"
    assert (
        filter_text(text).text
        == filter_text(text, safe=True, masking="secrets").text
        == "DB_PASSWORD=[secret]"
    )
    assert filter_text(text, safe=True).text == text
