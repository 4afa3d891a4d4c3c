// Clicks, filters and keys.

const TYPING_PAUSE = 150;
let opener = null;
let typingTimer;

function chooseFact(fact, episode = episodeOf(fact)) {
  if (!find("#fact").contains(document.activeElement)) opener = document.activeElement;
  go({ fact, episode, isAside: false });
  find("#fact").blur(); // A screen reader speaks the new fact only if the focus arrives anew.
  find("#fact").focus({ preventScroll: true });
}

function closeFact() {
  const { id } = view.fact;
  go({ fact: null });
  const origin = opener?.isConnected && opener !== document.body ? opener : find(`#grid a[data-fact="${id}"]`);
  origin?.focus({ preventScroll: true });
}

/** Filters that could hide the fact's message are cleared. */
function showInContext(episode) {
  go({ episode, speaker: "", status: "", at: "sides", isAside: true });
  showSection("sides");
}

function showSummary() {
  go({ speaker: "", status: "", at: "after", isAside: true });
  showSection("after");
  lists.after.reveal((row) => messages[row.message].voice === "summary");
}

function showWhatFollowed() {
  go({ at: "conversation", isAside: true });
  showSection("conversation");
  lists.conversation.reveal((row) => row.episode === view.episode);
}

function moveToLoss(direction) {
  const shown = shownFacts();
  const ordered = direction > 0 ? shown : shown.toReversed();
  const here = ordered.indexOf(view.fact);
  const next = [...ordered.slice(here + 1), ...ordered.slice(0, here + 1)].find(lastLoss);
  if (!next) return announce("No loss among these facts");
  const { top, bottom } = find("#sides").getBoundingClientRect();
  chooseFact(next);
  if (top < innerHeight / 2 && bottom > innerHeight / 2) return;
  find("#grid [aria-current]").scrollIntoView({ block: "center" });
  uncover(find("#grid [aria-current]"));
}

const KEYS = new Map([
  ["/", () => (searchBox.focus(), searchBox.select())],
  ["n", () => moveToHit(1)],
  ["N", () => moveToHit(-1)],
  ["?", () => find("#keys").showModal()],
  ["Escape", () => (view.fact ? closeFact() : search(""))],
]);
if (episodes.length) {
  KEYS.set("j", () => moveToLoss(1))
    .set("k", () => moveToLoss(-1))
    .set("]", () => showInContext(Math.min(view.episode + 1, episodes.length - 1)))
    .set("[", () => showInContext(Math.max(view.episode - 1, 0)))
    .set("s", showSummary)
    .set("c", () => (find("#prompt") ? copy(find("#prompt")) : announce("No instruction needs to be put back")));
  find("#to-sequel").addEventListener("click", showWhatFollowed);
  find("#grid").addEventListener("keydown", moveInGrid);
}

function pressInSearchBox(event) {
  if (event.key !== "Enter" && event.key !== "Escape") return;
  event.preventDefault();
  clearTimeout(typingTimer);
  if (event.key === "Enter") moveToHit(event.shiftKey ? -1 : 1);
  else if (searchBox.value) search("");
  else searchBox.blur();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || find("#keys").open) return;
  if (event.target === searchBox) pressInSearchBox(event);
  else if (event.target.matches("select")) event.key === "Escape" && event.target.blur();
  else if (KEYS.has(event.key)) {
    event.preventDefault();
    KEYS.get(event.key)();
  }
});

document.addEventListener("click", (event) => {
  const data = (name) => event.target.closest(`[data-${name}]`)?.dataset[name];
  const [fact, episode, step] = [factsById.get(data("fact")), data("episode"), data("step")];
  const section = event.target.closest("a[href^='#']")?.getAttribute("href").slice(1);
  if (event.ctrlKey || event.metaKey || event.shiftKey || !(fact || episode || step || section)) return;
  event.preventDefault();
  if (fact) {
    const [pane, grid] = [event.target.closest(".pane"), event.target.closest("#grid")];
    chooseFact(fact, episode ? Number(episode) : pane ? view.episode : undefined);
    uncover(grid ? find("#grid [aria-current]") : pane ? pane.querySelector("mark.chosen") : event.target.closest("a"));
  } else if (episode) showInContext(Number(episode));
  else if (step) moveToHit(Number(step));
  else if (section === "after") showSummary();
  else {
    go({ at: section });
    showSection(section);
  }
});

/** While Chinese is being composed, the box holds its spelling and not yet its characters. */
function typed(event) {
  clearTimeout(typingTimer);
  if (!event.isComposing) typingTimer = setTimeout(() => search(searchBox.value), TYPING_PAUSE);
}

for (const sign of ["input", "compositionend"]) searchBox.addEventListener(sign, typed);
find(".explorer").addEventListener("change", ({ target: { name, value } }) => {
  if (name !== "search") go({ [name]: name === "episode" ? Number(value) : value });
});
find("#show-keys").addEventListener("click", KEYS.get("?"));
find("#keys button").addEventListener("click", () => find("#keys").close());

arrive();
