"""Secrets, known by their own form, by their place in a URL, header or command, or by their label.

A label stands before or above its value, in settings, code, commands, tables and prose. Code, a placeholder
or a plain word in a value's place is no secret.
"""

import re

from compactdiff.context.masking.scanner import (
    GAP,
    LINE_BREAK,
    OPENING_QUOTE,
    QUOTE,
    START,
    Locate,
    Scanner,
    Shape,
    Span,
)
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


def _is_placeholder(value: str) -> bool:
    return _PLACEHOLDER.match(value) is not None


def _is_code_name(value: str) -> bool:
    """Whether it reads as a variable: `config.token`, `db_password`, `newPassword`."""
    return len(value) <= 80 and _CODE_NAME.fullmatch(value) is not None


def _is_plain_word(value: str) -> bool:
    """Whether it is a type, or a word that says something about a password instead of being one."""
    return len(value) <= 24 and _PLAIN_WORD.fullmatch(value) is not None


def _looks_random(value: str) -> bool:
    """Whether it mixes letters with digits, or changes case too often to be made of words."""
    if any(map(str.isdigit, value)):
        return any(map(str.isalpha, value))
    return len(value) >= 16 and len(re.findall("[a-z][A-Z]", value)) * 5 > len(value)


def _key(match: re.Match[str]) -> Span | None:
    """Names such as `hf_hub_download_with_retries` share a prefix with keys, but are made of words."""
    body = match[0][3:]
    return None if re.fullmatch(r"[a-z]{0,15}(?:[-_][a-z]{1,15}|[-_]\d{1,4})+", body) else match.span()


def _vendor(cues: str, pattern: str) -> Shape:
    return Shape(cues, f"{START}(?:{pattern})", _key)


def _literal(match: re.Match[str]) -> Span | None:
    last = match.lastindex or 0
    return None if _is_placeholder(match[last]) else match.span(last)


def _no_port(match: re.Match[str]) -> Span | None:
    """In "docker run --name mongo -p 80:80" the option is Docker's."""
    is_port = re.fullmatch(r"[\d.]{1,5}|[\d.]+:[\d:/a-z]+", match[match.lastindex or 0])
    return None if is_port else _literal(match)


def _go_password(match: re.Match[str]) -> Span | None:
    """Go writes "user:password@tcp(host)", with nothing before it to know it by."""
    login = _GO_LOGIN.search(match.string, max(match.start() - 128, 0), match.start())
    return login and _literal(login)


def _random(match: re.Match[str]) -> Span | None:
    return _literal(match) if _looks_random(match[match.lastindex or 0]) else None


def _option(programs: str, option: str, locate: Locate = _literal) -> Shape:
    """A password given to a program by an option that means something else to others."""
    name = rf"{START}(?:{programs.replace(' ', '|')})\w{{0,8}}+(?= )"
    return Shape(programs, rf"{name}{_WORDS}(?<= )(?:{option}){_ARGUMENT}", locate)


_BLANK = r"(?:\s|\\++[rnt])"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_BLANK}++[A-Z][A-Za-z-]{{3,12}}: [\w ,.-]{{1,80}}+){{0,4}}{_BLANK}*+"
    # A file viewer numbers the lines, and a key that was cut off has no END line.
    rf"((?:(?:{_BLANK}|\d{{1,6}}[→\t|:]|[+>#] ){{0,24}}+"
    rf"(?:(?:[\w+/=]|\\/){{16,}}+|[\w+/=]++(?={_BLANK}{{0,24}}+(?:=|(?:\d+[→\t|:] ?)?-----END))))++)"
)
_ARGUMENT = (
    r"""(?:\\*+'(?![\s,:;)\]}+])([^'"\\\n]{3,256}+)(?=\\*+')"""
    rf"""|{OPENING_QUOTE}(?![-<>|&])((?:(?!["'`\\])[!-~]){{3,}}+))"""
)
_WORDS = r"(?:(?!\\n)[^\n|;&\\]|\\++(?:\r?\n|(?<=\\\\\\)n|[^n])){0,300}?"
"""The rest of one command, which a backslash may carry over to the next line."""
_USER = rf"{OPENING_QUOTE}[\w.@-]{{0,64}}+"
_LOGIN = r"""[^\s/:@"'\\\[]{0,128}+"""
_GO_LOGIN = deferred(r"""\w:([^\s"'`\\:]++)$""")
_HOST = r"@(?=[\w\[$<{-])"

