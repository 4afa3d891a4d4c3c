"""Show what each compaction lost: in an agent's log, or between two snapshots."""

from msgspec.structs import replace

from compactdiff.audit.report import audit_session
from compactdiff.audit.sides import check_number
from compactdiff.cli import Parser, output
from compactdiff.cli.arguments import Arguments
from compactdiff.context.tokens import warm_up
from compactdiff.render import wording
from compactdiff.render.digest import digest
from compactdiff.render.text import render_text


def configure(parser: Parser) -> None:
    parser.add_inputs()
    parser.add_settings()
    parser.add_judge()
    parser.number("--compaction", "only this compaction")
    parser.flag("--facts", "list every fact and finding, with the evidence")
    parser.flag("--messages", "list every message, with the words that changed")
    parser.add_format("text", "json", "markdown", "html", "prompt")
    parser.add_masking()


def run(arguments: Arguments) -> str:
    """Each format but the usual one is imported when it is asked for; a prompt loads the engine."""
    warm_up()
    settings, session, form = arguments.settings, arguments.read_session(), arguments.format
    report = audit_session(session, settings, arguments.masking, with_contexts=form == "html")
    if arguments.compaction:
        numbered = [compaction for compaction in report.compactions if compaction.index]
        check_number(arguments.compaction, len(numbered))
        report = replace(report, compactions=(numbered[arguments.compaction - 1],), chosen_from=len(numbered))
    if form == "markdown":
        from compactdiff.render.markdown import render_markdown

        return render_markdown(report, facts=arguments.facts, messages=arguments.messages)
    if form in ("json", "prompt") and not any(compaction.index for compaction in report.compactions):
        output.notice("No compaction in this session.")
    if form in ("text", "json"):
        return arguments.rendered(report, render_text, facts=arguments.facts, messages=arguments.messages)
    from compactdiff.render.prompt import render_prompt

    prompt = render_prompt(session, settings, arguments.masking, number=arguments.compaction or 0)
    if form == "html":
        from compactdiff.render.html.report import report_page

        return report_page(report, prompt=prompt).html()
    unread = [digest(c).headline for c in report.compactions if c.hidden_summary][-1:]
    for doubt in filter(None, [*unread, wording.damage(report)]):
        output.notice(doubt)
    if report.compactions and not prompt:
        output.notice("Nothing needs putting back.")
    return prompt
