"""A tool that a model calls: declared once, offered in each provider's shape, and kept to its folders."""

import base64
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.offered_tool import OfferedTool
from compactdiff.context.text import shorten
from compactdiff.curate.code.files import Location, existing_folder
from compactdiff.curate.result import fit

LEAST_BUDGET = 100
"""Less leaves no room beside the line that says what was left out."""

_LONGEST_ERROR = 600
_NO_PICTURE = "Pictures cannot be shown to you here. Do not retry; ask for text, or go on without it."
# A scheme has two letters or more, so C://folder stays a path. Windows reads \\host\share from a network.
_REMOTE = re.compile(r"\s*(?:[a-z][a-z0-9+.-]+://|file:/|data:\w+/|\\\\|//)", re.IGNORECASE)
_QUOTED = 120

_log = logging.getLogger("compactdiff")


class Arguments(Struct, frozen=True, kw_only=True):
    """The base of each tool's arguments. An optional one defaults to a value that is false."""

    budget: Annotated[int, Meta(ge=LEAST_BUDGET, description="The most tokens to answer with.")] = 0


class Answer(Struct, frozen=True):
    """What a tool gives back. `image` is a PNG or JPEG file."""

    text: str
    image: bytes | None = None
    is_error: bool = False

    @property
    def media_type(self) -> str:
        return "image/png" if (self.image or b"").startswith(b"\x89PNG") else "image/jpeg"

    @property
    def image_base64(self) -> str:
        return base64.b64encode(self.image or b"").decode()

    def without_image(self) -> "Answer":
        """For a model that takes only text from its tools."""
        return Answer(_NO_PICTURE, is_error=True) if self.image else self


_Arguments = TypeVar("_Arguments", bound=Arguments)


@dataclass(eq=False, repr=False)
class Tool(OfferedTool, Generic[_Arguments]):
    """Answers every call in words, with secrets masked and within `budget` tokens. It never raises."""

    name: str
    description: str
    arguments: type[_Arguments]
    work: Callable[[_Arguments], Answer]
    budget: int

    def __post_init__(self) -> None:
        if self.budget < LEAST_BUDGET:
            advice = f"give {LEAST_BUDGET} tokens or more"
            raise InputError(f"a tool's budget of {self.budget} is too small; {advice}")

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments. It has no references or unions, which some providers refuse."""
        [schema] = msgspec.json.schema_components([self.arguments])[1].values()
        fields = {
            name: {"type": "string"} | {key: value for key, value in field.items() if key != "default"}
            for name, field in schema["properties"].items()
        }
        fields["budget"] = fields.pop("budget") | {"maximum": self.budget}
        return {"type": "object", "properties": fields, "required": schema["required"]}

    def __call__(self, /, **arguments: object) -> str:
        return self.answer(arguments).without_image().text

    def answer(self, arguments: Mapping[str, object] | str | None) -> Answer:
        """`arguments` are as the model gave them: an object, or its JSON text."""
        budget = self.budget
        try:
            read = self._read(arguments)
            budget = min(read.budget or budget, budget)
            answer = self.work(replace(read, budget=budget))
        except CompactdiffError as error:
            answer = _refusal(f"{error}.")
        except Exception as error:  # A fault here must not end the agent's run.
            _log.exception("the %s tool failed", self.name)
            answer = _refusal(f"{self.name} failed with {type(error).__name__}; get this another way.")
        return replace(answer, text=fit(Mask("secrets")(answer.text), budget).text)

    def _read(self, arguments: Mapping[str, object] | str | None) -> _Arguments:
        fields = self.parameters["properties"]
        # Models fill the arguments that they do not mean with null or "".
        given = {name: value for name, value in _as_object(arguments).items() if value not in (None, "")}
        if unknown := [name for name in given if name not in fields]:
            raise InputError(f"{self.name} takes no {unknown[0][:40]!r}; give only {', '.join(fields)}")
        if missing := [name for name in self.parameters["required"] if name not in given]:
            raise InputError(f"`{missing[0]}` is missing; give {_wanted(fields[missing[0]])}")
        values = {}
        for field in msgspec.structs.fields(self.arguments):
            if field.name in given:
                values[field.name] = _converted(given[field.name], field, fields[field.name])
        return self.arguments(**values)


def _as_object(arguments: Mapping[str, object] | str | None) -> Mapping[str, object]:
    try:
        value = msgspec.json.decode(arguments) if isinstance(arguments, str) and arguments else arguments
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        value = arguments
    if value and not isinstance(value, Mapping):
        raise InputError("the arguments are not a JSON object; give one, with a key for each argument")
    return value or {}


def _converted(value: object, field: msgspec.structs.FieldInfo, schema: dict[str, Any]) -> Any:
    """A number may come as text, and text such as a line number as a number."""
    if schema["type"] == "string" and type(value) is int:
        value = str(value)
    try:
        return msgspec.convert(value, field.type, strict=False)
    except (msgspec.ValidationError, UnicodeError):
        raise InputError(f"`{field.name}` cannot be {value!r:.60}; give {_wanted(schema)}") from None


def _wanted(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if schema["type"] == "integer":
        most = f" to {schema['maximum']}" if "maximum" in schema else ""
        return f"a whole number from {schema['minimum']}{most}"
    return {"string": "text", "boolean": "true or false", "array": "a list of texts"}[schema["type"]]


def _refusal(cause: str) -> Answer:
    return Answer(f"Error: {shorten(Mask('secrets')(cause), _LONGEST_ERROR)}", is_error=True)


class Roots:
    """The folders that a tool may read in, when a model chooses the path."""

    def __init__(self, folders: Location | Iterable[Location]) -> None:
        given = [folders] if isinstance(folders, str | os.PathLike) else list(folders)
        if not given:
            raise InputError("no folder may be read; give at least one root")
        self.folders = tuple(map(existing_folder, given))

    def resolve(self, path: Location) -> Path:
        """The real place of a file or folder below a root. A relative path is tried in each root in turn.

        A path outside gets the same answer whether or not it exists.
        """
        text = os.fspath(path)
        quoted = repr(shorten(text, _QUOTED))
        if _REMOTE.match(text):
            raise InputError(f"{quoted} is a URL, and nothing is fetched; give the path of a local file")
        try:
            places = [Path(os.path.realpath(folder / text)) for folder in self.folders]
        except (OSError, ValueError):
            raise InputError(f"{quoted} is not a path; give one below {self}") from None
        inside = [place for place in places if any(map(place.is_relative_to, self.folders))]
        if not inside:
            raise InputError(f"{quoted} is outside the folders that may be read; give a path below {self}")
        for place in inside:
            # After a loop of links, realpath leaves the rest of a path as it is, links and all.
            if os.path.exists(place) and os.path.realpath(place) == str(place):  # noqa: PTH110
                return place
        raise InputError(f"{quoted} does not exist; give a path below {self}")

    def __str__(self) -> str:
        return " or ".join(map(str, self.folders))
