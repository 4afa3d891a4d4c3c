"""A tool that a model calls: declared once, and offered in each provider's shape."""

import base64
import logging
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.context.errors import CompactdiffError, InputError
from compactdiff.context.offered_tool import OfferedTool
from compactdiff.context.text import shorten
from compactdiff.curate.result import fit

LEAST_BUDGET = 100
"""Less leaves no room beside the line that says what was left out."""

_LONGEST_ERROR = 600
_NO_PICTURE = "Pictures cannot be shown to you here. Do not retry; ask for text, or go on without it."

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


class Tool(OfferedTool, Generic[_Arguments]):
    """Answers every call in words, with secrets masked and within `budget` tokens. It never raises."""

    def __init__(
        self,
        name: str,
        description: str,
        arguments: type[_Arguments],
        work: Callable[[_Arguments], Answer],
        budget: int,
    ) -> None:
        if budget < LEAST_BUDGET:
            raise InputError(f"a tool's budget of {budget} is too small; give {LEAST_BUDGET} tokens or more")
        self.name = name
        self.description = description
        self._arguments = arguments
        self._work = work
        self._budget = budget

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments. It has no references or unions, which some providers refuse."""
        [schema] = msgspec.json.schema_components([self._arguments])[1].values()
        fields = {
            name: {"type": "string"} | {key: value for key, value in field.items() if key != "default"}
            for name, field in schema["properties"].items()
        }
        fields["budget"] = fields.pop("budget") | {"maximum": self._budget}
        return {"type": "object", "properties": fields, "required": schema["required"]}

    def __call__(self, /, **arguments: object) -> str:
        return self.answer(arguments).without_image().text

    def answer(self, arguments: Mapping[str, object] | str | None) -> Answer:
        """`arguments` are as the model gave them: an object, or its JSON text."""
        budget = self._budget
        try:
            read = self._read(arguments)
            budget = min(read.budget or budget, budget)
            answer = self._work(replace(read, budget=budget))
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
        for field in msgspec.structs.fields(self._arguments):
            if field.name in given:
                values[field.name] = _converted(given[field.name], field, fields[field.name])
        return self._arguments(**values)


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