_BY_FORM = (
    _vendor("sk-", r"sk-[\w-]{16,}"),  # OpenAI, Anthropic, DeepSeek, Moonshot, OpenRouter, DashScope
    _vendor("sk_ rk_", r"[sr]k_(?:live|test|prod)_\w{10,}|sk_[a-zA-Z0-9]{32,}"),  # Stripe and others
    _vendor("whsec_", r"whsec_[\w+/=]{20,}"),
    _vendor("ghp_ gho_ ghu_ ghs_ ghr_", r"gh[pousr]_\w{20,}"),
    _vendor("github_pat_", r"github_pat_\w{20,}"),
    _vendor("glpat- glrt- gldt-", r"gl[a-z]+-[\w-]{16,}(?:\.\w{2}\.\w{9})?"),
    _vendor("aiza ya29. gocspx-", r"(?:AIza[\w-]{10}|ya29\.(?:c\.)?|GOCSPX-)[\w-]{20,}"),
    _vendor("akia asia", r"A[KS]IA[A-Z0-9]{16}\b"),
    _vendor("xox xapp-", r"(?:xox[a-z]|xapp)-[\w-]{10,}"),
    _vendor("hf_ npm_ gsk_ r8_", r"[a-z8]+_[A-Za-z0-9]{28,}"),  # Hugging Face, npm, Groq, Replicate
    _vendor("pypi-", r"pypi-AgE[\w-]{30,}"),
    _vendor("xai- pplx- nvapi- tvly-", r"[a-z]+-[\w-]{28,}"),
    _vendor("lsv2_ dop_v1_ shpat_ dckr_pat_ lin_api_", r"[\w-]{32,}"),
    _vendor("sg.", r"SG\.[\w-]{16,}+\.[\w-]{16,}"),
    # Alibaba, Tencent, Volcano
    _vendor("ltai akid aklt", r"LTAI[A-Za-z0-9]{12,}|AK(?:ID|LT)[A-Za-z0-9]{28,}"),
    Shape("eyj", rf"{START}(?<!-)eyJ[\w-]{{8,}}+\.[\w-]{{2,}}+(?:\.[\w-]*+){{1,3}}"),
    Shape("-----begin", _PRIVATE_KEY),
    Shape(
        "://",
        r"://(?:hooks\.slack\.com/services|discord\.com/api/webhooks|open\.feishu\.cn/open-apis/bot/v2/hook)/"
        r"([\w/-]{20,})",
    ),
    # A password may hold "@", so the host follows the last one; and "/", unless that follows a port.
    Shape(
        "://",
        rf"""://{_LOGIN}:([^\s/"'\\]{{1,256}}|(?![\d*]*+[/?\#]|[$%<{{]|(?i:port)\b)[^\s"'\\,()<>\]]{{1,128}}?){_HOST}""",
        _literal,
    ),
    Shape("@tcp( @unix(", r"@", _go_password),
    Shape("://", r"://([\w-]{20,256}+)@", _random),
    Shape("bearer", rf"{START}(?i:bearer) +([\w.~+/=-]{{8,}}(?<!\.))", _random),
    Shape(
        "authorization",
        r"""(?i:authorization[\\"'\]]{0,4} ?[:=,] ?[\\"']{0,4}(?:bearer|basic|token|bot)) +"""
        r"([\w.~+/=-]{6,})",
        _literal,
    ),
    Shape("cookie", r"""(?i:cookie)[\\"']{0,4}: ?(?:\\*["'])?([\w.-]{1,64}=[^\n"'`\\]{8,})""", _random),
    Shape("identified", rf"(?i:identified (?:with \w+ )?by) (?={QUOTE}){_ARGUMENT}", _literal),
    Shape("oracle:thin:", r"oracle:thin:\w{1,64}+/([^\s\"'\\@]{3,128}+)@", _literal),
    Shape("-securestring", rf"(?i:-SecureString (?:-String )?)(?={QUOTE}){_ARGUMENT}", _literal),
    # A user's name and a password, as the arguments of a call.
    Shape(
        "auth credential login",
        rf"(?i:auth|credentials?|login)(?: ?= ?)?\({QUOTE}[\w.@-]{{1,64}}+{QUOTE}, ?(?={QUOTE}){_ARGUMENT}"
        rf"(?={QUOTE}\))",
        _random,
    ),
    # A password piped to a program that asks for one.
    Shape(
        "echo printf",
        rf"(?:echo(?: -n)?|printf) {OPENING_QUOTE}(?:\w{{1,32}}:)?{_ARGUMENT}{QUOTE}?{GAP}\|{_WORDS}"
        r"(?:--password-stdin|--with-token|sudo -S|chpasswd|passwd --stdin|secret (?:set|put|create))",
        _literal,
    ),
    _option("curl", rf"(?:-u ?|--(?:proxy-)?user[ =]){_USER}:"),
    _option("mysql mariadb", "-p"),
    _option("login mongo", "-p[ =]", _no_port),
    _option("sshpass", "(?<=sshpass )-p ?"),
    _option("redis-cli", "-a "),
    _option("sqlcmd zip", "-P ?"),
    _option("ldap", "-w "),
    _option("smbclient", rf"-U {_USER}%"),
    _option("htpasswd", r"-[a-zA-Z]*b[a-zA-Z]* (?:-\w+ )*(?:\S+ )?[\w.@-]+ "),
    _option("openssl", "-pass(?:in|out|word)? pass:"),
    _option("secret", r"(?:--body|--secret-string|--value|-b)[ =]"),
)


