"""What a model is shown of a tool result: the result filtered, or a card if that is still large."""

import logging
import re
from contextlib import suppress

from compactdiff.context.errors import CompactdiffError
from compactdiff.context.message import ToolCall
from compactdiff.context.tokens import count_text
from compactdiff.curate.filtering import filter_text
from compactdiff.curate.peeking import card
from compactdiff.curate.result import Result, fit, fit_ranked

_OWN_TOOL = re.compile(r"(?:.*compactdiff\W*_*)?(?:filter|select|peek)")
"""An MCP client puts the server's name in front."""
_URL = re.compile(r'"(?:url|uri)"\s*:\s*"(https?://[^"\s]+)"')
_LEAST_SAVING = 30
"""In tokens. The marker that leads back to the original costs about 20."""
_CARD_SHARE, _STRUCTURE_SHARE = 1 / 4, 1 / 10
_KINDS_THAT_FILTER_WELL = ("json", "csv", "log")
_HOW_TO_LOAD = (
    "[This is only a card. To load a part, call recall with a query, or with the id below and an offset]"
)

_log = logging.getLogger("compactdiff")


def curate_result(text: str, call: ToolCall, card_above: int) -> str:
    """The text, or less of it. The same arguments always give the same result."""
    if _OWN_TOOL.fullmatch(call.name):
        return text
    try:
        filtered = _filtered(text, call)
        if filtered.tokens_after > card_above:
            return _card(text, filtered, card_above)
    except Exception as error:  # The result is better sent whole than not at all.
        _log.warning("a result of %s is sent whole, as it could not be curated: %r", call.name, error)
        return text
    return filtered.text if (filtered.tokens_before or 0) - filtered.tokens_after >= _LEAST_SAVING else text


def _filtered(text: str, call: ToolCall) -> Result:
    """What was fetched from a URL is no file under edit, so a page may lose its markup."""
    if url := _URL.search(call.arguments):
        with suppress(CompactdiffError):  # Pages need the `curate` extra.
            return filter_text(text, name=url[1], safe=True, explain=True)
    return filter_text(text, safe=True, explain=True)


def _card(text: str, filtered: Result, card_above: int) -> str:
    title = f"A large result: {filtered.kind}, {filtered.tokens_before:,} tokens"
    top = fit("\n".join([title, *_structure(text)]), int(card_above * _STRUCTURE_SHARE) or 1).text
    room = max(int(card_above * _CARD_SHARE) - count_text(top + _HOW_TO_LOAD), 1)
    return "\n".join([top, "", _excerpt(text, filtered, room), _HOW_TO_LOAD])


def _structure(text: str) -> list[str]:
    """The lines of `peek`'s card, without its id and its options: the agent may have no such tool."""
    try:
        return card(text).text.split("\n")[1:-1]
    except CompactdiffError:  # Code and pages need the `curate` extra.
        return []


def _excerpt(text: str, filtered: Result, budget: int) -> str:
    """The errors and notable rows; of other text both ends, as a command's outcome comes last."""
    if filtered.kind in _KINDS_THAT_FILTER_WELL:
        with suppress(CompactdiffError):
            return filter_text(text, budget=budget, masking="none").text
    lines = filtered.text.rstrip().split("\n")
    ranks = [-min(place, 2 * (len(lines) - 1 - place)) for place in range(len(lines))]
    return fit_ranked(lines, ranks, budget).text
