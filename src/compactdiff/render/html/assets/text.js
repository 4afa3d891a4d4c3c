// Text with parts of it marked. A span is {start, end, selector, attributes}.

const MOST_SPANS = 500;
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const language = (text) => (/[\u3400-\u9fff]/.test(text.slice(0, 400)) ? "zh" : null);

function badge(state, cause) {
  const [tone, sign] = marks[state];
  return element(`span.badge.${tone}`, {}, element("i", { "aria-hidden": true }, sign), state, cause && ` by ${cause}`);
}

function spansOf(text, pattern, selector = "mark", attributes = {}, most = MOST_SPANS) {
  const spans = [];
  for (const match of pattern ? text.matchAll(pattern) : []) {
    spans.push({ start: match.index, end: match.index + match[0].length, selector, attributes });
    if (spans.length === most) break;
  }
  return spans;
}

/** `runs` are the lengths of pieces that are by turns the same and changed. */
function changedSpans(runs, selector) {
  const spans = [];
  let start = 0;
  runs.forEach((length, number) => {
    if (number % 2 && length) spans.push({ start, end: start + length, selector });
    start += length;
  });
  return spans;
}

/** The nodes for a stretch of text. Spans come in layers, and those of a later layer lie inside. */
function marked(text, start, end, [layer, ...inner]) {
  if (!layer) return [text.slice(start, end)];
  const nodes = [];
  let position = start;
  for (const span of layer.toSorted((a, b) => a.start - b.start)) {
    const [from, to] = [Math.max(span.start, position), Math.min(span.end, end)];
    if (from >= to) continue;
    nodes.push(marked(text, position, from, inner), element(span.selector, span.attributes, marked(text, from, to, inner)));
    position = to;
  }
  return [nodes, marked(text, position, end, inner)];
}

/** Moves a cut back to the start of a word if one is near, and never leaves it inside a character. */
function cutAt(text, position) {
  if (position <= 0 || position >= text.length) return position <= 0 ? 0 : text.length;
  const from = Math.max(position - 20, 0);
  const gap = text.slice(from, position).search(/\s\S*$/);
  return gap >= 0 ? from + gap + 1 : position - /[\udc00-\udfff]/.test(text[position]);
}

/** About `size` characters of a text, around the span `focus` if that would not be among the first. */
function excerpt(text, layers, size, focus) {
  const start = focus && focus.end > size ? cutAt(text, focus.start - size / 3) : 0;
  const reach = focus ? Math.min(focus.end + 40, start + 4 * size) : 0;
  const end = cutAt(text, Math.max(start + size, reach));
  const nodes = [start > 0 && "… ", marked(text, start, end, layers), end < text.length && " …"];
  return { node: element("div.text", { lang: language(text) }, nodes), isCut: start > 0 || end < text.length };
}
