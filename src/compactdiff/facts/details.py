"""Find names, values and entities: the details that cannot be worked out again once they are gone."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from compactdiff.context.fact import Fact, FactKind
from compactdiff.context.masking import find_secrets, mask_secrets
from compactdiff.context.message import Message, Role
from compactdiff.context.text import deferred, has_chinese, remembered, shorten
from compactdiff.facts.mentions import Mentions, own_words, prose_lines
from compactdiff.text.names import is_id, name_spans
from compactdiff.text.sentences import sentences

_PIECE = deferred(r"[\w-]{6,}", re.ASCII)
_LONGEST_TEXT = 40_000
"""Beyond this, a message is pasted material, and only its two ends are searched."""
_LONGEST_ARGUMENTS = 600
"""Longer arguments are content being written, not a use of something looked up."""


def find_details(messages: Sequence[Message]) -> list[Fact]:
    """The facts of kinds `name`, `value` and `entity`, in the order of their first mention."""
    details = _Details(messages)
    spoken = {index: (role, text) for index, role, text in own_words(messages)}
    for index, message in enumerate(messages):
        if index in spoken:
            details.add_said(index, *spoken[index])
        for call in message.calls if message.voice == "own" else ():
            if len(call.arguments) <= _LONGEST_ARGUMENTS:
                details.add_used(index, call.arguments)
    return details.facts()


class _Details:
    def __init__(self, messages: Sequence[Message]) -> None:
        self._evidence = Evidence(messages)
        self._mentions = Mentions()
        self._secrets: set[str] = set()

    def add_said(self, index: int, role: Role, text: str) -> None:
        if len(text) > _LONGEST_TEXT:
            opening, ending = text[: _LONGEST_TEXT // 2], text[-_LONGEST_TEXT // 2 :]
            text = "\n".join([opening.rpartition(" ")[0], ending.partition("\n")[2]])
        # Searching masked text means that neither a secret nor a part of one can become a fact.
        for kind, words, context in _said_in(self._masked(text), role):
            if words in self._mentions and role != "user":
                self._mentions.repeat(words, index)
            elif role == "user" or not self._trace(kind, words, index):
                weight = _weight(kind, words, role, len(text))
                fact = Fact(kind=kind, text=words, role=role, message=index, weight=weight, context=context)
                self._mentions.add(words, fact)

    def add_used(self, index: int, arguments: str) -> None:
        for name in _argument_ids(self._masked(arguments)):
            if name in self._mentions:
                self._mentions.repeat(name, index)
            else:
                self._trace("name", name, index)

    def facts(self) -> list[Fact]:
        facts = self._mentions.facts()
        if self._secrets:
            facts = [
                fact if self._secrets.isdisjoint(_PIECE.findall(fact.context)) else replace(fact, context="")
                for fact in facts
                if self._secrets.isdisjoint([fact.text, *_PIECE.findall(fact.text)])
            ]
        return sorted(facts, key=lambda fact: fact.message)

    def _trace(self, kind: FactKind, words: str, index: int) -> bool:
        """Record a detail as coming from recent tool output, if it does."""
        source = self._evidence.source(words, index)
        if source is None:
            return False
        origin, surroundings = source
        if words in self._masked(surroundings):
            weight = _weight(kind, words, "tool", 0)
            self._mentions.add(words, Fact(kind=kind, text=words, role="tool", message=origin, weight=weight))
            self._mentions.repeat(words, index)
        return True

    def _masked(self, text: str) -> str:
        """Mask a text, and remember its secrets in case they are also said without their label."""
        if not (secrets := [text[start:end] for start, end in find_secrets(text)]):
            return text
        self._secrets.update(secrets, filter(is_id, _PIECE.findall(" ".join(secrets))))
        return mask_secrets(text)


@remembered
def _said_in(text: str, role: Role) -> list[tuple[FactKind, str, str]]:
    """Each detail with its sentence."""
    said = (sentence for line in prose_lines(text) for sentence in sentences(line))
    return [(*detail, shorten(sentence, 200)) for sentence in said for detail in _details(sentence, role)]


def _details(sentence: str, role: Role) -> Iterator[tuple[FactKind, str]]:
    """Where readings overlap, the first wins: a URL keeps its numbers, and a formula its terms."""
    readings: tuple[tuple[FactKind, Iterator[tuple[int, int]]], ...] = (
        ("name", _url_spans(sentence)),
        ("value", formula_spans(sentence)),
        ("value", _value_spans(sentence)),
        ("name", _named_spans(sentence)),
        ("entity", _entity_spans(sentence, by_user=role == "user")),
    )
    taken = bytearray(len(sentence))
    for kind, spans in readings:
        for start, end in spans:
            if taken.find(1, start, end) < 0:
                taken[start:end] = b"\1" * (end - start)
                if "[secret" not in (words := sentence[start:end]):
                    yield kind, words


def _weight(kind: FactKind, words: str, role: Role, message_length: int) -> float:
    """The user's details weigh most, unless they come in a long paste; and ids more than identifiers."""
    weight = (0.7 if message_length < 1500 else 0.5) if role == "user" else 0.2
    hard_to_find_again = kind != "name" or is_id(words) or "://" in words
    return round(weight + 0.2 * hard_to_find_again, 1)


