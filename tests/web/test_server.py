"""The server as a program: its routes, its guard and its failures, on loopback."""

import shutil
import socket
import subprocess
import sys
from urllib.parse import quote

import pytest
from page_browser import SAMPLE
from postgres_server import PostgresServer
from prometheus_client.parser import text_string_to_metric_families
from serving import page_with, serving, session_paths, wait_until_read

from compactdiff.audit.report import audit_session
from compactdiff.config.listening import choose_token
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.formats.inputs import load_session
from compactdiff.store import Store

from support import run, user

TOKEN = "a-token-for-this-test"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """The sample in Claude Code's own place, and a conversation in the default store."""
    home = tmp_path_factory.mktemp("home")
    (project := home / ".claude/projects/-work").mkdir(parents=True)
    shutil.copy(SAMPLE, project / "session.jsonl")
    session = load_session(
        [user("Never deploy on Fridays. The password is tr0ub4dor-9x7")], [user("Summary: hi.")]
    )
    with Store(home / "store.db") as store:
        store.save("support-7", session.compactions[0].before)
        store.record("support-7", audit_session(session, Settings()), source="engine", duration=0.5)
    elsewhere = dict.fromkeys(["CLAUDE_CONFIG_DIR"], str(home / ".claude"))
    with serving(**elsewhere, HOME=str(home), COMPACTDIFF_HOME=str(home)) as client:
        wait_until_read(client)
        yield client


def test_it_lists_and_opens_sessions_of_the_machine_and_the_store(client):
    index = client.get("/").text
    assert "2 of 2 compacted sessions lost an instruction." in index
    assert "Never touch billing.sql" in index.partition('id="habits"')[2]
    stored, logged = (client.get(path).text for path in session_paths(index))
    assert "Never deploy on Fridays." in stored and "invoices-to-postgres" in logged


def test_search_finds_originals_in_both_and_masks_them(client):
    stored = client.get("/search", params={"q": "fridays"}).text
    assert "<mark>Fridays</mark>" in stored and "[secret]" in stored and "tr0ub4dor" not in stored
    assert "dropped by compaction 2" in client.get("/search", params={"q": "浮点数"}).text
    assert "Nothing for" in client.get("/search", params={"q": "(zebra [", "start": "²"}).text
    assert "Nothing for" in client.get("/search", params={"q": "tr0ub4dor"}).text
    assert "no word or number" in client.get("/search", params={"q": "(*"}).text
    assert client.get("/search", params={"q": " "}).is_redirect


def test_metrics_count_every_compaction(client):
    text = client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    counts = {s.labels["source"]: s.value for s in samples if s.name == "compactions_total"}
    assert counts == {"log": 2, "engine": 1}
    assert client.get("/compaction_metrics").text == text


@pytest.mark.parametrize(
    "path", [f"/sessions/{quote(str(SAMPLE), safe='')}", "/sessions/support-7", "/assets/live.js"]
)
def test_it_serves_only_what_it_found(client, path):
    assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9"}, 200),
        ({"Host": "[::1]:9"}, 200),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Host": "other.example@localhost"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:10"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
    ],
)
def test_host_and_origin_are_checked(client, headers, status):
    response = client.get("/", headers=headers)
    assert response.status_code == status
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_it_only_reads(client):
    assert client.post("/").status_code == 405


def test_a_token_comes_by_header_or_by_cookie():
    with serving(COMPACTDIFF_TOKEN=TOKEN) as client:
        assert TOKEN not in str(client.base_url)
        for path in ("/", "/metrics", "/version", "/nothing", "/?token=", "/?token=错"):
            assert client.get(path).status_code == 401
        assert client.get("/metrics", headers={"Authorization": f"Bearer {TOKEN}x"}).status_code == 401
        bearer = {"Authorization": f"Bearer {TOKEN}", "Host": "dashboard.example"}
        assert client.get("/metrics", headers=bearer).status_code == 200
        assert client.get("/", headers=bearer | {"Origin": "http://other.example"}).status_code == 403

        cookie = client.get("/", params={"token": TOKEN}).headers["Set-Cookie"]
        assert "HttpOnly" in cookie and TOKEN not in cookie
        assert client.get("/").status_code == 200


def test_with_a_token_any_host_is_served_but_only_with_the_token():
    with serving(COMPACTDIFF_TOKEN=TOKEN) as client:
        client.headers.update({"Host": "dashboard.example", "Accept": "text/html"})
        refused = client.get("/")
        assert refused.status_code == 401 and 'name="token"' in refused.text
        foreign = client.post("/", data={"token": TOKEN}, headers={"Origin": "http://other.example"})
        assert foreign.status_code == 403 and not client.cookies
        assert client.post("/", data={"token": TOKEN, "filler": "x" * 5000}).status_code == 401

        signed = client.post("/%2Fother.example?q=a", data={"token": TOKEN})
        assert signed.headers["Location"] == "/other.example?q=a"
        assert client.get("/").status_code == 200


def test_a_postgresql_store_is_listed_searched_and_read(tmp_path):
    session = load_session([user("Never deploy on Fridays. " * 9 + "周五不要发布。")], [user("Summary: hi.")])
    with PostgresServer() as postgres, Store(url := postgres.new_database()) as store:
        store.save("support-7", session.compactions[0].before)
        store.record("support-7", audit_session(session, Settings()), source="engine")
        with serving(tmp_path, "--store", url) as client:
            [path] = session_paths(page_with(client, "/", "1 of 1 compacted session"))
            assert "Never deploy on Fridays." in client.get(path).text
            assert "<mark>发布</mark>" in client.get("/search", params={"q": "发布"}).text
            store.delete("support-7")
            page_with(client, "/", "No session was found.")


def test_stopping_leaves_no_unmasked_index_behind(tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    with serving(SAMPLE, "--show-secrets", TMPDIR=str(scratch)) as client:
        wait_until_read(client)
        assert list(scratch.iterdir())
    assert not list(scratch.iterdir())


def test_only_loopback_goes_without_a_token():
    assert choose_token("127.0.0.1", None) is choose_token("::1", "") is None
    made = {choose_token(address, None) for address in ("0.0.0.0", "::", "192.0.2.1")}
    assert len(made) == 3 and all(len(token) >= 32 for token in made)
    with pytest.raises(InputError, match="too weak"):
        choose_token("0.0.0.0", "short")


def test_a_busy_port_and_a_missing_folder_get_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = run("serve", "--port", taken.getsockname()[1])
    for result, cause in (
        (busy, "is in use; choose another"),
        (run("serve", tmp_path / "no"), "does not exist"),
    ):
        assert result.returncode == 2 and cause in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize("package", ["starlette", "uvicorn", "prometheus_client"])
def test_a_missing_extra_is_named(package):
    code = f"import sys; sys.modules[{package!r}] = None; from compactdiff.cli import main; main(['serve'])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "needs the 'web' extra" in result.stderr
