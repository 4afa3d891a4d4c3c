// The data that payload.py packed, and what the reader has chosen to see of it.

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const { marks, groups, episodes, facts, messages, conversation } = await unpack(find("#data").textContent);
const factsById = new Map(facts.map((fact) => [fact.id, fact]));
const [INSTRUCTIONS, DETAILS] = [0, groups.length - 1];

const stepAt = (fact, episode) => fact.steps.find((step) => step.episode === episode);
const lastLoss = (fact) => fact.steps.findLast((step) => step.isNew);
const episodeOf = (fact) => (lastLoss(fact) ?? fact.steps.at(-1)).episode;
const worstStep = facts.map(lastLoss).find((step) => step && !episodes[step.episode].isPrune);

const FIRST_VIEW = {
  episode: worstStep?.episode ?? Math.max(episodes.findIndex(({ isPrune }) => !isPrune), 0),
  fact: null,
  isAside: false, // On a narrow screen the fact gives way to the messages that the reader asks for.
  kind: "",
  verdict: "",
  role: "",
  rowLimits: {},
  speaker: "",
  status: "",
  search: "",
  message: null, // A position in the conversation.
  hit: 0, // Among the hits in that message.
  at: "", // The section that was last asked for.
};
const view = { ...FIRST_VIEW };

/** A tool call's arguments are JSON, where a character may stand as an escape. */
function spellings(character) {
  const escaped = character.replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
  if (character > "~") return `(?:${character}|\\\\u${character.charCodeAt(0).toString(16).padStart(4, "0")})`;
  return character === '"' || character === "\\" ? `\\\\?${escaped}` : escaped;
}

const split = (text) => text.slice(0, 2000).split(/\s+/).filter(Boolean);

/** Matches these words in any case and with any spacing; null if there are none. */
function phrase(text) {
  const words = split(text).map((word) => word.split("").map(spellings).join(""));
  return words.length ? new RegExp(words.join("(?:\\s|\\\\[nrt])+"), "gi") : null;
}

const wordsOf = (text) => [...new Set(split(text))].sort((a, b) => b.length - a.length).map(phrase);
const holds = (text, pattern) => text.search(pattern) >= 0;
const holdsAll = (text, patterns) => patterns.every((pattern) => holds(text, pattern));

function shownFacts() {
  const { kind, verdict, role } = view;
  const words = wordsOf(view.search);
  return facts.filter(
    (fact) =>
      (!kind || fact.kind === kind) &&
      (!role || fact.role === role) &&
      (!verdict || fact.steps.some((step) => step.verdict === verdict)) &&
      holdsAll(fact.text, words),
  );
}

function shownRows(rows) {
  const { speaker, status } = view;
  return rows.filter((row) => (!speaker || messages[row.message].role === speaker) && (!status || row.status === status));
}

/** The row that holds a step's evidence: the summary if it does, or else a message that was kept. */
function evidenceRow(step) {
  const pattern = phrase(step.evidence ?? "");
  const rows = episodes[step.episode].after.filter((row) => pattern && holds(messages[row.message].text, pattern));
  return rows.find((row) => row.status === "added") ?? rows[0];
}
