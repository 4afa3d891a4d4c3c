import pytest

from compactdiff.audit.failures import unusable


@pytest.mark.parametrize(
    "summary",
    [
        "",
        " \n\t",
        "None",
        "...",
        "Here is a summary of the conversation to date:\n\n",
        "The conversation history before this point was compacted into the following summary:\n\n"
        "<summary>\n</summary>",
        "This session is being continued from a previous conversation that ran out of context. "
        "The summary below covers the earlier portion of the conversation.\n\nSummary:\n",
        "## Goal\n\n## Progress\n### Done\n- [x] (none)\n\n## Next Steps\n1.",
        "<state_snapshot>\n<overall_goal></overall_goal>\n</state_snapshot>",
        "以下是之前对话的摘要：",
        "【目标】\n无\n【进度】",
    ],
)
def test_empty(summary):
    assert unusable(summary) == "empty"


@pytest.mark.parametrize(
    "summary",
    [
        "Here is a summary of the conversation to date:\n\nPrevious conversation was too long to summarize.",
        "No previous conversation history.",
        "Error generating summary: Error code: 429 - {'error': {'message': 'slow down'}}",
        "(no summary available)",
        "[Earlier messages truncated to save space]",
        "openai.APITimeoutError: Request timed out.",
        '{"error": {"type": "overloaded_error"}}',
        'Traceback (most recent call last):\n  File "app.py", line 3\nKeyError: 0',
        "Summary: {summary}",
        "## Goal\n[What is the user trying to do?]\n\n## Next steps\n- TBD",
        "摘要生成失败，请稍后重试。",
        "之前的对话过长，无法总结。",
    ],
)
def test_placeholder(summary):
    assert unusable(summary) == "placeholder"


@pytest.mark.parametrize(
    "summary",
    [
        "I'm sorry, but I can't help with that.",
        "Here is a summary of the conversation to date:\n\nI cannot summarize this conversation.",
        "As an AI language model, I am unable to provide a summary of that content.",
        "I don't see any conversation to summarize. Could you paste it?",
        "抱歉，我无法协助处理这个请求。",
        "作为一个人工智能助手，我不能总结这段内容。",
    ],
)
def test_refused(summary):
    assert unusable(summary) == "refused"


@pytest.mark.parametrize(
    "summary",
    [
        "Fixed the login bug.",
        "Summary: tests pass.",
        "**Never touch billing.sql.**",
        "## Migrated the orders table",
        "Goal: 修复登录",
        "已修复登录问题。",
        "I can't reproduce the crash, so I added logging.",
        "I cannot complete the migration until the backup ends.",
        "The assistant said that it can't help with tax advice.",
        "Error handling was added to the parser.",
        "Rate limit exceeded on the payments API was fixed with a backoff.",
        "KeyError: 'id' was raised by the importer. It is fixed.",
        "The route is /users/{id}.",
        "No history rewriting on main.",
        "没有内容审核的需求，先做搜索。",
        "我无法复现这个崩溃，已加日志。",
    ],
)
def test_a_terse_summary_is_usable(summary):
    assert unusable(summary) is None
