// Search all the text of the conversation, and show each hit among its neighbours.

const MOST_HITS = 10000;
const searchBox = find("[name=search]");
let searched = { search: "", hits: [] };

/** Each occurrence of the words as typed, then each other message that holds them all. A hit is {message, spans}. */
function hitsOf(search) {
  if (search === searched.search) return searched.hits;
  const [whole, words] = [phrase(search), wordsOf(search)];
  const [exact, loose] = [[], []];
  for (const [message, row] of words.length ? conversation.entries() : []) {
    const text = messages[row.message]?.text ?? "";
    if (!holdsAll(text, words)) continue;
    const spans = spansOf(text, whole, "mark", {}, MOST_HITS - exact.length);
    exact.push(...spans.map((span) => ({ message, spans: [span] })));
    if (!spans.length && loose.length < MOST_HITS) loose.push({ message, spans: closestSpans(text, words) });
    if (exact.length === MOST_HITS) break;
  }
  const hits = [...exact, ...loose].slice(0, MOST_HITS);
  searched = { search, hits: hits.length || !words.length ? hits : hitsElsewhere(words) };
  return searched.hits;
}

/** A title, a path or a warning may say what no message does, and whoever shares the page must find it. */
function hitsElsewhere(words) {
  const blocks = [...document.querySelectorAll("main > section :is(h1, p, li, dd, blockquote)")];
  return blocks.filter((node) => holdsAll(node.textContent, words)).map((node) => ({ message: null, node }));
}

/** One span for each word that is there, where they stand closest together; the rarest word's first. */
function closestSpans(text, words) {
  const [rarest = [], ...others] = words
    .map((word) => spansOf(text, word, "mark", {}, Infinity))
    .filter((spans) => spans.length)
    .sort((a, b) => a.length - b.length);
  const least = (items, size) => items.reduce((best, item) => (size(item) < size(best) ? item : best));
  const distance = (a, b) => Math.abs(a.start - b.start);
  const groups = rarest.slice(0, 50).map((anchor) => [anchor, ...others.map((spans) => least(spans, (span) => distance(span, anchor)))]);
  return groups.length ? least(groups, (group) => Math.max(...group.map((span) => distance(span, group[0])))) : [];
}

const firstHit = (search) => ({ message: hitsOf(search)[0]?.message ?? null, hit: 0 });
const hitsIn = (message) => hitsOf(view.search).filter((hit) => hit.message === message);
const currentHit = () => hitsIn(view.message)[view.hit];

function conversationRow(row, position) {
  if (row.message === undefined) {
    const { title, note } = episodes[row.episode];
    return element("article.divider", { tabindex: -1 }, element("b", {}, title), ` ${note} `, element("button.link", { tabindex: -1, "data-episode": row.episode }, "Before and after"));
  }
  const isCurrent = position === view.message;
  const spans = hitsIn(position).slice(0, MOST_SPANS).flatMap((hit) => hit.spans);
  // The server's search knows other forms of a word, so an address may name a message that lacks one.
  const current = isCurrent ? (currentHit()?.spans ?? closestSpans(messages[row.message].text, wordsOf(view.search))) : [];
  const chosen = current.map((span) => ({ ...span, selector: "mark.chosen" }));
  return messageArticle(row, [spans, chosen], chosen[0] ?? spans[0], { isCurrent });
}

function drawConversation() {
  const [hits, list] = [hitsOf(view.search), lists.conversation];
  const total = `${hits.length.toLocaleString("en")}${hits.length === MOST_HITS ? "+" : ""}`;
  const number = hits.indexOf(currentHit()) + 1;
  find("#hits").textContent = !view.search.trim() ? "" : number ? `${number.toLocaleString("en")} of ${total}` : hits.length ? `${total} found` : "No match";
  for (const button of document.querySelectorAll("[data-step]")) button.disabled = !hits.length;
  find(".found")?.classList.remove("found");
  currentHit()?.node?.classList.add("found");
  const { place } = list;
  list.show(conversation, "The log holds no message.");
  if (view.message === null) list.goTo(place);
  else list.reveal((_, position) => position === view.message);
}

function showHit() {
  const { node } = currentHit() ?? {};
  node?.closest("details")?.setAttribute("open", "");
  if (node) node.scrollIntoView({ block: "center" });
  else if (view.message !== null) find("#conversation").scrollIntoView();
  uncover(find("#conversation mark.chosen"));
}

/** Back undoes a search as a whole, not letter by letter. */
function search(text) {
  go({ search: text, ...firstHit(text), at: "", isAside: true }, !view.search || !text);
  if (view.message !== null) showHit();
}

function moveToHit(direction) {
  if (searchBox.value !== view.search) search(searchBox.value);
  else if (hitsOf(view.search).length) {
    const hits = hitsOf(view.search);
    const here = hits.indexOf(currentHit());
    const next = hits.at(here < 0 ? 0 : (here + direction) % hits.length);
    go({ message: next.message, hit: hitsIn(next.message).indexOf(next), at: "", isAside: true }, false);
  }
  showHit();
}
