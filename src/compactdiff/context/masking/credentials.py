"""Secrets known by their own form, or by their place in a URL, header or command."""

import re

from compactdiff.context.masking.scanner import GAP, OPENING_QUOTE, QUOTE, START, Locate, Shape, Span
from compactdiff.context.masking.values import is_placeholder, looks_random


def _key(match: re.Match[str]) -> Span | None:
    """Names such as `hf_hub_download_with_retries` share a prefix with keys, but are made of words."""
    body = match[0][3:]
    return None if re.fullmatch(r"[a-z]{0,15}(?:[-_][a-z]{1,15}|[-_]\d{1,4})+", body) else match.span()


def _vendor(cues: str, pattern: str) -> Shape:
    return Shape(cues, f"{START}(?:{pattern})", _key)


def _literal(match: re.Match[str]) -> Span | None:
    last = match.lastindex or 0
    return None if is_placeholder(match[last]) else match.span(last)


def _no_port(match: re.Match[str]) -> Span | None:
    """In "docker run --name mongo -p 80:80" the option is Docker's."""
    return (
        None
        if re.fullmatch(r"[\d.]{1,5}|[\d.]+:[\d:/a-z]+", match[match.lastindex or 0])
        else _literal(match)
    )


def _go_password(match: re.Match[str]) -> Span | None:
    """Go writes "user:password@tcp(host)", with nothing before it to know it by."""
    login = _GO_LOGIN.search(match.string, max(match.start() - 128, 0), match.start())
    return login and _literal(login)


def _random(match: re.Match[str]) -> Span | None:
    return _literal(match) if looks_random(match[match.lastindex or 0]) else None


def _option(programs: str, option: str, locate: Locate = _literal) -> Shape:
    """A password given to a program by an option that means something else to others."""
    name = rf"{START}(?:{programs.replace(' ', '|')})\w{{0,8}}+(?= )"
    return Shape(programs, rf"{name}{_WORDS}(?<= )(?:{option}){_ARGUMENT}", locate)


_LINE_BREAK = r"(?:\s|\\++[rnt])"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    rf"(?:{_LINE_BREAK}++[A-Z][A-Za-z-]{{3,12}}: [\w ,.-]{{1,80}}+){{0,4}}{_LINE_BREAK}*+"
    # A file viewer numbers the lines, and a key that was cut off has no END line.
    rf"((?:(?:{_LINE_BREAK}|\d{{1,6}}[→\t|:]|[+>#] ){{0,24}}+"
    rf"(?:(?:[\w+/=]|\\/){{16,}}+|[\w+/=]++(?={_LINE_BREAK}{{0,24}}+(?:=|(?:\d+[→\t|:] ?)?-----END))))++)"
)
_ARGUMENT = (
    r"""(?:\\*+'(?![\s,:;)\]}+])([^'"\\\n]{3,256}+)(?=\\*+')"""
    rf"""|{OPENING_QUOTE}(?![-<>|&])((?:(?!["'`\\])[!-~]){{3,}}+))"""
)
_WORDS = r"(?:(?!\\n)[^\n|;&\\]|\\++(?:\r?\n|(?<=\\\\\\)n|[^n])){0,300}?"
"""The rest of one command, which a backslash may carry over to the next line."""
_USER = rf"{OPENING_QUOTE}[\w.@-]{{0,64}}+"
_LOGIN = r"""[^\s/:@"'\\\[]{0,128}+"""
_GO_LOGIN = re.compile(r"""\w:([^\s"'`\\:]++)$""")
_HOST = r"@(?=[\w\[$<{-])"

CREDENTIALS = (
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
    _vendor(
        "ltai akid aklt", r"LTAI[A-Za-z0-9]{12,}|AK(?:ID|LT)[A-Za-z0-9]{28,}"
    ),  # Alibaba, Tencent, Volcano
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
