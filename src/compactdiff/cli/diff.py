"""Show what each compaction lost: in an agent's log, or between two snapshots."""

import sys
from argparse import ArgumentParser, Namespace

from msgspec.structs import replace

from compactdiff.audit.report import audit_session
from compactdiff.audit.sides import check_number
from compactdiff.cli import options, output
from compactdiff.context.report import Report
from compactdiff.context.tokens import warm_up
from compactdiff.render import wording
from compactdiff.render.digest import digest
from compactdiff.render.json import render_json
from compactdiff.render.markdown import render_markdown
from compactdiff.render.text import render_text


def configure(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_settings(parser)
    options.add_judge(parser)
    parser.add_argument("--compaction", type=options.positive, metavar="N", help="only this compaction")
    parser.add_argument("--facts", action="store_true", help="list every fact and finding, with the evidence")
    parser.add_argument(
        "--messages", action="store_true", help="list every message, with the words that changed"
    )
    options.add_format(parser, "text", "json", "markdown", "html", "prompt")
    options.add_masking(parser)


def run(arguments: Namespace) -> None:
    warm_up()
    settings = options.read_settings(arguments)
    session, is_page = options.read_inputs(arguments), arguments.format == "html"
    report = audit_session(session, settings, arguments.masking, with_contexts=is_page)
    if arguments.compaction:
        numbered = [compaction for compaction in report.compactions if compaction.index]
        check_number(arguments.compaction, len(numbered))
        report = replace(report, compactions=(numbered[arguments.compaction - 1],), chosen_from=len(numbered))
    prompt = ""
    if is_page or arguments.format == "prompt":
        from compactdiff.render.prompt import render_prompt  # Loads the engine.

        prompt = render_prompt(session, settings, arguments.masking, number=arguments.compaction or 0)
    sys.stdout.write(_render(report, prompt, arguments))


def _render(report: Report, prompt: str, arguments: Namespace) -> str:
    if arguments.format == "text":
        return render_text(report, output.screen(), facts=arguments.facts, messages=arguments.messages)
    if arguments.format == "markdown":
        return render_markdown(report, facts=arguments.facts, messages=arguments.messages)
    if arguments.format == "html":
        from compactdiff.render.html.report import report_page

        return report_page(report, prompt=prompt).html()
    if not any(compaction.index for compaction in report.compactions):
        output.notice("No compaction in this session.")
    if arguments.format == "json":
        return render_json(report)
    unread = [digest(c).headline for c in report.compactions if c.hidden_summary][-1:]
    for doubt in filter(None, [*unread, wording.damage(report)]):
        output.notice(doubt)
    if report.compactions and not prompt:
        output.notice("Nothing needs putting back.")
    return prompt
