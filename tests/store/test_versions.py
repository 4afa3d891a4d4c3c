"""A store from every released version opens whole. The dumps are never made again."""

import sqlite3
from contextlib import closing

import pytest
from postgres_server import PostgresServer
from stored_samples import said, texts

from compactdiff import StoreError
from compactdiff.store import schema
from compactdiff.store.recall_tool import RecallTool

from support import ROOT

RULE = "Never run the migrations on production."


@pytest.fixture(autouse=True)
def version_1(location):
    dumps = ROOT / "tests/fixtures/store"
    if isinstance(location, str):
        PostgresServer.run(location, (dumps / "v1.postgres.sql").read_text(encoding="utf-8"))
    else:
        location.parent.mkdir()
        with closing(sqlite3.connect(location)) as connection:
            connection.executescript((dumps / "v1.sqlite.sql").read_text(encoding="utf-8"))


def test_version_1_opens_whole(store):
    assert texts(store, "shop") == [[RULE, "", "数据库\0\ud83d"], [RULE]]
    rule, call, result = store.batches("shop")[0].originals
    assert (rule.message.line, call.message.calls[0].name, result.raw) == (
        3,
        "getUserById",
        {"image": "aGk="},
    )
    assert store.fetch("shop", rule.id).message.text == RULE
    assert [store.search(query, "shop")[0].original.id for query in ("UserBy", "数据")] == [
        call.id,
        result.id,
    ]
    [event] = store.events()
    assert (event.source, event.duration) == ("engine", 0.5)
    assert RULE in [fact.text for fact in store.report("shop").compactions[0].facts if fact.verdict == "lost"]
    assert store.get_state("shop", "compactor") == {"seen": 3}

    assert store.save("shop", [said(RULE), said("new")])[0] == rule.id
    assert [(gone.originals, gone.events) for gone in store.delete("shop")] == [(4, 1)]


def test_version_1_is_searched_by_stem_and_with_dates(store):
    assert [match.passage for match in store.search("Is anyone migrating the products?")] == [RULE]
    reply = RecallTool(store, "shop")(query="users")
    assert "getUserById" in reply and RULE in reply and "数据库" in reply and "## 2026-01-01\n" in reply


def test_a_migration_runs_once_and_whole_or_not_at_all(store, monkeypatch):
    released, rename = schema.MIGRATIONS, "UPDATE conversations SET name = name || '2'"
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, lambda _: [rename, "not SQL"]])
    with pytest.raises(StoreError):
        store.conversations()
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, lambda _: [rename]])
    assert [store.conversations()[0].id for _ in range(2)] == ["shop2", "shop2"]
