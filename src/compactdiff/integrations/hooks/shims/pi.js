export default function (pi) {
  const about = ({ sessionManager, cwd }) => ({
    session_id: sessionManager.getSessionId(),
    transcript_path: sessionManager.getSessionFile(),
    cwd,
  });
  const isOurs = (entry) => entry?.customType === "compactdiff";

  pi.on("session_before_compact", async ({ preparation, customInstructions }, context) => {
    const { messagesToSummarize, turnPrefixMessages, firstKeptEntryId, tokensBefore } = preparation;
    // An empty list would become a model call of its own.
    const shown = [messagesToSummarize, turnPrefixMessages].filter((list) => list?.length);
    if (MODE === "replace") {
      const fields = { ...about(context), last_dropped: shown.at(-1)?.at(-1), focus: customInstructions };
      const { text, notice } = await ask("replace", fields);
      if (text && context.hasUI) context.ui.notify(notice, "info");
      if (text) return { compaction: { summary: text, firstKeptEntryId, tokensBefore } };
    }
    const { text } = await ask("before", about(context));
    if (text) shown[0]?.push({ role: "user", content: [{ type: "text", text }], timestamp: Date.now() });
  });

  pi.on("session_compact", async ({ compactionEntry }, context) => {
    const { text, notice } = await ask("after", { ...about(context), compaction: compactionEntry.id });
    if (!notice) return;
    // Not a message: in mid-turn pi would hold that back, and the next summary would carry it on.
    pi.appendEntry("compactdiff", { version: 1, text });
    if (context.hasUI) context.ui.notify(notice, "info");
  });

  pi.on("context", ({ messages }, { sessionManager }) => {
    const at = messages.findIndex(({ role }) => role === "compactionSummary");
    // The extension can be installed both for the user and in the project.
    if (at < 0 || isOurs(messages[at + 1])) return;
    const last = sessionManager.getBranch().findLast((entry) => entry.type === "compaction" || isOurs(entry));
    if (!last?.data?.text) return;
    const { timestamp } = messages[at];
    const record = { role: "custom", customType: "compactdiff", content: last.data.text, display: false, timestamp };
    return { messages: messages.toSpliced(at + 1, 0, record) };
  });
}