# The ways in which a value is joined to its label. A file viewer or a diff may mark each line.
_NEXT_LINE = rf"(?:{LINE_BREAK}(?:{GAP}\d{{1,6}}(?:[→\t|:-]|\\++t))?(?:[-+\#>](?=\s))?{GAP})"
_SPACE = rf"{GAP}{_NEXT_LINE}?"
_ASSIGNS = rf"""(?P<assigns>
    (?:(?:\ \(|（)[^()（）"\\\n]{{1,30}}+[)）])?{GAP}
    (?: (?::\ ?[\w&.|<>\[\] ]{{1,30}}?|(?<=\ )string|\[\d*\])\ ?=(?=\ ?\w?{QUOTE})  # with a type
      | \)?\ ?(?:\|\||\?\?|or)(?=\ \\*+["']) | :-(?=[^\s}}]{{1,128}}+\}})  # a default
      | [:?]=|=>|=(?!=)|:(?!:)|[：＝]|<-(?=\ )
    )(?:\*\*\ )?)"""
_PAIRS = rf"""(?P<pairs>(?:</\w{{1,16}}>|,|:?\ ?\{{)?{_SPACE}(?!Default:)
    (?: (?:{QUOTE}?(?i:type|description|sensitive|secure|id|name){QUOTE}?{GAP}[:=]{GAP}
           (?:{QUOTE}[^"'\\\n]{{0,100}}+{QUOTE}|\w++),?
         | --[\w-]++\ [^\s"'\\]++){_SPACE}){{0,3}}?
    (?: {QUOTE}?(?i:(?:parameter)?value|default){QUOTE}?{GAP}[:=](?![=:])
      | <(?:value|string)> | --(?:value|body|secret-string)[ =]))"""
_SAYS = (
    r"(?P<says>(?:\ (?:for|of|to|on)(?:\ [\w.@-]{1,40}(?<!\.)){1,3}?)?(?:(?:\ is|\ was|\ to|'s)"
    r"(?:\ now|\ still)?:?|:)(?=\ )"
    r"|\ ?(?:就|还|现在|已经?)?(?:是|为|(?:改|换|设|设置|修改|重置|更新)[成为])[:：]?)"
)
_ELEMENT = r"""(?P<element>(?:\ [\w:]{1,20}+=\\*+"[^"\\\n]{0,40}+\\*+"){0,3}>(?=[^\s<]{4,256}+</))"""
_PASSED = rf"(?P<argument>(?:(?<=[\"']),\ ?|\()(?={QUOTE}))"
_CELL = rf"(?P<cell>{GAP}[|│｜]|\ (?:[-–—→]|->)\ |</t[dh]>{_SPACE}<td>)"
_BELOW = rf"(?P<below>{GAP}[:=：]{GAP}(?:[|>][-+]?)?{_NEXT_LINE})"
_JOINED = rf"""(?:{QUOTE}\]?|\*\*)?
    (?:{_PAIRS}|{_BELOW}|{_ASSIGNS}|{_SAYS}|{_ELEMENT}|{_PASSED}|{_CELL})"""
