// Ask the server whether what this page shows has changed, and catch up without disturbing the reader.

const POLL_PAUSE = 1500;
const PATIENCE = 15000;
const TROUBLES = {
  401: "You are signed out, so this page is no longer updated.",
  404: "This session is no longer there.",
  silent: "The server does not answer, so this page is no longer updated.",
};

let isBeingRead = false;
for (const sign of ["pointerdown", "keydown", "wheel"]) {
  addEventListener(sign, () => (isBeingRead = true), { once: true, passive: true });
}

/** Unlike fetch, this parses a page with no script ever handling its markup as a string. */
function loadPage(address) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", address);
    request.responseType = "document";
    request.onload = () => resolve(request.response);
    request.onerror = reject;
    request.send();
  });
}

/** A form that is being filled in is left alone. */
async function replaceParts() {
  const address = location.href;
  const fresh = await loadPage(address);
  if (address !== location.href || !fresh?.querySelector("[data-live]")) return;
  const [{ activeElement }, open] = [document, openDetails()];
  showLocalTimes(fresh);
  for (const part of document.querySelectorAll("[data-live]")) {
    const hasFocus = part.contains(activeElement);
    if (hasFocus && part.matches("form")) continue;
    const successor = fresh.getElementById(part.id);
    part.replaceWith(successor);
    const link = hasFocus && activeElement.getAttribute("href");
    if (link) successor.querySelector(`[href="${CSS.escape(link)}"]`)?.focus({ preventScroll: true });
  }
  reopenDetails(open);
}

function tell(news, isTrouble) {
  if (find("#news").textContent !== news) find("#news").textContent = news;
  find("#banner").hidden = !news;
  document.documentElement.classList.toggle("offline", isTrouble);
}

async function catchUp() {
  const watched = find("[data-poll]");
  const response = await fetch(watched.dataset.poll, { signal: AbortSignal.timeout(PATIENCE) });
  if (!response.ok) return tell(TROUBLES[response.status] ?? TROUBLES.silent, true);
  const hasChanged = (await response.text()) !== watched.dataset.version;
  const isList = "live" in watched.dataset;
  tell(hasChanged && !isList ? "This session has changed." : "", false);
  if (hasChanged && isList && getSelection().isCollapsed) await replaceParts();
  else if (hasChanged && !isList && !isBeingRead) location.reload();
}

async function poll() {
  if (!document.hidden) await catchUp().catch(() => tell(TROUBLES.silent, true));
  setTimeout(poll, POLL_PAUSE);
}

document.addEventListener("change", ({ target: { form } }) => {
  if (form?.id !== "choice") return;
  const chosen = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  if (chosen.has("day")) chosen.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  history.pushState(null, "", location.pathname + (chosen.size ? `?${chosen}` : ""));
  replaceParts().catch(() => location.reload());
});

if (find("#choice")) {
  addEventListener("popstate", () => {
    if (find("#choice").contains(document.activeElement)) document.activeElement.blur();
    replaceParts().catch(() => location.reload());
  });
}

// "All sessions" leads back to the list as it was chosen, at this session's row.
if (find("#sessions")) addEventListener("pagehide", () => withStorage(() => sessionStorage.setItem("compactdiff-list", location.search)));
withStorage(() => {
  const home = find("#home");
  const chosen = new URLSearchParams(sessionStorage.getItem("compactdiff-list") ?? "");
  if (!home?.hash) return;
  chosen.set("at", home.hash.slice(2));
  home.search = chosen;
});

find("#banner button")?.addEventListener("click", () => location.reload());
if (find("[data-poll]")) setTimeout(poll, POLL_PAUSE / 3);
