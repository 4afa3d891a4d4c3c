// Messages, and the contexts before and after one compaction side by side.

const OPENING = { user: 1500, summary: 30000, assistant: 360, bulk: 160 };
const AROUND_A_HIT = 900;
const MORE_TEXT = 50000;
const TOOL_CALL = /^[\w.-]{1,100}\(/;

const instructions = facts.filter((fact) => fact.group === INSTRUCTIONS);
const textLimits = new Map();
const lists = { conversation: new LazyList(find("#conversation .pane"), conversationRow) };
for (const side of episodes.length ? ["before", "after"] : []) {
  lists[side] = new LazyList(find(`#${side} .pane`), (row) => sideRow(row, side));
}

function drawSides() {
  const episode = episodes[view.episode];
  find("#sides-note").textContent = episode.note;
  for (const side of ["before", "after"]) {
    const [all, shown, { place }] = [episode[side], shownRows(episode[side]), lists[side]];
    const share = shown.length < all.length ? `${shown.length.toLocaleString("en")} of ` : "";
    find(`#${side} h3 .note`).textContent = share + count(all.length, "message");
    lists[side].show(shown, all.length ? "No message matches." : "The log holds no message here.");
    if (["episode", "speaker", "status"].every((name) => drawn[name] === view[name])) lists[side].goTo(place);
  }
  if (view.fact) revealFact(view.fact);
}

function revealFact(fact) {
  const step = stepAt(fact, view.episode);
  const evidence = step && evidenceRow(step);
  // A fact that an earlier summary carried here is found by its words in that summary.
  const carried = phrase(fact.steps.findLast((earlier) => earlier.episode < view.episode)?.evidence ?? "");
  const source =
    lists.before.reveal((row) => row.message === fact.source) ??
    lists.before.reveal((row) => carried && holds(messages[row.message].text, carried));
  source?.setAttribute("aria-current", "true");
  lists.after.reveal((row) => row === evidence);
}

function styleOf({ role, voice, text }) {
  if (voice === "summary") return "summary";
  if (role === "assistant" && TOOL_CALL.test(text)) return "bulk";
  return voice === "own" && (role === "user" || role === "assistant") ? role : "bulk";
}

/** The words by which a fact may stand in a row: as it was said, or as a compaction put it. */
function wordsIn(row, side, fact) {
  if (row.message === fact.source) return fact.text;
  const isCurrent = (step) => (side === "after" ? step.episode === view.episode : step.episode < view.episode);
  return fact.steps.findLast(isCurrent)?.evidence ?? "";
}

function factSpans(row, side) {
  const message = messages[row.message];
  return (styleOf(message) === "bulk" ? [] : instructions).flatMap((fact) => {
    const step = stepAt(fact, view.episode);
    if (!step || fact === view.fact) return [];
    const attributes = { "data-fact": fact.id, title: `${fact.kind}: ${step.verdict}` };
    const selector = `mark.${marks[step.verdict][0]}`;
    return spansOf(message.text, phrase(wordsIn(row, side, fact)), selector, attributes).slice(0, 1);
  });
}

function sideRow(row, side) {
  const { text } = messages[row.message];
  const changed = changedSpans(row.runs ?? [], side === "before" ? "del" : "ins");
  const chosen = view.fact ? spansOf(text, phrase(wordsIn(row, side, view.fact)), "mark.chosen").slice(0, 1) : [];
  const judgedHere = factSpans(row, side);
  const other = side === "before" ? "after" : "before";
  const showTwin = () => lists[other].reveal(({ message }) => message === row.twin)?.focus({ preventScroll: true });
  const focus = chosen[0] ?? changed[0] ?? judgedHere.find((span) => span.selector === "mark.bad");
  const actions = row.runs ? { [`Show it ${other}`]: showTwin } : {};
  return messageArticle(row, [changed, judgedHere, chosen], focus, { isSummaryOpen: side === "after", actions });
}

/** Of a long message it shows the part round the span `focus`. */
function messageArticle(row, layers, focus, options) {
  const message = messages[row.message];
  const { text, role, voice, where } = message;
  const [style, limit] = [styleOf(message), textLimits.get(row)];
  const opening = OPENING[style === "summary" && !options.isSummaryOpen ? "assistant" : style];
  const size = limit ?? (options.isCurrent ? Math.max(opening, AROUND_A_HIT) : opening);
  const { node, isCut } = excerpt(text, layers, size, limit && !options.isCurrent ? null : focus);
  const resize = (size) => () => {
    textLimits.set(row, size);
    const redrawn = messageArticle(row, layers, focus, options);
    article.replaceWith(redrawn);
    redrawn.focus({ preventScroll: Boolean(size) });
  };
  const actions = {
    "Show more": isCut && resize((limit ?? OPENING.summary) + MORE_TEXT),
    "Show less": limit && resize(null),
    ...options.actions,
  };
  const speaker = voice === "own" ? role : voice === "summary" ? voice : `${role}, ${voice}`;
  const article = element(
    `article.message.${style}`,
    { tabindex: -1, "aria-current": options.isCurrent ? "true" : null },
    element("header", {}, element("b", {}, speaker), element("span.note", {}, where), row.status && badge(row.status, row.by)),
    node,
    Object.entries(actions).map(([label, click]) => click && element("button.link", { tabindex: -1, click }, label)),
  );
  return article;
}
