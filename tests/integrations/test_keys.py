"""One client or agent serves many users, each request under the key of its block."""

import asyncio

import pytest
from scripted_agents import page
from strict_provider import StrictProvider

import compactdiff
from compactdiff import InputError, Store

from support import assistant, user

pytestmark = pytest.mark.filterwarnings("ignore:Resolved model mismatch")


def history_of(name):
    pages = (message for n in range(8) for message in (assistant(page(n)), user(f"Read page {n + 1}.")))
    return [user(f"My name is {name}."), *pages]


def clients(provider, **options):
    from openai import AsyncOpenAI

    from compactdiff.integrations.clients import CompactionMiddleware

    plain = AsyncOpenAI(base_url=provider.base_url, api_key="none")
    client = compactdiff.wrap(plain, CompactionMiddleware(**options), conversation="everyone")
    return lambda history: client.chat.completions.create(model="m", messages=history)


def langchain(provider, **options):
    from langchain.agents import create_agent
    from langchain_agents import model_of

    from compactdiff.integrations.langchain import CompactionMiddleware

    agent = create_agent(model_of(provider), middleware=[CompactionMiddleware(**options)])
    return lambda history: agent.ainvoke({"messages": history})


def openai_agents(provider, **options):
    from agents import Agent, OpenAIResponsesModel, RunConfig, Runner
    from openai import AsyncOpenAI

    from compactdiff.integrations.openai_agents import CompactionMiddleware

    model = OpenAIResponsesModel("m", AsyncOpenAI(base_url=provider.base_url, api_key="none"))
    agent = CompactionMiddleware(**options).attach(Agent("a", model=model))
    return lambda history: Runner.run(agent, history, run_config=RunConfig(tracing_disabled=True))


def pydantic_ai(provider, **options):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from compactdiff.integrations.pydantic_ai import CompactionMiddleware

    model = OpenAIChatModel("gpt-4o", provider=OpenAIProvider(provider.base_url, "none"))
    agent = Agent(model, capabilities=[CompactionMiddleware(**options)])
    kinds = {"user": ModelRequest.user_text_prompt, "assistant": lambda text: ModelResponse([TextPart(text)])}
    return lambda history: agent.run(message_history=[kinds[m["role"]](m["content"]) for m in history])


def autogen(provider, **options):
    from autogen_core.models import AssistantMessage, UserMessage
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    from compactdiff.integrations.autogen import CompactionMiddleware

    plain = OpenAIChatCompletionClient(model="gpt-4o", base_url=provider.base_url, api_key="none")
    client, kinds = (
        CompactionMiddleware(plain, **options),
        {"user": UserMessage, "assistant": AssistantMessage},
    )
    return lambda history: client.create(
        [kinds[m["role"]](content=m["content"], source="a") for m in history]
    )


def a_function(provider, store, **_):
    @compactdiff.watch(store=Store(store), conversation="everyone")
    async def trim(history):
        return history[-1:]

    return trim


@pytest.mark.parametrize("make", [clients, langchain, openai_agents, pydantic_ai, autogen, a_function])
def test_users_served_at_once_are_stored_under_their_own_keys(make, tmp_path):
    names = ["Alice", "小明"]

    async def serve(send, name):
        with compactdiff.conversation(name):
            await send(history_of(name))

    async def main():
        send = make(provider, window=3000, summarizer=False, store=tmp_path / "store.db")
        await asyncio.gather(*(serve(send, name) for name in names))

    with StrictProvider(window=3000) as provider:
        asyncio.run(main())
    store = Store(tmp_path / "store.db")
    assert sorted(conversation.id for conversation in store.conversations()) == names
    for name in names:
        assert store.batches(name)[0].originals[0].message.text == f"My name is {name}."


def test_what_is_put_back_is_that_of_the_key_even_where_two_users_say_the_same():
    from openai import OpenAI

    from compactdiff.integrations.clients import PutBackMiddleware

    alike = [assistant("Hello."), user("What is a heap?"), assistant("A tree."), user("Who am I?")]
    with StrictProvider() as provider:
        client = compactdiff.wrap(OpenAI(base_url=provider.base_url, api_key="none"), PutBackMiddleware())
        for kept in (slice(0, 3), slice(2, None)):
            for name in ("Alice", "Robert"):
                with compactdiff.conversation(name):
                    client.chat.completions.create(
                        model="m", messages=[user(f"My name is {name}."), *alike][kept]
                    )
    assert [("Alice" in sent.text, "Robert" in sent.text) for sent in provider.accepted[2:]] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("key", ["", 7, None])
def test_a_bad_key_is_named(key):
    with pytest.raises(InputError, match="give a string"), compactdiff.conversation(key):
        pass
