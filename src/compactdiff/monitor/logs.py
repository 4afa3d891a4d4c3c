"""Log records as JSON, with the field names of the Elastic Common Schema."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from compactdiff.context.masking import mask_secrets
from compactdiff.context.session import iso_time
from compactdiff.context.text import well_formed

_ECS_VERSION = "8.11.0"


class JsonFormatter(logging.Formatter):
    """One line of JSON a record, with secrets masked. A compaction's figures are under `compaction`."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "@timestamp": iso_time(record.created),
            "log.level": record.levelname.lower(),
            "message": record.getMessage(),
            "ecs.version": _ECS_VERSION,
            "log.logger": record.name,
            "process.pid": record.process,
            **_compaction(record),
            **self._error(record),
        }
        return json.dumps(_masked(entry), ensure_ascii=False)

    def _error(self, record: logging.LogRecord) -> dict[str, Any]:
        if not (record.exc_info and (error := record.exc_info[1])):
            return {}
        return {
            "error.type": type(error).__name__,
            "error.message": str(error),
            "error.stack_trace": self.formatException(record.exc_info),
        }


def _compaction(record: logging.LogRecord) -> dict[str, Any]:
    fields = getattr(record, "compaction", None)
    if not isinstance(fields, Mapping):
        return {}
    duration = fields.get("duration")
    return {
        "event.dataset": "compactdiff",
        "event.action": "compaction",
        "event.duration": duration and round(duration * 1e9),
        "compaction": fields,
    }


def _masked(value: Any) -> Any:
    """Each text apart, since JSON's escapes would hide a secret's label. What is unknown is left out."""
    if isinstance(value, Mapping):
        return {key: _masked(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_masked(item) for item in value]
    return value if isinstance(value, int | float) else mask_secrets(well_formed(str(value)))
