import pytest
from talk import assistant, step, user

from compactdiff.context.message import Message
from compactdiff.facts.details import find_details


def texts(messages, kind=None):
    return [fact.text for fact in find_details(messages) if kind in (None, fact.kind)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The table is documents_v2, on branch fix/slow-scan.", ["documents_v2", "fix/slow-scan"]),
        (
            "See https://example.com/a?limit=20, PAY-1432 and #88.",
            ["https://example.com/a?limit=20", "PAY-1432", "#88"],
        ),
        ("Call `loadUser()` in `src/db.py:12`, and return `true`.", ["loadUser", "src/db.py"]),
        ("My booking is QX7P2M and the order number is 4410023.", ["QX7P2M", "4410023"]),
        ("The cluster is called bluebird.", ["bluebird"]),
        ("请改user_orders表，订单号是20240101。", ["user_orders", "20240101"]),
        ("The host is 192.168.133.114:8080，备用是10.20.30.40。", ["192.168.133.114", "10.20.30.40"]),
        ("It is a well-known read/write issue, e.g. on GitHub.", []),
    ],
)
def test_names(text, names):
    assert texts(user(text), "name") == names


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("Use port 8443 and wait 30 seconds.", ["port 8443", "30 seconds"]),
        ("Set max_tokens=4096 for v2.1.0.", ["max_tokens=4096", "v2.1.0"]),
        ("It costs $1,250.50, up 12.5%, from May 27.", ["$1,250.50", "12.5%", "May 27"]),
        ("公式是 ROE = 净利润/净资产，请记住", ["ROE = 净利润/净资产"]),
        ("注意ROE=净利润/净资产。", ["ROE=净利润/净资产"]),
        ("Here margin = (revenue - cost) / revenue for each year.", ["margin = (revenue - cost) / revenue"]),
        ("ROE = net income / shareholder equity.", ["ROE = net income / shareholder equity"]),
        ("预算是50万元，3月15日前完成，最多重试3次。", ["预算是50万元", "3月15日", "3次"]),
        ("Chrome 120.0.6099.109 needs v1.2.30.4.", ["120.0.6099.109", "v1.2.30.4"]),
        ("Pin 1.2.345-rc1, not v1.25.3b2 or 1.1.1w.", ["1.2.345-rc1", "v1.25.3b2", "1.1.1w"]),
        ("It ran at 10:30:15 pm.", ["10:30:15 pm"]),
        ("Parts of these are no values: $1234567890123, $1,2345, 预算是1,5000元, port 10.0.0.12.", []),
        ("Step 2 of 3 is on line 40.", []),
    ],
)
def test_values(text, values):
    assert texts(user(text), "value") == values


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("Hi, my name is Alice and I live in San Diego.", ["Alice", "San Diego"]),
        ("My sister Chloé works at Northwind.", ["Chloé", "Northwind"]),
        ("Ask Dr. Okafor about Contoso Ltd.", ["Okafor", "Contoso Ltd"]),
        ("I'm flying from Denver to Houston.", ["Denver", "Houston"]),
        ("我叫张伟，住在杭州。", ["张伟", "杭州"]),
        ("我在星河科技工作，明天和李老师去浙江大学。", ["星河科技", "李老师", "浙江大学"]),
        ("## Add the Session Metadata", []),
        ("I'm Not sure. 我是说这个银行不行。", []),
    ],
)
def test_entities(text, entities):
    assert texts(user(text), "entity") == entities


def test_tool_output_counts_only_where_the_agent_used_it():
    listing = " ".join(f"table_{number}x" for number in range(300)) + " ZK42LM QQ77AB"
    messages = step("list", {}, listing) + assistant("It is in table_7x.") + step("cancel", {"id": "ZK42LM"})
    assert [(fact.text, fact.role, fact.message, fact.repeats) for fact in find_details(messages)] == [
        ("table_7x", "tool", 1, (2,)),
        ("ZK42LM", "tool", 1, (3,)),
    ]


def test_each_detail_comes_once_and_the_users_weigh_most():
    messages = user("Fix load_user.") + assistant("load_user calls read_row. So does load_user.")
    mine, theirs = find_details(messages)
    assert (mine.text, mine.role, mine.repeats, mine.context) == ("load_user", "user", (1,), "Fix load_user.")
    assert mine.weight > theirs.weight


@pytest.mark.parametrize(
    "messages",
    [
        user("my password is blue_Sky42") + assistant("I will log in with `blue_Sky42`."),
        user("try blue_Sky42") + user("密码是blue_Sky42"),
        user("connect to postgres://ann:blue_Sky42@db/app"),
        user("my password is blue_Sky42") + user("Run job_7 with blue_Sky42"),
        step("cat", {}, "DB_PASSWORD=blue_Sky42") + step("login", {"with": "blue_Sky42"}),
        step("cat", {}, "DB_PASSWORD=blue_Sky42") + assistant("It is `blue_Sky42`."),
    ],
)
def test_a_secret_never_becomes_a_fact(messages):
    assert "Sky42" not in repr(find_details(messages))


@pytest.mark.parametrize("voice", ["summary", "reloaded", "injected"])
def test_only_own_words_count(voice):
    assert not find_details([Message("user", "Use port 8443.", voice=voice)])
