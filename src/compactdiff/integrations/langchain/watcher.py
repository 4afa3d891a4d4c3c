"""A callback handler sees every model call, a subagent's and a summariser's too; middleware does not."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Unpack
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.outputs import LLMResult

from compactdiff.context.report import Report
from compactdiff.integrations.keys import current_key
from compactdiff.integrations.langchain.conversations import (
    conversation_of,
    current_conversation,
    is_summarising,
)
from compactdiff.integrations.langchain.runs import Runs
from compactdiff.integrations.watching import Call, Watch, WatchOptions, new_name

if TYPE_CHECKING:
    from langchain_classic.base_memory import BaseMemory

# What LangChain and deepagents write as the summary when they have not called the summariser.
_NOT_SUMMARISED = "Previous conversation was too long to summarize."
_SUMMARY_PLACES = 3


class Watcher(BaseCallbackHandler):
    """Audits every compaction between what an agent holds and what its model is sent.

    Pass it as `{"callbacks": [watcher]}`. It takes `keep`, `notice`, `on_compaction`, `raise_on_loss`,
    `store` and `config`.
    """

    def __init__(self, **options: Unpack[WatchOptions]) -> None:
        self.raise_error = options.get("raise_on_loss", False)
        self._watch = Watch(**options)
        self._runs = Runs()
        self._calls: dict[UUID, Call] = {}

    @property
    def conversations(self) -> list[str]:
        """The threads and subagents that were seen to compact."""
        return self._watch.conversations

    def report(self, thread_id: object = None) -> Report:
        """All compactions of a thread; by default, of the conversation that compacted last."""
        return self._watch.report(None if thread_id is None else str(thread_id))

    def memory(self, memory: "BaseMemory", conversation: str | None = None) -> "BaseMemory":
        """Wrap a memory of langchain-classic. Its chains send one flat prompt, which shows no messages."""
        from compactdiff.integrations.langchain.memory import with_step

        name = conversation or new_name()

        def watch(view: list[BaseMessage], history: list[BaseMessage]) -> list[BaseMessage]:
            self._watch.sent(view, current_key() or name, history=history)
            return view

        return with_step(memory, watch)

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **rest: Any
    ) -> None:
        with self._watch.faults.contained("watching"):
            is_node = any(tag.startswith("graph:step:") for tag in rest.get("tags") or ())
            self._runs.start(run_id, parent_run_id, inputs, is_node=is_node)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **rest: Any) -> None:
        with self._watch.faults.contained("watching"):
            self._runs.end(run_id, rest.get("inputs"))

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._runs.end(run_id)

    def on_chat_model_start(
        self,
        serialized: Any,
        messages: list[list[BaseMessage]],
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        request, labels, history = messages[0], metadata or {}, None
        conversation = conversation_of(labels) or current_conversation()
        if is_summarising(labels):
            self._calls[run_id] = self._watch.summarising(request, conversation)
        elif "lc_internal_call" not in labels:  # Such as choosing tools: no step of the conversation.
            with self._watch.faults.contained("watching"):
                history = self._runs.take_history(parent_run_id, request)
                if _skipped_the_summariser(request, history or ()):
                    self._watch.summarising([], conversation).replied(_NOT_SUMMARISED)
            model = labels.get("ls_model_name")
            self._calls[run_id] = self._watch.sent(request, conversation, history=history, model=model)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        call = self._calls.pop(run_id, None)
        if call and response.generations and response.generations[0]:
            call.replied(getattr(response.generations[0][0], "message", None))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._calls.pop(run_id, None)


def _skipped_the_summariser(request: Sequence[BaseMessage], history: Sequence[BaseMessage]) -> bool:
    summaries = (m for m in request[:_SUMMARY_PLACES] if is_summarising(m.additional_kwargs))
    return any(_NOT_SUMMARISED in m.text and m not in history[:_SUMMARY_PLACES] for m in summaries)
