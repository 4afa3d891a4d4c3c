// The chosen fact: where it was said, what each compaction made of it, and what followed.

const AROUND = 300;

function drawFact() {
  const { fact } = view;
  const panel = find("#fact");
  panel.hidden = !fact;
  panel.classList.toggle("aside", view.isAside);
  if (!fact) return;
  const button = (sign, label, click) => element("button", { "aria-label": label, title: label, click }, sign);
  const header = element(
    "header",
    {},
    element("span.note", {}, `${fact.kind} · ${fact.role}`),
    button("↑", "Previous loss (k)", () => moveToLoss(-1)),
    button("↓", "Next loss (j)", () => moveToLoss(1)),
    button("✕", "Close (Esc)", closeFact),
  );
  const content = element(
    "div",
    {},
    element("blockquote", { lang: language(fact.text) }, element("q", {}, fact.text.slice(0, 2000)), fact.about),
    element("p.note", {}, fact.lineage),
    whereSaid(fact),
    fact.steps.filter(isNews).map((step) => whatBecameOfIt(fact, step)),
    element("h3", {}, "What followed"),
    fact.followed.length ? fact.followed.map(consequence) : element("p.note", {}, "No consequence was found."),
  );
  panel.ariaLabel = `${fact.text.slice(0, 200)}: ${fact.lineage}`;
  panel.replaceChildren(header, content);
  panel.scrollTop = 0;
}

/** A fact that crosses a hundred trims unchanged is told once, and again at the compaction in view. */
function isNews(step, index, steps) {
  const previous = steps[index - 1];
  const isSame = previous?.verdict === step.verdict && previous.evidence === step.evidence;
  return !isSame || step.isNew || step.episode === view.episode;
}

function quoteFrom(text, words) {
  const spans = spansOf(text, phrase(words)).slice(0, 1);
  return excerpt(text, [spans], AROUND, spans[0]).node;
}

function whereSaid(fact) {
  if (fact.source === null) return null;
  const { text, where } = messages[fact.source];
  return [element("h3", {}, "Where it was said", element("span.note", {}, where)), quoteFrom(text, fact.text)];
}

function whatBecameOfIt(fact, step) {
  const row = evidenceRow(step);
  const grounds = step.evidence
    ? quoteFrom(row ? messages[row.message].text : step.evidence, step.evidence)
    : element("p.absent", {}, step.grounds);
  return [
    element("h3", {}, episodes[step.episode].title, badge(step.verdict)),
    grounds,
    element("p.note", {}, step.method),
    element("button.link", { click: () => showInContext(step.episode) }, "Show before and after"),
  ];
}

function consequence({ mark, text, quote, remedy }) {
  return [
    element("p", {}, badge(mark), text, quote && element("q", { lang: language(quote) }, quote)),
    remedy && element("p.note", {}, remedy),
  ];
}
