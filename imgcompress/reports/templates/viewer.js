// The before/after viewer: image loading, zoom, pan and the split.

const ZOOM_STEPS = [1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 3, 4, 8, 16, 32];
const PAN_STEP = 40;
const SPLIT_STEP = 5;

const viewer = getElement("viewer");
// (x, y) is the image point at the center of the viewer. `split` is a percentage of its width.
const view = { scale: 1, x: 0, y: 0, isFitted: true, split: 50 };

// Images

// For each side: its item, and whether the exact file is "loading", "loaded" or "missing".
const sides = { before: {}, after: {} };
let animationRestartCount = 0;

function showItems(before, after) {
  // A new fragment makes the browser restart an animation, which synchronizes the two sides.
  const fragment = report.isAnimated ? `#${animationRestartCount++}` : "";
  for (const [name, item] of Object.entries({ before, after })) {
    const url = item.files[item.view].url + fragment;
    if (sides[name].url !== url) loadSide(name, item, url);
  }
}

function loadSide(name, item, url) {
  const side = (sides[name] = { item, url, status: "loading" });
  const container = getElement(name).firstElementChild;
  const showPreview = () => {
    const attributes = { src: item.preview, alt: item.title, class: "preview", decoding: "sync" };
    container.replaceChildren(createElement("img", attributes));
  };
  const image = createElement("img", { alt: item.title, decoding: "sync" });
  image.onload = image.onerror = () => {
    if (sides[name] !== side) return;
    side.status = image.naturalWidth === report.width ? "loaded" : "missing";
    if (side.status === "loaded") container.replaceChildren(image);
    else if (item.preview) showPreview();
    updateNotice();
    viewer.dispatchEvent(new Event("sideload"));
  };
  // When zoomed in, the previous image stays until this one has loaded, with no blurred frame.
  if (!item.preview) container.replaceChildren(image);
  else if (view.isFitted) showPreview();
  image.src = url;
  updateNotice();
}

function updateNotice() {
  const missingSide = Object.values(sides).find((side) => side.status === "missing");
  const isLoading = Object.values(sides).some((side) => side.status === "loading");
  let text = "";
  if (missingSide) {
    text = `Scaled preview, not true pixels: ${missingSide.item.view} is not beside this page.`;
  } else if (isLoading && report.inputs[0].preview && !view.isFitted) {
    text = "Loading true pixels…";
  }
  getElement("notice").textContent = text;
  getElement("notice").hidden = !text;
  viewer.ariaBusy = isLoading;
}

// Zoom and pan

function getFitScale() {
  return Math.min(viewer.clientWidth / report.width, viewer.clientHeight / report.height);
}

// Centers an axis that fits the viewer, and otherwise keeps the image's edges outside it.
function clampCenter(center, imageLength, viewerLength) {
  const margin = Math.min(viewerLength / view.scale, imageLength) / 2;
  return clamp(center, margin, imageLength - margin);
}

function setView(scale, x, y) {
  const fitScale = getFitScale();
  view.scale = clamp(scale, Math.min(fitScale, 1), Math.max(fitScale, ZOOM_STEPS.at(-1)));
  view.isFitted = view.scale === fitScale;
  view.x = clampCenter(x, report.width, viewer.clientWidth);
  view.y = clampCenter(y, report.height, viewer.clientHeight);
  for (const { style } of viewer.querySelectorAll(".picture")) {
    style.width = `${report.width * view.scale}px`;
    style.height = `${report.height * view.scale}px`;
    style.left = `${Math.round(viewer.clientWidth / 2 - view.x * view.scale)}px`;
    style.top = `${Math.round(viewer.clientHeight / 2 - view.y * view.scale)}px`;
  }
  viewer.classList.toggle("zoomed", view.scale > fitScale);
  // Nearest-neighbor scaling by a small fractional factor would add a moiré pattern.
  viewer.classList.toggle("pixelated", view.scale === 1 || view.scale >= 2);
  getElement("zoom").textContent = `${Math.round(view.scale * 100)}%`;
  getElement("fit").ariaPressed = view.isFitted;
  getElement("actual").ariaPressed = view.scale === 1;
}

// The image point under `anchor` (in client coordinates; by default the center) does not move.
function zoomTo(scale, anchor) {
  const { left, top, width, height } = viewer.getBoundingClientRect();
  const dx = anchor ? anchor.clientX - left - width / 2 : 0;
  const dy = anchor ? anchor.clientY - top - height / 2 : 0;
  const previous = { ...view };
  setView(scale, view.x, view.y);
  const shift = 1 / previous.scale - 1 / view.scale;
  setView(view.scale, previous.x + dx * shift, previous.y + dy * shift);
}

function stepZoom(direction) {
  const steps = [...ZOOM_STEPS, getFitScale()].sort((a, b) => direction * (a - b));
  zoomTo(steps.find((step) => direction * (step - view.scale) > 0) ?? view.scale);
}

