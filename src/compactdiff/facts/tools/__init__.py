"""What agents' tools do: the files they touch, the commands they run, and whether they failed."""

from compactdiff.facts.tools.results import has_failed, telling_line
from compactdiff.facts.tools.steps import Step, results_of, tool_steps
from compactdiff.facts.tools.use import ToolUse, tool_use

__all__ = ["Step", "ToolUse", "has_failed", "results_of", "telling_line", "tool_steps", "tool_use"]
