"""`compactdiff mcp`, in a process of its own, with the SDK's client."""

import asyncio
import base64
import io
import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from compactors import BEFORE, LOSSY, RULE
from mcp import Client, StdioServerParameters
from PIL import Image

import compactdiff
from compactdiff import Message, Store
from compactdiff.cli.demo import SAMPLE
from compactdiff.context.tokens import count_text

from support import run, user, write_jsonl

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    shutil.copy(SAMPLE, folder / "session.jsonl")
    return folder


def without(module):
    """The command, as on an install that lacks this module."""
    return [
        "-c",
        f"import sys; sys.modules[{module!r}] = None; from compactdiff.cli import main; sys.exit(main())",
    ]


def talk(conversation, *arguments, cwd=None, start=("-m", "compactdiff"), **options):
    command = [*start, "mcp", *map(str, arguments)]
    server = StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ), cwd=cwd)

    async def connected():
        async with Client(server, read_timeout_seconds=60, **options) as client:

            async def call(name, **given):
                result = await client.call_tool(name, given)
                assert result.is_error == result.content[0].text.startswith("Error: ")
                return result.content[0].text

            await conversation(client, call)

    asyncio.run(connected())


def test_logs_and_snapshots_below_the_root(root):
    (root / "before.json").write_text(json.dumps(BEFORE))
    (root / "after.json").write_text(json.dumps(LOSSY))
    shutil.copy(SAMPLE, root.parent / "outside.jsonl")
    (root / "link.jsonl").symlink_to(root.parent / "outside.jsonl")
    os.mkfifo(root / "pipe")

    async def conversation(client, call):
        assert "billing.sql" in await call("diff", log="session.jsonl")
        assert "Compaction 2" not in await call("diff", log="session.jsonl", compaction=1)
        tight = await call("diff", log="session.jsonl", budget=300)
        assert tight.startswith("[only the last of 2 compactions fits")
        assert "Compaction 2" in tight
        assert count_text(tight) <= 300
        assert RULE in await call("diff", log="before.json", after="after.json")
        record = await call("put_back", log="session.jsonl")
        assert run("diff", SAMPLE, "--format", "prompt").stdout.partition("\n")[2].strip() in record
        assert "use the recall tool" in record
        tight = await call("put_back", log="session.jsonl", budget=150)
        assert "billing.sql" in tight and count_text(tight) <= 150
        assert "dropped by compaction 1" in await call("recall", query="billing.sql", log="session.jsonl")
        assert "Nothing matches" in await call("recall", query="zeppelin", log="session.jsonl")
        assert "give 1 to 2" in await call("diff", log="session.jsonl", compaction=3)
        assert "outside the folders" in await call("diff", log="link.jsonl")
        assert "outside the folders" in await call("diff", log="before.json", after="../outside.jsonl")
        assert "outside the folders" in await call("recall", query="billing", log="../outside.jsonl")
        assert "not a file" in await call("diff", log="pipe")
        assert "give `log`, `session` or `conversation`" in await call("diff")
        assert "give `query` or `id`" in await call("recall")
        assert "no such tool" in await call("delete")

    talk(conversation, root)


def test_this_projects_session_is_found_with_no_arguments(root, home):
    records = [json.loads(line) | {"cwd": str(root)} for line in SAMPLE.read_text("utf-8").splitlines()]
    session = next(record["sessionId"] for record in records if "sessionId" in record)
    log = home / ".claude/projects" / re.sub(r"[\W_]", "-", str(root)) / f"{session}.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text("".join(json.dumps(record) + "\n" for record in records))

    earlier = {"sessionId": "earlier", "uuid": "1", "cwd": str(root), "timestamp": "2025-11-02T10:00:00Z"}
    write_jsonl(
        log.with_name("earlier.jsonl"), [earlier | {"type": "user", "message": user(f"Deploy with {KEY}")}]
    )
    elsewhere = earlier | {"cwd": "/other", "type": "user", "message": user("Deploying a zeppelin")}
    write_jsonl(log.parent.with_name("-other") / "other.jsonl", [elsewhere])

    async def conversation(client, call):
        deploying = await call("recall", query="How are we deploying?")
        assert "user  2025-11-02 10:00 UTC · session earlier · turn 1\n  Deploy with [secret]" in deploying
        assert "zeppelin" not in deploying
        tight = await call("recall", query="invoices", budget=200)
        assert count_text(tight) <= 200 and "there are more matches" in tight
        report = await call("diff")
        assert "billing.sql" in report
        assert await call("diff", session=session[:6]) == report
        assert "所有金额都用整数分存储" in await call("recall", query="金额")

    talk(conversation, cwd=root, mode="legacy")


