"""Tell a secret value from the code, placeholder or plain word that may stand in its place."""

import re

from compactdiff.context.text import deferred

_PLACEHOLDER = deferred(
    r"""\[secret\]|\$[{(]|\$(?-i:[A-Z_\d]+|[A-Za-z_]+)$|\$env:|[<{]|\#\{
    |%[a-z(]\w*\)?s?%?$|\[[\w ]*\]$|\W*$|x{3,}$
    |.{0,12}(?:\.\.\.|…|\*{3})|your[-_ ]|(?:redacted|placeholder|pass(?:word)?|pwd|secret|token|key)$""",
    re.VERBOSE | re.IGNORECASE,
)
_CODE_NAME = deferred(
    r"[&*!@:]?(?:[A-Za-z_]\w*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)+|[A-Za-z]*(?:_[A-Za-z]+)+"
    r"|[A-Z]?[a-z]{2,14}\d{0,5}(?:[A-Z]{1,5}[a-z]{2,14}\d{0,3})+(?<!\d)[A-Z]{0,4})[!?]?",
    re.ASCII,
)
_PLAIN_WORD = deferred(
    r"""[a-z-]+(?:ed|ing|ly|[ai]ble|ive|ous|less|ful|tion|ment|ory)
    |(?:str|string|text|varchar|bytes?|bool|boolean|u?int|[iu]|float|number|any|object|char|utf-?|base|sha-?)\d*
    |true|false|null|none|nil|undefined|unknown|yes|no|not|on|off|ok|okay|fine|good|bad|wrong|right|(?:in)?correct
    |(?:in)?valid|empty|blank|weak|strong|long|short|safe|(?:in)?secure|(?:un)?set|reset|sent|hidden|shown|gone|lost
    |same|different|new|old|stale|optional|necessary|private|public|present|absent|ready|here|there|below|above
    |flag|option|argument|this|that|it|what|default|value|input|field|hash|plain|plaintext|bcrypt|argon2\w*|error|await|auto|broken""",
    re.VERBOSE | re.IGNORECASE,
)


def is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.match(value) is not None


def is_code_name(value: str) -> bool:
    """Whether it reads as a variable: `config.token`, `db_password`, `newPassword`."""
    return len(value) <= 80 and _CODE_NAME.fullmatch(value) is not None


def is_plain_word(value: str) -> bool:
    """Whether it is a type, or a word that says something about a password instead of being one."""
    return len(value) <= 24 and _PLAIN_WORD.fullmatch(value) is not None


def looks_random(value: str) -> bool:
    """Whether it mixes letters with digits, or changes case too often to be made of words."""
    if any(map(str.isdigit, value)):
        return any(map(str.isalpha, value))
    return len(value) >= 16 and len(re.findall("[a-z][A-Z]", value)) * 5 > len(value)