_QUALIFIER = r"(?P<qualifier>\d{1,2}|(?:[_-][A-Za-z\d]{1,16}+){1,3}+|[A-Z][a-z]{2,14}+\d{0,2})??"
# No form of value can take in half of a JSON escape, or the quote that ends a JSON string.
_VALUE = rf"""
    (?:(?:SecretStr|\[\]byte|Some|String::from|Buffer\.from)\((?={QUOTE}))?(?:(?:[bru@]|""|'')(?={QUOTE}\w))?
    (?: "(?![\s,:;)\]}}+])(?P<double>(?:[^"\\\n]|\\.){{1,8192}}+)"
      | (?P<depth>\\(?:\\\\)*+)"(?![\s,:;)\]}}+])
        (?P<escaped>(?:[^"\\\n]|(?P=depth)\\(?P=depth)"|\\++[^"]){{1,8192}}+)(?P=depth)"
      | \\*+['`](?![\s,:;)\]}}+])(?P<single>(?:[^'`"\\\n]|\\\\){{1,8192}}+)\\?['`]
      | [“「‘](?P<curly>[^”」’"\\\n]{{1,128}}+)[”」’]
      | {OPENING_QUOTE}(?P<bare>(?:(?![\\"'`,;()\[\]{{}}<>]|&[\w.-]{{1,40}}=|&&|(?(cell)\||(?!)))[!-~])++)
    )"""
_PASSWORDS = "password passwd passphrase passcode 密码 密碼 口令 授权码"
_SHORT_PASSWORDS = "pass pwd pw psk"
_TOKENS = "secret token key credential authorization auth signature sig jwt salt"
_TOKENS += " 密钥 秘钥 私钥 令牌 凭证 密鑰 金鑰"

# A password may go on past a comma or bracket, unless the next setting starts there.
_REST_OF_WORD = deferred(r"(?:[,;()\[\]{}<>](?![\w.-]{1,40}[=:]|/)[\w!#-&*+./:=?@^|~-]{1,40}){0,8}", re.ASCII)
_CLAUSE_END = deferred(r"""[ \t]*(?:$|[\n\r"'`\\,.!，。；！}]|\#|</|(?:and|so|but|please)\b|请|别|不要)""")
_LINE_END = deferred(r"""(?:\\*["'])?,?[ \t]*(?:$|[\n\r";)]|\\+[rn])""")
_PATH_OR_FLAG = deferred(r"--|~/|https?:|\.{0,2}/?[a-z.]{2,}/[a-z0-9_.-]+(?:/|\.[a-z]+$)")
_NAME_END = deferred(r"(?:\\[nrt])?+([\w.?&-]*)$", re.ASCII)
_SETS = deferred(r"""(?:\b(?:ENV|ARG|setx|setenv|set|define) |(?i:define|set|put)\w*\( ?\\*["'])$""")
_GUARDED = deferred(
    r"(?:api|access|secret|private|auth|signing|encryption|master|license|account|app|subscription|shared)"
    r"[-_ ]?key|(?:api|access|auth|refresh|session|bearer|bot)[-_ ]?token|secret|[^\x00-\x7f]"
)
_PUBLIC = deferred(
    r"(?:public|publishable|pub|page|next|continuation|cache|idempotency|primary|foreign|partition|sort|max)"
    r"[-_ ]?(?:key|token)|public"
)
_DESCRIBES = deferred(
    r"(?:id|name|file|path|dir|ur[il]|arn|ref|type|env|var|header|field|prefix|pattern|regex|format|version"
    r"|alg\w*|method|mode|policy|provider|endpoint|host|user|email|label|hint|error|message|length|size|count"
    r"|ttl|time\w*|date|expir\w*|[-_]at|hash|digest|fingerprint|encrypted|sha\d*|stdin)s?$",
    re.IGNORECASE,
)
"""The last word of a name, such as `SECRET_ARN`, for something about a secret."""


