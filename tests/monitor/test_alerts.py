import base64
import logging
import sys
import threading

import pytest
from hook_calls import run_hook
from monitored import FAITHFUL, FORMULA, Receiver, run_agent, watch
from sample_session import Log

from compactdiff import InputError, start_monitoring
from compactdiff.config.loading import load_settings, own_file
from compactdiff.monitor import alerts as alerting

from support import write_jsonl

WATCHED = {"watch": {"patterns": [r"INC-\d+"]}}


@pytest.fixture
def waits(monkeypatch):
    """The waits between attempts, which are not sat out."""
    noted = []
    monkeypatch.setattr(alerting, "sleep", noted.append)
    return noted


def alert_once(address, **settings):
    monitor = start_monitoring(webhook=address, config={"monitor": settings})
    watch()
    assert monitor.flush(30)


def test_the_webhook_and_the_callback_get_the_same_alert():
    alerts = []
    with Receiver() as receiver:
        monitor = start_monitoring(webhook=receiver.url, on_loss=alerts.append)
        watch(FAITHFUL, config=WATCHED)
        watch(config=WATCHED, conversation="<!channel>")
        assert monitor.flush()
    [alert], [posted] = alerts, receiver.alerts
    assert [(loss.kind, loss.text) for loss in alert.losses] == [
        ("protected", FORMULA),
        ("keyword", "INC-4471"),
    ]
    assert (posted["schema"], posted["id"], posted["conversation"]) == (1, alert.id, "<!channel>")
    assert posted["losses"][1] == {"kind": "keyword", "text": "INC-4471", "verdict": "lost", "evidence": None}
    assert posted["text"] == f"A compaction in &lt;!channel&gt; lost “{FORMULA}”, “INC-4471”"


def test_an_ordinary_loss_raises_no_alert():
    alerts = []
    monitor = start_monitoring(on_loss=alerts.append)
    assert watch(keep=[]).compactions[0].loss_rate and monitor.flush() and alerts == []


def test_a_passing_failure_is_retried_under_the_same_id(waits, caplog):
    with Receiver(503, None, 429, 204) as receiver:
        alert_once(receiver.url)
    assert [alert["id"] for alert in receiver.alerts] == [receiver.alerts[0]["id"]] * 4
    assert (waits, caplog.text) == ([0.25, 0.5, 1], "")


@pytest.mark.parametrize(("status", "attempts"), [(500, 3), (None, 3), ("hang", 3), (404, 1)])
def test_retries_are_bounded(status, attempts, waits, caplog):
    with Receiver(status) as receiver:
        alert_once(receiver.url, retries=2, timeout=0.2 if status == "hang" else 5)
    assert len(waits) + 1 == attempts and "an alert was dropped" in caplog.text


def test_the_receiver_may_ask_for_a_wait_but_not_for_ever(waits):
    with Receiver(429, 200, headers={"Retry-After": "86400"}) as receiver:
        alert_once(receiver.url)
    assert waits == [30]


@pytest.mark.parametrize("status", [302, 307])
def test_no_redirect_is_followed(status, caplog):
    with Receiver() as elsewhere, Receiver(status, headers={"Location": elsewhere.url}) as receiver:
        alert_once(receiver.url)
    assert (len(receiver.requests), elsewhere.requests) == (1, []) and f"status {status}" in caplog.text


@pytest.mark.parametrize("status", [200, 500, None])
def test_the_address_is_used_whole_but_never_logged(status, waits, caplog):
    caplog.set_level(logging.DEBUG)
    with Receiver(status) as receiver:
        alert_once(receiver.url.replace("//", "//me:tulip%401@") + "/hooks/tulip2?key=tulip3")
    request = receiver.requests[0]
    assert request.path == "/hooks/tulip2?key=tulip3"
    assert base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")) == b"me:tulip@1"
    assert "tulip" not in caplog.text and ("127.0.0.1" in caplog.text) == (status != 200)


@pytest.mark.parametrize("address", ["tulip", "file:///tulip", "http://", "http://me:tulip@127.0.0.1:port/"])
def test_a_bad_address_is_refused_without_repeating_it(address):
    with pytest.raises(InputError, match="give a URL") as raised:
        start_monitoring(webhook=address)
    assert "tulip" not in str(raised.value) and raised.value.__context__ is None


