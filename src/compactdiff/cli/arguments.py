"""What was given on the command line, and the session, settings and store that it names."""

import gc
from argparse import Namespace
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from compactdiff.audit.privacy import Mask
from compactdiff.cli import output
from compactdiff.config.loading import load_settings
from compactdiff.config.settings import Settings
from compactdiff.context.errors import InputError
from compactdiff.context.session import Session
from compactdiff.formats.inputs import load_one, load_session
from compactdiff.formats.source import Source

if TYPE_CHECKING:
    from compactdiff.store import Store


class Arguments(Namespace):
    @cached_property
    def mask(self) -> Mask:
        return Mask(self.masking)

    @cached_property
    def settings(self) -> Settings:
        settings = load_settings(self.config).keeping(self.keep)
        return replace(settings, judge=self.judge or settings.judge)

    def read_store(self) -> "Store":
        from compactdiff.store import Store, open_store

        return open_store(self.settings) if self.store is None else Store(self.store)

    def read_session(self, *, compacted: bool = True) -> Session:
        """Prints which one, and what was skipped. Unless `compacted`, a list of messages is a session too."""
        # A session lasts as long as the command. Walking it again for cycles takes more than linear time.
        gc.set_threshold(1_000_000, 1_000)
        session = self._find(compacted) if self.log is None else self._load(compacted)
        output.warn(map(self.mask, session.warnings))
        return session

    def rendered(self, result: Any, as_text: Callable[..., str], **options: Any) -> str:
        """As JSON if that was asked for, or else for the screen."""
        if self.format != "json":
            return as_text(result, output.screen(), **options)
        from compactdiff.render.json import render_json

        return render_json(result)

    def _find(self, compacted: bool) -> Session:
        from compactdiff.formats.discovery import newest_session, session_by_id

        wanted = self.session
        session = session_by_id(wanted) if wanted else newest_session(Path.cwd(), compacted=compacted)
        output.notice(self.mask(f"Reading session {session.id} from {session.path}"))
        return session

    def _load(self, compacted: bool) -> Session:
        if not compacted:
            return load_one(self.log, self.session)
        if self.after is None:
            return load_session(self.log, session_id=self.session)
        if self.log == self.after == "-":
            raise InputError("standard input can be only one of the two snapshots; save the other to a file")
        return load_session(Source.open(self.log), Source.open(self.after), self.session)


def require_conversation(store: "Store", conversation: str) -> None:
    if all(stored.id != conversation for stored in store.conversations()):
        raise InputError(
            f"no conversation {conversation!r} in {store.location}; compactdiff export lists them"
        )
