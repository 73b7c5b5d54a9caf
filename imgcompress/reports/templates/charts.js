// The SVG charts: size against quality, and the spectrum.

// Okabe and Ito's palette, as in the plots.
const SERIES_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];
const CODEC_COLORS = ["#8a8f99", "#b08900", "#8e6bd6", "#2aa198"];
const CHART_WIDTH = 388;
const CHART_MARGINS = { left: 42, right: 16, top: 12, bottom: 22 };
const MAX_TICK_COUNT = 5;

const getSeriesColor = (index) => SERIES_COLORS[index % SERIES_COLORS.length];
const formatNumber = (value) => String(Number(value.toPrecision(6)));

function formatWithPrefix(value, separator = "") {
  const exponent = clamp(Math.floor(Math.log10(value) / 3 + 1e-9), 0, 2);
  return formatNumber(value / 1000 ** exponent) + separator + ["", "k", "M"][exponent];
}

function listLinearTicks(min, max) {
  const minStep = (max - min) / MAX_TICK_COUNT;
  const power = 10 ** Math.floor(Math.log10(minStep));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= minStep);
  const first = Math.ceil(min / step);
  return Array.from({ length: Math.floor(max / step) - first + 1 }, (_, i) => (first + i) * step);
}

function listLogTicks(min, max) {
  if (max < 5 * min) return listLinearTicks(min, max);
  const powers = Array.from({ length: 13 }, (_, index) => 10 ** (index - 2));
  const candidates = [[1, 2, 5], [1, 3], [1]].map((factors) =>
    powers
      .flatMap((power) => factors.map((factor) => factor * power))
      .filter((tick) => tick >= min && tick <= max),
  );
  return candidates.find((ticks) => ticks.length <= MAX_TICK_COUNT + 1) ?? candidates.at(-1);
}

const SCALE_TYPES = {
  linear: { forward: Number, inverse: Number, listTicks: listLinearTicks },
  log: { forward: Math.log, inverse: Math.exp, listTicks: listLogTicks },
  // Negative SSIMULACRA2 scores are all very poor, so they get a fifth of the space.
  ssimulacra2: {
    forward: (score) => Math.max(score, score / 5),
    inverse: (position) => Math.min(position, position * 5),
    listTicks: (min, max) =>
      min < -50 && max > 30
        ? [-100, 0, 25, 50, 75, 100].filter((tick) => tick >= min && tick <= max)
        : listLinearTicks(min, max),
  },
};

// Maps `values` to start..end with a margin. null (an infinite PSNR) maps to `end`.
function createScale({ values, type = "linear" }, start, end) {
  const { forward, inverse, listTicks } = SCALE_TYPES[type];
  const finiteValues = values.filter((value) => value !== null).map(forward);
  if (!finiteValues.length) return { project: () => end, ticks: [] };
  const [low, high] = [Math.min(...finiteValues), Math.max(...finiteValues)];
  const margin = 0.05 * (high - low) || 0.5;
  const [min, max] = [low - margin, high + margin];
  return {
    project: (value) =>
      value === null ? end : start + ((end - start) * (forward(value) - min)) / (max - min),
    ticks: listTicks(inverse(min), inverse(max)),
  };
}

