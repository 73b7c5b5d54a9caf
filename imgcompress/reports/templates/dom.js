// The page's data, and helpers for the other scripts. All scripts share one module scope.

const getElement = (id) => document.getElementById(id);
const clamp = (value, min, max) => Math.min(Math.max(value, min), max);
const report = JSON.parse(getElement("report").textContent);
const allItems = report.groups.flatMap((group, groupIndex) =>
  group.items.map((item, index) => Object.assign(item, { groupIndex, index })),
);

const isLargerThanInput = (item) => item.file_ratio !== null && item.file_ratio < 1;
// A null score is the infinite PSNR of an exact result.
const formatScore = (item, metric) => item[metric.name]?.toFixed(metric.digits) ?? "∞";

// Strings among `children` become text nodes. Attributes whose value is null are omitted.
function populateElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

function createElement(name, attributes, ...children) {
  return populateElement(document.createElement(name), attributes, children);
}

function createSvgElement(name, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  return populateElement(element, attributes, children);
}
