// In a notebook a picture is three outputs: the still, its caption and this script. A viewer that strips scripts, or
// nearly all HTML, is left with the first two. `element` is this output's own place.
function withStill(element, caption, css, use) {
  if (!document.getElementById("gpucourse-style")) {
    document.head.append(Object.assign(document.createElement("style"), { id: "gpucourse-style", textContent: css }));
  }
  // An output that is far from the screen may not be in the page yet.
  const watcher = new ResizeObserver(() => {
    const before = (node) => node.compareDocumentPosition(element) === Node.DOCUMENT_POSITION_FOLLOWING;
    const [image, text] = [...document.querySelectorAll("img, .gpucourse-caption")].filter(before).slice(-2);
    if (image?.tagName !== "IMG" || text?.textContent !== caption) return;
    watcher.disconnect();
    use(image, text);
  });
  watcher.observe(element);
}

// A chart has a second still, for where the first would shrink until its text is unreadable.
function fitChart(image, { alt, png, narrowWidth, minScale }) {
  Object.assign(image, { alt, className: "gpucourse-art" });
  if (!png) return;
  const wide = { src: image.src, width: Number(image.getAttribute("width")) };
  const narrow = { src: `data:image/png;base64,${png}`, width: narrowWidth };
  new ResizeObserver(([{ contentRect }]) => requestAnimationFrame(() => {
    const chosen = contentRect.width < minScale * wide.width ? narrow : wide;
    if (contentRect.width && image.src !== chosen.src) Object.assign(image, chosen);
  })).observe(image.parentElement);
}