def test_an_address_counts_only_from_trusted_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Receiver() as receiver:
        (tmp_path / "compactdiff.toml").write_text(f'[monitor]\nwebhook = "{receiver.url}"\nport = 0')
        for config, posted in ((None, 0), ("compactdiff.toml", 1)):
            monitor = start_monitoring(config=config)
            watch()
            assert monitor.flush() and len(receiver.alerts) == bool(monitor.port) == posted
    monkeypatch.setenv("COMPACTDIFF_WEBHOOK", receiver.url)
    assert load_settings().monitor.webhook == receiver.url


def test_a_stuck_callback_holds_up_nothing_and_its_queue_is_bounded(monkeypatch, caplog):
    monkeypatch.setattr(alerting, "_MOST_WAITING", 2)
    released, alerts = threading.Event(), []
    monitor = start_monitoring(on_loss=lambda alert: (released.wait(30), alerts.append(alert.conversation)))
    for name in "abcd":
        watch(conversation=name)
    assert not monitor.flush(0) and alerts == []
    released.set()
    assert monitor.flush() and alerts == ["a", "b"]
    assert caplog.text.count("newer ones are dropped") == 1


def test_a_dead_webhook_does_not_hold_up_an_async_callback():
    called = threading.Event()

    async def on_loss(alert):
        called.set()

    with Receiver("hang") as receiver:
        monitor = start_monitoring(webhook=receiver.url, on_loss=on_loss, config={"monitor": {"retries": 0}})
        watch()
        assert called.wait(4) and not monitor.flush(0)
    assert monitor.flush()


def test_a_callback_that_fails_is_called_again(caplog):
    alerts = []
    monitor = start_monitoring(on_loss=lambda alert: (alerts.append(alert), sys.exit("no")))
    watch(), watch()
    assert monitor.flush() and len(alerts) == 2 and caplog.text.count("on_loss failed") == 1


def test_the_exit_waits_briefly_for_alerts():
    with Receiver(503, 200, "hang") as receiver:
        result = run_agent(f"""
compactdiff.start_monitoring(config={ {"monitor": {"webhook": receiver.url, "timeout": 300}} })
watch(conversation="a")
watch(conversation="b")
""")
    assert (result.returncode, result.stderr) == (0, "")
    assert [alert["conversation"] for alert in receiver.alerts] == ["a", "a", "b"]


def test_a_forked_worker_has_its_own_alerts_and_counts():
    result = run_agent("""
import multiprocessing, time, httpx
forked = threading.Event()

def on_loss(alert):
    forked.wait(30 if alert.conversation == "parent" else 0.2)
    print(alert.conversation, flush=True)

def work():
    watch(conversation="child")
    print(samples()["compaction_protected_facts_lost_total", "watcher"], monitor.port, flush=True)
    monitor.stop()

monitor = compactdiff.start_monitoring(port=0, on_loss=on_loss)
watch(conversation="parent")
worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
print(httpx.get(f"http://127.0.0.1:{monitor.port}/metrics").status_code, flush=True)
forked.set()
""")
    assert sorted(result.stdout.split()) == ["1.0", "200", "None", "child", "parent"], result.stderr


def test_a_coding_agents_hook_posts_too(tmp_path):
    log = Log()
    log.user(f"Write the report. Use {FORMULA} for it.")
    log.assistant("Understood.")
    log.compact("auto", "A report is being written.")
    path = write_jsonl(tmp_path / "session.jsonl", log.records)
    event = {"hook_event_name": "SessionStart", "source": "compact", "session_id": "s", "cwd": tmp_path}
    own_file().parent.mkdir(parents=True, exist_ok=True)
    with Receiver() as receiver:
        own_file().write_text(f'keep = ["{FORMULA}"]\nmonitor.webhook = "{receiver.url}"', encoding="utf-8")
        run_hook("claude-code", event | {"transcript_path": path})
    [alert] = receiver.alerts
    assert (alert["source"], alert["losses"][0]["text"]) == ("hook", FORMULA)
