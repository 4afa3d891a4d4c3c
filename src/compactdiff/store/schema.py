"""The tables. A store's version is the number of migrations that it has had."""

from collections.abc import Callable
from typing import Literal

Dialect = Literal["sqlite", "postgres"]
Migration = Callable[[Dialect], list[str]]


def _first_tables(dialect: Dialect) -> list[str]:
    # Users' text is JSON in bytes, as PostgreSQL's text holds no NUL and neither holds a lone surrogate.
    key, blob = {
        "sqlite": ("INTEGER PRIMARY KEY AUTOINCREMENT", "BLOB"),
        "postgres": ("BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "BYTEA"),
    }[dialect]
    owner = "conversation BIGINT NOT NULL REFERENCES conversations ON DELETE CASCADE"
    time = "time DOUBLE PRECISION NOT NULL"
    tables = [
        f"CREATE TABLE conversations (key {key}, name TEXT NOT NULL UNIQUE, {time})",
        f"CREATE TABLE originals (key {key}, {owner}, id TEXT NOT NULL, digest {blob} NOT NULL, "
        f"precedence INTEGER NOT NULL, message {blob} NOT NULL, raw {blob}, UNIQUE (conversation, digest))",
        "CREATE INDEX originals_by_id ON originals (id, conversation)",
        f"CREATE TABLE batches (key {key}, {owner}, {time}, reason TEXT NOT NULL, places {blob} NOT NULL)",
        "CREATE INDEX batches_by_conversation ON batches (conversation)",
        f"CREATE TABLE events (key {key}, {owner}, {time}, event {blob} NOT NULL)",
        "CREATE INDEX events_by_conversation ON events (conversation, key)",
        f"CREATE TABLE states ({owner}, name TEXT NOT NULL, value {blob} NOT NULL, "
        "PRIMARY KEY (conversation, name))",
    ]
    if dialect == "sqlite":
        return [
            *tables,
            "CREATE VIRTUAL TABLE words USING fts5(line, tokenize=ascii, detail=none, columnsize=0)",
            "CREATE TRIGGER unindex AFTER DELETE ON originals "
            "BEGIN DELETE FROM words WHERE rowid = old.key; END",
        ]
    return [
        # IF NOT EXISTS would want the right to create schemas even of a role that was given this one.
        "DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'compactdiff') "
        "THEN CREATE SCHEMA compactdiff; END IF; END $$",
        "CREATE TABLE version (version INTEGER NOT NULL)",
        *tables,
        "CREATE TABLE words (original BIGINT NOT NULL REFERENCES originals ON DELETE CASCADE, "
        "words TSVECTOR NOT NULL)",
        "CREATE INDEX words_by_original ON words (original)",
        "CREATE INDEX words_by_word ON words USING gin (words)",
    ]


MIGRATIONS: list[Migration] = [_first_tables]
"""Only ever added to: stores exist that have had each one as it stands.

With a new one, add dumps of its version to tests/fixtures/store, and keep the old ones opening.
"""
