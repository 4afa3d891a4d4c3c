"""Hooks that put back what a coding agent's compaction lost.

Agents run some of them at every step, and most runs have nothing to do. So `__main__`, `state` and `answers`
import no more than `json`; `reminders` is loaded only when there is a log to read.
"""
