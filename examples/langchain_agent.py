"""LangChain's default summariser erases the task in a long tool loop. CompactionMiddleware keeps it."""

from itertools import count

from keyless import StrictProvider, Use
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_openai import ChatOpenAI

from compactdiff.integrations.langchain import CompactionMiddleware, Watcher

TASK = "Find out why the nightly export fails."


def read_log(page: int) -> str:
    """Read one page of the export's log."""
    return "\n".join(f"page {page}, batch {n}: exported {n * 37} rows without trouble" for n in range(400))


def last_request(middleware_for):
    """Run an agent that reads twelve pages, and give what its model was sent last."""
    pages = count(1)

    def answer(sent):
        if not sent.tools:
            return "The log was read page by page, and showed no failure so far."
        return Use("read_log", page=page) if (page := next(pages)) <= 12 else "Done."

    with StrictProvider(answer, window=40_000) as provider:
        model = ChatOpenAI(model="gpt-4o", base_url=provider.base_url, api_key="none")
        agent = create_agent(model, [read_log], middleware=[middleware_for(model)])
        agent.invoke({"messages": TASK}, {"callbacks": [Watcher(notice=True)]})
    return [sent for sent in provider.accepted if sent.tools][-1].text


own = last_request(
    lambda model: SummarizationMiddleware(model, trigger=("tokens", 30_000), keep=("messages", 4))
)
print("The task is still sent with SummarizationMiddleware:", TASK in own, flush=True)

ours = last_request(lambda model: CompactionMiddleware(window=40_000))
print("The task is still sent with CompactionMiddleware:", TASK in ours)

assert TASK not in own
assert TASK in ours
