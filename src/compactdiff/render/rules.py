"""Suggested rules: with their evidence for the terminal, or bare for a rules file."""

from compactdiff.context.text import shorten
from compactdiff.evaluate.rules import Evidence, Rule, Suggestions
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, Sheet, harmless

_MOST_QUOTED, _QUOTE = 3, 200
_UNKNOWN = "Logs that name no folder"
_ASK_A_MODEL = "A model finds what you said in other words each time: --judge claude, codex or chat."


def render_rules(suggestions: Suggestions, screen: Screen, *, is_written: bool = False) -> str:
    projects = suggestions.projects
    if not projects:
        return "No session found.\n"
    sheet = Sheet(screen, 2)
    for project in (project for project in projects if project.rules):
        name = project.project or _UNKNOWN
        sheet.line(("accent", f"{name} · {wording.count(project.sessions, 'session')}"))
        for rule in project.rules:
            sheet.line()
            _rule(rule, sheet)
        sheet.line()
    rules, sessions = sum(len(each.rules) for each in projects), sum(each.sessions for each in projects)
    total = f"{wording.count(rules, 'rule')} from {wording.count(sessions, 'session')}"
    filed = sum(project.already_filed for project in projects)
    sheet.line(
        ("strong", wording.joined(total, filed and f"{filed:,} more that the rules files say already"))
    )
    if rules and not is_written:
        sheet.say(("faint", "Add them with --write, or leave one out with: compactdiff dismiss ID"))
    if any(project.reader for project in projects):
        sheet.say(("faint", "A model worded the lines; the quotations were checked."))
    else:
        sheet.say(("faint", _ASK_A_MODEL))
    return str(sheet)


def rule_lines(suggestions: Suggestions) -> str:
    projects = [project for project in suggestions.projects if project.rules]
    blocks = (
        f"## {project.project or _UNKNOWN}\n\n" * (len(projects) > 1)
        + "".join(f"- {r.line}\n" for r in project.rules)
        for project in projects
    )
    return harmless("\n".join(blocks))


def _rule(rule: Rule, sheet: Sheet) -> None:
    sheet.row("-", ("strong", rule.line), style="plain", margin="")
    losses = len({each.session for each in rule.evidence if each.lost_in})
    said = rule.sessions > 1 and f"said in {rule.sessions} sessions"
    lost = losses and f"lost in {wording.count(losses, 'session')}"
    sheet.say(("doubt", wording.joined(said, lost, rule.id)), indent=4)
    firsts: dict[str, Evidence] = {}
    for each in sorted(rule.evidence, key=lambda each: not each.lost_in):
        firsts.setdefault(each.session, each)
    for each in list(firsts.values())[:_MOST_QUOTED]:
        gone = each.lost_in and f"lost in compaction {each.lost_in}"
        place = wording.joined(
            (each.time or "")[:10], f"session {each.session[:8]}", f"turn {each.turn}", gone
        )
        quote = "" if each.quote == rule.line else f"  “{shorten(each.quote, _QUOTE)}”"
        sheet.say(("faint", place), ("plain", quote), indent=4)
