// The survival grid: a row for each fact, a column for each compaction.

const FIRST_INSTRUCTIONS = 25;
const FIRST_OTHERS = 4;
const MORE_ROWS = 100;
const ROOMY_COLUMNS = 6;
const LITERAL_KINDS = new Set(["file", "name", "value", "error"]);

const judged = new Set(facts.flatMap((fact) => fact.steps.map((step) => step.episode)));
const columns = [...episodes.keys()].filter((number) => judged.has(number));
const gridStops = () => [...document.querySelectorAll("#grid :is(a, button)")];

function drawGrid() {
  const shown = shownFacts();
  const bodies = groups
    .map((_, group) => shown.filter((fact) => fact.group === group))
    .filter((members) => members.length);
  const head = element(
    "tr",
    {},
    element("th", { scope: "col" }, "Fact"),
    element("th.kind", { scope: "col" }, "Kind"),
    columns.map((n) => element("th.cell", { scope: "col", "aria-label": episodes[n].title }, episodes[n].label)),
  );
  find("#grid").replaceChildren(
    shown.length
      ? element(columns.length > ROOMY_COLUMNS ? "table.dense" : "table", {}, element("thead", {}, head), bodies.map((members) => gridGroup(members, bodies.length === 1)))
      : element("p.empty", {}, facts.length ? "No fact matches." : "No fact was found."),
  );
  const share = shown.length < facts.length ? `${shown.length.toLocaleString("en")} of ` : "";
  find("#matches").textContent = share + count(facts.length, "fact");
  find("#to-matches").textContent = view.search.trim() && count(shown.length, "fact");
  find("#to-matches").hidden = !view.search.trim() || !shown.length;
  stopAt(find("#grid [aria-current] a") ?? gridStops()[0]);
}

/** Tab stops once in the grid, however long it is; the arrow keys move inside it. */
function stopAt(chosen) {
  for (const stop of gridStops()) stop.tabIndex = stop === chosen ? 0 : -1;
  return chosen;
}

function moveInGrid(event) {
  const stops = gridStops();
  const next = stops[stops.indexOf(event.target) + ARROWS[event.key]];
  if (!next) return;
  event.preventDefault();
  stopAt(next).focus();
}

function gridGroup(members, isAlone) {
  const { group } = members[0];
  const limit = view.rowLimits[group] ?? (group === INSTRUCTIONS || isAlone ? FIRST_INSTRUCTIONS : FIRST_OTHERS);
  const rows = members.filter((fact, index) => index < limit || fact === view.fact);
  const left = members.length - rows.length;
  const showMore = () => {
    go({ rowLimits: { ...view.rowLimits, [group]: limit + MORE_ROWS } }, false);
    stopAt(find(`#grid a[data-fact="${members[limit].id}"]`)).focus();
  };
  const label = left > MORE_ROWS ? `Show ${MORE_ROWS} more of ${left.toLocaleString("en")}` : `Show ${left} more`;
  const more = element("td", { colspan: columns.length + 2 }, element("button.link", { click: showMore }, label));
  const heading = element(
    "tr.group",
    {},
    element("th", { scope: "rowgroup" }, element("b", {}, groups[group]), " ", members.length.toLocaleString("en")),
    element("td.kind", {}, "survived"),
    columns.map((episode) => element("td.cell", {}, survivors(members, episode))),
  );
  return element(group === DETAILS ? "tbody.minor" : "tbody", {}, heading, rows.map(gridRow), left > 0 && element("tr", {}, more));
}

function survivors(members, episode) {
  const tones = members.map((fact) => marks[stepAt(fact, episode)?.verdict]?.[0]);
  const atStake = tones.filter((tone) => tone && tone !== "faint");
  const survived = atStake.filter((tone) => tone === "good").length;
  const unknown = atStake.filter((tone) => tone === "doubt").length;
  const range = unknown ? `${survived}–${survived + unknown}` : survived;
  return atStake.length ? `${range} of ${atStake.length}` : "";
}

function gridRow(fact) {
  const text = fact.text.slice(0, 300);
  const link = element(
    LITERAL_KINDS.has(fact.kind) ? `a.fact.literal.${fact.kind}` : "a.fact",
    { href: `#fact=${fact.id}`, "data-fact": fact.id, lang: language(text), title: text },
    element("bdi", {}, marked(text, 0, text.length, [closestSpans(text, wordsOf(view.search))])),
    fact.about && element("span.note", {}, fact.about),
  );
  return element(
    "tr",
    { "data-fact": fact.id, "aria-current": fact === view.fact ? "true" : null },
    element("th", { scope: "row" }, link),
    element("td.kind", {}, `${fact.kind} · ${fact.role}`),
    columns.map((episode) => gridCell(stepAt(fact, episode))),
  );
}

function gridCell(step) {
  if (!step) return element("td.cell");
  const [tone, sign] = marks[step.verdict];
  const isEarlier = tone === "bad" && !step.isNew;
  const label = `${isEarlier ? "still " : ""}${step.verdict}${step.isRepeated ? ", then repeated" : ""}`;
  const signs = step.isRepeated ? `${sign} ${marks.repeated[1]}` : sign;
  return element(
    "td.cell",
    { "data-episode": step.episode },
    element(`span.sign.${tone}.${isEarlier ? "earlier" : ""}`, { role: "img", "aria-label": label, title: label }, signs),
  );
}
