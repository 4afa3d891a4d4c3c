"""Whatever the SDKs let a request hold is counted, and is understood or carried whole with its step."""

import copy
import json
from functools import cache
from itertools import pairwise
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from request_rules import items_of
from sdk_types import TYPES, WORD, Maker, blocks, links, request, said
from wire_histories import checker

from compactdiff import BudgetError, Compactor, Store, compact

checker = cache(checker)
every_type = pytest.mark.parametrize(("name", "tag"), [(name, tag) for name in TYPES for tag in TYPES[name]])
quick = settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
TASK = "Port the billing module."


def opening(name):
    return [
        said(name, "user", "Hello."),
        said(name, "assistant", f"{WORD} " * 4100),
        said(name, "user", TASK),
    ]


def step(name, tag, number, words):
    return TYPES[name][tag](Maker(Random(f"{tag}{number}"), f"id{number}", words))


def is_change(item):
    """Of tools or settings, from there on."""
    has_text = any("text" in block or "content" in block for block in blocks([item]))
    return item.get("type") == "configuration_update" or (
        item.get("role") in ("system", "developer") and not has_text
    )


def check(name, before, view, budget):
    after = items_of(name, view)
    checker(name)(view)
    assert json.dumps(after, default=str).count(WORD) <= budget, "it is not counted"
    whole = links(before)
    assert {link: n for link, n in links(after).items() if n != whole[link]} == {}, "a pair is split"
    assert [item for item in before if is_change(item) and item not in after] == [], "a change is undone"
    assert after[0].get("role") == "user"
    if name in ("anthropic", "bedrock"):
        for first, second in pairwise(turn["role"] for turn in after):
            assert (first, second) not in {("assistant", "system"), ("system", "user"), ("system", "system")}


@every_type
def test_it_stays_as_it_is_in_the_newest_step(name, tag):
    for number in range(3):
        newest = step(name, tag, number, 3)
        body = request(name, [*opening(name), *newest])
        checker(name)(body)
        view = compact(body, 4000).messages
        check(name, items_of(name, body), view, 4000)
        assert items_of(name, view)[-len(newest) :] == newest
        assert TASK in str(view)


@every_type
def test_it_counts_however_large_it_is(name, tag):
    for number, later in enumerate(([], [said(name, "assistant", "Done."), said(name, "user", "Thanks.")])):
        items = [said(name, "user", TASK), *step(name, tag, number, 2500), *later]
        try:
            check(name, items, compact(request(name, items), 2000).messages, 2000)
        except BudgetError as error:
            assert any(map(is_change, items))
            assert "changes of tools" in str(error)


def plans(name):
    return st.lists(
        st.tuples(st.sampled_from(list(TYPES[name])), st.sampled_from([1, 40, 400])), min_size=6, max_size=14
    )


def growing(name, plan):
    items = opening(name)
    for number, (tag, words) in enumerate(plan):
        made = step(name, tag, number, words)
        items = [*items, *(step(name, tag, number, 1) if any(map(is_change, made)) else made)]
        yield items
        if number % 4 == 3:
            items = [*items, said(name, "assistant", "Done."), said(name, "user", f"Now part {number}.")]


@pytest.mark.parametrize("name", TYPES)
@quick
@given(data=st.data())
def test_any_mixture_is_compacted_validly_by_any_strategy(name, data):
    *_, items = growing(name, data.draw(plans(name)))
    body, budget = request(name, items), data.draw(st.integers(900, 4000))
    untouched = copy.deepcopy(body)
    for strategy in ("default", "trim", "clear", "prune", "importance"):
        check(name, items, compact(body, budget, strategy=strategy).messages, budget)
    assert body == untouched


@pytest.mark.parametrize("name", TYPES)
@settings(quick, max_examples=4)
@given(data=st.data())
def test_a_loop_over_any_mixture_is_valid_and_the_same_for_a_new_worker(tmp_path_factory, name, data):
    with Store(tmp_path_factory.mktemp("store") / "store.db") as store:
        compactor = Compactor(3000, conversation="c", store=store)
        for items in growing(name, data.draw(plans(name))):
            view = compactor.prepare(request(name, items))
            check(name, items, view, 3000)
            assert Compactor(3000, conversation="c", store=store).prepare(request(name, items)) == view


@pytest.mark.parametrize("fault", ["uncounted", "split", "undone"])
def test_the_check_can_fail(fault):
    name = "openai-responses"
    items = [said(name, "user", TASK), *step(name, "additional_tools", 0, 1), *step(name, "program", 1, 300)]
    gone = {"uncounted": None, "split": "program", "undone": "additional_tools"}[fault]
    view = request(name, [item for item in items if item.get("type", "") != gone])
    with pytest.raises(AssertionError, match={"uncounted": "not counted"}.get(fault, fault)):
        check(name, items, view, 100 if fault == "uncounted" else 9000)
