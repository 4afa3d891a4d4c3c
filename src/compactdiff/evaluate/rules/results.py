"""The suggestions. Their fields are the JSON that `rules` prints."""

from typing import Literal

from msgspec import Struct


class Evidence(Struct, frozen=True, kw_only=True):
    """The user's own words. `lost_in` is the number of the compaction after which they were gone."""

    quote: str
    session: str
    path: str | None
    turn: int
    time: str | None
    lost_in: int | None = None


class Rule(Struct, frozen=True, kw_only=True):
    """`id` is for `dismiss`. `line` is the user's words, unless the project's `reader` worded it."""

    id: str
    line: str
    sessions: int
    evidence: tuple[Evidence, ...]


class ProjectRules(Struct, frozen=True, kw_only=True):
    """`already_filed` counts the rules that were left out because a rules file says them."""

    project: str
    sessions: int
    rules: tuple[Rule, ...]
    already_filed: int
    reader: str | None = None


class Suggestions(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    projects: tuple[ProjectRules, ...]
    warnings: tuple[str, ...]
