"""Measure what compaction cost in a log, two snapshots, many logs or a compactor function, and judge it.
Exits 0 if the gate passed, 1 if it failed, and 2 if it could not run or nothing could be judged."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import fields, replace
from pathlib import Path

from compactdiff.cli import options, output
from compactdiff.context.errors import InputError
from compactdiff.evaluate.api import (
    PROBES,
    compactor_ledger,
    logs_ledger,
    make_plan,
    make_prober,
    session_ledger,
)
from compactdiff.evaluate.assembly import FULL_HISTORY
from compactdiff.evaluate.baseline import Baseline, check_writable, read_baseline, save_baseline
from compactdiff.evaluate.compactor import load_function, run_trials
from compactdiff.evaluate.gate import Gate
from compactdiff.evaluate.results import Ledger
from compactdiff.evaluate.scenarios import LANGUAGES, Scenario
from compactdiff.evaluate.tally import Plan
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


def configure(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    parser.add_argument(
        "more", nargs="*", default=[], metavar="LOG", help="more logs; a folder stands for its logs"
    )
    options.add_settings(parser)
    parser.add_argument(
        "--keyword", action="append", default=[], metavar="WORD", help="a keyword of yours; can be repeated"
    )
    parser.add_argument(
        "--probes", type=int, default=PROBES, metavar="N", help=f"questions for a model (default: {PROBES})"
    )
    options.add_judge(parser)
    options.add_format(parser, *_RENDERERS)
    options.add_masking(parser)
    _add_gate(parser)
    _add_compactor(parser)


def _add_gate(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the gate").add_argument
    add(
        "--fail-on",
        action="append",
        metavar="WHAT",
        help="a severity, finding codes or never (default: error)",
    )
    add("--max-loss", type=_share, metavar="SHARE", help="the highest loss rate, as 0.15 or 15%%")
    add("--min-survival", type=_share, metavar="SHARE", help="the lowest share of keywords that must survive")
    add("--baseline", type=Path, metavar="FILE", help="fail only on what is new or worse than in this file")
    add("--save-baseline", type=Path, metavar="FILE", help="accept this run, and save it as the baseline")


def _add_compactor(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("a compactor function, in place of a log").add_argument
    add("--compactor", metavar="MODULE:FUNCTION", help="from chat messages to what the model is sent")
    add("--recall", metavar="MODULE:FUNCTION", help="from a query to the original text")
    add("--history", type=Path, metavar="FILE", help="your own snapshot or log to plant the keywords into")
    add("--language", choices=LANGUAGES, help="(default: that of the history or your keywords)")
    counts = {
        "generations": "compactions in a row",
        "trials": "conversations",
        "turns": "turns in a generation",
    }
    for name, what in counts.items():
        add(
            f"--{name}",
            type=options.positive,
            metavar="N",
            help=f"{what} (default: {getattr(Scenario, name)})",
        )
    add("--tools", action="store_const", const=True, help="put tool steps in the conversations")
    add("--seed", type=int, metavar="N", help="the same seed gives the same conversations")


def run(arguments: Namespace) -> int:
    settings = options.read_settings(Namespace(**vars(arguments) | {"keep": []}))
    baseline = read_baseline(arguments.baseline) if arguments.baseline else None
    gate = Gate.of(settings.gate, arguments.fail_on, arguments.max_loss, arguments.min_survival, baseline)
    if arguments.save_baseline:
        check_writable(arguments.save_baseline)
    prober = make_prober(settings, arguments.probes)
    measured = _measure(
        arguments, make_plan(settings, arguments.keyword, arguments.keep, arguments.masking, prober)
    )
    if arguments.save_baseline and not baseline:
        gate = replace(gate, baseline=Baseline.of(measured))
    ledger = gate.judge(measured)
    if arguments.save_baseline:
        _save(ledger, arguments.save_baseline)
    sys.stdout.write(_RENDERERS[arguments.format](ledger))
    if arguments.format != "text" and FULL_HISTORY in ledger.warnings:
        output.warn([FULL_HISTORY])
    if ledger.outcome == "void":
        output.notice(f"compactdiff: {' '.join(ledger.reasons)}")
    return _EXIT_STATUS[ledger.outcome]


def _measure(arguments: Namespace, plan: Plan) -> Ledger:
    places = [Path(place) for place in (arguments.log, arguments.after, *arguments.more) if place]
    chosen = {f.name: value for f in fields(Scenario) if (value := getattr(arguments, f.name)) is not None}
    if arguments.compactor:
        if places:
            raise InputError("--compactor takes no log; to plant into one, give it with --history")
        with redirect_stdout(sys.stderr):  # What the user's code prints must not end up inside the JSON.
            compactor = load_function(arguments.compactor)
            recall = load_function(arguments.recall) if arguments.recall else None
            return compactor_ledger(
                compactor, list(run_trials(compactor, Scenario(**chosen), plan, recall)), plan
            )
    if chosen or arguments.recall:
        raise InputError(
            f"--{next(iter(chosen), 'recall')} is for a compactor; add --compactor MODULE:FUNCTION"
        )
    are_two_logs = len(places) == 2 and all(map(is_log_file, places))
    if len(places) > 2 or any(map(Path.is_dir, places)) or are_two_logs:
        if arguments.session:
            raise InputError("--session chooses from one log; name that log alone")
        return logs_ledger(places, plan, output.progress)
    return session_ledger(options.read_inputs(arguments), plan)


def _save(ledger: Ledger, path: Path) -> None:
    if ledger.passed:
        save_baseline(ledger, path)
    output.notice(
        f"Saved the baseline to {path}" if ledger.passed else "No baseline was saved: the gate did not pass."
    )


def _share(text: str) -> float:
    try:
        share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise ArgumentTypeError(f"{text!r} is not a share such as 0.15 or 15%")
    return round(share, 12)
