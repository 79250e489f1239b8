// Draws the server's shapes on a 1280 × 720 sheet, which is scaled to the window.

const WIDTH = 1280, HEIGHT = 720, SMALLEST = 0.55;
const TURNS = { right: 0, down: 90, left: 180, up: 270 };
export const [frame, sheet, layer, field, small] = ["frame", "sheet", "shapes", "field", "small"].map((id) => document.getElementById(id));
const pictures = new Map();
let drawn = new Map();

function element(tag, style, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  Object.assign(made.style, style);
  return made;
}

const area = (x, y, width, height) => ({ left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });

const MAKERS = {
  box: (x, y, width, height, background, radius, key) =>
    element(key ? "button" : "div", { ...area(x, y, width, height), background, borderRadius: `${radius}px` }, key ? { value: key } : {}),
  label: (textContent, x, y, size, color, bold, className) =>
    element("p", { left: `${x}px`, top: `${y}px`, fontSize: `${size}px`, color, fontWeight: bold ? "bold" : "" }, { textContent, className, dir: "auto" }),
  bitmap: (number, ...place) =>
    element("img", area(...place), { src: pictures.get(number).src, alt: "", decoding: "sync" }),
  arrow: (towards, x, y, width, height, background) =>
    element("div", { ...area(x, y, width, height), background, rotate: `${TURNS[towards]}deg` }, { className: "arrow" }),
};

// The words that lie on a box, for a screen reader.
function wordsOn([, left, top, width, height], labels) {
  const inside = labels.filter(([, , x, y]) => x >= left && x <= left + width && y >= top && y <= top + height);
  return inside.map(([, text]) => text).join(" ").trim();
}

// Shapes that stay keep their elements, so the focus stays and only what is new is read out.
export function draw(shapes) {
  const before = drawn, labels = shapes.filter(([kind]) => kind === "label");
  drawn = new Map();
  const elements = shapes.map((shape) => {
    let name = JSON.stringify(shape);
    while (drawn.has(name)) name += "+";
    const made = before.get(name) ?? MAKERS[shape[0]](...shape.slice(1));
    if (made.value) made.setAttribute("aria-label", wordsOn(shape, labels) || made.value);
    drawn.set(name, made);
    return made;
  });
  for (const [name, old] of before) if (!drawn.has(name)) old.remove();
  let next = layer.firstChild;
  for (const each of elements) {
    if (each === next) next = next.nextSibling;
    else layer.insertBefore(each, next);
  }
}

export function placeField(wanted, shapes) {
  field.hidden = !wanted;
  if (!wanted) return;
  Object.assign(field.style, area(...wanted.area));
  Object.assign(field, { value: wanted.text, maxLength: wanted.most });
  const above = shapes.filter(([kind, , , y]) => kind === "label" && y < wanted.area[1]);
  field.setAttribute("aria-label", above.map(([, text]) => text).join(" "));
  field.focus({ preventScroll: true });
}

export async function addPicture({ number, png }) {
  const picture = element("img", {}, { src: `data:image/png;base64,${png}` });
  pictures.set(number, picture);
  await picture.decode();
}

export async function addFonts({ fonts }) {
  const faces = fonts.map((font, n) => new FontFace(`Own${n}`, Uint8Array.from(atob(font), (c) => c.charCodeAt(0))));
  for (const face of faces) document.fonts.add(await face.load());
  document.body.style.setProperty("--own", faces.map((face) => face.family).join());
}

export function toSheet(x, y) {
  const box = sheet.getBoundingClientRect();
  return [((x - box.left) * WIDTH) / box.width, ((y - box.top) * HEIGHT) / box.height];
}

export const windowSize = () => `window ${frame.offsetWidth}x${frame.offsetHeight} at ${+devicePixelRatio.toFixed(2)}x`;
let zoom = 1, density = devicePixelRatio, pixels = frame.offsetWidth * density;

// Fitting the window would undo the browser's zoom, so that is told from other changes of size.
export function fit() {
  const { offsetWidth: width, offsetHeight: height } = frame;
  if (Math.abs(width * devicePixelRatio - pixels) < 8) zoom *= devicePixelRatio / density;
  [density, pixels] = [devicePixelRatio, width * devicePixelRatio];
  const scale = Math.min(width / WIDTH, height / HEIGHT) * Math.max(zoom, 1);
  if (document.activeElement === field && scale < SMALLEST && navigator.maxTouchPoints) return; // a keyboard is up
  document.body.style.setProperty("--scale", Math.floor(scale * 1000) / 1000);
  sheet.inert = scale < SMALLEST;
  small.hidden = !sheet.inert;
}

export function showEnding({ text, link }) {
  const ending = document.getElementById("ending");
  const lines = text.split("\n").filter(Boolean).map((line) =>
    element(line.startsWith("# ") ? "h1" : "p", {}, { textContent: line.replace(/^# /, ""), dir: "auto" }));
  if (link) lines.push(element("a", {}, { href: link.address, textContent: link.label }));
  ending.firstChild.replaceChildren(...lines);
  ending.hidden = false;
  sheet.parentNode.hidden = true;
}
