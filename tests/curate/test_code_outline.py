import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from compactdiff.context.errors import MissingExtraError
from compactdiff.curate.code import syntax
from compactdiff.curate.code.index import chunks, parts
from compactdiff.curate.code.syntax import LANGUAGES, detect_language, outline

SOURCES = {
    "python": (
        """\
import os
LIMIT = 3  # 上限
class Queue(Base):
    @retry(
        times=2,
    )
    async def put(
        self,  # the queue
        item: int,
    ) -> None:
        def inner(): ...
""",
        "2: LIMIT = 3\n3-11: class Queue(Base)\n  7-11: async def put(self, item: int) -> None",
    ),
    "javascript": (
        """\
import fs from "fs";
export const read = async (path) => {
  const local = () => 1;
};
class Queue {
  put(item) {}
}
Queue.prototype.size = function () {};
""",
        "2-4: export const read = async (path) =>\n5-7: class Queue\n  6: put(item)\n"
        "8: Queue.prototype.size = function ()",
    ),
    "typescript": (
        """\
export interface Sink {
  put(item: string): void;
}
export type Id = string;
export function first<
  T,
>(items: T[]): T {
  return items[0];
}
""",
        "1-3: export interface Sink\n  2: put(item: string): void\n4: export type Id = string\n"
        "5-9: export function first<T>(items: T[]): T",
    ),
    "go": (
        """\
package queue
type Queue[T any] struct {
	items []T
}
var _ Sink = Queue{}
// Put adds an item.
func (q *Queue[T]) Put(item T) error {
	return nil
}
""",
        "2-4: type Queue[T any] struct\n7-9: func (q *Queue[T]) Put(item T) error",
    ),
    "rust": (
        """\
#[derive(Debug)]
pub struct Queue<T>(Vec<T>);
impl<T> Sink for Queue<T> {
    fn put(&mut self, item: T) {}
}
only_on_unix! {
    pub fn open() -> Queue<u8> { todo!() }
}
""",
        "2: pub struct Queue<T>\n3-5: impl<T> Sink for Queue<T>\n  4: fn put(&mut self, item: T)\n"
        "7: pub fn open() -> Queue<u8>",
    ),
    "java": (
        """\
package shop;
public class Queue<T> implements Sink {
    @Override
    public void put(T item)
            throws Full {
    }
}
""",
        "2-7: public class Queue<T> implements Sink\n  4-6: public void put(T item) throws Full",
    ),
}


@pytest.mark.parametrize("language", SOURCES)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_outline_gives_signatures_with_their_lines(language, newline):
    source, expected = SOURCES[language]
    assert outline(source.replace("\n", newline), language) == expected


def test_a_syntax_error_spoils_only_its_own_definition():
    assert "def after()" in outline("def broken(:\n    pass\n\n\ndef after():\n    pass\n", "python")


def test_deep_nesting_is_no_trouble():
    assert outline("x = " + "[" * 20_000 + "]" * 20_000 + "\ndef f(): ...", "python").endswith("2: def f()")


@pytest.mark.parametrize("language", ["javascript", "typescript", "go", "rust", "java"])
def test_language_is_told_from_the_text(language):
    assert detect_language(None, SOURCES[language][0] * 2) == language


def test_language_is_told_from_the_name_or_interpreter():
    assert detect_language("App.TSX", "") == "tsx"
    assert detect_language("manage", "#!/usr/bin/env python3\n") == "python"
    assert detect_language("notes.md", SOURCES["go"][0]) is None
    assert detect_language(None, "We import wine.\nThe class starts at nine:\nlet us go = fine\n") is None


def test_a_missing_grammar_names_the_extra(monkeypatch):
    syntax._grammar.cache_clear()
    monkeypatch.setitem(sys.modules, "tree_sitter_go", None)
    with pytest.raises(MissingExtraError, match="curate"):
        outline("package a", "go")


def test_identifiers_split_into_parts():
    assert parts("parseHTTPDate max_URLs utf8 重试次数") == (
        ["parse", "http", "date", "max", "urls", "utf", "8", "重试", "试次", "次数"]
    )


def test_a_chunk_takes_in_the_comments_of_its_definition_and_knows_its_owner():
    source = SOURCES["go"][0]
    last = list(chunks(source.split("\n"), syntax.definitions(source, "go")))[-1]
    assert (last.first_line, last.last_line, last.name, last.owner) == (6, 9, "Put", "Queue")


LINES = sorted(
    {line for source, _ in SOURCES.values() for line in source.split("\n")} | {"\ud83d", "x" * 999}
)


@given(st.lists(st.sampled_from(LINES), max_size=40), st.sampled_from(sorted(LANGUAGES)))
def test_every_line_with_text_is_in_exactly_one_chunk(lines, language):
    found = chunks(lines, syntax.definitions("\n".join(lines), language))
    covered = [n for chunk in found for n in range(chunk.first_line, chunk.last_line + 1) if lines[n - 1]]
    assert covered == [number for number, line in enumerate(lines, 1) if line]
