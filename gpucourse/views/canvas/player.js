// The player: controls that choose one of several pages, and buttons that step through a page's frames.
// All controls are made here, not in the HTML, so that none is left dead where scripts are stripped.
function buildPlayer(host, { controls, pages, words, fields, barb, lang }) {
  const make = (parent, tag, attributes, text = "") => {
    const inSvg = tag === "svg" || parent instanceof SVGElement;
    const element = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return parent.appendChild(element);
  };
  const hatch = "hatch" + Math.random().toString(36).slice(2);
  const painters = {
    Box(layer, { x, y, width, height, fill, edge, hatched, thickness }) {
      make(layer, "rect", { x, y, width, height, fill: fill || "none", stroke: edge, "stroke-width": thickness });
      if (hatched) make(layer, "rect", { x, y, width, height, fill: `url(#${hatch})` });
    },
    Disc(layer, { x, y, radius, fill, edge }) {
      make(layer, "circle", { cx: x, cy: y, r: radius, fill, stroke: edge });
    },
    Stroke(layer, { x, y, x2, y2, color, thickness, arrow, dashed }) {
      make(layer, "line", { x1: x, y1: y, x2, y2, stroke: color, "stroke-width": thickness, "stroke-dasharray": dashed ? "5 3" : "" });
      if (!arrow) return;
      const size = 4 + 2.5 * thickness, back = thickness - size * Math.cos(barb), aside = size * Math.sin(barb);
      const transform = `translate(${x2} ${y2}) rotate(${(Math.atan2(y2 - y, x2 - x) * 180) / Math.PI})`;
      make(layer, "polygon", { points: `${thickness},0 ${back},${aside} ${back},${-aside}`, fill: color, transform });
    },
    Text(layer, label) {
      const { x, y, text, size, anchor, color } = label, style = `font:${fontOf(label)};white-space:pre`;
      make(layer, "text", { x, y: y + 0.35 * size, fill: color, style, "text-anchor": anchor }, text);
    },
  };
  const paint = (layer, shapes) => shapes.forEach((shape) => painters[shape.kind](layer, shape));
  const decoded = ([look, ...own]) => {
    const [kind, ...shared] = page.looks[look];
    return Object.fromEntries([["kind", kind], ...[...own, ...shared].map((value, k) => [fields[kind][k], value])]);
  };

  const widest = Math.max(600, ...pages.map((page) => page.width));
  const isPlayer = controls.length > 0 || pages[0].frames?.length > 1; // a still picture takes no focus and no keys
  const role = isPlayer ? { class: "gpucourse-player", tabindex: 0, role: "group", "aria-label": words.help } : {};
  const player = make(host, "div", { ...role, lang, style: `max-width:${widest}px` });
  const chooser = make(player, "div", { class: "gpucourse-bar" });
  const screen = make(player, "div", {});
  const bar = make(player, "div", { class: "gpucourse-bar" });
  const [back, play, next] = [words.back, words.play, words.next].map((label) => make(bar, "button", { type: "button" }, label));
  const slider = make(bar, "input", { type: "range", min: 0, "aria-label": words.step, style: "flex:1;min-width:5em" });
  const sentence = make(player, "div", { "aria-live": "polite", style: "min-height:3em;white-space:pre-line" });
  const caption = make(player, "div", { class: "gpucourse-caption" });

  let page, stage, room, bandHeights, current = 0, last = 0, timer = null;
  const isNarrow = () => room > 0 && room < page.narrow_below;
  const draw = () => {
    const shapes = (page.frames[current]?.shapes ?? []).map((index) => decoded(page.pool[index]));
    stage.replaceChildren();
    if (!isNarrow()) return paint(stage, shapes);
    const all = [...page.always.map(decoded), ...shapes];
    let y = 0;
    page.bands.forEach((band, k) => {
      const { shapes, height, scale } = arranged(all, band, room);
      paint(make(stage, "g", { transform: `translate(0 ${y}) scale(${scale})` }), shapes);
      y += bandHeights[k] = Math.max(bandHeights[k] ?? 0, height); // so that the buttons do not jump to and fro
    });
    stage.parentElement.setAttribute("viewBox", `0 0 ${room} ${y + EDGE}`);
  };
  const go = (frame) => {
    if (!page.frames) return;
    slider.value = current = Math.max(0, Math.min(last, frame));
    draw();
    sentence.textContent = page.frames[current]?.sentence ?? "";
  };
  const pause = () => {
    clearInterval(timer);
    timer = null;
    play.textContent = words.play;
  };
  const jump = (frame) => {
    pause();
    go(frame);
  };
  const layOut = () => {
    room = screen.clientWidth;
    bandHeights = [];
    screen.replaceChildren();
    if (page.png) {
      const { png, width } = isNarrow() ? page.narrow : page;
      make(screen, "img", { class: "gpucourse-art", src: `data:image/png;base64,${png}`, alt: page.alt, width });
      return;
    }
    const viewBox = `0 0 ${page.width} ${page.height}`, style = `width:100%;max-width:${page.width}px`;
    const svg = make(screen, "svg", { class: "gpucourse-art", viewBox, role: "img", "aria-label": page.alt, style });
    const pattern = make(svg, "pattern", { id: hatch, width: 5, height: 5, patternUnits: "userSpaceOnUse" });
    make(pattern, "path", { d: "M0 5L5 0", stroke: "#999", "stroke-width": 0.7 });
    if (!isNarrow()) paint(make(svg, "g", {}), page.always.map(decoded));
    stage = make(svg, "g", {});
  };
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (screen.clientWidth === room || !screen.clientWidth) return;
    if (!isNarrow() && screen.clientWidth >= page.narrow_below) return;
    layOut();
    go(current);
  })).observe(screen);
  const turnPage = () => {
    page = pages[inputs.reduce((number, input, k) => number * controls[k].values.length + Number(input.value), 0)];
    layOut();
    caption.textContent = page.caption;
    slider.max = last = (page.frames?.length ?? 0) - 1;
    bar.style.display = sentence.style.display = last > 0 ? "" : "none";
    jump(page.start);
  };
  const inputs = controls.map(({ name, values, ordered }) => {
    const label = make(chooser, "label", {}, name);
    const input = ordered
      ? make(label, "input", { type: "range", min: 0, max: values.length - 1, value: 0, "aria-label": name })
      : make(label, "select", { "aria-label": name });
    if (!ordered) values.forEach((text, value) => make(input, "option", { value }, text));
    const shown = ordered && make(label, "b", { style: "min-width:3em" }, values[0]);
    input.oninput = () => {
      if (shown) input.ariaValueText = shown.textContent = values[input.value];
      turnPage();
    };
    return input;
  });

  play.onclick = () => {
    if (timer !== null) return pause();
    if (current === last) go(0);
    play.textContent = words.pause;
    timer = setInterval(() => {
      go(current + 1);
      if (current >= last) pause();
    }, last > 30 ? 400 : 1200);
  };
  back.onclick = () => jump(current - 1);
  next.onclick = () => jump(current + 1);
  slider.oninput = () => jump(Number(slider.value));

  turnPage();
  if (!isPlayer) return;

  // JupyterLab moves the focus to the cell after a click, where `x` would cut it. So the player takes the focus back
  // at once, and keeps plain keys to itself. Those with Ctrl, Shift+Enter, Tab and Escape go on to the notebook.
  let clicked = null;
  const leave = () => {
    clicked = null;
    // JupyterLab leaves the focus alone if it is anywhere in the cell, so the cell would never get its keys again.
    if (player.contains(document.activeElement)) player.closest(".jp-Cell")?.focus({ preventScroll: true });
  };
  window.addEventListener("pointerdown", ({ target }) => {
    if (!player.contains(target)) return leave();
    clicked = target.closest("button, input, select") ?? player;
  }, true);
  window.addEventListener("focusin", ({ target }) => {
    if (player.contains(target)) return;
    if (target.contains?.(player)) clicked?.focus({ preventScroll: true });
    else clicked = null;
  }, true);
  window.addEventListener("keydown", (event) => {
    if (!player.contains(event.target) || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === "Escape") return leave();
    if (event.key === "Tab" || (event.key === "Enter" && event.shiftKey)) return void (clicked = null);
    event.stopPropagation();
    if (inputs.includes(event.target) || last < 1) return;
    const target = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: last }[event.key];
    const plays = event.key === " " && event.target.tagName !== "BUTTON";
    if (target === undefined && !plays) return;
    plays ? play.onclick() : jump(target);
    event.preventDefault();
  }, true);
}

async function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
