"""Measure what compaction cost in a log, two snapshots, many logs or a compactor function, and judge it.
Exits 0 if the gate passed, 1 if it failed, and 2 if it could not run or nothing could be judged."""

import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import fields, replace
from pathlib import Path

from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.context.errors import InputError
from compactdiff.evaluate.api import PROBES, compactor_ledger, logs_ledger, session_ledger
from compactdiff.evaluate.compactor import load_function
from compactdiff.evaluate.gate import Baseline, Gate, check_writable, save_baseline
from compactdiff.evaluate.results import FULL_HISTORY, Ledger
from compactdiff.evaluate.scenarios import LANGUAGES, Scenario
from compactdiff.evaluate.tally import Plan, make_plan
from compactdiff.formats.inputs import is_log_file
from compactdiff.render.html.ledger import ledger_page
from compactdiff.render.json import render_json
from compactdiff.render.ledger import render_ledger
from compactdiff.render.ledger_ci import render_github, render_junit, render_ledger_markdown

_RENDERERS: dict[str, Callable[[Ledger], str]] = {
    "text": lambda ledger: render_ledger(ledger, output.screen()),
    "json": render_json,
    "markdown": render_ledger_markdown,
    "html": lambda ledger: ledger_page(ledger).html(),
    "junit": render_junit,
    "github": render_github,
}
_EXIT_STATUS = {"passed": 0, "failed": 1, "void": 2}


def configure(parser: Parser) -> None:
    parser.add_inputs()
    parser.value("more", "LOG", "more logs; a folder stands for its logs", nargs="*", default=[])
    parser.add_settings()
    parser.value("--keyword", "WORD", "a keyword of yours; can be repeated", action="append", default=[])
    parser.value("--probes", "N", "questions for a model", type=int, default=PROBES)
    parser.add_judge()
    parser.add_format(*_RENDERERS)
    parser.add_masking()

    parser.section = parser.add_argument_group("the gate")
    parser.value("--fail-on", "WHAT", "a severity, finding codes or never (default: error)", action="append")
    parser.value("--max-loss", "SHARE", "the highest loss rate, as 0.15 or 15%%", type=_share)
    parser.value("--min-survival", "SHARE", "the lowest share of keywords that must survive", type=_share)
    parser.value("--baseline", "FILE", "fail only on what is new or worse than in this file", type=Path)
    parser.value("--save-baseline", "FILE", "accept this run, and save it as the baseline", type=Path)

    parser.section = parser.add_argument_group("a compactor function, in place of a log")
    parser.value("--compactor", "MODULE:FUNCTION", "from chat messages to what the model is sent")
    parser.value("--recall", "MODULE:FUNCTION", "from a query to the original text")
    parser.value("--history", "FILE", "your own snapshot or log to plant the keywords into", type=Path)
    parser.value("--language", None, "(default: that of the history or your keywords)", choices=LANGUAGES)
    parser.number("--generations", f"compactions in a row (default: {Scenario.generations})")
    parser.number("--trials", f"conversations (default: {Scenario.trials})")
    parser.number("--turns", f"turns in a generation (default: {Scenario.turns})")
    parser.flag("--tools", "put tool steps in the conversations", default=None)
    parser.value("--seed", "N", "the same seed gives the same conversations", type=int)


def run(arguments: Arguments) -> int:
    keep, arguments.keep = arguments.keep, []  # The plan adds them to the settings.
    settings = arguments.settings
    gate = Gate.of(
        settings.gate, arguments.fail_on, arguments.max_loss, arguments.min_survival, arguments.baseline
    )
    if arguments.save_baseline:
        check_writable(arguments.save_baseline)
    plan = make_plan(settings, arguments.keyword, keep, arguments.masking, arguments.probes)
    measured = _measure(arguments, plan)
    if arguments.save_baseline and not gate.baseline:
        gate = replace(gate, baseline=Baseline.of(measured))
    ledger = gate.judge(measured)
    if arguments.save_baseline and ledger.passed:
        save_baseline(ledger, arguments.save_baseline)
        output.notice(f"Saved the baseline to {arguments.save_baseline}")
    elif arguments.save_baseline:
        output.notice("No baseline was saved: the gate did not pass.")
    sys.stdout.write(_RENDERERS[arguments.format](ledger))
    if arguments.format != "text" and FULL_HISTORY in ledger.warnings:
        output.warn([FULL_HISTORY])
    if ledger.outcome == "void":
        output.notice(f"compactdiff: {' '.join(ledger.reasons)}")
    return _EXIT_STATUS[ledger.outcome]


def _measure(arguments: Arguments, plan: Plan) -> Ledger:
    places = [Path(place) for place in (arguments.log, arguments.after, *arguments.more) if place]
    chosen = {f.name: value for f in fields(Scenario) if (value := getattr(arguments, f.name)) is not None}
    if arguments.compactor:
        if places:
            raise InputError("--compactor takes no log; to plant into one, give it with --history")
        with redirect_stdout(sys.stderr):  # What the user's code prints must not end up inside the JSON.
            compactor = load_function(arguments.compactor)
            recall = load_function(arguments.recall) if arguments.recall else None
            return compactor_ledger(compactor, Scenario(**chosen), plan, recall)
    if chosen or arguments.recall:
        idle = next(iter(chosen), "recall")
        raise InputError(f"--{idle} is for a compactor; add --compactor MODULE:FUNCTION")
    are_two_logs = len(places) == 2 and all(map(is_log_file, places))
    if len(places) > 2 or any(map(Path.is_dir, places)) or are_two_logs:
        if arguments.session:
            raise InputError("--session chooses from one log; name that log alone")
        return logs_ledger(places, plan, output.progress)
    return session_ledger(arguments.read_session(), plan)


def _share(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (share := float(text[:-1]) / 100 if text.endswith("%") else float(text)) <= 1:
            return round(share, 12)
    raise ArgumentTypeError(f"{text!r} is not a share such as 0.15 or 15%")