class _Candidate:
    """What follows a label, and how it is joined to it."""

    def __init__(self, match: re.Match[str]) -> None:
        group, text = match.lastgroup or 0, match.string
        self.label = match["label"]
        self.quoted = group != "bare"
        self.value = match[group] if self.quoted else match[group].rstrip(".:?")
        self.span = match.start(group), match.start(group) + len(self.value)
        self.after = text[self.span[1] : self.span[1] + 8]
        self.before = text[max(0, match.start() - 48) : match.start()]
        prefix = _NAME_END.search(self.before)[1]  # type: ignore[index]
        self.name, self.before = prefix + self.label, self.before.removesuffix(prefix)
        equals = match["assigns"] == "="
        self.said = match["says"] is not None
        self.spaced = not any(match.group("assigns", "pairs", "says", "element", "argument", "cell", "below"))
        is_option = self.name.startswith("--") or (self.name[0] == "-" and self.before.endswith(" "))
        self.flag = is_option and (equals or self.spaced)
        self.query = equals and ("?" in self.name or "&" in self.name)
        is_set = (self.spaced or match["argument"]) and _SETS.search(self.before) and self.name != self.label
        self.environment = self.label.isupper() and bool(equals or is_set or (self.spaced and self.quoted))
        self.assigned = bool(match["assigns"] or match["pairs"] or match["element"])
        # A name with more to it, or a value that only stands near, leaves it to the value to look the part.
        self.joined = (self.assigned or self.said or self.flag or self.environment) and not match["qualifier"]
        self.literal = self.joined and bool(
            self.quoted or self.flag or self.query or self.environment or match["element"]
        )
        """Whether it stands where a variable's name cannot."""
        self._match = match

    @property
    def is_unrelated(self) -> bool:
        """Whether the two only happen to be neighbours, as the items of a list are."""
        match = self._match
        if qualifier := match["qualifier"]:
            return not (self.assigned or self.flag) or _DESCRIBES.search(qualifier) is not None
        if match["says"] and match.start("says") > match.end("label"):  # "rename `api_key` to `apiKey`"
            return not _looks_random(self.value)
        if match["below"]:
            return not _LINE_END.match(self.after) or match["bare"] not in (None, self.value)
        if match["argument"] == "(":
            return re.search("(?i)get|read|fetch|load|delete", self.name) is not None
        return bool(match["argument"]) and not re.search(r"""\( ?\\*["']$""", self.before)

    @property
    def stands_in(self) -> bool:
        """Whether it is a placeholder, a path, another flag or code, instead of a value."""
        if _is_placeholder(self.value) or self.after.startswith("...") or _PATH_OR_FLAG.match(self.value):
            return True
        if self.quoted and self.joined:
            return re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", self.value) is not None
        is_call = re.match(r"[(\[{]|<(?!/)", self.after) and re.fullmatch(r"[\w.:&*]+", self.value)
        return bool(is_call) or (not self.literal and not self.said and _is_code_name(self.value))

    def is_mixed(self, length: int) -> bool:
        return len(self.value) >= length and _looks_random(self.value)


def _secret(match: re.Match[str]) -> Span | None:
    found = _Candidate(match)
    label = found.label.lower()
    if label in _PASSWORDS.split():
        is_secret = _is_password(found)
    elif label in _SHORT_PASSWORDS.split():
        is_secret = _is_short_password(found)
    else:
        return found.span if _is_token(found) and not found.is_unrelated else None
    if not is_secret or found.is_unrelated:
        return None
    start, end = found.span
    is_number = re.fullmatch(r"[\d.eE+-]+", found.value)
    rest = None if found.quoted or is_number else _REST_OF_WORD.match(match.string, end)
    return start, rest.end() if rest else end


def _is_password(found: _Candidate) -> bool:
    """People choose passwords, so any word may be one."""
    value = found.value
    if found.stands_in or _is_plain_word(value) or value.startswith("-"):
        return False
    if found.literal:
        is_message = " " in value and re.search("(?i)password|密码", value)
        is_help = found.flag and not found.quoted and len(value) < 4
        return not is_message and not is_help
    if len(value) < 4 or " " in value:
        return False
    if not found.joined:
        return found.is_mixed(6) or re.fullmatch(r"\d{6,}|\w+[@#$!%&]\w{3,}\W?", value, re.ASCII) is not None
    is_word = value.replace("-", "").isalpha()
    return not is_word or _CLAUSE_END.match(found.after) is not None


def _is_short_password(found: _Candidate) -> bool:
    """`pass` and `pwd` mean other things too, so they count only as the name of a setting."""
    prefix = found.name.removesuffix(found.label)
    is_part = prefix.endswith(("_", "-", ".")) or (prefix[-1:].islower() and found.label.istitle())
    is_setting = prefix.rstrip("pP").endswith(("_", "--")) or prefix in ("require", "-store", "-key")
    if (is_setting and (found.environment or found.flag)) or found.query:
        return _is_password(found)
    is_named = (is_setting or is_part or not prefix) and found.name != "PASS"
    is_joined = (found.assigned and found.joined) or prefix == "require"
    return is_named and is_joined and found.is_mixed(6) and _is_password(found)


