"""One request of a conversation on its way through the proxy."""

from dataclasses import dataclass
from functools import partial

from compactdiff.context.errors import CompactdiffError
from compactdiff.integrations.clients.exchange import Body, Exchange
from compactdiff.integrations.watching.reading import Reading, read_request
from compactdiff.proxy.conversations import Conversations, Place
from compactdiff.proxy.upstream import Upstream
from compactdiff.proxy.wire import Incoming


@dataclass(frozen=True, repr=False)
class Step:
    incoming: Incoming
    body: Body
    exchange: Exchange
    reading: Reading | None
    """None where the server holds the history, and the request has only what is new."""
    place: Place

    @property
    def name(self) -> str:
        return self.incoming.name(self.place.key)


def read_step(incoming: Incoming, upstream: Upstream, conversations: Conversations) -> Step | None:
    """None for a request that holds no conversation."""
    body = incoming.body
    if body is None or incoming.api is None:
        return None
    exchange = Exchange(
        api=incoming.api,
        conversation=None,
        extra_body={},
        post=partial(_ask, incoming, upstream),
        owner=incoming.owner,
    )
    reading = None if exchange.is_held_by_server(body) else read_request(body)
    if reading and not reading.size:
        return None
    step = Step(incoming, body, exchange, reading, conversations.place(incoming, exchange, reading))
    exchange.conversation = step.name
    return step


async def _ask(incoming: Incoming, upstream: Upstream, body: Body) -> Body:
    answer = await upstream.open(incoming.asking(body))
    try:
        await answer.read()
    finally:
        await answer.close()
    if answer.status >= 300:  # Not its words: a provider may quote the key that it refused.
        raise CompactdiffError(f"the summariser's request got status {answer.status}")
    return answer.reply
