"""Compactors in several processes serve one conversation with one view, on SQLite and on PostgreSQL."""

import json
import subprocess
import sys
from contextlib import ExitStack

import pytest
from engine_samples import chat

from compactdiff import Compactor, Store

from support import user

# It answers each history with its view. Its summary is its own, and waits for a line, so workers can race.
WORKER = """
import json, os, sys
from compactdiff import Compactor
from compactdiff.store.originals import Draft

def summarise(prompt):
    print("summarising", flush=True)
    if sys.stdin.readline() == "die in the commit\\n":
        write = Draft.write
        Draft.write = lambda *given: (write(*given), os.kill(os.getpid(), 9))
    return f"## Completed work\\n- The modules were shown{' again' * int(sys.argv[2])}."

never_ahead = {"trigger": {"ahead": 1}}
compactor = Compactor(3000, conversation="c", store=sys.argv[1], summarizer=summarise, config=never_ahead)
while line := sys.stdin.readline():
    print(json.dumps(compactor.prepare(json.loads(line))), flush=True)
"""


class Worker:
    def __init__(self, process):
        self.process = process

    def tell(self, line):
        print(line, file=self.process.stdin, flush=True)

    def hear(self):
        return self.process.stdout.readline().strip()


@pytest.fixture
def workers(location):
    with ExitStack() as running:
        commands = ([sys.executable, "-c", WORKER, location, str(number)] for number in range(3))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes = [running.enter_context(subprocess.Popen(command, **pipes)) for command in commands]
        yield list(map(Worker, processes))
        for process in processes:
            process.kill()


def race(workers, history):
    """The views of all. Those that compact have all begun before any may finish."""
    for worker in workers:
        worker.tell(json.dumps(history))
    heard = [worker.hear() for worker in workers]
    racing = [worker for worker, line in zip(workers, heard, strict=True) if line == "summarising"]
    for worker in racing:
        worker.tell("go")
    return [w.hear() if w in racing else line for w, line in zip(workers, heard, strict=True)], len(racing)


def assert_nothing_is_lost(store, history, view):
    stored = [original.message.text for batch in store.batches("c") for original in batch.originals]
    assert [m for m in history if m not in view and stored.count(m["content"]) != 1] == []


def test_workers_that_race_send_the_same_bytes_and_compact_once(workers, store):
    races = 0
    for turns in range(5, 22):
        history = chat(turns)[:-1]
        views, racing = race(workers, history)
        assert len(set(views)) == 1
        assert racing in (0, len(workers))
        races += bool(racing)
    assert len(store.events("c")) == len(store.batches("c")) == races >= 3
    assert_nothing_is_lost(store, history, json.loads(views[0]))


def test_a_worker_that_is_killed_at_any_point_loses_nothing(workers, store):
    history = chat(12)[:-1]
    summarising, committing, survivor = workers
    for worker in (summarising, committing):
        worker.tell(json.dumps(history))
        assert worker.hear() == "summarising"
    summarising.process.kill()
    committing.tell("die in the commit")
    assert committing.process.wait() == -9
    assert store.batches("c") == []

    [view], _ = race([survivor], history)
    survivor.process.kill()
    assert json.dumps(Compactor(3000, conversation="c", store=store).prepare(history)) == view
    assert_nothing_is_lost(store, history, json.loads(view))


def test_a_compaction_on_request_reaches_a_worker_that_is_far_from_full(location):
    first, second = (Compactor(100_000, conversation="c", store=location) for _ in range(2))
    history = chat(12)[:-1]
    assert second.prepare(history) == history
    assert first.compact(history).messages == second.prepare(history) != history


def test_two_lines_under_one_name_both_keep_their_views(location):
    """The second commits while the first is at work."""
    lines = [[user(f"Task {name}."), *chat(12)[1:-1]] for name in "ab"]
    second, views = Compactor(3000, conversation="c", store=location), []

    def summarise(prompt):
        views.append(second.prepare(lines[1]))
        return "## Completed work\n- The modules were shown."

    views.insert(0, Compactor(3000, conversation="c", store=location, summarizer=summarise).prepare(lines[0]))
    assert [second.prepare(line) for line in lines] == views
    assert len(Store(location).events("c")) == 2
