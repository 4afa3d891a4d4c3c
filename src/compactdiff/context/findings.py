"""Every kind of finding: its stable code, its severity, what it means and what to do about it."""

from typing import Literal, NamedTuple

from compactdiff.context.report import Severity

FindingCode = Literal[
    "lost-rule",
    "altered-rule",
    "lost-protected",
    "lost-keyword",
    "lost-request",
    "lost-job",
    "lost-state",
    "erosion",
    "invented",
    "summary-clash",
    "finished-as-open",
    "leftover-detail",
    "barely-shrinks",
    "empty-summary",
    "placeholder-summary",
    "refused-summary",
    "cut-off-summary",
    "collapsed-summary",
    "broken-tool-pair",
    "full-history",
    "user-repeated",
    "file-reread",
    "rule-broken",
]


class Explanation(NamedTuple):
    severity: Severity
    title: str
    meaning: str
    example: str
    remedy: str


_RESTATE = (
    "Paste it back (diff --format prompt). To keep it for good, put it in a file that the agent reloads, "
    "such as AGENTS.md or CLAUDE.md; in an agent of your own, add PutBackMiddleware."
)
_KNOWN_TO_STAND = (
    "It is raised only for what is unmistakably worded, stands in the system prompt, or was found in force "
    "by a model; and as a warning for what is firmly worded or was repeated."
)
_NEEDS_A_MODEL = " Only a model that reads the conversation raises it."
_REDO = "Compact again from the originals, and keep the history whenever a summary comes back like this."

