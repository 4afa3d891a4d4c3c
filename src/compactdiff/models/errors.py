"""Tell a context overflow from the errors that look like one, whichever provider or SDK raised it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

ErrorKind = Literal[
    "input",
    "input_plus_output",
    "rate_limit",
    "rate_limit_single_request",
    "output_cap",
    "bytes",
    "media",
    "field_size",
    "billing",
    "structure",
    "tool_error",
    "other",
]
_OVERFLOWS = ("input", "input_plus_output")


class ClassifiedError(Struct, frozen=True):
    """What kind of error it was, with the two sizes that it names, in its own unit."""

    kind: ErrorKind
    limit: int | None = None
    requested: int | None = None

    @property
    def overflow(self) -> bool:
        """Whether the request did not fit the model's window, so that a smaller context would."""
        return self.kind in _OVERFLOWS


_LONGEST = 4000  # characters read from each end of a text
_DEEPEST_CAUSE = 5


def classify_error(error: BaseException | str, status: int | None = None) -> ClassifiedError:
    """`error` is an exception of any SDK, or its text. `status` defaults to the exception's own."""
    if isinstance(error, BaseException):
        causes = list(_causes(error))
        status = status or next(filter(None, map(_status, causes)), None)
        text = " ".join(dict.fromkeys(_plain(part) for cause in causes for part in _texts(cause)))
    else:
        text = _plain(error)
    sizes = _read_sizes(text)
    kind = _kind(text, status, sizes)
    return ClassifiedError(kind) if kind == "other" else ClassifiedError(kind, sizes.limit, sizes.requested)


def _kind(text: str, status: int | None, sizes: "_Sizes") -> ErrorKind:
    if not re.search(_WINDOW_IS_FULL, text) and (kind := _account_limit(text, status, sizes)):
        return kind
    kind = next((kind for kind, pattern in _BY_WORDING if re.search(pattern, text)), None)
    if kind is None:
        return "bytes" if status == 413 else "other"
    return _what_must_shrink(kind, sizes) if kind in _OVERFLOWS else kind


def _account_limit(text: str, status: int | None, sizes: "_Sizes") -> ErrorKind | None:
    """These errors too say "too many tokens" and advise a shorter prompt."""
    is_billing = status == 402 or re.search(_BILLING, text)
    if re.search(_RATE_LIMIT, text) or (status == 429 and not is_billing):
        never_fits = sizes.limit and sizes.requested and sizes.requested > sizes.limit
        return "rate_limit_single_request" if never_fits or "request too large" in text else "rate_limit"
    return "billing" if is_billing else None


def _what_must_shrink(kind: ErrorKind, sizes: "_Sizes") -> ErrorKind:
    """One wording serves for an input, an output cap or their sum that is too large; the numbers tell."""
    if not (sizes.output and sizes.limit):
        return kind
    if sizes.requested and sizes.requested - sizes.output > sizes.limit:
        return "input"
    return "output_cap" if sizes.output > sizes.limit else "input_plus_output"


