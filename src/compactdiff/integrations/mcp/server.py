"""The server, on the SDK's low-level class: the tools bring their schemas and check their arguments."""

from collections.abc import Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

from compactdiff import __version__
from compactdiff.config.settings import Settings
from compactdiff.context.errors import MissingExtraError
from compactdiff.curate.roots import Roots
from compactdiff.curate.tool import Answer, Tool
from compactdiff.curate.tools import Shelf, tools_on
from compactdiff.integrations.mcp.history import HistoryTools
from compactdiff.store import Store

try:
    import anyio
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server
except ImportError:
    raise MissingExtraError("the MCP server", "mcp") from None

_CURATE_EXTRA = ("pathspec", "pypdfium2", "trafilatura", "tree_sitter")


def serve(roots: Roots, store: Store, settings: Settings, budget: int) -> None:
    """Answer on standard input and output until the client closes them."""
    tools = HistoryTools(roots, store, settings).tools(budget)
    if all(map(find_spec, _CURATE_EXTRA)):
        tools |= tools_on(Shelf(roots, partial(store.fetch, None)), budget)
    anyio.run(_over_stdio, _server(tools, roots))


async def _over_stdio(server: Server[Any]) -> None:
    # While this is open, whatever a library prints goes to standard error.
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _server(tools: Mapping[str, Tool[Any]], roots: Roots) -> Server[Any]:
    async def list_tools(context: object, parameters: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_declared, tools.values())))

    async def call_tool(context: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if call.name not in tools:
            return _result(Answer(f"Error: there is no such tool; call {', '.join(tools)}.", is_error=True))
        return _result(await anyio.to_thread.run_sync(tools[call.name].answer, call.arguments))

    return Server(
        "compactdiff",
        version=__version__,
        instructions="After your context was compacted, call put_back for a record of what you lost, and "
        f"recall for any original. Paths must be below {roots}.",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _declared(tool: Tool[Any]) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.parameters,
        annotations=types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    )


def _result(answer: Answer) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(type="text", text=answer.text)]
    if answer.image:
        content.append(
            types.ImageContent(type="image", data=answer.image_base64, mime_type=answer.media_type)
        )
    return types.CallToolResult(content=content, is_error=answer.is_error)
