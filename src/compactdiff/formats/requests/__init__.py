"""A log of successive requests to a model, as a proxy or a wrapper round an SDK writes it."""

from collections.abc import Iterator
from itertools import islice

from compactdiff.context.errors import InputError
from compactdiff.context.session import Session
from compactdiff.formats.base import LogFormat
from compactdiff.formats.providers.detection import is_message
from compactdiff.formats.requests.conversations import Conversation, find_conversations
from compactdiff.formats.requests.exchanges import holds_request, read_exchanges, top_level_items
from compactdiff.formats.snapshots import read_snapshot
from compactdiff.formats.source import Source

_ITEMS_SAMPLED = 40
_LIMIT = "A request log does not mark compactions: they are inferred from how one request follows another."


class RequestLog(LogFormat):
    name = "requests"

    def recognises(self, source: Source) -> bool:
        items = _sample(source)
        return any(map(holds_request, items)) or (bool(items) and is_message(items[0]))

    def read(self, source: Source, session_id: str | None = None) -> Iterator[Session]:
        if not any(map(holds_request, _sample(source))):
            yield Session(id="snapshot", format=self.name, messages=read_snapshot(source).context)
            return
        conversations = find_conversations(read_exchanges(source))
        if not conversations:
            raise InputError(f"{source.name} has no request with its history; log whole request bodies")
        for conversation in sorted(conversations, key=lambda conversation: -conversation.request.position):
            yield self._session(conversation)

    def _session(self, conversation: Conversation) -> Session:
        return Session(
            id=conversation.id,
            format=self.name,
            compactions=conversation.compactions(),
            messages=conversation.context(),
            model=conversation.request.model,
            updated=conversation.request.time,
            parent=conversation.parent,
            limits=(_LIMIT,),
        )


def _sample(source: Source) -> list[object]:
    if source.head or not source.opening.lstrip().startswith("["):
        return list(source.head)
    return [item for _, item in islice(top_level_items(source), _ITEMS_SAMPLED)]
