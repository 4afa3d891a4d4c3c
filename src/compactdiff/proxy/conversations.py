"""Name each request's conversation: by its key, or else by the sorter. Accounts never share one."""

from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from typing import Literal

import msgspec

from compactdiff.context.message import original_id
from compactdiff.formats.requests.exchanges import read_reply
from compactdiff.formats.requests.sorter import SideCall, new_name
from compactdiff.integrations.exchange import Body, Exchange, id_of
from compactdiff.integrations.watching.reading import Reading, read_request
from compactdiff.integrations.watching.recent import Recent
from compactdiff.integrations.watching.sorting import Strands
from compactdiff.integrations.watching.strand import Strand
from compactdiff.monitor.faults import Faults
from compactdiff.proxy.wire import Incoming, Upstream
from compactdiff.store import Store
from compactdiff.store.store import swap_states

_STATE = "proxy claims"
_MOST_CLAIMS = 1000
_MOST_RESPONSES = 10_000


@dataclass(repr=False)
class Step:
    """One request of a conversation on its way through the proxy."""

    incoming: Incoming
    body: Body
    exchange: Exchange
    reading: Reading | None
    """None where the server holds the history, and the request has only what is new."""
    key: str
    """What its own account calls the conversation."""
    sorted_as: Strand | SideCall | None = None
    """For a request that brought no key, what the sorter made of it."""
    is_guess: bool = False
    """A call for a summary that quotes the conversation, and is not sent its history."""

    @property
    def name(self) -> str:
        return self.incoming.name(self.key)


class _Claim(msgspec.Struct, frozen=True, array_like=True):
    """Every history that starts with a certain request belongs to the conversation `key`."""

    size: int
    newest: str
    digest: str
    key: str


class _Claims(msgspec.Struct, frozen=True):
    """A stored format. By it other replicas, and this one after a restart, know a keyless conversation."""

    version: Literal[1] = 1
    claims: list[_Claim] = []


class Conversations:
    """Threads may share it. They `only_grow` where we compact, and the agent does not."""

    def __init__(self, store: Store, faults: Faults, *, only_grow: bool) -> None:
        self._only_grow = only_grow
        self._store = store
        self._faults = faults
        self._strands: Recent[str, Strands] = Recent()
        self._responses: Recent[tuple[str, str], str] = Recent(_MOST_RESPONSES)

    def step(self, incoming: Incoming, upstream: Upstream) -> Step | None:
        """None for a request that holds no conversation."""
        body = incoming.body
        if body is None or incoming.api is None:
            return None
        exchange = Exchange(api=incoming.api, post=partial(upstream.ask, incoming), owner=incoming.owner)
        reading = None if exchange.is_held_by_server(body) else read_request(body)
        if reading and not reading.size:
            return None
        step = Step(incoming, body, exchange, reading, incoming.key or new_name())
        if reading and not incoming.key:
            self._sort(step, reading)
        elif not incoming.key and (earlier := exchange.earlier_id(body)):
            step.key = self._responses.get((incoming.owner, earlier), new_name)
        exchange.conversation = step.name
        return step

    def replied(self, step: Step, response: Body) -> None:
        if step.sorted_as and step.sorted_as.request is step.reading:
            step.sorted_as.reply = read_reply(response)
        if step.incoming.api == "responses" and not step.incoming.key and id_of(response):
            self._responses.get((step.incoming.owner, id_of(response)), lambda: step.key)

    def _sort(self, step: Step, reading: Reading) -> None:
        incoming = step.incoming
        strands = self._strands.get(incoming.owner, lambda: Strands(None))
        with strands.lock:
            if call := strands.side_call(reading):
                is_sent_history, about = call.about is not None, strands.strand_of(call)
                claimed = self._claimed(incoming, reading, about.name if about and is_sent_history else None)
                step.key = claimed or (about.name if about else step.key)
                step.sorted_as, step.is_guess = call, not (claimed or is_sent_history)
                return
            strand, is_compacted = strands.follow(reading, only_grows=self._only_grow)
            if not is_compacted:  # Two conversations may be compacted to the same few words.
                strand.name = self._claimed(incoming, reading, strand.name) or strand.name
        step.key, step.sorted_as = strand.name, strand
        if is_compacted:
            self.claim(incoming, reading, strand.name)

    def claim(self, incoming: Incoming, reading: Reading, key: str) -> None:
        """Note whose history this is, unless a claim of the same conversation still says so."""
        with self._faults.contained("sharing a conversation's name"):
            while True:
                state, claims = self._read(incoming)
                if any(claim.key == key and _holds(claim, reading) for claim in claims):
                    return
                size = reading.size
                new = _Claim(size, _digest(reading, size - 1, size), _digest(reading, 0, size), key)
                kept = [claim for claim in claims if claim.key != key][1 - _MOST_CLAIMS :]
                states = {_STATE: _Claims(1, [*kept, new])}
                if swap_states(self._store, incoming.name("proxy"), states, expected={_STATE: state}):
                    return

    def _claimed(self, incoming: Incoming, reading: Reading, known: str | None = None) -> str | None:
        with self._faults.contained("looking up a conversation's name"):
            claims = sorted(self._read(incoming)[1], key=lambda claim: (claim.key == known, claim.size))[::-1]
            return next((claim.key for claim in claims if _holds(claim, reading, claim.key == known)), None)
        return None

    def _read(self, incoming: Incoming) -> tuple[object, list[_Claim]]:
        state = self._store.get_state(incoming.name("proxy"), _STATE)
        return state, msgspec.convert(state or {}, _Claims).claims


def _holds(claim: _Claim, reading: Reading, is_expected: bool = False) -> bool:
    """Its newest message rules out nearly every other, so few histories are read in full."""
    if claim.size > reading.size or claim.newest != _digest(reading, claim.size - 1, claim.size):
        return False
    return is_expected or claim.digest == _digest(reading, 0, claim.size)


def _digest(reading: Reading, start: int, end: int) -> str:
    ids = " ".join(map(original_id, reading.since(start, end)))
    return blake2b(ids.encode(), digest_size=12).hexdigest()
