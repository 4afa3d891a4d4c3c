"""Results as JSON."""

import json
from typing import Any

import msgspec

from compactdiff.context.text import well_formed
from compactdiff.render.terminal import UNSAFE


def render_json(value: Any) -> str:
    try:
        text = msgspec.json.format(msgspec.json.encode(value), indent=2).decode()
    except UnicodeEncodeError:  # Half an emoji, or a file name that is not UTF-8.
        text = well_formed(json.dumps(msgspec.to_builtins(value), ensure_ascii=False, indent=2))
    # JSON allows some of these raw, but a terminal would obey them.
    return UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"
