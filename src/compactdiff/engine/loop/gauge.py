"""How full the window is: our estimate, corrected by what the provider reports."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from compactdiff.config.settings import TriggerSettings
from compactdiff.models.errors import ClassifiedError

_RESERVE = 20_000
_RESERVE_SHARE = 0.125
_STEEPEST = 2.0
_CUT_BELOW = 0.65
"""No tokenizer in use needs so few tokens for each of ours."""
_TOO_SMALL_TO_TELL = 200
_SMALLEST_WINDOW = 512
_ONLY_THE_UNCACHED = 0.4


class Size(NamedTuple):
    """Our estimate of a request."""

    tokens: int
    attached_tokens: int = 0
    images: int = 0


def is_too_few(sent: Size, reported: int) -> bool:
    text = sent.tokens - sent.attached_tokens
    return text > _TOO_SMALL_TO_TELL and reported < _CUT_BELOW * text


@dataclass(frozen=True, kw_only=True)
class Gauge:
    """Limits are in the provider's tokens; `estimate` and `reported` convert."""

    settings: TriggerSettings
    window: int
    reply_room: int = 0
    """What an error showed the caller to set aside for the reply."""
    anchor: tuple[int, int] = (1, 1)
    """Our estimate and the provider's count of one request."""
    largest_taken: int = 0
    undercounts: bool = False
    """Some servers report only what they had not cached, or a mere guess."""

    @property
    def limit(self) -> int:
        """The largest prompt that leaves the reserve free."""
        reserve = self.settings.reserve
        if reserve is None or reserve >= self.window:
            reserve = min(_RESERVE, int(self.window * _RESERVE_SHARE))
        return self.window - max(reserve, self.reply_room)

    @property
    def trigger(self) -> int:
        return min(self.settings.tokens or int(self.window * self.settings.share), self.limit)

    def reported(self, estimate: int) -> int:
        """What the provider would count. What it adds unseen, such as tools, does not grow with the talk."""
        ours, theirs = self.anchor
        if estimate <= ours:
            return estimate * theirs // ours
        return theirs + int((estimate - ours) * self._slope)

    def estimate(self, reported: int) -> int:
        ours, theirs = self.anchor
        if reported <= theirs:
            return reported * ours // theirs
        return ours + int((reported - theirs) / self._slope)

    @property
    def _slope(self) -> float:
        return min(max(self.anchor[1] / self.anchor[0], 1), _STEEPEST)

    def was_cut(self, sent: Size, reported: int) -> bool:
        """Whether the server took in less than it was sent, as opposed to counting in a way of its own."""
        could_be_a_window = reported >= max(_SMALLEST_WINDOW, _ONLY_THE_UNCACHED * self.largest_taken)
        return is_too_few(sent, reported) and could_be_a_window and not self.undercounts

    def after_usage(self, sent: Size, reported: int) -> "Gauge":
        if self.was_cut(sent, reported):
            return replace(self, window=min(self.window, max(reported, self.largest_taken)))
        if is_too_few(sent, reported):
            return replace(self, undercounts=True)
        if reported < _CUT_BELOW * (sent.tokens - sent.attached_tokens) or not sent.tokens:
            return self
        return replace(self, anchor=(sent.tokens, reported), largest_taken=max(self.largest_taken, reported))

    def after_overflow(self, sent: Size, error: ClassifiedError) -> "Gauge":
        size = self.reported(sent.tokens)
        if not error.limit:
            return replace(self, window=min(self.window, max(size, 1)))
        gauge = replace(self, window=min(self.window, error.limit))
        if error.kind == "input_plus_output":
            reply_room = (error.requested or 0) - size
            return replace(gauge, reply_room=reply_room) if 0 < reply_room < gauge.window else gauge
        return replace(gauge, anchor=(max(sent.tokens, 1), error.requested or max(size, error.limit)))