const panView = (dx, dy) => setView(view.scale, view.x + dx / view.scale, view.y + dy / view.scale);
const fitView = () => zoomTo(getFitScale());
const isZoomedIn = () => view.scale > getFitScale();

function setSplit(percentage) {
  view.split = clamp(percentage, 0, 100);
  viewer.style.setProperty("--split", `${view.split}%`);
  getElement("split").ariaValueNow = Math.round(view.split);
}

// Input

// The last event of each pointer that is down.
const activePointers = new Map();
let isDraggingSplit = false;

function measurePinch() {
  const [a, b] = activePointers.values();
  return {
    distance: Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1,
    clientX: (a.clientX + b.clientX) / 2,
    clientY: (a.clientY + b.clientY) / 2,
  };
}

viewer.onpointerdown = (event) => {
  if (event.button !== 0) return;
  viewer.setPointerCapture(event.pointerId);
  activePointers.set(event.pointerId, event);
  isDraggingSplit = event.isPrimary && (event.target.id === "split" || !isZoomedIn());
};

viewer.onpointermove = (event) => {
  const previous = activePointers.get(event.pointerId);
  if (!previous) return;
  const previousPinch = activePointers.size > 1 && measurePinch();
  activePointers.set(event.pointerId, event);
  const [dx, dy] = [event.clientX - previous.clientX, event.clientY - previous.clientY];
  if (previousPinch) {
    const pinch = measurePinch();
    zoomTo((view.scale * pinch.distance) / previousPinch.distance, previousPinch);
    panView(previousPinch.clientX - pinch.clientX, previousPinch.clientY - pinch.clientY);
  } else if (!isDraggingSplit) {
    panView(-dx, -dy);
  } else if (event.pointerType !== "touch" || Math.abs(dx) > Math.abs(dy)) {
    // A vertical swipe is the start of a scroll, which must not move the split.
    setSplit((100 * (event.clientX - viewer.getBoundingClientRect().left)) / viewer.clientWidth);
  }
};

viewer.onpointerup = viewer.onpointercancel = (event) => activePointers.delete(event.pointerId);

viewer.ondblclick = (event) => {
  if (isZoomedIn()) fitView();
  else zoomTo(ZOOM_STEPS.find((step) => step >= Math.max(1, 2 * view.scale)) ?? view.scale, event);
};

viewer.onwheel = (event) => {
  // At Fit the wheel scrolls the page. A touchpad's pinch arrives as a wheel event with ctrlKey.
  const scrollsPage = !isZoomedIn() && (event.deltaY > 0 || window.scrollY > 0);
  if (scrollsPage && !event.ctrlKey) return;
  event.preventDefault();
  zoomTo(view.scale * 2 ** (-event.deltaY / (event.ctrlKey ? 100 : 300)), event);
};

function bindKeys(target, actions) {
  target.addEventListener("keydown", (event) => {
    // AltGr, which types brackets on many keyboard layouts, also sets ctrlKey and altKey.
    const isShortcut = event.metaKey || event.ctrlKey !== event.altKey;
    if (isShortcut || event.defaultPrevented || !Object.hasOwn(actions, event.key)) return;
    const isArrowOnControl = event.key.startsWith("Arrow") && event.target.matches("input, select");
    if (isArrowOnControl || actions[event.key]() === false) return;
    event.preventDefault();
  });
}

bindKeys(getElement("split"), {
  ArrowLeft: () => setSplit(view.split - SPLIT_STEP),
  ArrowRight: () => setSplit(view.split + SPLIT_STEP),
  Home: () => setSplit(0),
  End: () => setSplit(100),
});
// At Fit, the arrow keys return false and keep their default action.
bindKeys(document, {
  ArrowLeft: () => isZoomedIn() && panView(-PAN_STEP, 0),
  ArrowRight: () => isZoomedIn() && panView(PAN_STEP, 0),
  ArrowUp: () => isZoomedIn() && panView(0, -PAN_STEP),
  ArrowDown: () => isZoomedIn() && panView(0, PAN_STEP),
  "+": () => stepZoom(1),
  "=": () => stepZoom(1),
  "-": () => stepZoom(-1),
  0: fitView,
  1: () => zoomTo(1),
  f: () => setSplit(view.split ? 0 : 100),
  F: () => setSplit(view.split ? 0 : 100),
});
getElement("zoom-in").onclick = () => stepZoom(1);
getElement("zoom-out").onclick = () => stepZoom(-1);
getElement("fit").onclick = fitView;
getElement("actual").onclick = () => zoomTo(1);

viewer.style.setProperty("--aspect-ratio", report.width / report.height);
new ResizeObserver(() => (view.isFitted ? fitView() : panView(0, 0))).observe(viewer);
setSplit(view.split);
fitView();
