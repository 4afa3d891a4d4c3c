import json
import subprocess
import sys

IMPORT_ALL = """
import atexit, copyreg, importlib, json, logging, os, pkgutil, signal, sys, threading, warnings

registered = []

def spy(owner, name):
    real = getattr(owner, name)
    def noting(*given, **named):
        if (caller := sys._getframe(1).f_globals["__name__"]).startswith("compactdiff"):
            registered.append(f"{caller} calls {name}")
        return real(*given, **named)
    setattr(owner, name, noting)

for place in [(os, "register_at_fork"), (atexit, "register"), (signal, "signal"), (copyreg, "pickle"),
              (threading.Thread, "start"), (logging.Logger, "addHandler"), (logging, "basicConfig"),
              (warnings, "filterwarnings"), (warnings, "simplefilter")]:
    spy(*place)

import compactdiff
# The frameworks take seconds to import, and the shims run inside an agent.
SLOW = ("autogen", "crewai", "langchain", "openai_agents", "pydantic_ai", "shims", "mcp", "__main__")

def walk(package):
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        if not module.name.endswith(SLOW):
            imported = importlib.import_module(module.name)
            if module.ispkg:
                walk(imported)

walk(compactdiff)
from prometheus_client import REGISTRY
registered += [metric.name for metric in REGISTRY.collect() if "compact" in metric.name]
print(json.dumps([registered, sum(name.startswith("compactdiff") for name in sys.modules)]))
"""


def test_importing_registers_nothing_and_writes_nothing(home):
    done = subprocess.run([sys.executable, "-c", IMPORT_ALL], cwd=home, capture_output=True, text=True)
    assert done.stderr == ""
    registered, modules = json.loads(done.stdout)
    assert registered == [] and modules > 200
    assert list(home.iterdir()) == []
