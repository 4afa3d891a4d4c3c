export const Compactdiff = async ({ client, directory }) => {
  const reminders = new Map();
  /** By session. OpenCode tells of a compaction, shows its summariser's input, and then the summary. */
  const compactions = new Map();

  async function askAbout(sessionID, event, fields) {
    const { text, notice } = await ask(event, { session_id: sessionID, cwd: directory, ...fields });
    if (notice) client.tui?.showToast({ body: { message: notice, variant: "info" } }).catch(() => {});
    return text;
  }

  async function beforeSummariser(sessionID, compaction, messages) {
    compaction.dropped = { last_dropped: messages.at(-1).parts };
    if (MODE !== "replace") return;
    compaction.handoff = await askAbout(sessionID, "replace", compaction.dropped);
    if (!compaction.handoff) return;
    // The summariser's call cannot be skipped, but it can be made tiny.
    compaction.request.prompt = "The summary is written elsewhere. Reply with the one word OK.";
    messages.length = 0;
  }

  /** For a summary that was not amended. Nothing added here is stored, so it goes into every request. */
  async function beforeReply(messages) {
    // The kept tail can hold an older summary, but the newest comes first.
    const at = messages.findIndex(({ info }) => info.summary === true && info.finish && !info.error);
    if (at < 1) return;
    const { id: compaction, sessionID } = messages[at].info;
    if (!reminders.has(compaction)) reminders.set(compaction, askAbout(sessionID, "after", { compaction }));
    const text = await reminders.get(compaction);
    const id = `${compaction}-compactdiff`;
    // The plug-in can be installed both for the user and in the project.
    if (!text || messages[at + 1]?.info.id === id) return;
    const part = { id, messageID: id, sessionID, type: "text", text, synthetic: true };
    messages.splice(at + 1, 0, { info: { ...messages[at - 1].info, id, role: "user" }, parts: [part] });
  }

  return {
    "experimental.session.compacting": async ({ sessionID }, request) => {
      compactions.set(sessionID, { request });
      const text = await askAbout(sessionID, "before");
      if (text && !request.context.includes(text)) request.context.push(text);
    },

    // A compaction that was interrupted or that failed must not touch the requests and replies after it.
    "chat.message": async ({ sessionID }) => {
      if (!compactions.get(sessionID)?.dropped) compactions.delete(sessionID);
    },

    "experimental.chat.messages.transform": async (_, { messages }) => {
      const sessionID = messages[0]?.info.sessionID;
      const compaction = compactions.get(sessionID);
      if (compaction && !compaction.dropped) return beforeSummariser(sessionID, compaction, messages);
      compactions.delete(sessionID);
      await beforeReply(messages);
    },

    "experimental.text.complete": async ({ sessionID }, output) => {
      const compaction = compactions.get(sessionID);
      if (!compactions.delete(sessionID)) return;
      if (compaction.handoff) output.text = compaction.handoff;
      else {
        const text = await askAbout(sessionID, "amend", { ...compaction.dropped, summary: output.text });
        if (text) output.text += `\n\n${text}`;
      }
    },
  };
};
