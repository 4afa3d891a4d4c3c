"""A log of successive requests to a model, as a proxy or a wrapper round an SDK writes it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from msgspec.structs import replace
from rapidfuzz.distance import Prefix

from compactdiff.context.errors import InputError
from compactdiff.context.message import Message
from compactdiff.context.session import Compaction, Session
from compactdiff.formats.base import LogFormat
from compactdiff.formats.providers.envelope import is_message
from compactdiff.formats.requests.changes import Change, asks_for_summary, is_side_call
from compactdiff.formats.requests.exchanges import Exchange, holds_request, read_exchanges, top_level_items
from compactdiff.formats.requests.sorter import Sorter
from compactdiff.formats.snapshots import hidden_summary, read_snapshot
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
        threads: dict[str, list[Exchange]] = {}
        for exchange in read_exchanges(source):
            threads.setdefault(exchange.thread, []).append(exchange)
        found = [each for name, thread in threads.items() for each in _conversations(name, thread)]
        if not found:
            raise InputError(f"{source.name} has no request with its history; log whole request bodies")
        for conversation in sorted(found, key=lambda conversation: -conversation.request.position):
            yield conversation.session(self.name)


def _sample(source: Source) -> list[object]:
    if source.head or not source.opening.lstrip().startswith("["):
        return list(source.head)
    return [item for _, item in islice(top_level_items(source), _ITEMS_SAMPLED)]


# Sort the requests into conversations, and find the compactions of each.


class _Conversation:
    def __init__(self, name: str, first: Exchange, parent: str | None) -> None:
        self.id = name
        self.parent = parent
        self.request = first
        self._keys: tuple[int, ...] = ()
        self._messages: list[Message] = []
        self._compactions: list[Compaction] = []
        self._hold(first.keys + first.reply, first)

    @property
    def reply(self) -> list[Message]:
        return [self.request.table[key] for key in self.request.reply]

    def context(self) -> tuple[Message, ...]:
        """The last request, and what is known to have followed it."""
        return (*self.request.system, *self._messages)

    def session(self, format_name: str) -> Session:
        compactions, end = [], self.context()
        for compaction in reversed(self._compactions):
            held = set(compaction.after)
            following = tuple(message for message in end if message not in held and message.role != "system")
            compactions.append(replace(compaction, following=following))
            end = compaction.before
        return Session(
            id=self.id,
            format=format_name,
            compactions=tuple(reversed(compactions)),
            messages=self.context(),
            model=self.request.model,
            updated=self.request.time,
            parent=self.parent,
            limits=(_LIMIT,),
        )

    def add(self, request: Exchange, change: Change) -> None:
        last, before = self.request, self.context()
        self._hold(request.keys + request.reply, request)
        self.request = request
        if change == "goes on":
            return
        after = self.context()[: len(request.system) + len(last.keys if change == "prune" else request.keys)]
        if change == "prune":
            before = before[: len(last.system) + len(last.keys)]
        compaction = Compaction(
            before=before,
            after=after,
            kind="prune" if change == "prune" else None,
            hidden_summary=hidden_summary(before, after),
            time=request.time,
            line=request.line,
            provider_tokens_before=last.prompt_tokens,
            provider_tokens_after=request.prompt_tokens,
            state_before=last.state,
            state_after=request.state,
        )
        self._compactions.append(compaction)

    def learn_from(self, summariser: Exchange) -> None:
        """A summariser that is sent the history shows its newest messages, which no other request had."""
        table, keys, known = summariser.table, summariser.keys, len(self.request.keys)
        end = next((n for n in range(known, len(keys)) if asks_for_summary(table[keys[n]])), len(keys) - 1)
        if end > len(self._keys):
            self._hold(keys[:end], summariser)

    def _hold(self, keys: tuple[int, ...], exchange: Exchange) -> None:
        """Keep the Message objects of those that stayed, and make one for each that is new."""
        start = len(self._keys) if keys[: len(self._keys)] == self._keys else 0
        stayed = {} if start else _match(self._keys, keys)
        self._messages[start:] = [
            self._messages[stayed[n]]
            if n in stayed
            else replace(exchange.table[keys[n]], line=exchange.line, time=exchange.time)
            for n in range(start, len(keys))
        ]
        self._keys = keys


def _conversations(thread: str, exchanges: Sequence[Exchange]) -> list[_Conversation]:
    sorter, side_calls = Sorter[_Conversation](), _look_ahead(exchanges)
    for exchange in exchanges:
        if exchange in side_calls:
            call = sorter.aside(exchange, is_certain=True)
            call.reply = [exchange.table[key] for key in exchange.reply]
            if isinstance(call.about, _Conversation):
                call.about.learn_from(exchange)
            continue
        if placed := sorter.place(exchange):
            conversation, change = placed
            conversation.add(exchange, change)
            if change == "compaction":
                sorter.take_calls(conversation, (*exchange.system, *exchange.since(0)))
        else:
            number, parent = len(sorter) + 1, sorter.waiting_for(exchange)
            name = thread if thread and number == 1 else f"{thread or 'conversation'}-{number}"
            conversation = _Conversation(name, exchange, parent.id if parent else None)
        sorter.file(conversation)
    return list(sorter)[::-1]


def _look_ahead(exchanges: Sequence[Exchange]) -> set[Exchange]:
    """Note until when each request is built on, and return the side calls."""
    trie: dict[tuple[int, int], int] = {}
    continuers: dict[int, Exchange] = {}
    side_calls = set()
    later: list[Exchange] = []
    for exchange in reversed(exchanges):
        node = 0
        ancestors = [node := trie.setdefault((node, key), len(trie) + 1) for key in exchange.keys][:-1]
        if continuer := continuers.get(node):
            exchange.continued_at = continuer.position
            exchange.next_step = (exchange.table[continuer.keys[exchange.size]],)
        if is_side_call(exchange, later):
            side_calls.add(exchange)
            continue
        later.append(exchange)
        for ancestor in reversed(ancestors):
            if continuers.setdefault(ancestor, exchange) is not exchange:
                break
    return side_calls


def _match(old: Sequence[int], new: Sequence[int]) -> dict[int, int]:
    """Positions in `old` by position in `new`: messages that are unique in both, and their neighbours."""
    in_old, in_new = Counter(old), Counter(new)
    old_position = {key: n for n, key in enumerate(old) if in_old[key] == 1}
    matched = {n: old_position[key] for n, key in enumerate(new) if key in old_position and in_new[key] == 1}
    taken = set(matched.values())
    for step, positions in ((1, range(len(new))), (-1, reversed(range(len(new))))):
        for n in positions:
            beside = matched.get(n - step, -2) + step
            if n not in matched and 0 <= beside < len(old) and beside not in taken and old[beside] == new[n]:
                matched[n] = beside
                taken.add(beside)
    return {n: n for n in range(Prefix.similarity(old, new)) if n not in taken} | matched
