// What every page has: elements made of text only, local times, the theme, and buttons that copy.

const find = (selector) => document.querySelector(selector);

/** `element("p.note", {title: "x"}, "text")`. Strings become text nodes; whatever is false is left out. */
function element(selector, attributes, ...children) {
  const [name, ...classes] = selector.split(".");
  const node = document.createElement(name);
  if (classes.length) node.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(key, value);
    else if (value != null) node.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

let toastTimer;
function announce(text) {
  find("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => find("#toast").replaceChildren(), 3000);
}

async function copy(source) {
  try {
    await navigator.clipboard.writeText(source.textContent);
    announce("Copied");
  } catch {
    // Browsers withhold the clipboard from plain HTTP and from sandboxed previews.
    source.closest("details")?.setAttribute("open", "");
    getSelection().selectAllChildren(source);
    announce(document.execCommand("copy") ? "Copied" : "Selected: copy it with the keyboard");
  }
}

/** Scrolls a node out from under the bars, which stay in place; its start matters more than its end. */
function uncover(node) {
  const bars = [...document.querySelectorAll(".bar")].filter((bar) => node && !bar.contains(node));
  for (const bar of bars.map((each) => each.getBoundingClientRect()).sort((a, b) => b.top - a.top)) {
    const box = node.getBoundingClientRect();
    if (!bar.height || box.right <= bar.left || box.left >= bar.right) continue;
    if (bar.bottom > innerHeight * 0.8 && bar.top > 0 && box.bottom > bar.top) scrollBy(0, box.bottom - bar.top + 8);
    else if (bar.top <= 0 && box.top < bar.bottom) scrollBy(0, box.top - bar.bottom - 8);
  }
}

const openDetails = () => [...document.querySelectorAll("details")].map(({ open }) => open);
const reopenDetails = (open) => document.querySelectorAll("details").forEach((node, number) => (node.open = open[number]));

function showLocalTimes(root) {
  for (const node of root.querySelectorAll("time")) {
    const moment = new Date(node.dateTime);
    if (isNaN(moment)) continue;
    node.title = node.textContent;
    node.textContent = new Date(moment - moment.getTimezoneOffset() * 60000).toISOString().slice(0, 16).replace("T", " ");
  }
}

function withStorage(use) {
  try {
    use();
  } catch {
    // A sandboxed page has no storage, and only forgets.
  }
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const { dataset } = document.documentElement;
  dataset.theme = (dataset.theme || preferred) === "dark" ? "light" : "dark";
  withStorage(() => localStorage.setItem("compactdiff-theme", dataset.theme === preferred ? "" : dataset.theme));
}

showLocalTimes(document);
withStorage(() => (document.documentElement.dataset.theme = localStorage.getItem("compactdiff-theme") ?? ""));
find("#theme").addEventListener("click", switchTheme);
document.addEventListener("focusin", ({ target }) => {
  // The browser scrolls to what has the focus only after this event.
  if (target.matches(":focus-visible:not([tabindex='-1'])")) requestAnimationFrame(() => uncover(target));
});
document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-copy]");
  if (button) copy(document.getElementById(button.dataset.copy));
});
