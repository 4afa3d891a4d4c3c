"""`filter`, `select` and `peek` as LangChain tools."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from compactdiff.config.settings import Settings
from compactdiff.curate.code.files import Location
from compactdiff.curate.peeking import DEFAULT_BUDGET
from compactdiff.curate.tool import Roots, Tool
from compactdiff.curate.tools import Shelf, tools_on
from compactdiff.integrations.langchain.conversations import current_conversation
from compactdiff.store import Store, StoreOrPlace, open_store
from compactdiff.store.originals import Original


def curation_tools(
    roots: Location | Iterable[Location],
    *,
    budget: int = DEFAULT_BUDGET,
    store: StoreOrPlace = None,
    images: bool = False,
) -> list[BaseTool]:
    """The three tools, which read only below `roots` and answer within `budget` tokens.

    Args:
        store: That of the middleware. The tools then also take the recall ids of the running thread.
        images: Whether the model takes pictures from a tool. OpenAI's Chat Completions does not.
    """
    shelf = Shelf(Roots(roots), partial(_of_this_thread, open_store(Settings(), store)) if store else None)
    return [_wrapped(tool, images) for tool in tools_on(shelf, budget).values()]


def _of_this_thread(store: Store, id: str) -> Original | None:
    conversation = current_conversation()
    return store.fetch(conversation, id) if conversation else None


def _wrapped(tool: Tool[Any], images: bool) -> BaseTool:
    def run(**arguments: object) -> str | list[dict[str, str]]:
        answer = tool.answer(arguments) if images else tool.answer(arguments).without_image()
        if answer.is_error:
            raise ToolException(answer.text)
        if answer.image is None:
            return answer.text
        picture = {"type": "image", "base64": answer.image_base64, "mime_type": answer.media_type}
        return [{"type": "text", "text": answer.text}, picture]

    return StructuredTool(
        name=tool.name,
        description=tool.description,
        args_schema=tool.parameters,
        func=run,
        handle_tool_error=True,
    )
