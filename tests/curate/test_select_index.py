import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from code_samples import SHOP, write_files

from compactdiff import select
from compactdiff.curate.code import index


@pytest.fixture
def shop(tmp_path):
    return write_files(tmp_path / "shop", SHOP)


def best(query, folder):
    return next((snippet.path for snippet in select(query, folder).snippets), None)


def index_file(home):
    [path] = home.glob(".compactdiff/cache/index/*")
    return path


def record_calls(monkeypatch, name):
    calls, real = [], getattr(index, name)
    monkeypatch.setattr(index, name, lambda *arguments: calls.append(arguments[0]) or real(*arguments))
    return calls


def test_the_index_is_private_versioned_and_outside_the_repository(shop, home):
    before = set(shop.rglob("*"))
    select("Cart", shop)
    assert set(shop.rglob("*")) == before
    assert index_file(home).name.endswith(".v1.sqlite")
    assert index_file(home).stat().st_mode & 0o077 == index_file(home).parent.stat().st_mode & 0o077 == 0


def test_only_what_changed_is_read_and_only_new_text_is_parsed(shop, monkeypatch):
    select("Cart", shop)
    read, parsed = record_calls(monkeypatch, "read_source"), record_calls(monkeypatch, "definitions")
    select("Cart", shop)
    assert read == []
    (shop / "shop/cart.py").touch()
    write_files(shop, {"shop/config.py": "def zebra(): ..."})
    assert best("zebra", shop) == "shop/config.py"
    assert sorted(path.name for path in read) == ["cart.py", "config.py"]
    assert parsed == ["def zebra(): ..."]


def test_an_updated_index_answers_as_a_new_one_does(shop, home):
    select("Cart", shop)
    (shop / "shop/invoice.py").unlink()
    (shop / "shop/cart.py").rename(shop / "shop/basket.py")
    write_files(
        shop, {".gitignore": "tests/", "shop/prices.py": "def round_price(): ...", "server/auth.go": b"\0"}
    )
    updated = select("round price token", shop, top=9)
    index_file(home).unlink()
    assert updated == select("round price token", shop, top=9)
    assert {snippet.path for snippet in updated.snippets} == {"shop/prices.py", "shop/basket.py"}


def test_quick_edits_of_the_same_size_are_seen(tmp_path):
    for word in ("apple", "mango", "lemon"):
        (tmp_path / "a.py").write_text(f"{word} = 1")
        assert best(word, tmp_path) == "a.py"


@pytest.mark.parametrize("kept", [0, 100, 5000, 30_000])
def test_a_corrupt_index_is_replaced(shop, home, kept):
    expected = select("round_price", shop)
    data = index_file(home).read_bytes()
    index_file(home).write_bytes(data[:kept].ljust(len(data), b"\xa5"))
    assert select("round_price", shop) == select("round_price", shop) == expected
    with closing(sqlite3.connect(index_file(home))) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_home_that_cannot_be_written_means_no_cache(shop, tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # Permissions would not stop root.
    monkeypatch.setenv("COMPACTDIFF_HOME", str(tmp_path / "file/home"))
    assert best("TaxTable", shop) == "shop/prices.py"


def test_a_locked_index_is_left_alone(shop, home, monkeypatch):
    select("Cart", shop)
    monkeypatch.setattr(index, "_LOCK_WAIT", 0.01)
    with closing(sqlite3.connect(index_file(home))) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert best("TaxTable", shop) == "shop/prices.py"
        assert index_file(home).stat().st_size


def test_searches_can_run_at_once(shop):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(best, ["TaxTable"] * 8, [shop] * 8)) == {"shop/prices.py"}


def test_an_index_unused_for_a_month_is_removed(shop, home):
    select("Cart", shop)
    old = index_file(home)
    os.utime(old, (0, 0))
    select("Cart", shop / "shop")
    assert index_file(home) != old