// Clears `svg` and draws its axes. Each axis is { values, type, format }.
function createChart(svg, height, xAxis, yAxis) {
  const { left, top } = CHART_MARGINS;
  const [right, bottom] = [CHART_WIDTH - CHART_MARGINS.right, height - CHART_MARGINS.bottom];
  const [xScale, yScale] = [createScale(xAxis, left, right), createScale(yAxis, bottom, top)];
  const project = ([x, y]) => [xScale.project(x), yScale.project(y)];
  const addShape = (...parameters) => svg.appendChild(createSvgElement(...parameters));
  const addText = (x, y, anchor, text) => addShape("text", { x, y, "text-anchor": anchor }, text);
  const addVerticalLine = (x, style) =>
    addShape("line", { class: style, x1: x, x2: x, y1: top, y2: bottom });
  const addHorizontalLine = (y, style) =>
    addShape("line", { class: style, x1: left, x2: right, y1: y, y2: y });

  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${CHART_WIDTH} ${height}`);
  for (const tick of xScale.ticks.filter(Number.isInteger)) {
    addVerticalLine(xScale.project(tick), "gridline");
    addText(xScale.project(tick), bottom + 15, "middle", xAxis.format(tick));
  }
  for (const tick of yScale.ticks) {
    addHorizontalLine(yScale.project(tick), "gridline");
    addText(left - 6, yScale.project(tick) + 4, "end", yAxis.format(tick));
  }
  return {
    addCurve: (points, color, style = "curve") =>
      addShape("polyline", { class: style, color, points: points.map(project).join(" ") }),
    addMarker(point, style, radius, color = null, label = "") {
      const [cx, cy] = project(point);
      const title = createSvgElement("title", {}, label);
      addShape("circle", { class: style, color, cx, cy, r: radius }, title);
    },
    addVerticalGuide(x, label) {
      addVerticalLine(xScale.project(x), "guide");
      const isNearLeft = xScale.project(x) < left + 60;
      addText(
        xScale.project(x) + (isNearLeft ? 4 : -4),
        bottom - 5,
        isNearLeft ? "start" : "end",
        label,
      );
    },
    addHorizontalGuide(y, label) {
      addHorizontalLine(yScale.project(y), "guide");
      addText(left + 3, yScale.project(y) - 4, "start", label);
    },
    // A click passes the nearest of `items` to `onSelect`.
    enableSelection(items, getPoint, onSelect) {
      svg.onclick = ({ clientX, clientY }) => {
        const click = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
        const distances = items
          .map(getPoint)
          .map(project)
          .map(([x, y]) => Math.hypot(x - click.x, y - click.y));
        onSelect(items[distances.indexOf(Math.min(...distances))]);
      };
    },
  };
}

function drawRateChart(metricName, currentItem, onSelect) {
  const getPoint = (item) => [item.bytes, item[metricName]];
  const items = allItems.filter((item) => item.bytes);
  const plottedItems = [...items, ...report.codecs.flatMap((codec) => codec.items)];
  const quality = metricName === "ssimulacra2" ? report.quality : null;
  const chart = createChart(
    getElement("chart"),
    250,
    {
      values: [...plottedItems.map((item) => item.bytes), report.inputBytes],
      type: "log",
      format: (bytes) => `${formatWithPrefix(bytes, " ")}B`,
    },
    {
      values: [...plottedItems.map((item) => item[metricName]), quality],
      type: metricName === "ssimulacra2" ? metricName : "linear",
      format: formatNumber,
    },
  );
  if (quality !== null) chart.addHorizontalGuide(quality, `quality ${quality}`);
  if (report.inputBytes) chart.addVerticalGuide(report.inputBytes, "input file");
  report.codecs.forEach((codec, index) =>
    chart.addCurve(codec.items.map(getPoint), CODEC_COLORS[index], "curve codec"),
  );
  report.groups.forEach((group, index) => {
    // The images of a comparison have no K, and do not form a curve.
    if (group.items[0].k) chart.addCurve(group.items.map(getPoint), getSeriesColor(index));
  });
  for (const item of items) {
    const color = getSeriesColor(item.groupIndex);
    chart.addMarker(getPoint(item), "point", 3, color, `${item.title}: ${item.size}`);
    if (item.suggested) chart.addMarker(getPoint(item), "ring", 8, color, "suggested");
  }
  if (currentItem.bytes) chart.addMarker(getPoint(currentItem), "current", 5.5);
  chart.enableSelection(items, getPoint, onSelect);
}

function createLegendEntries() {
  const createEntry = (name, color, style) =>
    createElement("span", {}, createElement("i", { class: style, style: `color: ${color}` }), name);
  return [
    ...report.groups.map((group, index) => createEntry(group.name, getSeriesColor(index), null)),
    ...report.codecs.map((codec, index) => createEntry(codec.name, CODEC_COLORS[index], "codec")),
    createElement("span", {}, "◯ suggested"),
  ];
}

function drawSpectrumCharts(currentItem, onSelect) {
  const { values, energy } = report.spectrum;
  const xAxis = { values: [1, values.length], format: formatNumber };
  const yAxes = {
    // Smaller singular values are rounding noise, which would stretch the logarithmic axis.
    spectrum: {
      values: values.map((v) => Math.max(v, 0.1)),
      type: "log",
      format: formatWithPrefix,
    },
    energy: { values: energy.map((v) => 100 * v), format: (value) => `${formatNumber(value)}%` },
  };
  for (const [id, yAxis] of Object.entries(yAxes)) {
    const chart = createChart(getElement(id), 120, xAxis, yAxis);
    const getPoint = (item) => [item.k, yAxis.values[item.k - 1]];
    const points = yAxis.values.map((value, index) => [index + 1, value]);
    chart.addCurve(points, getSeriesColor(currentItem.groupIndex));
    chart.addMarker(getPoint(currentItem), "current", 5.5);
    chart.enableSelection(report.groups[currentItem.groupIndex].items, getPoint, onSelect);
  }
}
