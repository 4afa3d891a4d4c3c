// Written by `compactdiff hook install`, which replaces any change made here.
const COMMAND = ["@COMMAND@"];
const MODE = "@MODE@";

/** The hook's reply, or an empty one if it fails in any way. A mod cannot import Node's modules. */
async function ask($, event, fields) {
  try {
    const about = { hook_event_name: event, session_id: await $.session.id(), cwd: await $.session.cwd() };
    const { stdout } = await $.process.run(COMMAND, { stdin: JSON.stringify({ ...about, ...fields }), timeoutMs: 30_000 });
    const reply = JSON.parse(stdout);
    if (reply.notice) $.ui.log(reply.notice);
    return reply;
  } catch {
    return {};
  }
}

/** Where the model's last step starts: no result after that place answers a call before it. */
function lastStep(messages) {
  const open = new Set();
  for (let at = messages.length - 1; at > 0; at--) {
    for (const result of messages[at].toolResults ?? []) open.add(result.tool_use_id);
    for (const call of messages[at].toolUses) open.delete(call.tool_use_id);
    if (!open.size && messages[at].role === "assistant" && messages[at - 1].role === "user") return at;
  }
  return 0;
}

const said = (text) => ({ role: "user", text, toolUses: [] });

export function register(on) {
  on("session.compact", async ($, event, next) => {
    if (event.agentId) return next(event);
    if (event.trigger === "precompute") {
      return MODE === "replace" ? { skip: "compactdiff writes the summary when it is needed" } : next(event);
    }
    await ask($, "claim");
    const cut = MODE === "replace" ? lastStep(event.messages) : 0;
    if (cut) {
      const { text } = await ask($, "replace", { last_dropped: event.messages[cut - 1], focus: event.instructions });
      if (text) return { messages: [said(text), ...event.messages.slice(cut)] };
    }

    // PreCompact steers an automatic one, which may have been prepared ahead of need.
    const steering = event.trigger === "auto" ? "" : (await ask($, "before")).text;
    const instructions = [event.instructions, steering].filter(Boolean).join("\n\n");
    const result = await next(steering ? { ...event, instructions } : event);
    if (!result.messages) return result;
    const [before, after] = [event, result].map(({ messages }) => new Set(messages.map(({ handle }) => handle)));
    const isNew = ({ handle }) => !before.has(handle);
    const { text } = await ask($, "amend", {
      summary: result.messages.filter(isNew).map((message) => message.text).join("\n"),
      last_dropped: event.messages.findLast(({ handle }) => !after.has(handle)),
    });
    if (!text) return result;
    return { ...result, messages: result.messages.toSpliced(result.messages.findIndex(isNew) + 1, 0, said(text)) };
  });
}
