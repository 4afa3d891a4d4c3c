"""A tool of ours, declared in each provider's shape."""

from abc import ABC, abstractmethod
from typing import Any

RECALL_TOOL = "recall"


class OfferedTool(ABC):
    name: str
    description: str

    @property
    @abstractmethod
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of the arguments."""

    @property
    def openai_schema(self) -> dict[str, Any]:
        return {"type": "function", "function": self._declared("parameters")}

    @property
    def responses_schema(self) -> dict[str, Any]:
        # Strict mode, the default there, would make every argument required.
        return {"type": "function", **self._declared("parameters"), "strict": False}

    @property
    def anthropic_schema(self) -> dict[str, Any]:
        return self._declared("input_schema")

    def _declared(self, key: str) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, key: self.parameters}
