"""Run the proxy on a free loopback port, and talk through it with the official SDKs."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import compactdiff
from compactdiff.config.loading import load_settings
from compactdiff.proxy.server import Options, running

APIS = ("chat", "responses", "anthropic", "gemini")
MODES = ("watch", "protect", "compact")
SYSTEM = "You keep the library's catalogue."
RULE = "Never drop the loans table."
ASK = "Summarize the conversation above."
SUMMARY = "Summary of the conversation so far: the shelves were counted one by one."


@contextmanager
def proxy(upstream, mode="watch", *, window=None, store=None, summarizer=None, megabytes=1, token=None):
    """In this process, which is quick. When the block ends, every audit is done."""
    chosen = {"mode": mode, "window": window, "summarizer": summarizer, "megabytes": megabytes}
    with compactdiff.Store(store) as opened:
        options = Options(settings=load_settings(None), store=opened, **chosen)
        with running({"": upstream}, options, token=token) as made:
            yield made.url


@contextmanager
def proxy_process(upstream, *arguments, **environment):
    """The command, as a user would run it. It gives the process, with its `url`."""
    command = [sys.executable, "-m", "compactdiff", "proxy", "--upstream", upstream, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, *map(str, arguments)], env=os.environ | environment, **pipes) as process:
        try:
            url = re.search(r"http://\S+", process.stdout.readline())
            assert url, process.stderr.read()
            process.url = url[0]
            yield process
        finally:
            process.terminate()
            process.log = process.communicate(timeout=60)[1]


def model(sent):
    return SUMMARY if sent.last.text == ASK else f"Counted {len(sent.last.text)} letters."


def remark(number, who=""):
    return f"Shelf {who}{number} holds " + ", ".join(f"atlas {number * 100 + n}" for n in range(40)) + "."


def sdk(api, url, *, streams=False, key="sk-test", headers=None):
    """A function from (role, text) pairs to the text of the reply."""
    if api == "gemini":
        from google import genai

        client = genai.Client(api_key=key, http_options={"base_url": url, "headers": headers})

        def gemini(turns):
            contents = [{"role": r.replace("assistant", "model"), "parts": [{"text": t}]} for r, t in turns]
            given = {"model": "gemini-m", "contents": contents, "config": {"system_instruction": SYSTEM}}
            if streams:
                return "".join(chunk.text for chunk in client.models.generate_content_stream(**given))
            return client.models.generate_content(**given).text

        return gemini
    if api == "anthropic":
        from anthropic import Anthropic as Client
    else:
        from openai import OpenAI as Client
    base_url = url if api == "anthropic" else f"{url}/v1"
    client = Client(base_url=base_url, api_key=key, default_headers=headers, max_retries=0)

    def say(turns):
        messages = [{"role": role, "content": text} for role, text in turns]
        if api == "anthropic":
            given = {"model": "m", "max_tokens": 100, "system": SYSTEM, "messages": messages}
            if not streams:
                return client.messages.create(**given).content[0].text
            with client.messages.stream(**given) as stream:
                return stream.get_final_text()
        if api == "responses":
            given = {"model": "m", "instructions": SYSTEM, "input": messages}
            if not streams:
                return client.responses.create(**given).output_text
            with client.responses.stream(**given) as stream:
                return stream.get_final_response().output_text
        messages.insert(0, {"role": "system", "content": SYSTEM})
        made = client.chat.completions.create(model="m", messages=messages, stream=streams)
        if streams:
            return "".join(choice.delta.content or "" for chunk in made for choice in chunk.choices)
        return made.choices[0].message.content

    return say


def talk(say, texts, turns=None):
    turns = [] if turns is None else turns
    for text in texts:
        turns.append(("user", text))
        turns.append(("assistant", say(turns)))
    return turns


def talk_and_compact(say, rule=RULE, who=""):
    """An agent whose own summary loses the rule. It makes three requests after that."""
    turns = talk(say, [rule, *(remark(number, who) for number in range(3))])
    summary = say([*turns, ("user", ASK)])
    return talk(say, [remark(number, who) for number in range(3, 6)], [("user", summary), *turns[-2:]])
