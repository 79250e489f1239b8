// Keeps the page's live parts current, and sends its forms. The server writes all of the HTML.
"use strict";

const EVERY = Number(document.body.dataset.every);
const PATIENCE = 16 * (EVERY || 3000);
const TOLD_FOR = 15000;
const GONE = "The desk does not answer, so this page is out of date. Cubicles carry on by " +
  "themselves. If the desk was closed or restarted, use the new page that its shortcut opens.";
let asked = 0;
let applied = 0;
let fading;

// Changes only what differs, so that the focus and a half-made click survive.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) {
    old.replaceWith(fresh);
  } else if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!(old.nodeName === "SELECT" && old === document.activeElement)) {
    for (const name of old.getAttributeNames()) {
      if (!fresh.hasAttribute(name) && name !== "aria-busy") old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    const olds = [...old.childNodes], news = [...fresh.childNodes];
    news.forEach((child, place) => (olds[place] ? morph(olds[place], child) : old.append(child)));
    olds.slice(news.length).forEach((child) => child.remove());
  }
}

function setStale(problem) {
  const banner = document.getElementById("stale");
  if (banner.textContent !== problem) banner.textContent = problem;
  document.body.classList.toggle("stale", Boolean(problem));
}

async function refresh() {
  const turn = ++asked;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (turn < applied) return;
    applied = turn;
    if (!response.ok) return setStale(page.getElementById("problem")?.textContent ?? GONE);
    const focused = document.activeElement, home = focused.closest("[tabindex='-1']");
    for (const part of document.querySelectorAll("[data-live]")) {
      morph(part, page.getElementById(part.id));
    }
    if (!focused.isConnected) home?.focus({ preventScroll: true });
    document.title = page.title;
    setStale("");
  } catch {
    setStale(GONE);
  }
}

async function keepFresh() {
  await refresh();
  setTimeout(keepFresh, EVERY);
}

function tell({ message, problem, notes = [] }) {
  const box = document.getElementById("told");
  const lines = [problem ?? message, ...notes].filter(Boolean);
  box.className = problem ? "bad" : "";
  box.hidden = !lines.length;
  clearTimeout(fading);
  if (!problem && !notes.length) fading = setTimeout(() => (box.hidden = true), TOLD_FOR);
  box.firstElementChild.replaceChildren(
    ...lines.map((line) => Object.assign(document.createElement("p"), { textContent: line })),
  );
}

async function send(form, button) {
  const address = button?.getAttribute("formaction") ?? form.getAttribute("action");
  const body = JSON.stringify(Object.fromEntries(new FormData(form, button)));
  try {
    const response = await fetch(address, { method: "POST", body });
    const isJson = response.headers.get("content-type") === "application/json";
    return isJson ? await response.json() : { problem: await response.text() };
  } catch {
    return { problem: "The desk did not answer. Check whether this was done before you repeat it." };
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return;
  form.ariaBusy = "true";
  const answer = await send(form, event.submitter);
  if (!answer.problem && form.dataset.then) {
    sessionStorage.told = JSON.stringify(answer);
    return location.assign(form.dataset.then);
  }
  if (!answer.problem) form.reset();
  await refresh();
  tell(answer);
  form.ariaBusy = null;
});

// The second half of a double click would land on whatever the first one put there.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
}, true);

document.addEventListener("change", (event) => {
  if (event.target.form?.id !== "view") return;
  const fields = new URLSearchParams(new FormData(event.target.form));
  sessionStorage.coin = fields.get("coin");
  history.replaceState(null, "", `?${fields}`);
  refresh();
});

document.addEventListener("keydown", (event) => event.key === "Escape" && tell({}));
document.querySelector("#told button").addEventListener("click", () => tell({}));

// The coin stays chosen from one visit of the paying page to the next.
const view = document.getElementById("view"), query = new URLSearchParams(location.search);
if (view && sessionStorage.coin && !query.has("coin")) {
  document.body.style.display = "none"; // its amounts are not rounded
  query.set("coin", sessionStorage.coin);
  location.replace(`?${query}`);
} else {
  tell(JSON.parse(sessionStorage.told ?? "{}"));
  sessionStorage.removeItem("told");
  if (EVERY) keepFresh();
}
