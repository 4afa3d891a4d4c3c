"""Call a hook as its agent does."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

from compactdiff.integrations.hooks.answers import ANSWERS
from compactdiff.integrations.hooks.installing import Installation, hook_command
from compactdiff.integrations.hooks.state import Call

from support import require

RELEASED = Path(__file__).parent / "integrations/fixtures/released_hooks.json"


def install_released(home):
    """Write what the first release's `hook install` wrote for each agent, naming this Python."""
    for name, lines in json.loads(RELEASED.read_text(encoding="utf-8")).items():
        path, text = home / name, "\n".join(lines).replace("@PYTHON@", sys.executable)
        if path.exists():
            text = json.dumps(json.loads(path.read_text()) | json.loads(text))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def respond(agent, event, **fields):
    """In this process, which is quick. The reply has been through JSON."""
    call = Call(agent, json.loads(json.dumps(fields | {"hook_event_name": event}, default=str)))
    reply = ANSWERS[agent](call)
    if call.afterwards:
        call.afterwards()
    return json.loads(json.dumps(reply))


def run_hook(agent, payload, **options):
    data = payload if isinstance(payload, bytes) else json.dumps(payload, default=str).encode()
    return subprocess.run(hook_command(agent), input=data, capture_output=True, timeout=60, **options)


def added(reply):
    return reply["hookSpecificOutput"]["additionalContext"]


def rules(text):
    """What a record words as standing."""
    return re.findall("“(.*)”", text.partition("## Constraints\n")[2].partition("\n\n")[0])


def node(plugin, script):
    """Load a plug-in as it was installed, and return what the script prints."""
    require(shutil.which("node"), "needs Node.js")
    module = shutil.copy(plugin, plugin.with_suffix(".mjs"))
    source = f"import * as plugin from {json.dumps(module.as_uri())};\n{script}"
    return json.loads(subprocess.check_output(["node", "--input-type=module"], input=source, text=True))


def install(agent, mode=None):
    """Returns the plug-in's first file. The mode `released` gives the first release's."""
    installation = Installation(agent, mode=None if mode == "released" else mode)
    if mode == "released":
        install_released(Path.home())
    else:
        for change in installation.to_install():
            installation.apply(change)
    return Path(
        installation.agent.folder(), next(iter(installation.agent.files), installation.agent.settings)
    )
