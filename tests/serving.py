"""Run `compactdiff serve` on a free loopback port, as a user would."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx


@contextmanager
def serving(*arguments, **environment):
    command = [sys.executable, "-m", "compactdiff", "serve", "--port", "0", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as server:
        try:
            url = re.search(r"http://\S+", server.stdout.readline())
            assert url, server.stderr.read()
            with httpx.Client(base_url=url[0], trust_env=False, timeout=60) as client:
                yield client
        finally:
            server.send_signal(signal.SIGTERM)
        assert server.communicate(timeout=30)[1] == ""


def page_with(client, path, text, **options):
    """The page, once it holds the text."""
    deadline = time.monotonic() + 30
    while text not in (page := client.get(path, **options).text):
        assert time.monotonic() < deadline, f"{text!r} never came"
        time.sleep(0.05)
    return page


def wait_until_read(client):
    page_with(client, "/", "updated as agents write")
    page_with(client, "/search?q=anything", "every message that holds")


def session_paths(page):
    return re.findall(r'href="(/sessions/\w+)"', page)
