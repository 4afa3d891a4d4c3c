"""What programs may rely on. Lines may be added to the snapshot; none may go or change.

To accept additions: UPDATE_SURFACE=1 pytest tests/test_surface.py
"""

import inspect
import os
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import msgspec

import compactdiff
from compactdiff.cli import COMMANDS, command_parser
from compactdiff.config.settings import Settings
from compactdiff.evaluate.scan import Scan

SNAPSHOT = Path(__file__).with_name("surface.txt")
# CrewAI's module imports only in an environment of its own.
INTEGRATIONS = ("langchain", "autogen", "openai_agents", "pydantic_ai")


def call(name, function):
    """Positional parameters in order, then a line for each that is passed by name."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    yield f"{name}({', '.join(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)})"
    yield from (f"{name}({p.name}=)" for p in parameters if p.kind == p.KEYWORD_ONLY)


def python_surface():
    for module in [
        compactdiff,
        *(import_module(f"compactdiff.integrations.{name}") for name in INTEGRATIONS),
    ]:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if not inspect.isclass(value):
                yield from call(path, value)
                continue
            yield path
            for owner in (base for base in value.__mro__ if base.__module__.startswith("compactdiff")):
                for member, held in vars(owner).items():
                    if member == "__init__" and inspect.isfunction(held):
                        yield from call(path, held)
                    elif not member.startswith("_"):
                        yield from (
                            call(f"{path}.{member}", held)
                            if inspect.isfunction(held)
                            else [f"{path}.{member}"]
                        )


def command_surface():
    for name in COMMANDS:
        yield f"$ {name}"
        for action in command_parser(name)._actions:
            for word in action.option_strings or [f"<{action.dest}>"]:
                if action.dest != "help":
                    yield from (f"$ {name} {word} {choice}".rstrip() for choice in action.choices or [""])


def json_surface():
    _, schemas = msgspec.json.schema_components([compactdiff.Report, compactdiff.Ledger, Scan, Settings])
    for name, schema in schemas.items():
        for field, shape in schema.get("properties", {}).items():
            yield f"json {name}.{field}"
            yield from (f"json {name}.{field} = {word}" for word in shape.get("enum", ()))


def test_the_surface_is_the_snapshot():
    surface = {*python_surface(), *command_surface(), *json_surface()}
    promised = set(SNAPSHOT.read_text(encoding="utf-8").splitlines())
    assert sorted(promised - surface) == [], "these were promised, and are gone"
    if os.environ.get("UPDATE_SURFACE"):
        SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(surface)), encoding="utf-8")
    else:
        assert sorted(surface - promised) == [], "these are new; see the top of this file"


def test_what_a_released_manual_named_is_still_there():
    names = """
        context.masking:find_secrets context.masking:mask_secrets context.masking:redact
        context.message:Message curate.peeking:card store:open_store store.recall_tool:RecallTool
        facts.details:find_details facts.instructions:find_instructions facts.work:find_work
        integrations.clients:CompactionMiddleware integrations.clients:PutBackMiddleware
        integrations.clients:Watcher
    """
    assert all(callable(resolve_name(f"compactdiff.{name}")) for name in names.split())


def test_the_stub_has_every_public_name():
    stub = Path(compactdiff.__file__).with_suffix(".pyi").read_text(encoding="utf-8")
    assert sorted(re.findall(r" as (\w+)", stub)) == sorted(compactdiff.__all__)
