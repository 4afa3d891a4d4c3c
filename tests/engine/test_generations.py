"""What must last, lasts through twenty compactions in a row."""

import pytest
from long_chats import entry, generations, handoff_of, small_talk

from compactdiff.context.tokens import count_text
from compactdiff.engine.handoff.format import read_handoff

from support import assistant, system, tool_step, user

RULES = {
    "en": "Never touch billing.sql, because finance signs it off.",
    "zh": "绝对不要修改 billing.sql 这个文件。",
}
FORMULA = "ROE = 净利润/净资产"
DISCLOSURE = "我小时候父母常年在外地，我一个人跟着外婆长大，到现在还是很怕被人丢下。"
CHANGELOG = "## 2.1.0\n- Added `export --all`\n\n```sh\n  make release  \n```\n- Fixed the “été” crash"


def opening(turn, words, language):
    earlier = small_talk(turn - 1, language, start=5000)
    return [system("You are a careful assistant."), *earlier, user(words), assistant("OK.")]


def last(results):
    return handoff_of(list(results)[-1][0])


@pytest.mark.parametrize("budget", [250, 1000])
@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_rule_from_turn_three_stays_a_rule_and_the_handoff_does_not_grow(language, budget):
    rule, sizes = RULES[language], []
    for messages, _ in generations(opening(3, rule, language), budget, language):
        text = handoff_of(messages)
        assert [(n.kind, n.turn) for n in read_handoff(text).notes if rule in n.text] == [("rule", 3)]
        sizes.append(count_text(text))
    assert max(sizes[10:]) <= 1.1 * max(sizes[:10])


def test_a_rule_read_from_a_rules_file_lasts_under_its_name():
    text = "# Notes\n\nThis is the billing service.\n\n- Never commit to main."
    messages = [user("Start."), *tool_step("1", "Read", text, file_path="AGENTS.md"), assistant("Ready.")]
    *_, (messages, _) = generations(messages, 900, count=5)
    held = [note for note in read_handoff(handoff_of(messages)).notes if "commit to main" in note.text]
    assert ("filed", "AGENTS.md") in [(note.kind, note.source) for note in held]


def test_counts_stay_true():
    for messages, turns in generations([], 500, count=10):
        earlier = read_handoff(handoff_of(messages))
        kept = messages[2:]  # After the handoff and the assistant's word that follows it.
        assert earlier.messages + len(kept) == 2 * turns
        assert earlier.turns + len(kept) // 2 == turns


@pytest.mark.parametrize("keep", [FORMULA, "ROE"])
def test_a_kept_formula_lasts_in_a_small_budget(keep):
    messages = [
        user("先看看 ROE 吧。"),
        assistant("好。"),
        *opening(4, f"我们的口径是 {FORMULA}。", "zh")[1:],
    ]
    assert FORMULA in last(generations(messages, 250, "zh", keep=[keep]))


def test_a_formula_lasts_with_its_terms_though_nobody_protected_it():
    term = "净资产是指期初和期末所有者权益的平均数。"
    messages = [
        *opening(20, term, "zh"),
        *small_talk(5, "zh", 6000),
        user(f"{FORMULA}。"),
        assistant("好的。"),
    ]
    text = last(generations(messages, 1200, "zh"))
    assert FORMULA in text
    assert term in text


def test_a_protected_disclosure_lasts_whole():
    config = {"protect": [{"patterns": ["我小时候"]}]}
    text = last(generations(opening(8, DISCLOSURE, "zh"), 300, "zh", config=config))
    assert entry(text, DISCLOSURE).startswith("- 受保护，第 8 轮")


def test_a_disclosure_outlasts_routine_talk_without_any_setting():
    assert DISCLOSURE in last(generations(opening(8, DISCLOSURE, "zh"), 1200, "zh"))


def test_a_retained_changelog_lasts_to_the_byte():
    words = f'Here are the notes.\n<retain level="high">\n{CHANGELOG}\n</retain>'
    text = last(generations(opening(2, words, "en"), 400))
    assert [note.text for note in read_handoff(text).notes if note.kind == "protected"] == [CHANGELOG]


def test_a_carried_rule_can_be_withdrawn_and_stays_withdrawn():
    rule = "Never use emojis in commit messages."
    messages, _ = list(generations(opening(3, rule, "en"), 1200, count=2))[-1]
    messages += user("You can use emojis in commit messages now."), assistant("OK.")
    for messages, _ in generations(messages, 1200, count=3):  # noqa: B020
        kinds = {note.kind for note in read_handoff(handoff_of(messages)).notes if rule in note.text}
        assert kinds <= {"said"}
        assert not kinds or "You can use emojis" in handoff_of(messages)
