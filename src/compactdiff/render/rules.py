"""Suggested rules: with their evidence for the terminal, or bare for a rules file."""

from collections.abc import Iterator

from compactdiff.context.text import shorten
from compactdiff.evaluate.rules.results import Evidence, ProjectRules, Rule, Suggestions
from compactdiff.render import wording
from compactdiff.render.terminal import Screen, harmless

_MOST_QUOTED, _QUOTE = 3, 200
_UNKNOWN = "Logs that name no folder"


def render_rules(suggestions: Suggestions, screen: Screen, *, is_written: bool = False) -> str:
    projects = suggestions.projects
    if not projects:
        return "No session found.\n"
    blocks = ["\n".join(_project(project, screen)) for project in projects if project.rules]
    filed = sum(project.already_filed for project in projects)
    total = wording.joined(
        f"{wording.count(sum(len(project.rules) for project in projects), 'rule')} from "
        + wording.count(sum(project.sessions for project in projects), "session"),
        filed and f"{filed:,} more that the rules files say already",
    )
    hints = [
        *["Add them with --write, or leave one out with: compactdiff dismiss ID"]
        * (bool(blocks) and not is_written),
        "A model worded the lines; the quotations were checked."
        if any(project.reader for project in projects)
        else "A model finds what you said in other words each time: --judge claude, codex or chat.",
    ]
    closing = [screen.paint("strong", total), *(screen.paragraph([("faint", hint)]) for hint in hints)]
    return "\n\n".join([*blocks, "\n".join(closing)]) + "\n"


def rule_lines(suggestions: Suggestions) -> str:
    projects = [project for project in suggestions.projects if project.rules]
    blocks = (
        f"## {project.project or _UNKNOWN}\n\n" * (len(projects) > 1)
        + "".join(f"- {r.line}\n" for r in project.rules)
        for project in projects
    )
    return harmless("\n".join(blocks))


def _project(project: ProjectRules, screen: Screen) -> Iterator[str]:
    yield screen.paint(
        "accent", f"{project.project or _UNKNOWN} · {wording.count(project.sessions, 'session')}"
    )
    for rule in project.rules:
        yield ""
        yield from _rule(rule, screen)


def _rule(rule: Rule, screen: Screen) -> Iterator[str]:
    yield screen.paragraph([("strong", rule.line)], ("plain", "-"), 2)
    losses = len({each.session for each in rule.evidence if each.lost_in})
    reasons = wording.joined(
        rule.sessions > 1 and f"said in {rule.sessions} sessions",
        losses and f"lost in {wording.count(losses, 'session')}",
        rule.id,
    )
    yield screen.paragraph([("doubt", reasons)], indent=4)
    firsts: dict[str, Evidence] = {}
    for each in sorted(rule.evidence, key=lambda each: not each.lost_in):
        firsts.setdefault(each.session, each)
    for each in list(firsts.values())[:_MOST_QUOTED]:
        place = wording.joined(
            (each.time or "")[:10],
            f"session {each.session[:8]}",
            f"turn {each.turn}",
            each.lost_in and f"lost in compaction {each.lost_in}",
        )
        quote = "" if each.quote == rule.line else f"  “{shorten(each.quote, _QUOTE)}”"
        yield screen.paragraph([("faint", place), ("plain", quote)], indent=4)
