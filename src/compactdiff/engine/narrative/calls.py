"""Call the summariser in parallel, and never wait for it without end."""

import queue
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from compactdiff.config.settings import ModelSettings
from compactdiff.context.masking import mask_secrets
from compactdiff.context.text import shorten
from compactdiff.engine.bridge import Bridge, in_the_background
from compactdiff.engine.job import Job
from compactdiff.models.chat import ChatModel, backoff, chat_model
from compactdiff.models.errors import classify_error
from compactdiff.models.failures import ModelError

_LONGEST_CAUSE = 200
_PASSING = ("Timeout", "Connect", "Overloaded", "Unavailable", "InternalServer")
"""Parts of the names that SDKs give to failures that may pass."""

_Outcomes = queue.SimpleQueue[tuple[int, Any]]


def summarizer_of(job: Job) -> ChatModel | None:
    """The caller's function, or else the model that the settings name. It fails only with ModelError."""
    if job.summarizer is None:
        return chat_model(job.settings.model)
    return partial(_with_retries, partial(Bridge().call, job.summarizer), job.settings.model)


def ask_all(model: ChatModel, prompts: Sequence[str], at_once: int) -> list[str]:
    """The replies in order. After the first failure no further call is started."""
    outcomes: _Outcomes = queue.SimpleQueue()
    replies: dict[int, str] = {}
    for place in range(len(prompts) + at_once):
        if place >= at_once:
            finished, outcome = outcomes.get()
            if isinstance(outcome, BaseException):
                raise outcome
            replies[finished] = outcome
        if place < len(prompts):
            _start(partial(model, prompts[place]), place, outcomes)
    return [replies[place] for place in range(len(prompts))]


def _with_retries(function: ChatModel, settings: ModelSettings, prompt: str) -> str:
    attempt = 0
    while isinstance(outcome := _within(settings.timeout, function, prompt), BaseException):
        if isinstance(outcome, ModelError) or not isinstance(outcome, Exception):
            raise outcome
        if attempt == settings.retries or not _may_pass(outcome):
            cause = shorten(mask_secrets(f"{type(outcome).__name__}: {outcome}"), _LONGEST_CAUSE)
            raise ModelError(f"it raised {cause.rstrip(': .')}") from outcome
        time.sleep(backoff(attempt))
        attempt += 1
    if not isinstance(outcome, str):
        raise ModelError(f"it returned {type(outcome).__name__}, not text")
    return outcome


def _within(seconds: float, function: ChatModel, prompt: str) -> Any:
    """What the function returned or raised. One that hangs is not tried again: it may still be at work."""
    outcomes: _Outcomes = queue.SimpleQueue()
    _start(partial(function, prompt), 0, outcomes)
    try:
        return outcomes.get(timeout=seconds)[1]
    except queue.Empty:
        return ModelError(f"it gave no answer in {seconds:g} s; raise timeout under [model]")


def _start(work: Callable[[], Any], place: int, outcomes: _Outcomes) -> None:
    def run() -> None:
        try:
            outcomes.put((place, work()))
        except BaseException as error:
            outcomes.put((place, error))

    in_the_background(run)


def _may_pass(error: Exception) -> bool:
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    status = getattr(error, "status_code", None)
    kind = classify_error(error).kind
    is_server_fault = (isinstance(status, int) and status >= 500) or any(part in names for part in _PASSING)
    return kind == "rate_limit" or (kind == "other" and is_server_fault)
