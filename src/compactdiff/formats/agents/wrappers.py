"""Set apart what an agent wraps in tags and sends in the same text as the user's words."""

import re

_CLOSING = re.compile(r"</([\w-]++)>|<<<END_(\w++)[^<>\n]{0,80}>>>")


def unwrap(text: str, opening: re.Pattern[str]) -> tuple[str, dict[str, str]]:
    """The text outside the wrappers, and by tag the text that opens each outermost one.

    `opening` captures the tag's name. Agents do not escape what they wrap, so a file or a command's
    output can hold closing tags of its own. Text is therefore outside only if no tag that opened
    before it closes after it, and a wrapper that never closes runs to the end.
    """
    openings = list(opening.finditer(text)) if "<" in text else []
    if not openings:
        return text.strip(), {}
    last_ends = {_tag(closing): closing.end() for closing in _CLOSING.finditer(text)}
    outside, wrapped, done = [], {}, 0
    for found in openings:
        tag = _tag(found)
        end = last_ends.get(tag, 0)
        if found.start() >= done:
            outside.append(text[done : found.start()])
            end = end if end > found.start() else len(text)
            wrapped[tag] = text[found.end() : end].partition(f"</{tag}>")[0].strip()
        done = max(done, end)
    outside.append(text[done:])
    return "\n".join(filter(None, map(str.strip, outside))), wrapped


def _tag(found: re.Match[str]) -> str:
    return found[found.lastindex or 0]
