"""Search the store and the index of logs, and find a hit again in its session's page."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from compactdiff.audit.privacy import Mask
from compactdiff.audit.recall import Passage, passages_of
from compactdiff.context.errors import CompactdiffError
from compactdiff.context.report import MessageText
from compactdiff.context.text import lowered
from compactdiff.render import wording
from compactdiff.render.digest import episodes
from compactdiff.render.html.story import Said, contexts_of, conversation, identity
from compactdiff.store.originals import Original
from compactdiff.store.search import checked_query
from compactdiff.store.words import searchable
from compactdiff.text.ranking import Span
from compactdiff.web.catalog import Catalog
from compactdiff.web.listing import PAGE_SIZE, Address, Choice, Entry, Shown

_MOST_STORED = 100


class Found(NamedTuple):
    """A masked passage. `spot` names its message: an original's id, or "STEP.SIDE.NUMBER" in the report."""

    entry: Entry
    passage: Passage
    marks: Sequence[Span]
    about: str
    spot: str


@dataclass
class Results:
    """One page of `count` passages. They are not all there are while some logs are unread."""

    found: list[Found] = field(default_factory=list)
    count: int = 0
    is_partial: bool = False
    warnings: list[str] = field(default_factory=list)


def search(catalog: Catalog, chosen: Choice) -> Results:
    """The messages that hold every word: the store's, and then the logs'. Either may fail alone."""
    results = Results(is_partial=catalog.unindexed != 0)
    for add in (_add_stored, _add_logged):
        try:
            add(results, catalog, chosen)
        except CompactdiffError as error:
            results.warnings.append(Mask(catalog.masking)(str(error)))
    return results


def position_of(spot: str, shown: Shown) -> int | None:
    """Where in the page's conversation that message is, from 1; None if the session no longer has it."""
    if not (wanted := shown.originals.get(spot) or _at(spot, shown)):
        return None
    rows = enumerate(conversation(episodes(shown.report), shown.rest), 1)
    same = {at: row.message for at, row in rows if isinstance(row, Said) and row.message.text == wanted.text}
    return min(same, key=lambda at: identity(same[at]) != identity(wanted), default=None)


def _at(spot: str, shown: Shown) -> MessageText | None:
    with suppress(ValueError, LookupError):
        step, side, number = spot.split(".")
        if not shown.report.compactions:
            return shown.rest[int(number)]
        contexts = contexts_of(shown.report.compactions[int(step or 0)])
        sides = {"before": contexts.before, "after": contexts.after, "following": contexts.following}
        # With no step, the session had not been compacted yet when it was searched.
        return sides[side if step else "before"][int(number)]
    return None


def _add_stored(results: Results, catalog: Catalog, chosen: Choice) -> None:
    store, query = catalog.store, checked_query(chosen.q)

    def entry(original: Original) -> Entry:
        return catalog.entry_at(Address(None, original.conversation))

    originals = [match.original for match in store.search(chosen.q, top=_MOST_STORED)]
    originals = [original for original in originals if chosen.allows(entry(original))]
    # In the masked text, or a search could confirm a guess at a secret.
    texts = (lowered(searchable(each.text)) for each in passages_of(originals, store, None, catalog.masking))
    pairs = zip(originals, texts, strict=True)
    originals = [original for original, text in pairs if all(word.root in text for word in query.typed)]
    page = originals[chosen.start :][:PAGE_SIZE]
    results.count = len(originals)
    for original, passage in zip(page, passages_of(page, store, chosen.q, catalog.masking), strict=True):
        about = f"in the store as {passage.id}"
        results.found.append(Found(entry(original), passage, query.spans(passage.text), about, passage.id))


def _add_logged(results: Results, catalog: Catalog, chosen: Choice) -> None:
    folders = (entry.cwd for entry in catalog.listing.listed if entry.project == chosen.project)
    since, until = chosen.period or (None, None)
    start, top = max(chosen.start - results.count, 0), PAGE_SIZE - len(results.found)
    project = next(folders, chosen.project)
    logged = catalog.index.search(chosen.q, project=project, since=since, until=until, start=start, top=top)
    results.count += logged.count
    results.is_partial |= bool(logged.unread)
    for hit in logged.hits:
        passage, spot = hit.passage, hit.spot
        entry = catalog.entry_at(Address(Path(hit.session.path), hit.session.id))
        fate = wording.fate(passage.status, passage.compaction)
        about = wording.joined(passage.turn and f"turn {passage.turn}", fate)
        name = f"{'' if spot.step is None else spot.step}.{spot.side}.{spot.message}"
        results.found.append(Found(entry, passage, hit.marks, about, name))
