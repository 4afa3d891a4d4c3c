from typing import get_args

import pytest
from long_talks import conversation, text_of

from compactdiff import InputError, Message, compact
from compactdiff.config.loading import load_settings
from compactdiff.config.presets import PRESETS
from compactdiff.config.settings import CompactSettings
from compactdiff.engine.plan import protected_passages

from support import assistant, user


def levels(text, config):
    return [passage.level for passage in protected_passages([Message("user", text)], load_settings(config))]


def test_the_settings_accept_exactly_the_presets():
    assert set(get_args(get_args(CompactSettings.__annotations__["preset"])[0])) == set(PRESETS)
    with pytest.raises(InputError, match="did you mean 'counselling'"):
        load_settings({"compact": {"preset": "counseling"}})


@pytest.mark.parametrize(
    ("preset", "level", "english", "chinese"),
    [
        ("coding", "normal", "The acceptance criteria are in the ticket.", "验收标准写在工单里。"),
        ("finance", "high", "My risk tolerance is low.", "我的风险承受能力很低。"),
        ("finance", "normal", "Churn is calculated as leavers over users.", "流失率的计算公式如下。"),
        ("legal", "high", "The limitation period ends in May.", "诉讼时效五月届满。"),
        ("legal", "normal", "“Goods” means the items listed.", "“货物”是指清单所列物品。"),
        ("counselling", "high", "When I was a child we moved every year.", "我小时候每年都搬家。"),
        ("counselling", "normal", "My mother called again.", "我妈妈又打电话来了。"),
        ("technical", "normal", "A client MUST send the header.", "超时的默认值是三十秒。"),
    ],
)
def test_a_preset_protects_its_disclosures_in_both_languages(preset, level, english, chinese):
    config = {"compact": {"preset": preset}}
    assert levels(english, config) == levels(chinese, config) == [level]
    assert levels("I must be off, thanks. 谢谢，再见。", config) == levels(english, {}) == []


def test_the_users_own_settings_win():
    own = {"patterns": ["自杀|自残|轻生|不想活|伤害自己"], "level": "normal"}
    config = {"compact": {"preset": "counselling", "weights": {"code": 5}}, "protect": [own]}
    weights = load_settings(config).compact.weights
    assert (weights["code"], weights["conversation"]) == (5, 2)
    assert levels("电影里有人自杀。", config) == ["normal"]


def test_a_disclosure_survives_even_a_clear():
    told = "When I was a child we moved every year. I still never unpack."
    messages = conversation(user(told), assistant("That sounds hard."))
    result = compact(messages, 300, strategy="clear", config={"compact": {"preset": "counselling"}})
    assert told in text_of(result.messages)
