"""Rank what people type by how likely it is to stand, with the weights that training/train.py writes."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import combinations, groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from compactdiff.context.text import HAN, has_chinese

WEIGHTS_PATH = Path(__file__).with_name("weights.json")
_SETTING_SIZE = 0.3
"""The value of a feature of the setting. Those of the wording share a length of 1 between them."""

_MAX_CHARACTERS = 400
_CONTENT = "x"
_LEAD_INS = frozenset({"yes", "and", "but", "because", "pause"})
_FILLING = frozenset({_CONTENT, "-s", "place", "article", "some", "and", "to", "pause"})
_MOST_PAIRED = 7
_SUFFIXES = ("ing", "ed", "ly", "s")

Groups = Sequence[tuple[Iterable[str], float]]
"""Features, with the value that each of a group has."""


class Chances(NamedTuple):
    stands: float
    """That later work must respect it, were such sentences as common as others."""
    is_rule: float
    """That it is a rule and not a decision, if it stands."""
    asks: float
    """That it is a task or a question and not a remark, if it does not stand."""


class Weights(msgspec.Struct, frozen=True):
    """For each feature, what it adds to the log odds of each of the Chances. "" is the bias."""

    version: Literal[2]
    unit: float
    features: dict[str, tuple[int, int, int]]

    def chance(self, groups: Groups, place: int = 0) -> float:
        """The one at this place among the Chances."""
        total, weight = 0.0, itemgetter(place)
        for features, value in groups:
            total += value * sum(map(weight, filter(None, map(self.features.get, features))))
        return 1 / (1 + math.exp(-self.unit * total))


def chances(sentence: str, setting: Sequence[str] = ()) -> Chances:
    """With no `setting`, the sentence is taken for a whole message."""
    groups = feature_groups(sentence, setting or [size_of(sentence)])
    return Chances(*[_shipped().chance(groups, place) for place in range(3)])


@lru_cache(maxsize=2**14)
def standing_chance(sentence: str) -> float:
    """How likely a typed sentence is a rule or a decision. It may rank words; it never makes them orders."""
    return _shipped().chance(feature_groups(sentence, [size_of(sentence)]))


def size_of(message: str) -> str:
    return f"size {min(len(message.encode('utf-8', 'replace')).bit_length(), 12)}"


def feature_groups(sentence: str, setting: Sequence[str]) -> Groups:
    wording = _wording(sentence)
    named = [f"@{name}" for name in dict.fromkeys(setting)]
    return (wording, 1 / math.sqrt(len(wording) or 1)), (named, _SETTING_SIZE), ([""], 1)


def _wording(sentence: str) -> dict[str, None]:
    text = simplified(sentence[:_MAX_CHARACTERS]).replace("’", "'")
    tokens = list(map(_analyse, _token_pattern(has_chinese(text)).findall(text)))
    if not tokens:
        return {}
    start = next((at for at, (_, name, _) in enumerate(tokens) if name not in _LEAD_INS), 0)
    words, classes, stems = zip(*tokens[start:], strict=True)
    outline = ["^", *[name for name, _ in groupby(classes)], "$"]
    # The opening gives the mood, and the same word means different things in different moods.
    mood = outline[1] + ("?" if classes[-1] == "asks" else "")
    kinds = dict.fromkeys(classes)
    telling = [name for name in kinds if name not in _FILLING][:_MOST_PAIRED]
    return dict.fromkeys(
        [
            f"#{len(tokens).bit_length()}",
            f"^{words[0]}",
            f"^{' '.join(words[:2])}",
            f"^{'+'.join(outline[1:4])}",
            f"^^{tokens[0][0]}",
            f"{words[-1]}$",
            f"{mood}$",
            *words,
            *stems,
            *map(" ".join, pairwise(words)),
            *[":" + name for name in kinds],
            *map("+".join, pairwise(outline)),
            *map(">".join, combinations(telling, 2)),
            *[f"{mood}…{name}" for name in dict.fromkeys(outline[2:])],
        ]
    )


@cache
def _token_pattern(with_chinese: bool) -> re.Pattern[str]:
    """Chinese has no spaces: a word of the grammar is one token, and any other character is its own."""
    chinese = sorted((word for word in _WORD_CLASSES if len(word) > 1 and not word.isascii()), key=len)
    words = rf"(?=[{HAN}])(?:{'|'.join(reversed(chinese))})|" if with_chinese else ""
    return re.compile(
        r'`[^`]+`|"[^"]+"|“[^”]+”|(?:--?)?[A-Za-z0-9]+(?:[\'_./:@#]+[A-Za-z0-9]+)*|'
        rf"{words}[\w?？,，、;；:：=–—-]"
    )


@lru_cache(maxsize=20_000)
def _analyse(token: str) -> tuple[str, str, str]:
    """A token's word, class and stem. The stem forgives endings and late typing mistakes."""
    word = token.lower().replace("'", "")
    if word in _WORD_CLASSES:
        return word, _WORD_CLASSES[word], word
    if len(token) > 2 and token[0] in '"“':
        return "<quotation>", _CONTENT, "<quotation>"
    if token[0].isdigit():
        return "<number>", "number", "<number>"
    if len(word) > 1 and (not word.isalpha() or not (token[1:].islower() or token.isupper())):
        return "<name>", _CONTENT, "<name>"
    if not word.isascii() or len(word) < 5:
        return word, _CONTENT, word
    ending = next((f"-{suffix}" for suffix in _SUFFIXES if word.endswith(suffix)), _CONTENT)
    return word, ending, f"{word[:4]}-"


