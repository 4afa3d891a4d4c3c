"""`put_back`: keep a trimmer or a memory, and add what it lost."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack, overload

from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.base import coerce_to_runnable

from compactdiff.integrations.keys import current_key
from compactdiff.integrations.langchain.conversations import current_conversation
from compactdiff.integrations.protecting import Restorer, RestorerOptions
from compactdiff.integrations.watching import new_name

if TYPE_CHECKING:
    from langchain_classic.base_memory import BaseMemory

Messages = list[BaseMessage]
Trimmer = Runnable[Any, Messages] | Callable[[Messages], Messages]


@overload
def put_back(
    compaction: Trimmer, conversation: str | None = None, **options: Unpack[RestorerOptions]
) -> Runnable[Any, Messages]: ...
@overload
def put_back(
    compaction: "BaseMemory", conversation: str | None = None, **options: Unpack[RestorerOptions]
) -> "BaseMemory": ...
def put_back(compaction: Any, conversation: str | None = None, **options: Unpack[RestorerOptions]) -> Any:
    """Wrap `trim_messages(...)`, any function from messages to messages, or a memory of langchain-classic.

    The result adds one message with the user's lost words. It takes `budget`, `keep`, `store` and `config`.
    """
    restorer = Restorer(**options)
    if hasattr(compaction, "load_memory_variables"):
        from compactdiff.integrations.langchain.memory import with_step

        name = conversation or new_name()
        return with_step(
            compaction, lambda view, history: restorer.restore(view, current_key() or name, history=history)
        )
    trimmer: Runnable[Messages, Messages] = coerce_to_runnable(compaction)

    def trim(given: Any) -> Any:
        history = convert_to_messages(given)
        view = restorer.restore(
            trimmer.invoke(history), current_key() or conversation or current_conversation(), history=history
        )
        return convert_to_messages(view)

    return RunnableLambda(trim, name="put_back")
