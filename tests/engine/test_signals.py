from compactdiff import Message
from compactdiff.engine.loop.pacing import density, idle_turns


def test_repetition_is_below_the_threshold_and_news_above_it():
    texts = [
        "INFO heartbeat ok 1\n" * 80,
        "The invoice table lost its index during Tuesday's migration.",
        "好的好的好的" * 40,
        "发票表的索引在周二迁移时丢失了。",
        "",
    ]
    values = density([Message("tool", text) for text in texts])
    assert [value > 0.3 for value in values] == [False, True, False, True, False]
    assert all(0 <= value <= 1 for value in values)


def test_a_later_mention_resets_the_idle_turns():
    said = [
        "Look at the invoice parser.",
        "缓存过期了。",
        "Rename the logger.",
        "Hi.",
        "The invoice again.",
        "缓存呢？",
    ]
    assert idle_turns([Message("user", text) for text in said]) == [1, 0, 3, 2, 1, 0]


def test_no_messages():
    assert density([]) == idle_turns([]) == []