def test_the_store_is_searched_by_conversation_and_read_in_masked_pages(root):
    long = "".join(f"row {n} holds {KEY}\n" for n in range(200))
    with Store() as store:
        [key] = store.save("run-1", [Message("tool", long)])
        store.save("run-2", [Message("user", "My locker code is in the blue folder.")])
        store.record("run-1", compactdiff.diff(BEFORE, LOSSY), source="test")

    async def conversation(client, call):
        assert RULE in (await call("put_back", conversation="run-1")).partition("## Constraints")[2]
        assert RULE in await call("diff", conversation="run-1")
        assert "blue folder" in await call("recall", query="locker", conversation="run-2")
        assert "Nothing matches" in await call("recall", query="locker", conversation="run-1")
        assert "blue folder" not in await call("recall", query="locker")
        assert await call("peek", path=key, lines=8) == "8\trow 7 holds [secret]"
        read, offset = "", ["0"]
        while offset:
            page = await call("recall", id=key, offset=int(offset[0]))
            assert count_text(page) <= 400
            read += re.search(r"```\n(.*)\n```", page, re.DOTALL)[1]
            offset = re.findall(r"offset=(\d+)", page)
        assert read == long.replace(KEY, "[secret]")

    talk(conversation, root, "--budget", 400)


def test_the_curation_tools_and_their_images(root):
    (root / "prices.py").write_text("def round_price(amount):\n    return round(amount, 2)\n")
    Image.new("RGB", (800, 400), "red").save(root / "photo.jpg")

    async def conversation(client, call):
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["diff", "put_back", "recall", "filter", "select", "peek"]
        assert all(tool.annotations.read_only_hint for tool in tools)
        found, outline = await asyncio.gather(
            call("select", query="round_price"), call("filter", path="prices.py")
        )
        assert found.startswith("prices.py:1-2")
        assert "def round_price(amount)" in outline
        assert "give a whole number" in await call("peek", path="photo.jpg", size="large")
        _, picture = (await client.call_tool("peek", {"path": "photo.jpg", "size": 100})).content
        assert (picture.type, picture.mime_type) == ("image", "image/jpeg")
        assert Image.open(io.BytesIO(base64.b64decode(picture.data))).size == (100, 50)

    talk(conversation, root)


def test_without_the_curate_extra_diff_and_recall_remain(root):
    async def conversation(client, call):
        assert [tool.name for tool in (await client.list_tools()).tools] == ["diff", "put_back", "recall"]
        assert "billing.sql" in await call("diff", log="session.jsonl")

    talk(conversation, root, start=without("trafilatura"))


def test_standard_output_holds_only_the_protocol_and_the_server_ends_with_its_input(root):
    with (root / "session.jsonl").open("a") as log:
        log.write("a broken line\n")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    call = {"name": "diff", "arguments": {"log": "session.jsonl"}}
    command = [sys.executable, "-m", "compactdiff", "mcp", str(root)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

        send(id=1, method="initialize", params=hello)
        assert json.loads(server.stdout.readline())["result"]["serverInfo"]["name"] == "compactdiff"
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params=call)
        assert "warning: " in json.loads(server.stdout.readline())["result"]["content"][0]["text"]
        assert server.communicate(timeout=30)[0] == ""
    assert server.returncode == 0


def test_what_keeps_it_from_starting_gets_one_line(root, home):
    lacking = subprocess.run([sys.executable, *without("mcp"), "mcp", root], capture_output=True, text=True)
    for result, words in (
        (lacking, "needs the 'mcp' extra"),
        (run("mcp", root / "nowhere"), "is not a folder"),
        (run("mcp", cwd=home), "name a project's folder"),
    ):
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        assert words in result.stderr
