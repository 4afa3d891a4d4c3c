"""A model reads a compaction: which of the user's statements are in force, their fate, and what is untrue."""

import logging
import time

from compactdiff.audit.case import Case, Opinion
from compactdiff.audit.judges.lexical import LexicalJudge
from compactdiff.audit.privacy import Mask
from compactdiff.audit.reader import cache
from compactdiff.audit.reader.prompts import Shown, prompts
from compactdiff.audit.reader.replies import opinion_of, usable
from compactdiff.config.settings import AGENT_JUDGES, ModelSettings, Settings
from compactdiff.context.errors import InputError
from compactdiff.context.fact import LIKELY
from compactdiff.context.tokens import count_text
from compactdiff.models.chat import ChatModel, chat_model
from compactdiff.models.failures import ModelError

_AGENTS_WINDOW, _AGENTS_TIMEOUT = 100_000, 600
"""The defaults under [model] suit a small local model. An agent's is large, and thinks before it answers."""
_SMALLEST_WINDOW = 2048
_PATIENCE = 15
"""Seconds of failed calls, after which the other compactions are not tried."""
_FAILED = "the offline result stands where the model gave no reading: %s"

_log = logging.getLogger("compactdiff")


def reading_model(settings: Settings) -> ChatModel | None:
    """The model that `judge` names, if it names one. A missing agent or a failed call is a ModelError."""
    if settings.judge in AGENT_JUDGES:
        from compactdiff.models.agents import agent_model

        is_default = settings.model.timeout == ModelSettings().timeout
        timeout = _AGENTS_TIMEOUT if is_default else settings.model.timeout
        return agent_model(settings.judge, timeout)
    if settings.judge != "chat":
        return None
    if model := chat_model(settings.model):
        return model
    raise InputError("the chat judge needs a model; set COMPACTDIFF_MODEL, or name under [model]")


def reading_window(settings: Settings) -> int:
    is_default = settings.model.window == ModelSettings().window
    return _AGENTS_WINDOW if settings.judge in AGENT_JUDGES and is_default else settings.model.window


class ModelReader(LexicalJudge):
    """Wording judges names, files and values. With no model, it gives only the readings that are cached."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._model: ChatModel | None = None
        self._mask: Mask | None = None
        self._wasted: float | None = None
        try:
            self._model = reading_model(settings)
        except ModelError as error:
            _log.warning(_FAILED, error)
        if self._model and reading_window(settings) < _SMALLEST_WINDOW:
            raise InputError(f"a model needs {_SMALLEST_WINDOW} tokens to read; raise window under [model]")

    def read(self, case: Case) -> Opinion | None:
        saved = cache.load(case)
        if not (saved or self._model) or not any(message.user_words for message in case.originals):
            return None
        self._mask = self._mask or Mask("secrets", case.history.messages)
        shown = Shown(case, self._mask)
        if self._model:
            questions, chosen = prompts(shown, reading_window(self._settings)), self._settings.model
            model = (chosen.api, chosen.base_url, chosen.label, chosen.temperature)
            asked = cache.digest((self._settings.judge, model, *questions))
            if not (saved and saved.asked == asked):
                return self._ask(self._model, shown, questions, asked)
        return opinion_of(saved.reader, saved.replies, shown) if saved else None

    def _ask(self, model: ChatModel, shown: Shown, questions: list[str], asked: str) -> Opinion | None:
        name, start = self._settings.judge, time.monotonic()
        if (self._wasted or 0) > _PATIENCE:
            return None
        self._announce(shown.case, questions)
        replies, failures = [], []
        for question in questions:
            try:
                replies.append(usable(shown.mask, model(question)))
            except ModelError as error:
                failures.append(error)
                if time.monotonic() - start > _PATIENCE:
                    break
        if failures:
            if self._wasted is None:
                _log.warning(_FAILED, failures[0])
            self._wasted = (self._wasted or 0) + time.monotonic() - start
            return None
        opinion = opinion_of(name, replies, shown)
        in_force = [shown.mask(told.text) for told in opinion.statements if told.weight >= LIKELY]
        cache.save(shown.case, cache.Saved(reader=name, asked=asked, replies=replies, in_force=in_force))
        return opinion

    def _announce(self, case: Case, questions: list[str]) -> None:
        """An agent spends its user's plan, and was never set up for this as an endpoint was."""
        name = self._settings.judge
        _log.log(
            logging.WARNING if name in AGENT_JUDGES else logging.INFO,
            "sending compaction %s to %s: your turns, parts of the replies and of tool output, and the "
            "context after; about %s tokens, with secrets masked",
            case.crossing.index,
            name,
            f"{max(round(sum(map(count_text, questions)), -2), 100):,}",
        )
