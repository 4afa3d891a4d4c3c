import { AsyncLocalStorage } from "node:async_hooks";

const ID = "compactdiff";
/** The session that is being compacted, which a compaction provider is not told. */
const compacting = (globalThis[Symbol.for("compactdiff.compacting")] ??= new AsyncLocalStorage());
const timeOf = (message) => new Date(message.timestamp).getTime();

export default {
  id: ID,
  name: ID,
  register(api) {
    const records = new Map();

    /** With `end`, the time of the last message when the record was first sent. */
    async function recordFor(messages, session_id, cwd) {
      const summary = messages?.find((message) => message?.role === "compactionSummary");
      if (!summary) return {};
      const compaction = `${summary.timestamp} ${summary.summary}`;
      if (records.get(session_id)?.compaction !== compaction) {
        const reply = await ask("after", { session_id, cwd, compaction, end: `${timeOf(messages.at(-1))}` });
        if (reply.notice) api.logger.info(reply.notice);
        records.set(session_id, { compaction, summary, text: reply.text, end: Number(reply.end) });
      }
      return records.get(session_id);
    }

    if (api.config?.plugins?.slots?.contextEngine !== ID) {
      // Without the engine there is only the system prompt, and only at the start of a turn.
      api.on("before_prompt_build", async ({ messages }, { sessionId, workspaceDir }) => {
        const { text, end, summary } = await recordFor(messages, sessionId, workspaceDir);
        // Once the model has answered under the old prompt, a change would void its signed thinking.
        if (text && !(end > timeOf(summary))) return { appendSystemContext: text };
      });
    }

    api.registerContextEngine?.(ID, async ({ workspaceDir: cwd } = {}) => {
      const { delegateCompactionToRuntime } = await import("openclaw/plugin-sdk/core");
      const replacing = (call) =>
        compacting.run({ session_id: call.sessionId, cwd, focus: call.customInstructions }, () =>
          delegateCompactionToRuntime(call),
        );
      const transcriptSemantics = {
        currentTurnFence: "before-current-turn-entry-v1",
        turnAdvancementIdempotency: "atomic-idempotent-v1",
      };
      return {
        info: { id: ID, name: ID, transcriptSemantics },
        ingest: async () => ({ ingested: false }),
        commitTurn: async () => ({ status: "committed" }),
        compact: MODE === "replace" ? replacing : delegateCompactionToRuntime,
        // The record goes where the history ended, so nothing changes ahead of what the model has signed.
        async assemble({ sessionId, messages }) {
          const { text, end } = await recordFor(messages, sessionId, cwd);
          if (!text) return { messages, estimatedTokens: 0 };
          const at = messages.findLastIndex((each) => timeOf(each) === end || each.role === "compactionSummary");
          const record = { role: "custom", customType: ID, content: text, display: false, timestamp: end };
          return { messages: messages.toSpliced(at + 1, 0, record), estimatedTokens: 0 };
        },
      };
    });

    if (MODE !== "replace") return;
    api.registerCompactionProvider?.({
      id: ID,
      label: ID,
      // With an empty result OpenClaw writes the summary itself.
      async summarize({ messages }) {
        const about = compacting.getStore();
        const { text = "", notice } = about ? await ask("replace", { ...about, last_dropped: messages.at(-1) }) : {};
        if (notice) api.logger.info(notice);
        return text;
      },
    });
  },
};
