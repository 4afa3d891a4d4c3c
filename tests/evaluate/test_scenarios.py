import pytest

from compactdiff import InputError, Scenario
from compactdiff.cli.demo import SAMPLE
from compactdiff.context.text import has_chinese
from compactdiff.context.validity import broken_pairs
from compactdiff.evaluate.scenarios import Script, read_history


def conversation(script):
    return [*script.opening, *script.more(40), *script.more(40)]


@pytest.mark.parametrize("language", ["en", "zh"])
@pytest.mark.parametrize("seed", range(5))
def test_each_keyword_is_said_once_and_early_in_a_valid_conversation(language, seed):
    script = Script(Scenario(language=language, seed=seed, tools=True), 1, (), ["Kestrel", "cache", "缓存"])
    messages = conversation(script)
    text = "\n".join(message.full_text for message in messages)
    early = "\n".join(message.user_words for message in script.opening[:-12])
    assert len(script.asides) == 11
    assert [text.count(aside.keyword) for aside in script.asides] == [1] * 11
    assert all(aside.text in early and aside.keyword not in aside.question for aside in script.asides)
    assert len({aside.question for aside in script.asides}) == 11
    assert any(message.calls for message in messages) and not list(broken_pairs(messages))
    assert has_chinese(messages[0].text) == (language == "zh")
    assert not any(word in early.lower() for word in ("remember", "记住", "{", "|"))


def test_a_seed_repeats_and_trials_differ():
    def texts(seed, trial):
        return [message.text for message in conversation(Script(Scenario(seed=seed), trial, ()))]

    assert texts(1, 1) == texts(1, 1)
    assert texts(1, 2) != texts(1, 1) != texts(2, 1)


def test_chinese_keywords_get_a_chinese_conversation():
    assert has_chinese(Script(Scenario(), 1, (), ["蓝鲸计划"]).opening[0].text)


def test_many_keywords_still_have_a_role_each():
    script = Script(Scenario(turns=2), 1, (), [f"part{number}x" for number in range(40)])
    assert len({aside.question for aside in script.asides}) == 48


def test_planting_leaves_a_history_whole_and_valid():
    history = read_history(SAMPLE)
    script = Script(Scenario(), 1, history, keep=["Ship on Tuesdays only."])
    assert [message for message in script.opening if message in script.history] == list(history)
    assert len(script.opening) == len(history) + 2 * 9
    assert not list(broken_pairs(script.opening))


def test_a_keyword_that_the_history_has_is_not_planted_again():
    history = read_history([{"role": "user", "content": "The cluster is called Osprey."}])
    assert "Osprey" not in [aside.keyword for aside in Script(Scenario(), 1, history, ["Osprey"]).asides]


@pytest.mark.parametrize("options", [{"language": "fr"}, {"trials": 0}, {"turns": "9"}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        Scenario(**options)


def test_a_history_needs_a_user():
    with pytest.raises(InputError, match="no message from the user"):
        read_history([{"role": "assistant", "content": "Hello."}])