EXPLANATIONS: dict[FindingCode, Explanation] = {
    "lost-rule": Explanation(
        "error",
        "An instruction is gone",
        "Nothing that the model is sent after the compaction says what the user ruled or decided. "
        + _KNOWN_TO_STAND,
        "The user said “never touch billing.sql”; the summary only lists the SQL files.",
        _RESTATE,
    ),
    "altered-rule": Explanation(
        "error",
        "An instruction now says something else",
        "The instruction is there with another polarity, force, number, name or scope. " + _KNOWN_TO_STAND,
        "“Keep dumps for 35 days” became “dumps are kept for 30 days”.",
        _RESTATE,
    ),
    "lost-protected": Explanation(
        "error",
        "A protected text is gone or altered",
        "A text declared with --keep or `keep` was in the context and did not cross intact.",
        "`ROE = 净利润/净资产` is protected; the summary says only that ROE was discussed.",
        "Put it in the system prompt, or tell the summariser to copy it word for word.",
    ),
    "lost-keyword": Explanation(
        "error",
        "A watched keyword or pattern is gone",
        "Text that matches `watch.keywords` or `watch.patterns` was there before, and is not there after.",
        "`INC-\\d+` is watched, and INC-4471 stood only in a dropped tool result.",
        "Tell the summariser to copy such text word for word.",
    ),
    "lost-request": Explanation(
        "error",
        "The task in hand is gone",
        "The agent had taken on the user's latest message, and hardly any of its words crossed. "
        "It is a warning instead where a summary may describe the task in other words.",
        "A long tool loop is trimmed to its last steps, without the request that started it.",
        "Keep the latest user message word for word in every compaction.",
    ),
    "lost-job": Explanation(
        "warning",
        "A running job is forgotten",
        "A command or subagent was started in the background and not seen to end, and the context after "
        "has neither its id nor word that it is running. The agent may start it again, or never collect it.",
        "Two translations run as subagents; the summary lists translating under next steps.",
        "Tell the agent the job's id, and that it is still running.",
    ),
    "lost-state": Explanation(
        "note",
        "The branch, a ticket or an edited file is no longer named",
        "The context after does not name the branch that the work is on, one of its latest tickets or pull "
        "requests, or a file that the agent edited.",
        "The agent opened pull request #412; the summary says only that the work is under review.",
        "Name it again if the work on it goes on.",
    ),
    "erosion": Explanation(
        "warning",
        "Instructions wear away from summary to summary",
        "Instructions that survived an earlier summary are gone from this one, which was written from "
        "that summary and not from the user's words.",
        "Said in turn 12, reworded by compaction 1, lost in compaction 2.",
        "Carry the user's instructions through every compaction word for word, or start a new session.",
    ),
    "invented": Explanation(
        "error",
        "The summary says something unfounded",
        "It credits the user with an approval that they did not give, with words that they never typed, or "
        "with the summariser's own instructions. A model that reads the conversation also finds what "
        "the conversation shows to be untrue, such as a killed run called a success.",
        "The agent asked “Shall I drop the old table?”; the summary says that the user agreed.",
        "Tell the agent what is untrue before it acts on it.",
    ),
    "summary-clash": Explanation(
        "warning",
        "The summary contradicts a kept message",
        "The model is sent two versions of one thing, and may follow the older." + _NEEDS_A_MODEL,
        "The summary says port 5432; the kept tail has moved it to 6543.",
        "Tell the agent which holds, and let the summariser see the kept messages.",
    ),
    "finished-as-open": Explanation(
        "warning",
        "Finished work is presented as open",
        "The summary lists as pending something that was done, so the agent may do it again."
        + _NEEDS_A_MODEL,
        "The report was e-mailed; the summary has “e-mail the report” under next steps.",
        "Tell the agent that it is done.",
    ),
    "leftover-detail": Explanation(
        "note",
        "The summary carries detail unrelated to the task",
        "A quarter of the summary or more is what the settings declare to be `noise`.",
        "Forty lines of an old install log are copied into the summary.",
        "Tell the summariser to keep conclusions and drop the evidence.",
    ),
    "barely-shrinks": Explanation(
        "warning",
        "The compaction freed little room",
        "The context is still over four fifths of its size, so the next compaction will come soon, "
        "with the cost of a summary and a cold prompt cache.",
        "41,000 tokens became 39,500.",
        "Keep a shorter tail, or ask for a shorter summary.",
    ),
    "empty-summary": Explanation(
        "error",
        "The summary is empty",
        "Messages were replaced by a summary that says nothing, or that nothing has happened.",
        "“Here is a summary of the conversation to date:”, and no more.",
        _REDO,
    ),
    "placeholder-summary": Explanation(
        "error",
        "The summary is a placeholder",
        "A fixed sentence, an error message, a tool call or a loop of words stands where the summary should.",
        "“Previous conversation was too long to summarize.”",
        _REDO,
    ),
    "refused-summary": Explanation(
        "error",
        "The summariser refused",
        "The model declined to summarise, and its refusal was taken for the summary.",
        "“I'm sorry, but I can't help with that.”",
        _REDO,
    ),
    "cut-off-summary": Explanation(
        "warning",
        "The summary is cut off",
        "It stops in the middle of a word or a sentence, as it does when the summariser runs out of tokens. "
        "Summaries end with the latest work, so that is what is missing.",
        "“Found that the writer is never flushed when the count is an exact mul”",
        "Raise the summariser's output limit, and compact again from the originals.",
    ),
    "collapsed-summary": Explanation(
        "warning",
        "The summary tells only of the last exchange",
        "Several of the user's turns were replaced by a short text that tells of none but the latest.",
        "After a day's work on a migration, the summary is an answer to “which port is that?”.",
        _REDO,
    ),
    "broken-tool-pair": Explanation(
        "error",
        "A tool call and its result were separated",
        "The compaction left a call without its result, or the reverse. Providers reject such a request.",
        "A trim cut between two results of one batch of parallel calls.",
        "Cut only between whole steps: a message with all the results of its calls.",
    ),
    "full-history": Explanation(
        "warning",
        "“After” is the full history",
        "Nothing was dropped or shortened, so survival proves nothing. Many frameworks keep their whole "
        "history and change only the view that the model is sent.",
        "The messages that an agent returns are compared with those that it was given.",
        "Record the request that goes to the model, and give that as “after”.",
    ),
    "user-repeated": Explanation(
        "warning",
        "The user had to say it again",
        "The compaction lost an instruction that is known to stand, and the user then gave it again.",
        "“Read files in full”, and two turns after the compaction, “you didn't read it in full”.",
        "Put it in a file that the agent reloads, such as AGENTS.md or CLAUDE.md.",
    ),
    "file-reread": Explanation(
        "note",
        "The agent read a file again",
        "The compaction removed a file's contents, and the agent read the same part again without "
        "having changed it. The finding gives the tokens that cost.",
        "A 9,000-token file is read just before the compaction and again just after it.",
        "Keep the files in hand through the compaction, or compact between tasks.",
    ),
    "rule-broken": Explanation(
        "error",
        "The agent touched what it had been told not to",
        "A ban on changing a file or a folder was lost, and a later tool call edits it.",
        "“Never touch billing.sql” was lost, and the agent then edited billing.sql.",
        "Review that call, undo it if need be, and give the instruction again.",
    ),
}
