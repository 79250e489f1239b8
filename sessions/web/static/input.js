// Turns keys, clicks, touches and typing into messages, each with the time of its event.

import { field, layer, sheet, toSheet } from "./sheet.js";

const NAMES = { " ": "space", Enter: "enter", ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down" };

// Digits go by their place, since AZERTY and Num Lock change their symbols.
function nameOf({ code, key = "" }) {
  return /^(?:Digit|Numpad)(\d)$/.exec(code)?.[1] ?? NAMES[key] ?? (/^[a-z0-9]$/i.test(key) ? key.toLowerCase() : null);
}

export function listen(answer) {
  const type = (event) => answer({ kind: "text", value: field.value }, event.timeStamp);
  const click = (device, { clientX, clientY, timeStamp }) =>
    answer({ kind: "click", device, point: toSheet(clientX, clientY) }, timeStamp);
  let finger;

  field.addEventListener("input", type);
  addEventListener("keydown", (event) => {
    const name = nameOf(event), { target } = event;
    // Safari ends a composition before the Enter that confirmed it, which has the code 229.
    const composing = event.isComposing || event.keyCode === 229;
    if (!name || composing || event.ctrlKey || event.altKey || event.metaKey || sheet.parentNode.hidden) return;
    if (!field.hidden && name !== "enter") return field.focus();
    event.preventDefault();
    if (event.repeat) return;
    if (!field.hidden) type(event);
    answer({ kind: "key", value: name === "enter" && target.parentNode === layer ? target.value : name }, event.timeStamp);
  });
  sheet.addEventListener("mousedown", (event) => event.target !== field && event.preventDefault());
  sheet.addEventListener("pointerdown", (event) => {
    finger = event.pointerType === "mouse" ? null : event;
    if (!finger && event.button === 0) click("mouse", event);
  });
  // A touch counts once it is known to be no pinch or scroll, but from when it began.
  sheet.addEventListener("click", (event) => {
    const { target, timeStamp } = event;
    if (target.parentNode !== layer) return;
    if (!finger && event.detail) return;
    const { x, y, width, height } = target.getBoundingClientRect();
    if (finger) click("touch", { clientX: x + width / 2, clientY: y + height / 2, timeStamp: finger.timeStamp });
    else answer({ kind: "key", value: target.value }, timeStamp); // from a screen reader
    finger = null;
  });
}
