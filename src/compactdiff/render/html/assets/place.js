// The address holds the view. What an address should not hold, such as scrolling, is in the history's state.

const SCROLL_PAUSE = 150;
const CHOICES = ["search", "kind", "verdict", "role", "speaker", "status", "at"];

/** Each part of the page, with what of the view it shows. It is drawn again only if that has changed. */
const parts = new Map([
  [drawFact, ["fact", "episode", "isAside"]],
  [drawGrid, ["fact", "search", "kind", "verdict", "role", "rowLimits"]],
  [drawSides, ["fact", "episode", "speaker", "status"]],
  [drawConversation, ["search", "message", "hit"]],
]);
if (!episodes.length) for (const part of [drawFact, drawGrid, drawSides]) parts.delete(part);
let drawn = {};

function draw() {
  for (const control of document.querySelectorAll(".explorer [name]")) {
    if (control.value !== String(view[control.name])) control.value = view[control.name];
  }
  for (const [part, shown] of parts) if (shown.some((name) => drawn[name] !== view[name])) part();
  drawn = { ...view };
}

function address() {
  const entries = [
    ["compaction", view.episode !== FIRST_VIEW.episode || view.fact ? episodes[view.episode].name : ""],
    ...CHOICES.map((name) => [name, view[name]]),
    ["message", view.message === null ? "" : view.message + 1],
    ["hit", view.hit && view.hit + 1],
    ["fact", view.fact?.id],
  ];
  const fragment = new URLSearchParams(entries.filter(([, value]) => value)).toString();
  return location.href.split("#")[0] + (fragment && `#${fragment}`);
}

function viewFromAddress(state) {
  const given = new URLSearchParams(location.hash.slice(1));
  const fact = factsById.get(given.get("fact")) ?? null;
  const episode = episodes.findIndex(({ name }) => name === (given.get("compaction") ?? state?.compaction));
  const message = given.get("message") - 1;
  const isOffered = (name) => {
    const options = find(`select[name=${name}]`)?.options;
    return given.has(name) && (!options || [...options].some(({ value }) => value === given.get(name)));
  };
  return {
    ...FIRST_VIEW,
    ...Object.fromEntries(CHOICES.filter(isOffered).map((name) => [name, given.get(name)])),
    ...state?.view,
    fact,
    episode: episode >= 0 ? episode : fact ? episodeOf(fact) : FIRST_VIEW.episode,
    message: conversation[message]?.message === undefined ? null : message,
    hit: Math.max(parseInt(given.get("hit")) - 1 || 0, 0),
  };
}

/** Measured from a section, as those above it grow when the session does. */
function scrollPlace() {
  const section = [...document.querySelectorAll("section[id]")].findLast((node) => node.getBoundingClientRect().top < innerHeight / 4);
  return section ? [section.id, section.getBoundingClientRect().top] : ["", -scrollY];
}

function scrollBackTo([id, top]) {
  scrollBy(0, (document.getElementById(id)?.getBoundingClientRect().top ?? -scrollY) - top);
}

function record(how = "replaceState") {
  const state = {
    view: { rowLimits: view.rowLimits, isAside: view.isAside },
    compaction: episodes[view.episode]?.name,
    open: openDetails(),
    scroll: scrollPlace(),
    panes: Object.entries(lists).map(([name, list]) => [name, list.place]),
  };
  try {
    history[how](state, "", address());
  } catch {
    // A sandboxed preview has no history, and a browser limits how often it may be written.
  }
}

/** Changes the view as a step that Back undoes, or with `isStep` false as a correction of the last one. */
function go(changes, isStep = true) {
  record();
  const [from, scroll] = [address(), scrollPlace()];
  Object.assign(view, changes);
  draw();
  scrollBackTo(scroll);
  record(isStep && address() !== from ? "pushState" : "replaceState");
}

function arrive() {
  const { state } = history;
  Object.assign(view, viewFromAddress(state));
  if (!state && view.search && view.message === null) Object.assign(view, firstHit(view.search));
  draw();
  if (state) {
    reopenDetails(state.open);
    for (const [name, place] of state.panes) lists[name]?.goTo(place);
    scrollBackTo(state.scroll);
  } else if (view.message !== null && !view.at) showHit();
  else showSection(view.at || (location.hash.includes("compaction=") && !view.fact ? "sides" : location.hash.slice(1)));
}

function showSection(id) {
  const section = document.getElementById(id);
  if (!section?.closest("main")) return;
  section.closest("details")?.setAttribute("open", "");
  section.scrollIntoView();
  const target = section.querySelector(".pane") ?? section;
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

let scrollTimer;
function recordSoon() {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(record, SCROLL_PAUSE);
}

history.scrollRestoration = "manual";
for (const sign of ["scroll", "toggle"]) addEventListener(sign, recordSoon, { capture: true, passive: true });
addEventListener("popstate", arrive);
