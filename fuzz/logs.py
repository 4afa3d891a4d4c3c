"""Any bytes, as a log or as snapshots, give a report in every format or an InputError."""

import json
from random import Random

import atheris

with atheris.instrument_imports(include=["compactdiff.formats"]):
    from compactdiff.formats.logs import log_formats, read_sessions, recognise
    from compactdiff.formats.providers.openai import write_messages
    from compactdiff.formats.snapshots import parse_snapshot, read_snapshot, snapshot_session
    from compactdiff.formats.source import Source

    log_formats()

from compactdiff.audit.recall import recall_from_log
from compactdiff.audit.report import audit_session
from compactdiff.config.settings import Settings
from compactdiff.render.json import render_json
from compactdiff.render.markdown import render_markdown
from compactdiff.render.terminal import Screen
from compactdiff.render.text import render_text
from fuzz.harness import damage, fuzz


def sessions(source):
    if recognise(source):
        yield from read_sessions(source)
    before = read_snapshot(source)
    after = parse_snapshot(before.write(before.messages[len(before.messages) // 2 :]))
    yield snapshot_session(before, after)


def report(data):
    for session in sessions(Source("input", content=data)):
        found = audit_session(session, Settings())
        render_json(found)
        render_json(write_messages(session.messages))
        render_markdown(found, facts=True, messages=True)
        render_text(found, Screen(), facts=True, messages=True)
        recall_from_log("never", session, whole=False, masking="secrets")


def mutate(data, longest, seed):
    random = Random(seed)
    try:
        records = [json.loads(line) for line in data.splitlines()]
    except (ValueError, RecursionError):
        records = []
    if not records or random.random() < 0.1:
        return atheris.Mutate(data, longest)
    damage(records, random)
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()[:longest]


if __name__ == "__main__":
    fuzz(report, mutate)
