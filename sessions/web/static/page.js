// Shows each screen that the server sends, times it, and sends back input. It knows no task.

import { listen } from "./input.js";
import { addFonts, addPicture, draw, fit, placeField, sheet, showEnding, small, windowSize } from "./sheet.js";

const RETRY_MS = 1000, SILENCE_MS = 15000, TICK_MS = 50, FOLLOW_MS = 3000, FRAME_MS = 1000 / 60;
const connecting = document.getElementById("connecting");
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const nextFrame = () => new Promise(requestAnimationFrame);
const random = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (n) => n.toString(16).padStart(2, "0")).join("");

// A browser may forbid storage.
function kept(storage, name, value) {
  try {
    if (window[storage].getItem(name) === null) window[storage].setItem(name, value);
    return window[storage].getItem(name);
  } catch {
    return value;
  }
}

const who = {
  query: Object.fromEntries([...new URLSearchParams(location.search)].filter(([name]) => /^(link|PROLIFIC_PID|STUDY_ID|survey_code)$/.test(name)).map(([name, value]) => [name, value.slice(0, 100)])),
  secret: kept("localStorage", "manyarms-secret", random()),
  tab: kept("sessionStorage", "manyarms-tab", random()),
  page: random(),
  device: matchMedia("(hover: none)").matches ? "touch" : "key",
};

let socket, ended = false, watchdog;
let current = null; // the screen on show: its frame, onset, and how much input it has had
let latest = ""; // the server's screen, which may not be on show yet
let unheard = []; // input that the server has not answered, to be sent again on a new line
let heldUntil = 0, deadline;
let coveredSince = null, coveredFor = 0; // by the notice that the window is too small
let work = Promise.allSettled(["1em Sheet", "bold 1em Sheet"].map((font) => document.fonts.load(font)));

function send(message) {
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}

// A clock that stands still while the sheet is covered.
const onShow = (time) => Math.min(time, coveredSince ?? time) - coveredFor;
const shownFor = (time) => (current?.onset === undefined ? 0 : Math.max(onShow(time) - current.zero, 0));

function stamped(message, time = performance.now()) {
  return { ...message, screen: current?.frame.screen ?? "", clock: time / 1000, rt: shownFor(time) / 1000 };
}

function answer(message, time = performance.now()) {
  // What was pressed before the screen appeared is no answer to it.
  if (!current?.frame.listening || current.frame.screen !== latest || !(time >= current.onset) || ended) return;
  if (!small.hidden) return;
  unheard.push({ ...stamped(message, time), number: ++current.count, seen: current.frame.animation ?? 0 });
  sheet.ariaBusy = true;
  send(unheard.at(-1));
  watchdog ??= setTimeout(redial, SILENCE_MS);
}

function watchDeadline() {
  clearTimeout(deadline);
  if (current?.onset === undefined || current.frame.seconds === null || !small.hidden) return;
  const left = 1000 * current.frame.seconds - shownFor(performance.now());
  if (current.frame.listening) deadline = setTimeout(() => answer({ kind: "over" }), Math.min(left, 2 ** 31 - 1));
  else heldUntil = performance.now() + left;
}

async function begin(frame) {
  clearTimeout(deadline);
  sheet.ariaBusy = true;
  // It appears one refresh after it is drawn.
  const wait = heldUntil - performance.now() - 2 * FRAME_MS;
  if (wait > 0) await sleep(wait);
  while ((await nextFrame()) < heldUntil - 1.5 * FRAME_MS || !small.hidden);
  const mine = (current = { frame, count: frame.heard });
  draw(frame.shapes);
  placeField(frame.field, frame.shapes);
  mine.onset = await nextFrame();
  mine.zero = onShow(mine.onset) - 1000 * frame.earlier;
  send((mine.shown = stamped({ kind: "shown" }, mine.onset)));
  sheet.dataset.screen = frame.screen;
  watchDeadline();
}

async function show(frame, again) {
  if (frame.screen !== latest) return;
  if (frame.screen !== current?.frame.screen) await begin(frame);
  else {
    current.frame = frame;
    draw(frame.shapes);
    if (again) [current.shown, ...unheard].forEach(send);
  }
  sheet.ariaBusy = unheard.length > 0 || !frame.listening;
  if (frame.animation === null) return;
  const mine = current, tick = () => current === mine && (small.hidden ? unheard.length || answer({ kind: "tick" }) : later());
  const later = () => {
    clearTimeout(mine.ticking);
    mine.ticking = setTimeout(() => requestAnimationFrame(tick), TICK_MS);
  };
  later();
}

async function end(ending) {
  await sleep(heldUntil - performance.now());
  showEnding(ending);
  if (ending.link?.follow) setTimeout(() => location.assign(ending.link.address), FOLLOW_MS);
}

function dial() {
  let shapes = null;
  const line = (socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws")));
  const queue = (job) => (work = work.then(job).catch(reportError));
  line.onopen = () => send({ kind: "hello", clock: performance.now() / 1000, value: `${windowSize()}; ${navigator.userAgent.slice(0, 250)}`, ...who });
  line.onclose = redial;
  line.onmessage = ({ data }) => {
    const message = JSON.parse(data), again = !shapes;
    connecting.hidden = true;
    clearTimeout(watchdog);
    watchdog = null;
    if (message.kind === "frame") {
      shapes = message.shapes = message.shapes.map((shape) => (typeof shape === "number" ? shapes[shape] : shape));
      unheard = unheard.filter((input) => input.screen === message.screen && input.number > message.heard);
      latest = message.screen;
      return queue(() => show(message, again));
    }
    ended ||= message.kind === "end";
    queue(() => ({ end, picture: addPicture, fonts: addFonts })[message.kind](message));
  };
}

function redial() {
  if (ended || !socket.onclose) return;
  socket.onclose = socket.onmessage = socket.onopen = null;
  socket.close();
  connecting.hidden = false;
  setTimeout(dial, RETRY_MS * (0.5 + Math.random()));
}

const note = (event, value = "") => send(stamped({ kind: "note", event, value }));
let awaySince = null, resizing;

function attend(present) {
  if (present === (awaySince === null)) return;
  if (present) note("focus_regained", `${((performance.now() - awaySince) / 1000).toFixed(3)} s`);
  else note("focus_lost");
  awaySince = present ? null : performance.now();
}

function refit() {
  fit();
  if (small.hidden === (coveredSince === null)) return;
  if (small.hidden) coveredFor += performance.now() - coveredSince;
  coveredSince = small.hidden ? null : performance.now();
  note(small.hidden ? "uncovered" : "covered");
  watchDeadline();
}

addEventListener("blur", () => attend(false));
addEventListener("focus", () => attend(true));
document.addEventListener("visibilitychange", () => attend(!document.hidden));
addEventListener("resize", () => {
  refit();
  clearTimeout(resizing);
  resizing = setTimeout(() => note("resized", windowSize()), 500);
});
addEventListener("pagehide", () => {
  awaySince ??= performance.now(); // the server logs a reload as such
  socket.close();
});
addEventListener("pageshow", (event) => event.persisted && location.reload());
listen(answer);
dial();
refit();