# Trace a detail that the agent used back to the tool output that gave it.

# Looking only a little way back keeps the time linear in a long conversation.
_RESULTS = 6
_CHARACTERS = 20_000
_WORD_CHARACTER = deferred(r"[A-Za-z0-9_]")


class Evidence:
    """The tool results of a conversation."""

    def __init__(self, messages: Sequence[Message]) -> None:
        self._messages = messages
        self._results = [
            index
            for index, message in enumerate(messages)
            if message.role == "tool" and message.voice == "own"
        ]

    def source(self, text: str, before: int) -> tuple[int, str] | None:
        """The earliest of the recent results that holds `text`, and the words around it there."""
        end = bisect_left(self._results, before)
        for index in self._results[max(0, end - _RESULTS) : end]:
            output = self._messages[index].text
            start = output.find(text, 0, _CHARACTERS)
            if start >= 0 and not _WORD_CHARACTER.match(output, start + len(text)):
                return index, output[max(0, start - 100) : start + len(text) + 100]
        return None


# Identifiers, ids, URLs, tables and branches in a line of prose.

_URL = deferred(r"""\b[a-z][a-z0-9+]{1,15}://(?:(?![<>"'`)\]|*\\])[!-~]){3,300}(?<![.,;:!?])""", re.ASCII)
_CODE_SPAN = deferred(r"`([^`]{1,200})`")
_CODE_NAME = deferred(
    r"(-{0,2}[.@~/$]{0,2}[A-Za-z_][\w./:@-]{1,98}?\w)(?:\(.*\)|/|:\d+(?:[-:]\d+)?)?", re.ASCII
)
_THING = "branch|table|database|bucket|cluster|namespace|queue|topic|server|host|service|project|repo|column"
_NAMING_CUE = deferred(rf"{_THING}|name|\d{{5}}")
_NAMED = deferred(
    rf"""(?: \b(?:{_THING})(?:\ is)?\ (?:called|named) | \b(?:code\ ?name|(?:{_THING})\ name)(?:\ is|:)
          | (?:分支|表|数据库|集群|项目|服务|仓库|字段)名?(?:叫做?|是|为|：) | 代号(?:是|为|：)?
         )\ ?["'“]?(?P<called>[A-Za-z][\w./-]+\w)
    | \b(?:{_THING})(?:\ is)?\ (?P<joined>[a-z0-9]+(?:[-/][a-z0-9]+)+)
    | (?:\b(?:id|number|code)(?:\ is|:)?\ \#?|[编单账工学]号[是为：]?\ ?)
      (?P<number>[A-Z]{{0,4}}\d{{5,30}})\b""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_NAMED_IN_CHINESE = deferred(r"(?:代号|名为|叫做|命名为)(?:是|为|：)?[“「]([^”」]{2,16})[”」]")


def _url_spans(line: str) -> Iterator[tuple[int, int]]:
    if "://" in line:
        yield from (url.span() for url in _URL.finditer(line))


def _named_spans(line: str) -> Iterator[tuple[int, int]]:
    """Spans may overlap; the fuller reading of a name comes first."""
    for span in _CODE_SPAN.finditer(line):
        name = _CODE_NAME.fullmatch(line, *span.span(1))
        # A short, plain word in backquotes (`true`, `main`) would be found again anywhere.
        if name and not (name[1].isalpha() and name[1].islower() and len(name[1]) < 8):
            yield name.span(1)
    yield from name_spans(line)
    chinese = has_chinese(line)
    if chinese or _NAMING_CUE.search(line.lower()):
        yield from (named.span(named.lastgroup or 0) for named in _NAMED.finditer(line))
    if chinese:
        yield from (named.span(1) for named in _NAMED_IN_CHINESE.finditer(line))


@remembered
def _argument_ids(arguments: str) -> list[str]:
    """The ids and URLs among a tool call's arguments."""
    urls = [arguments[start:end] for start, end in _url_spans(arguments)]
    arguments = arguments.replace("\\n", " ")
    return [*urls, *filter(is_id, (arguments[start:end] for start, end in name_spans(arguments)))]


# Numbers with their unit or label, dates, versions and formulas in a line of prose.

# A part of a longer number would be looked for, and missed, as if it were the whole.
_WHOLE = r"(?![.,]?\d)"
_NUMBER = rf"(?<!\d,)\d{{1,12}}(?:,\d{{3}}){{0,4}}(?:\.\d{{1,12}})?{_WHOLE}"
_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}(?!\.?\d)"
_VERSION = (
    rf"(?:(?:(?i:version)\ |v)\d+|(?!{_ADDRESS})\d+\.\d+)(?:\.\d+)++"
    r"(?:-?[a-z]{1,5}\.?\d+|[a-z]|\.x)?(?!\w|\.\w)"
)
_UNIT = (
    r"%|‰|°[CF]|(?:ms|[KMGT]i?B|[kmg]b|[MG]Hz|px|rpm|[qr]ps|[QR]PS|bps|kg|mg|km|cm|mm|ml|lbs?|USD|EUR|GBP|CNY|RMB"
    r"|(?:(?:milli)?second|sec|minute|min|hour|day|week|month|year|byte|bit|token|character|char|dollar|euro|mile"
    r"|meter|request|connection|worker|thread|replica|attempt|user|seat|share|passenger|(?:checked )?bag)s?"
    r"|retries|people|percent|million|billion)\b"
)
_CHINESE_UNIT = (
    "[万亿]?(?:美元|欧元|港元|元|块钱?)|[万亿]|毫秒|秒钟?|分钟|个?小时|天|周|个月|年|岁"
    "|公[里斤]|毫克|个百分点|[次人条倍股台]"
)
_MONTH = (
    r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_SETTING = (
    "port|timeout|limit|budget|threshold|size|version|ttl|rate|price|ratio|depth|count|interval|seed|temperature"
    "|quota|retries|capacity|precision|maximum|minimum|max|min"
)
_CHINESE_SETTING = (
    "端口号?|超时(?:时间)?|上限|下限|预算|阈值|版本号?|价格|比例|利率|数量|大小|次数"
    "|净利润|净资产|营收|收入|成本|金额"
)
_TAIL = rf"(?:\ ?(?:{_UNIT}|{_CHINESE_UNIT})|[smhkKMx]\b)"
_VALUE = deferred(
    rf"""(?<![\w.$/-])(?:
        \d{{4}}-\d\d-\d\d(?!\d) | {_MONTH}\ \d{{1,2}}(?:st|nd|rd|th)?(?:,\ \d{{4}})?\b(?!\.\d)
      | \d{{1,2}}\ {_MONTH}(?:\ \d{{4}})?\b | (?:\d{{4}}\ ?年\ ?)?\d{{1,2}}\ ?月\ ?\d{{1,2}}\ ?[日号]
      | \d{{1,2}}(?::\d\d){{0,2}}\ ?(?:[ap]m|[AP]M)\b | {_VERSION}
      | [$€£¥￥](?!\d\b(?![.,]\d|\ [mb]illion)){_NUMBER}(?:\ ?(?:[kKM]|million|billion)\b|[万亿])?
      | (?:(?i:{_SETTING})(?:\ (?:is|of|to|at|was|is\ now))?\ |[A-Za-z][\w.]{{2,60}}+(?:\ ?=\ ?))
        {_NUMBER}{_TAIL}?(?!\w|\.\d)
      | (?:(?i:{_SETTING})|[A-Za-z]\w{{0,40}}_\w{{1,40}}+):\ {_NUMBER}{_TAIL}?(?!\w|\.\d)
      | {_NUMBER}(?:[-–]{_NUMBER})?{_TAIL}
    ) | (?:{_CHINESE_SETTING})(?:是|为|设为|改为|改成|设置为|：|:)?\ ?{_NUMBER}{_TAIL}?(?!\d)""",
    re.VERBOSE | re.ASCII,
)
# A letter outside ASCII. The ranges of Chinese characters take many times longer to compile.
_WIDE = r"(?u:[^\W\x00-\x7f])"
_SECOND_WORD = r" (?!(?:and|for|in|to|is|so|as|if)\b|wh)[A-Za-z][a-z]{1,15}\b"
_WORDS = rf"(?:[A-Za-z][a-z]{{1,15}}(?:{_SECOND_WORD})?\b|[\w.%]{{1,30}}+|{_WIDE}{{1,12}}+)"
_TERM = rf"[(（]{{0,3}}{_WORDS}[)）]{{0,3}}"
_FORMULA = deferred(
    rf"(?:(?<![\w.])\w{{1,30}}+|(?<!{_WIDE}){_WIDE}{{2,12}}+) ?[=＝] ?"
    rf"{_TERM}(?:(?: ?[+*/×÷^−] ?| - |(?<={_WIDE})-){_TERM}){{1,12}}",
    re.ASCII,
)
# A test runner prints one of these on every line.
_TIMING = deferred(r"\d+\.\d{2,}m?s")
_DIGIT = deferred(r"\d")


def formula_spans(line: str) -> Iterator[tuple[int, int]]:
    if "=" in line or "＝" in line:
        for formula in _FORMULA.finditer(line):
            # `dir=src/lib` is a setting and a path.
            if not re.fullmatch(r"[\w.]+=[a-z0-9_./]+", formula[0], re.ASCII):
                yield formula.span()


def _value_spans(line: str) -> Iterator[tuple[int, int]]:
    if _DIGIT.search(line):
        yield from (value.span() for value in _VALUE.finditer(line) if not _TIMING.fullmatch(value[0]))


# People, places and organisations, known by the words around them instead of by a list of names.

_NOT_A_NAME = (
    r"(?:The|This|That|These|An?|My|Your|Our|Not|Please|Just|Sorry|Yes|No|Hi|Hello|Thanks?|It|If|In|On|To|And|But|So"
    r"|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|January|February|March|April|May|June|July|August"
    r"|September|October|November|December)\b"
)
_CAPITALISED = (
    rf"(?!{_NOT_A_NAME})[A-Z](?:['’][A-Z])?[a-zà-ž]{{1,20}}(?:-?[A-Z][a-zà-ž]{{1,20}})?(?![\w/]|\.\w|\ \d\b)"
)
_PROPER = rf"{_CAPITALISED}(?:\ {_CAPITALISED}){{0,3}}"
_RELATION = (
    "wife|husband|partner|son|daughter|mother|father|mom|dad|sister|brother|friend|colleague|coworker|boss"
    "|manager|lead|doctor|therapist|lawyer|landlord|client|customer|contact|teacher|dog|cat|company|team"
)
_INSTITUTION = "Inc|Ltd|LLC|LLP|GmbH|Corp|Corporation|University|Hospital|Bank|Airlines|Institute|Street"
_INTRODUCED = deferred(
    rf"""\b(?:(?i:name\ is|name's|I\ am|I['’]m|call\ me
          | (?:my|our|your|his|her)\ (?:\w+\ )?(?:{_RELATION})(?:\ is(?:\ called|\ named)?|,)?
          | (?:live[sd]?|living|based|born|located|grew\ up|office|staying)\ in | (?:I['’]m|am|come)\ from
          | (?:(?:I|we)\ (?:just\ )?moved|fly(?:ing)?|flights?|travel(?:l?ing)?|trip)\ (?:to|from)
          | work(?:s|ed|ing)?\ at | I\ work\ for
          | (?:talk(?:ed)?|spoke|speak)\ (?:to|with) | signed\ by | assigned\ to)
        | (?:Mr|Mrs|Ms|Dr|Prof)\.?)\ ({_PROPER})(?:\ to\ ({_PROPER}))?
    | \b({_PROPER},?\ (?:{_INSTITUTION})\b | (?:University|Bank)\ of\ {_PROPER})""",
    re.VERBOSE,
)
_IN_PASSING = deferred(
    rf"""(?<=[a-z,]\ )({_CAPITALISED}(?:\ {_CAPITALISED}){{1,2}})(?!\ [A-Z])
    | \b({_CAPITALISED})\ (?:said|told|asked|approved|prefers|from\ (?:the\ )?\w+\ team)\b""",
    re.VERBOSE,
)

_SURNAME = (
    "(?:欧阳|司马|诸葛|[王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董潘袁蔡蒋余杜"
    "叶程魏苏吕丁卢姚沈钟姜崔谭陆范汪廖石金韦贾夏傅邹孟熊秦邱江尹薛段雷侯龙史陶黎贺顾毛郝龚邵钱严武戴莫孔汤])"
)
# Chinese has no spaces, so a name is taken to end at the first function word.
_FUNCTION_WORDS = (
    "的了是在和与跟及或我你您他她它们这那个家把被给从到去来对"
    "向于就也都还很请说要想让有为叫一吗呢吧啊不该某各每"
)
_LETTER = rf"[^\W\x00-\x7f{_FUNCTION_WORDS}]"
_CHINESE_RELATION = "老婆|妻子|丈夫|老公|儿子|女儿|同事|朋友|老板|经理|负责人|联系人|客户|医生|猫|狗"
_CHINESE = rf"""(?x)
      (?:我叫|名字[是叫]|名叫|姓名[是为：:]|(?:{_CHINESE_RELATION})叫)\ ?({_LETTER}{{2,4}}|[A-Z][a-z]+)
    | (?:我是|同事|朋友|老板|经理|(?:负责人|联系人|客户)[是为：]?)({_SURNAME}{_LETTER}{{1,2}})(?!{_LETTER})
    | ({_SURNAME}{_LETTER}{{0,2}}?(?:先生|女士|老师|医生|律师|教授)|{_SURNAME}(?:经理|总(?!{_LETTER})))
    | (?:住在|出生[在于]|老家[在是]|搬到了?|我来自|总部在|出差[去到])({_LETTER}{{2,6}}?)
      (?:(?!{_LETTER})|(?=工作|生活|上班))
    | (?:我在|就职于|任职于)({_LETTER}{{2,10}}?)(?:工作|上班|任职)
    | (?<!{_LETTER})({_LETTER}{{2,12}}?(?:有限公司|集团|大学|银行|医院|研究院|事务所))"""
"""Compiled on first use, which an English session never pays for."""
_LOWER_CASE_WORD = deferred(r" [a-z]")
_CAPITAL_WITHIN = deferred(r" [A-Z][a-zà-ž'’]")


def _is_running_text(line: str) -> bool:
    """Whether it is a sentence, where a capital marks a name, instead of a title."""
    return line[0].isalpha() and len(_LOWER_CASE_WORD.findall(line)) >= max(3, line.count(" ") // 2)


def _entity_spans(line: str, *, by_user: bool) -> Iterator[tuple[int, int]]:
    """A bare capitalised name counts only from the user: the assistant capitalises every heading."""
    patterns = [re.compile(_CHINESE)] if has_chinese(line) else []
    # Where the assistant talks of code, what "lives in Settings" is no place.
    if (by_user or "`" not in line) and _CAPITAL_WITHIN.search(line):
        patterns.append(_INTRODUCED)
    if by_user and _is_running_text(line):
        patterns.append(_IN_PASSING)
    for pattern in patterns:
        for match in pattern.finditer(line):
            yield from (match.span(group) for group, text in enumerate(match.groups(), 1) if text)
