// The selection state, and the controls and sidebar that are rendered from it.

const COPY_FEEDBACK_MILLISECONDS = 1500;

const isSweep = "suggested" in allItems[0];
const hasReference = report.inputs.length > 1;

// `itemIndices` holds the selected item of each group. The history entry keeps it across Back.
const state = {
  groupIndex: allItems.find((item) => item.isInitial).groupIndex,
  itemIndices: report.groups.map((group) => group.items.find((item) => item.suggested)?.index ?? 0),
  inputIndex: 0,
  metricName: hasReference ? "psnr" : "ssimulacra2",
  background: "checkerboard",
  showsErrors: false,
  sortColumn: 0,
  sortDirection: 1,
};
// A reload can follow a new sweep, to which the stored indices do not apply.
const reportKey = allItems.map((item) => item.title).join() + report.inputs.length;
if (history.state?.reportKey === reportKey) Object.assign(state, history.state.state);

const getCurrentItems = () => report.groups[state.groupIndex].items;
const getCurrentItem = () => getCurrentItems()[state.itemIndices[state.groupIndex]];

function updateState(changes) {
  Object.assign(state, changes);
  renderPage();
  history.replaceState({ reportKey, state }, "");
}

function selectItem({ groupIndex, index }) {
  updateState({ groupIndex, itemIndices: state.itemIndices.with(groupIndex, index) });
}

function stepItem(offset) {
  selectItem(getCurrentItems()[getCurrentItem().index + offset] ?? getCurrentItem());
}

// Rendering

function renderPage() {
  const item = getCurrentItem();
  showItems(report.inputs[state.inputIndex], item);
  renderControls(item);
  renderSummary(item);
  renderDownloads(item);
  renderTable(item);
  getElement("palette").hidden = !item.palette.length;
  getElement("palette").classList.toggle("dense", item.palette.length > 64);
  getElement("palette").replaceChildren(
    ...item.palette.map((hex) => createElement("i", { title: hex, style: `--color: ${hex}` })),
  );
  getElement("chart-section").hidden = allItems.filter((item) => item.bytes).length < 2 && !isSweep;
  drawRateChart(state.metricName, item, selectItem);
  getElement("spectrum-section").hidden = !("energy" in item);
  if ("energy" in item) {
    const singularValue = Number(item.singular_value.toPrecision(3)).toLocaleString("en");
    getElement("spectrum-summary").textContent = `${singularValue} at ${item.title}`;
    getElement("energy-summary").textContent = `${(100 * item.energy).toFixed(2)}%`;
    drawSpectrumCharts(item, selectItem);
  }
}

function renderControls(item) {
  getElement("selection").hidden = allItems.length === 1;
  getElement("series").selectedIndex = state.groupIndex;
  Object.assign(getElement("k"), {
    max: getCurrentItems().length - 1,
    value: item.index,
    ariaValueText: item.title,
  });
  getElement("title").textContent = item.title;
  getElement("metric").value = state.metricName;
  getElement("errors").checked = state.showsErrors;
  if (hasReference) getElement("baseline").selectedIndex = state.inputIndex;
  for (const button of getElement("backgrounds").children) {
    button.ariaPressed = button.value === state.background;
  }
  viewer.dataset.background = state.background;
  viewer.classList.toggle("errors", state.showsErrors);
  const beforeLabel = state.inputIndex ? `reference: ${report.inputs[1].title}` : "original";
  getElement("before-tag").textContent = state.showsErrors
    ? `error vs ${beforeLabel}`
    : beforeLabel;
  getElement("after-tag").textContent = [item.title, item.size].filter(Boolean).join(", ");
}

function renderSummary(item) {
  getElement("size").textContent = item.size ?? item.title;
  getElement("relative-size").textContent = item.file_ratio
    ? `${Number((100 / item.file_ratio).toPrecision(3))}% of the input`
    : "";
  getElement("scores").replaceChildren(
    ...report.metrics.map((metric) => {
      const score = createElement("dd", {}, formatScore(item, metric) + metric.unit);
      return createElement("div", {}, createElement("dt", {}, metric.label), score);
    }),
  );
  const badges = [
    describeQuality(item),
    isLargerThanInput(item) && ["warning", "Larger than the input"],
  ];
  getElement("badges").replaceChildren(
    ...badges.filter(Boolean).map(([style, text]) => createElement("span", { class: style }, text)),
  );
}

// Returns a badge's class and text, or null.
function describeQuality(item) {
  if (report.quality === null) return item.suggested ? ["good", "Suggested: highest PSNR"] : null;
  const quality = `quality ${report.quality}`;
  if (item.meets_quality) {
    return ["good", item.suggested ? `Suggested for ${quality}` : `Reaches ${quality}`];
  }
  return [
    "warning",
    item.suggested ? `Best, but falls short of ${report.quality}` : `Below ${quality}`,
  ];
}

function renderDownloads(item) {
  const isMissing = sides.after.status === "missing";
  const links = item.downloads.map((path, index) => {
    const { name, url, size } = item.files[path];
    const label = index ? "Viewable picture:" : "Download";
    if (isMissing) return createElement("a", {}, `${name} (${size}) is not beside this page`);
    // Browsers open a linked local file instead of saving it, which must not replace this page.
    const attributes = { href: url, download: name, target: item.preview && "_blank" };
    return createElement("a", attributes, `${label} ${name} (${size})`);
  });
  getElement("downloads").replaceChildren(...links);
  getElement("file").hidden = !links.length;
  getElement("svdz-note").hidden = !item.downloads[0]?.endsWith(".svdz");
  getElement("command-row").hidden = !item.command;
  getElement("command").textContent = item.command;
}

async function copyCommand() {
  // The Clipboard API is absent on pages served over plain HTTP, and can be denied.
  try {
    await navigator.clipboard.writeText(getCurrentItem().command);
  } catch {
    getSelection().selectAllChildren(getElement("command"));
    if (!document.execCommand("copy")) return;
  }
  getElement("copy").textContent = "Copied";
  setTimeout(() => (getElement("copy").textContent = "Copy"), COPY_FEEDBACK_MILLISECONDS);
}

// Start-up

document.body.classList.toggle("pair", !isSweep && allItems.length === 1);
getElement("results-section").hidden = allItems.length === 1;
getElement("results-note").textContent = [
  isSweep && "★ suggested for its method",
  allItems.some(isLargerThanInput) && "▲ larger than the input",
]
  .filter(Boolean)
  .join(", ");
if (isSweep) getElement("legend").append(...createLegendEntries());
getElement("metric").append(...report.metrics.map(({ name, label }) => new Option(label, name)));

getElement("k").oninput = ({ target }) => selectItem(getCurrentItems()[target.value]);
getElement("series").onchange = ({ target }) => updateState({ groupIndex: target.selectedIndex });
getElement("metric").onchange = ({ target }) => updateState({ metricName: target.value });
getElement("errors").onchange = ({ target }) => updateState({ showsErrors: target.checked });
if (hasReference) {
  getElement("baseline").onchange = ({ target }) =>
    updateState({ inputIndex: target.selectedIndex });
}
for (const button of getElement("backgrounds").children) {
  button.onclick = () => updateState({ background: button.value });
}
getElement("copy").onclick = copyCommand;
bindKeys(document, { "[": () => stepItem(-1), "]": () => stepItem(1) });
viewer.addEventListener("sideload", () => renderDownloads(getCurrentItem()));
// A browser can reset or restore form controls when it returns to the page.
window.addEventListener("pageshow", () => renderControls(getCurrentItem()));
renderPage();