@cache
def _shipped() -> Weights:
    return msgspec.json.decode(WEIGHTS_PATH.read_bytes(), type=Weights)


# Word classes that English and Chinese share. No word here makes a sentence a rule. The classes let the
# ranker carry what it learned about one word over to its fellows, in both languages; training decides what
# each class is worth.

_MEMBERS = {
    # Who and what
    "speaker": "i me im ive my myself 我 本人",
    "group": "we us weve our ours 我们 咱们 咱",
    "hearer": "you u your youre youve 你 您 你们",
    "other": "he she they him her them his their hes shes theyre someone 他 她 他们 对方",
    "it": "it its 它",
    "pointer": "this that these those thats there theres here heres 这 那 这个 那个 这些 这里 这段 这份",
    "article": "the",
    "some": "a an some another 一个 一份 一篇 一张 一封 几个 个",
    "wh": "what whats why how hows where which who whether 什么 为什么 为啥 怎么 怎样 哪 哪个 哪些 多少 多久 "
    "啥 谁 如何 是否 是不是 有没有 会不会",
    # Mood and modality
    "not": "not no none nothing nobody neither nor without 不 没 没有 无 未 非",
    "dont": "dont never avoid refrain stop quit 不要 别 勿 请勿 切勿 避免 不用 不必 无需 少用 杜绝",
    "cannot": "cant cannot mustnt shouldnt 不能 不可 不可以 不得 不许 不准 不应 不该 不允许 不了",
    "failed": "doesnt didnt isnt wasnt arent werent havent hasnt wont couldnt 不到 不上 没法 无法",
    "barred": "forbidden banned prohibited disallowed frozen untouched unchanged intact limits mandatory "
    "禁止 严禁 禁用 原样 不变 保密 强制",
    "must": "must shall required requires essential important critical ensure "
    "必须 务必 须 一定 千万 切记 确保 保证",
    "should": "should ought supposed ideally 应该 应当 应 最好 尽量 尽可能",
    "need": "need needs gotta 需要 要 得",
    "can": "can could may allowed permitted 可以 能 可 允许",
    "would": "would wouldnt id wed 能不能 可不可以 能否 要不",
    "will": "will ill well gonna going 会 将 打算",
    "lets": "lets 吧 那就 干脆 不如",
    "please": "please pls plz kindly 请 麻烦 帮我 帮忙 给我",
    "want": "want wanna like love wish hope 想 想要 希望 喜欢",
    "prefer": "prefer rather hate dislike favour favor 宁可 宁愿 讨厌 习惯 偏好 倾向 优先 受不了",
    "think": "think guess believe feel suspect wonder wondering maybe probably perhaps seems seem "
    "apparently 觉得 认为 感觉 怀疑 可能 好像 似乎 估计",
    "suppose": "suppose supposing imagine pretend hypothetically 假设 设想 打个比方 比如说",
    "be": "is are am be being 是 为",
    "was": "was were been had did 了 过 已 已经",
    "do": "do does",
    "have": "have has 有",
    # Scope and time
    "always": "always ever whenever everywhere throughout consistently everytime forever "
    "一律 一概 始终 永远 统一 每次 凡是 但凡 全程 全文 随时 固定 一向",
    "each": "every each 每 每个 每条 每份 各",
    "every": "all any everything anything everyone anyone whatever regardless 所有 全部 任何 都 无论 不管 全",
    "only": "only solely exclusively except 只 仅 只能 只有 仅限 除了 才",
    "bound": "most least max maximum minimum under below above over within exceed cap limit beyond "
    "最多 至少 以内 以上 以下 超过 上限 不超过 低于 高于 之内",
    "henceforth": "future forward onwards henceforth anymore 以后 今后 往后 之后 后续 后面 从现在 下次",
    "now": "now currently today tonight 现在 目前 今天 当前",
    "later": "later yet 暂时 暂 先不 再说",
    "past": "yesterday already ago earlier previously last recently 昨天 刚 刚才 之前 上周 上次 最近 以前",
    "again": "still again 还是 又 仍然 一直 总是 老是 老",
    "briefly": "quick quickly 一下 看看 看下 查下 一遍 试试",
    # Joints
    "if": "if when once while 如果 要是 的话 遇到 涉及 时候 时 一旦 若",
    "unless": "unless until till otherwise 除非 否则 直到 不然",
    "order": "before after first then 先 再 然后 前 后",
    "instead": "instead than 而不是 代替 改成 改用 换成 改为",
    "because": "because since cause so 因为 所以 由于",
    "and": "and or also plus 和 或 并 也 跟 另外",
    "but": "but though however although 但 但是 不过",
    "to": "to",
    "place": "in on at for with from of by into as via through per 在 从 对 把 给",
    "yes": "ok okay yes yeah yep yup sure right alright great cool thanks nice perfect hmm oh ah btw "
    "actually basically anyway umm wait 好 好的 行 嗯 对了 谢谢",
    "asks": "? ？ 吗 呢 么",
    "pause": ", ， 、 ; ； - — –",
    # Kinds of verb and noun
    "chore": "fix check look review run commit push merge rebase update test debug investigate explain show "
    "tell find read write create open try verify summarize summarise compare list draft help implement "
    "deploy refactor clean address search send generate analyze analyse give continue "
    "修 修复 检查 查 看 跑 提交 更新 排查 解释 总结 分析 写 整理 生成 实现 部署 优化 起草 翻译 找",
    "shape": "add remove drop move rename replace change make put store return set call name split switch "
    "加 删 去掉 放 存 返回 显示 叫 改 换 设",
    "hold": "keep keeps leave stay stays remain remains stick preserve maintain retain follow "
    "保持 保留 留 沿用 遵循 遵守 维持",
    "use": "use using uses treat assume 用 使用 按 按照 走 以 采用",
    "omit": "skip ignore exclude excluded bother defer postpone 跳过 忽略 剔除 排除 不算 不计",
    "choose": "option approach decided decide choose chose pick settled default 方案 选 决定 定 默认 敲定",
    "norm": "rule rules policy convention standard style format tone means counts defined "
    "规定 规矩 规范 约定 原则 标准 风格 格式 口径 定义 为准 要求 =",
    "enough": "fine enough acceptable simpler better cleaner worth 就行 就好 即可 够 没关系 无所谓",
    "consult": "ask asking confirm approval permission approve 问我 确认 同意 审批 批准",
    "mind": "remember note careful mind fyi 记住 记得 注意 提醒",
    "trouble": "error errors fail fails failing failed broken bug crash crashes wrong issue problem slow "
    "missing 报错 失败 错 问题 挂 崩 慢 卡",
}

_WORD_CLASSES = {word: name for name, words in _MEMBERS.items() for word in words.split()}

_TRADITIONAL = str.maketrans(
    "們這個麼為樣誰會沒無請別絕準許應該務須記確證盡當幫給歡討厭習慣傾優覺認懷遠統隨僅過於內後續從現暫說經剛還總話時則換謝嗎"
    "復檢釋結寫實顯設維遵選決規約標風義問審錯敗題嚴強變來開對緊測試動碼檔專",
    "们这个么为样谁会没无请别绝准许应该务须记确证尽当帮给欢讨厌习惯倾优觉认怀远统随仅过于内后续从现暂说经刚还总话时则换谢吗"
    "复检释结写实显设维遵选决规约标风义问审错败题严强变来开对紧测试动码档专",
)


def simplified(text: str) -> str:
    """With the traditional characters of these words in their simplified form, each in its place."""
    return text if text.isascii() else text.translate(_TRADITIONAL)
