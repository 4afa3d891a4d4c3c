"""Numbers with their unit or label, dates, versions and formulas in a line of prose."""

import re
from collections.abc import Iterator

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
_VALUE = re.compile(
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
_FORMULA = re.compile(
    rf"(?:(?<![\w.])\w{{1,30}}+|(?<!{_WIDE}){_WIDE}{{2,12}}+) ?[=＝] ?"
    rf"{_TERM}(?:(?: ?[+*/×÷^−] ?| - |(?<={_WIDE})-){_TERM}){{1,12}}",
    re.ASCII,
)
# A test runner prints one of these on every line.
_TIMING = re.compile(r"\d+\.\d{2,}m?s")
_DIGIT = re.compile(r"\d")


def formula_spans(line: str) -> Iterator[tuple[int, int]]:
    if "=" in line or "＝" in line:
        for formula in _FORMULA.finditer(line):
            # `dir=src/lib` is a setting and a path.
            if not re.fullmatch(r"[\w.]+=[a-z0-9_./]+", formula[0], re.ASCII):
                yield formula.span()


def value_spans(line: str) -> Iterator[tuple[int, int]]:
    if _DIGIT.search(line):
        yield from (value.span() for value in _VALUE.finditer(line) if not _TIMING.fullmatch(value[0]))