def _is_token(found: _Candidate) -> bool:
    """Machines choose tokens and keys, and the words have other senses, so the value must look the part."""
    value, name = found.value, found.name.lower()
    if len(value) < 6 or " " in value or not value.isascii() or _PUBLIC.search(name) or found.stands_in:
        return False
    if _GUARDED.search(name) or (name == found.label.lower() and found.before.lower().endswith("api ")):
        return found.is_mixed(6 if found.joined else 12) or (found.literal and not _is_plain_word(value))
    # One long run of letters and digits, unlike the path, slug or UUID that a key often is.
    runs = re.findall(r"[A-Za-z\d+]{20,}", value) if ":" not in value else ()
    is_dense = any(_looks_random(run) and len(re.findall(r"\d|[a-z][A-Z]", run)) > 4 for run in runs)
    if name.endswith(("key", "sig", "signature")):
        is_named = found.query or found.flag or ("_KEY" in found.name and not found.spaced)
        return (is_named and found.is_mixed(16)) or (is_dense and name.endswith("key") and found.assigned)
    if name.endswith(("auth", "authorization", "jwt", "salt")):
        is_base64 = re.fullmatch(r"(?=.*[a-z][A-Z\d])(?=.*[A-Z])[\w+/]+=*", value) and not len(value) % 4
        return found.assigned and (is_dense or (bool(is_base64) and found.is_mixed(8)))
    return (found.environment and found.joined) or found.is_mixed(8 if found.joined else 20)


_LABELS = f"{_PASSWORDS} {_SHORT_PASSWORDS} {_TOKENS}"
_LABEL = rf"(?P<label>(?i:{_LABELS.replace(' ', '|').replace('credential', 'credentials?')}))"
_CUES = " ".join(
    word for word in _LABELS.split() if not any(word.startswith(c) and word != c for c in _LABELS.split())
)
_BESIDE = Shape(
    _CUES, rf"(?x){_LABEL}{_QUALIFIER}(?:{_JOINED}|(?=[ \t]|\\++t)|(?<=[^\x00-\x7f])){GAP}{_VALUE}", _secret
)
_LONGEST_ROW = 1000
_ROW = deferred(rf"((?:[^\n\r\\]|\\++[^nr]){{0,{_LONGEST_ROW}}}+)(?:{LINE_BREAK}|\Z)")
_HEADER = deferred(r"""(?:\A|\n|\\n|")([^\n"'\\(){}=:]*+)\Z""")


class _Column(Shape):
    """A label that heads a column of a table in plain text, such as Markdown, a query's result or CSV."""

    def read(self, match: re.Match[str]) -> tuple[list[Span], int]:
        text = match.string
        opening = _HEADER.search(text, max(match.start() - 200, 0), match.start())
        if not opening or not (row := _ROW.match(text, opening.start(1))):
            return [], match.end()
        mark = max("|│\t,;", key=row[1].count)
        headings = row[1].split(mark)
        is_list = mark in ",;" and not all(cell[:1].strip() for cell in headings)
        if len(headings) < 2 or is_list or headings[0].strip().isdigit():
            return [], row.end()
        spans: list[Span] = []
        done = row.end()
        while (row := _ROW.match(text, done)) and row[0]:
            cells, at = row[1].split(mark), row.start()
            if len(cells) != len(headings) and not re.fullmatch(r"[-+|:= ─┼├┤]+", row[1]):
                break
            for heading, cell in zip(headings, cells, strict=False):
                pair = f"| {heading.strip()} | {cell}"
                shift = at + len(cell) - len(pair)
                spans += (
                    (start + shift, end + shift) for start, end in _PAIR.spans(pair) if start + shift >= at
                )
                at += len(cell) + 1
            done = row.end()
        return spans, done


_PAIR = Scanner(_BESIDE)
_ABOVE = _Column(_CUES, rf"(?x){_LABEL}(?:\*\*)?\ *+(?:[|│\t]|[,;](?=\w)|(?={LINE_BREAK}))")
secret_spans = Scanner(*_BY_FORM, _BESIDE, _ABOVE).spans
