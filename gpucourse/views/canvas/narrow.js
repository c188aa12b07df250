// The narrow layout: a scene's bands, stacked in the room that there is. `bands.py` says what a band is.
const EDGE = 6, SWATCH = 24, ITEM_GAP = 14, LABEL_GAP = 3, SMALLEST_TEXT = 9, ROUNDING = 0.2;
const WORDS = /[\u3000-\u9fff\uff00-\uffef][，。；：、）]*\s*|[^\s\u3000-\u9fff\uff00-\uffef]+\s*/g;
const ruler = document.createElement("canvas").getContext("2d");

function fontOf({ size, font }) {
  const family = font === "code" ? "'DejaVu Sans Mono',Menlo,Consolas,'gpucourse Han',monospace" : "'DejaVu Sans',Arial,'gpucourse Han',sans-serif";
  return `${font === "bold" ? "bold " : ""}${size}px ${family}`;
}

function widthOf(label, text = label.text) {
  ruler.font = fontOf(label);
  return ruler.measureText(text).width;
}

// A line or a box is in a band if any of it is. Anything else goes by its anchor.
function isIn(shape, top, bottom, { left, right }) {
  const { x, y, width = 0, height = 0, x2 = x + width, y2 = y + height } = shape;
  const overlaps = (a, b, low, high) => Math.max(a, b) > low + ROUNDING && Math.min(a, b) < high + (a === b ? ROUNDING : -ROUNDING);
  if (shape.kind === "Text" || shape.kind === "Disc") return left <= x && x < right && top <= y && y < bottom;
  return overlaps(x, x2, left, right) && overlaps(y, y2, top, bottom);
}

// Headings, paragraphs, legends and lists. A swatch stays with the text that follows it.
function flowed(shapes, room) {
  const items = [];
  let swatch = null;
  for (const shape of shapes) {
    const above = items.at(-1);
    if (shape.kind !== "Text") {
      const { x, y, width = 0, height = 0, x2 = x + width, y2 = y + height } = shape;
      if (x2 - x < SWATCH && y2 - y < SWATCH) swatch = shape; // and not a rule that passes through
    } else if (!swatch && shape.font === "plain" && ["x", "size", "font"].every((field) => above?.[field] === shape[field])) {
      above.text += (/[\u3000-\uffef]$/.test(above.text) ? "" : " ") + shape.text; // the next line of a paragraph
    } else {
      items.push({ ...shape, swatch, anchor: "start" });
      swatch = null;
    }
  }
  const placed = [], pitch = 1.45 * Math.max(0, ...items.map((item) => item.size));
  let x = EDGE, y = 4 + pitch / 2;
  for (const { swatch, ...item } of items) {
    const indent = swatch ? SWATCH : 0;
    if (x > EDGE && x + indent + widthOf(item) > room - EDGE) [x, y] = [EDGE, y + pitch];
    if (swatch) {
      const right = x + indent - item.x, down = y - item.y;
      placed.push({ ...swatch, x: swatch.x + right, y: swatch.y + down, x2: swatch.x2 + right, y2: swatch.y2 + down });
    }
    x += indent;
    let line = "";
    for (const word of item.text.match(WORDS) ?? []) {
      if (line && x + widthOf(item, (line + word).trimEnd()) > room - EDGE) {
        placed.push(fitted({ ...item, x, y, text: line.trimEnd() }, room));
        [line, y] = ["", y + pitch];
      }
      line += word;
    }
    placed.push(fitted({ ...item, x, y, text: line }, room));
    x += widthOf(item, line) + ITEM_GAP;
  }
  return { shapes: placed, height: items.length ? y + pitch / 2 + 2 : 0, scale: 1 };
}

// Text that would leave the picture moves in, if it is a label. Code and sentences get smaller, and then are cut.
function fitted(label, room) {
  const width = widthOf(label), share = { start: 0, middle: 0.5, end: 1 }[label.anchor];
  const space = label.font === "code" && share === 0 ? room - label.x : room;
  const fit = { ...label, anchor: "start" };
  if (width > space) fit.size = Math.min(label.size, Math.max(SMALLEST_TEXT, (label.size * (space - 2)) / width));
  while (widthOf(fit) > space && fit.text.length > 1) fit.text = fit.text.slice(0, -2) + "…";
  fit.x = Math.max(0, Math.min(label.x - share * widthOf(fit), room - widthOf(fit)));
  return fit;
}

function squeezed(shapes, { top, bottom, stretches }, room) {
  const total = (chosen) => chosen.reduce((sum, { left, right }) => sum + right - left, 0);
  const loose = total(stretches.filter((stretch) => stretch.is_squeezed)), firm = total(stretches) - loose;
  const squeeze = loose ? Math.max(0.1, Math.min(1, (room - EDGE - firm) / loose)) : 1;
  const scale = Math.min(1, room / (firm + squeeze * loose));
  const clamped = (value, low, high) => Math.max(low, Math.min(high, value));
  const newX = (x) => stretches.reduce(
    (sum, { left, right, is_squeezed }) => sum + (clamped(x, left, right) - left) * (is_squeezed ? squeeze : 1), 0);
  const newY = (y) => clamped(y, top, bottom) - top;
  const placed = [], labels = [];
  for (const shape of shapes) {
    let own = { ...shape, x: newX(shape.x), y: newY(shape.y) };
    if (shape.kind === "Box") {
      own.width = Math.max(Math.min(0.8, shape.width), newX(shape.x + shape.width) - own.x);
      own.height = newY(shape.y + shape.height) - own.y;
      own.thickness = shape.fill ? shape.thickness * Math.min(1, own.width / (shape.width || 1)) : shape.thickness;
    } else if (shape.kind === "Stroke") {
      [own.x2, own.y2] = [newX(shape.x2), newY(shape.y2)];
    } else if (shape.kind === "Text") {
      // Of labels that squeezing has pushed into one another, such as an axis's numbers, the first is kept.
      own = fitted(own, room / scale);
      const end = own.x + widthOf(own) + LABEL_GAP;
      const touches = (other) => other.y === own.y && other.anchor === shape.anchor && other.x < end && own.x < other.end;
      if (squeeze < 1 && labels.some(touches)) continue;
      labels.push({ x: own.x, y: own.y, end, anchor: shape.anchor });
    }
    placed.push(own);
  }
  placed.sort((a, b) => (a.kind === "Text") - (b.kind === "Text")); // a label may now be wider than its box
  return { shapes: placed, height: (bottom - top) * scale, scale };
}

function arranged(shapes, band, room) {
  const own = shapes.filter((shape) => band.stretches.some((stretch) => isIn(shape, band.top, band.bottom, stretch)));
  return band.flows ? flowed(own, room) : squeezed(own, band, room);
}
