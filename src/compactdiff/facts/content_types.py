"""Detect what kind of passage a message is, from a short sample of it."""

import re

from compactdiff.context.fact import ContentType
from compactdiff.context.message import Message
from compactdiff.context.text import deferred, has_chinese, remembered

_SAMPLE = 600
_TERMS: dict[ContentType, str] = {
    "finance": """
        revenue revenues profit profits earnings ebitda roe roa eps dividend dividends equity assets
        liabilities margin valuation fiscal quarterly cashflow cash income shareholders investors
        portfolio bond bonds stock capex depreciation amortization inflation yoy loan debt tax
        营收 收入 利润 资产 负债 现金流 毛利 股东 市盈率 估值 财报 同比 环比 分红 股息 利率 收益率
        债券 股票 季度 贷款 投资""",
    "legal": """
        hereby herein hereof hereunder thereof whereas pursuant shall agreement contract clause parties
        liability liable indemnify indemnification breach jurisdiction arbitration plaintiff defendant
        statute court licensee licensor tenant landlord warranty obligations damages termination
        confidentiality 合同 本协议 甲方 乙方 条款 违约 赔偿 仲裁 诉讼 法院 原告 被告 管辖 义务 当事人
        法律 保密 应当 民法典 判决""",
    "technical document": """
        api endpoint endpoints configuration config install installation parameter parameters function
        method module server client database schema request response returns architecture implementation
        interface protocol cache deploy deployment test tests file files command usage cli http json default
        接口 配置 安装 参数 函数 模块 服务 数据库 请求 响应 返回 架构 实现 部署 缓存 测试 文件 命令 默认""",
}
_VOCABULARIES = {
    kind: (frozenset(filter(str.isascii, terms.split())), tuple(filter(has_chinese, terms.split())))
    for kind, terms in _TERMS.items()
}
_PUNCTUATION = bytes.maketrans(b".,:;!?()[]\"'`*/-", b" " * 16)
_CODE_LINE = deferred(
    r"""^(?:\ {0,6}\d{1,6}(?:→|\t|[|:]\ ))?[ \t]{0,40}+(?:
        (?:def|func|fn|function|class|interface|struct|impl)\ [\w(][^\n]{0,200}[:{(]$
      | (?:import|package|\#include)\ [\w"'{(<*.]\S*(?:$|\ from|\ as|[^\n]{0,200}["';]$)
      | from\ [\w.]+\ import\b
      | (?:const|let|var)\ \w+\ ?[=:] | (?:return|raise)\ [\w"'(\[]
      | (?:if|elif|for|while|with)\ [^\n]{1,200}:$
      | [\w.]{1,60}+(?:,\ \w+)?\ [:+]?=\ \S | [\w.]{1,60}+\([^\n]{0,200}\)$ | //\ | [)}\]]+,?$
      | (?:SELECT|CREATE\ TABLE|INSERT\ INTO|FROM|WHERE)\  | [^\n]{0,200}+(?<=\{|;)$
    )""",
    re.VERBOSE | re.MULTILINE,
)
_HEADING = deferred(
    r"^(?: {0,6}\d{1,6}(?:→|\t|[|:] ))?(?:#{1,4} \S|={4,}$|[一二三四五六七八九十]、)", re.MULTILINE
)


def content_type(message: Message) -> ContentType:
    """A tool result is tool output unless it is plainly code or a document."""
    from_tool = message.role == "tool"
    return "tool output" if from_tool and message.is_error else _type_of(message.text, from_tool)


@remembered
def _type_of(text: str, from_tool: bool) -> ContentType:
    sample = _sample(text)
    if from_tool and sample.startswith(("{", "[{")):
        return "tool output"
    if _is_code(sample):
        return "code"
    structured = len(text) > 200 and _HEADING.search(sample) is not None
    if from_tool and not structured and sample.count(". ") + sample.count("。") < 2:
        return "tool output"
    return _subject(sample, structured) or ("tool output" if from_tool else "conversation")


def _sample(text: str) -> str:
    """The start and the middle, since a file may open with a licence, and a paste with a greeting."""
    if len(text) <= _SAMPLE:
        return text
    middle = len(text) // 2
    return text[: _SAMPLE // 2] + "\n" + text[middle : middle + _SAMPLE // 2]


def _is_code(sample: str) -> bool:
    if "\n" not in sample:
        return False
    if sample.startswith(("```", "#!/")):
        return True
    code_lines = len(_CODE_LINE.findall(sample))
    return code_lines >= 2 and code_lines * 3 >= sample.count("\n") - sample.count("\n\n")


def _subject(sample: str, structured: bool) -> ContentType | None:
    """The field with the most distinct terms. Talk about software is a document only if laid out as one."""
    words = set(sample.encode("ascii", "replace").lower().translate(_PUNCTUATION).decode().split())
    chinese = has_chinese(sample)
    scores = {
        kind: len(words & english) + (sum(term in sample for term in terms) if chinese else 0)
        for kind, (english, terms) in _VOCABULARIES.items()
    }
    best = max(scores, key=scores.__getitem__)
    if best != "technical document" and scores[best] >= (2 if len(sample) < 200 else 3):
        return best
    return "technical document" if structured and scores["technical document"] else None