def _plain(error: object) -> str:
    """Lower-case words, without addresses, camel case or the escapes of JSON inside JSON."""
    text = str(error)
    if len(text) > 2 * _LONGEST:
        text = f"{text[:_LONGEST]} {text[-_LONGEST:]}"
    text = re.sub(r"(?<!\\)\\++u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    text = re.sub(r"https?://[^\s\"'\\]+|(?<!\\)\\++[nt]|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text)
    return " ".join(re.sub(r"[\\`]", "", text).replace("_", " ").lower().split())


def _causes(error: BaseException) -> Iterator[BaseException]:
    """Frameworks wrap the provider's error in their own."""
    for _ in range(_DEEPEST_CAUSE):
        yield error
        inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
        if inner is None:
            return
        error = inner


def _texts(error: BaseException) -> Iterator[object]:
    """The class name counts, as in ContextWindowExceededError. An HTTP error's text lacks the body."""
    yield type(error).__name__
    yield error
    try:
        yield getattr(error, "body", None) or getattr(getattr(error, "response", None), "text", "")
    except RuntimeError:  # A streamed response that nobody has read has no text.
        return


def _status(error: BaseException) -> int | None:
    holders = (error, getattr(error, "response", None))
    values = (getattr(holder, name, None) for holder in holders for name in ("status_code", "status", "code"))
    return next((value for value in values if isinstance(value, int) and 400 <= value < 600), None)


# How providers word each kind of error, in English and Chinese. The patterns read lower-case text with
# underscores as spaces. Every gap is bounded, so time is linear.


def _any(*patterns: str) -> str:
    return f"(?:{'|'.join(patterns)})"


def _near(first: str, second: str) -> str:
    return _any(f"{first}.{{0,80}}{second}", f"{second}.{{0,80}}{first}")


_TOO_MUCH = _any(
    r"(?<!retries )(?<!deadline )(?<!timeout )exceed|too (?:long|large|big|many|much)|overflow|beyond",
    r"(?:longer|larger|greater|more|bigger) than|over the|reached(?! max retries)|n[o']t fit|is full|ran out",
    r"(?:must|should) (?:be|have) (?:<|less|fewer|at most|in |between|\[)|at most",
    r"only supports|\d (?:tokens )?>",
    "超过|超出|超长|超限|过长|太长|过大|太大|过多|上限|溢出|大于",
)
_WINDOW = _any(
    r"context[ -]?(?:window|length|size|limit)|\bn(?:um)? ctx|上下文",
    r"(?:max(?:imum)?|model's) (?:model|prompt|sequence|seq|input) len",
)
_INPUT = _any(
    r"\bprompts?(?![a-z])|\binputs?\b(?! should|[.\[]\d)|(?<!/)\bmessages\b(?![.\[]\d)",
    r"message (?=is|was|too)",
    r"conversation|history|(?:model|request) token|token (?:count|limit)|(?:total|many|of|requested) tokens",
    r"输入|提示词|对话|消息|tokens? ?(?:数|总|长度|超)|请求长度|文本长度",
)
_OUTPUT = _any(
    r"max(?:imum)? ?(?:new |output |completion )tokens|max ?tokens|(?:output|completion) tokens?",
    "tokens you requested|num predict|输出|生成长度",
)
_MEDIA = r"(?:\bimages?\b(?! and text)|\bpdf\b|\bvideo|\baudio|\bmedia\b|图片|图像)"
_BODY = "(?:request|payload|entity|body|请求体)"
_AND = r"(?:\+|\band\b|\bplus\b|与|和|加)"

_WINDOW_IS_FULL = _any(
    _near(_WINDOW, _TOO_MUCH),
    r"max(?:imum)? (?:context|prompt) len\w\w\w is",
    # The server took the prompt from the window to find the output cap.
    r"max tokens must be at least 1, got -",
)
_RATE_LIMIT = _any(
    r"rate[ -]?limit|\b[io]?tp[mdh]\b|\brp[md]\b|(?:tokens?|requests?) ?(?:per|/) ?(?:sec|min|hour|day)",
    r"per[ -]?minute|throttl|too many requests|please wait|resource (?:has been )?exhausted|usage limit",
    r"quota exceeded for|(?:hourly|daily|weekly) (?:\w+ )?limit|限流|频率|频繁|速率|并发|每分钟",
)
_BILLING = _any(
    r"credit|balance\b|billing|payment|\bquota|funds|arrear|(?:spend|spending|monthly|key) (?:limit|cap)",
    "budget has been|extra usage|subscription|余额|欠费|充值|额度|配额",
)
# The first that matches decides, so the narrower wordings come first.
_BY_WORDING: tuple[tuple[ErrorKind, str], ...] = (
    ("tool_error", r"(?:mcp tool|tool (?:response|output)|file content).{0,80}(?:exceeds max|too large)"),
    ("input_plus_output", rf"{_INPUT}.{{0,30}}{_AND}.{{0,20}}{_OUTPUT}.{{0,40}}{_TOO_MUCH}"),
    ("output_cap", rf"{_OUTPUT}[\W\d]{{0,16}}(?:cannot be|must be (?:less|<)|exceeds? (?:the )?model)"),
    ("input", _WINDOW_IS_FULL),
    ("field_size", r"(?:string|array) (?:too long|above max|value length)|at most \d+ (?:char|item)"),
    ("media", _near(_MEDIA, _any(_TOO_MUCH, "maximum of"))),
    ("bytes", _near(r"(?:\bbytes\b|\d ?[mk]i?b\b|字节)", _TOO_MUCH)),
    ("output_cap", f"{_OUTPUT}.{{0,60}}(?:{_TOO_MUCH}|range|范围)|(?:range of|invalid).{{0,20}}{_OUTPUT}"),
    ("input", _any(_near(_INPUT, _TOO_MUCH), r"too many tokens|reduce the length|max size: [\d,]+ tokens")),
    ("bytes", rf"{_BODY}.{{0,30}}(?:too large|max\w* (?:allowed )?size|size.{{0,16}}exceed|过大)"),
    ("structure", r"tool[ .]?(?:use|result|call)|function (?:call|response)|role '?tool|roles? must"),
    ("structure", r"thinking.{0,30}block|reasoning (?:item|content)|signature"),
    ("structure", "alternat|first message|non-empty"),
)


# Read from an error's text how much was allowed and how much was asked for.

# Numbers that are no size: an error's code, a count of retries, and by how much a request was over.
_NO_SIZE = r"(?:code|status|retries)\W{1,4}\d+|\bby [\d,]+|(?<=exceeds limit )\(\d{4}\)"
# A number on its own: not part of a model's name, an id, a version or a duration.
_NUMBER = r"(?<![a-z\d./\[-])(\d{1,3}(?:,\d{3}){1,4}|\d{1,12}k?)(?![a-z\d%-]|[.,]\d)"
_GAP = r"[^\d.,;，。]"

_SUMS = (
    rf"{_NUMBER} \+ {_NUMBER}",
    rf"{_NUMBER} inputs? tokens and {_NUMBER} max",
)
_LIMITS = (
    rf"[\[(]\d, ?{_NUMBER}\]",
    rf"\d (?:[a-z]+ )?>=? (?:n ctx: )?{_NUMBER}",
    rf"(?:limit|context (?:length|window|size)|\bn ctx|(?:maximum|max) (?!tokens|new|completion|output)"
    rf"|at most|up to|or equal to|less than|<=|上限|限制|最大|最多){_GAP}{{0,45}}{_NUMBER}",
    rf"{_NUMBER}[ -](?:tokens? )?(?:maximum|limit|context)",
    rf"(?:afford|exceeds?|超过|超出){_GAP}{{0,45}}{_NUMBER}",
)
_EXCLUSIVE_LIMITS = (rf"to {_NUMBER} \(exclusive",)
_REQUESTS = (
    rf"a total of{_GAP}{{0,12}}{_NUMBER}",
    rf"(?:requested|resulted in|received|\bgot|provided|current|actual|given|实际|当前)"
    rf"{_GAP}{{0,30}}{_NUMBER}",
    rf"{_NUMBER}\)? (?:[a-z]+\)? )?(?:>|exceed|cannot|is (?:longer|greater))",
    rf"(?:contains|\bhas|passed|\bcount|prompt|input|request|first|too large|value of|length|输入|请求)"
    rf"{_GAP}{{0,20}}{_NUMBER}",
)
_OUTPUTS = (
    rf"{_NUMBER} (?:tokens )?(?:in|for) the (?:completion|output)",
    rf"requested {_NUMBER} output",
    rf"(?<!input )(?:max|completion|new) tokens'?(?: is too large:| \(| of|=) ?{_NUMBER}",
)
_INPUTS = (rf"{_NUMBER} input tokens", rf"(?:input|prompt) (?:tokens|length){_GAP}{{0,4}}{_NUMBER}")


class _Sizes(NamedTuple):
    limit: int | None
    requested: int | None
    """Input and output together, where the error gives both."""
    output: int | None
    """The part of the request that was set aside for the reply."""


def _read_sizes(text: str) -> _Sizes:
    """`text` is in lower case, with underscores as spaces."""
    text = re.sub(_NO_SIZE, ";", text)
    bound = _first(_EXCLUSIVE_LIMITS, text)
    limit = bound - 1 if bound else _first(_LIMITS, text)
    for pattern in _SUMS:
        if match := re.search(pattern, text):
            return _Sizes(limit, _value(match[1]) + _value(match[2]), _value(match[2]))
    output, sent = _first(_OUTPUTS, text, other_than=limit), _first(_INPUTS, text, other_than=limit)
    requested = sent + output if sent and output else _first(_REQUESTS, text, other_than=limit)
    return _Sizes(limit, requested, output)


def _first(patterns: tuple[str, ...], text: str, other_than: int | None = None) -> int | None:
    values = (_value(match[1]) for pattern in patterns for match in re.finditer(pattern, text))
    return next((value for value in values if value != other_than), None)


def _value(number: str) -> int:
    return int(number.replace(",", "").replace("k", "000"))
