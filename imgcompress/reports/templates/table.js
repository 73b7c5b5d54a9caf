// The sortable table of all results.

const columns = [
  { label: "Result", getKey: (item) => item.groupIndex * allItems.length + item.index },
  { label: "Size", getKey: (item) => item.bytes ?? 0 },
  ...report.metrics.map(({ name, label }) => ({
    label,
    getKey: (item) => item[name] ?? Number.MAX_VALUE,
  })),
];

function createHeaderCell({ label }, sortColumn) {
  const button = createElement("button", {}, label);
  button.onclick = () =>
    updateState({
      sortColumn,
      sortDirection: sortColumn === state.sortColumn ? -state.sortDirection : 1,
    });
  return createElement("th", { scope: "col" }, button);
}

function createRow(item) {
  const title = item.suggested ? `${item.title} ★` : item.title;
  const size = isLargerThanInput(item) ? `▲ ${item.size}` : (item.size ?? "");
  const row = createElement(
    "tr",
    {},
    createElement("td", {}, createElement("button", {}, title)),
    createElement("td", { class: isLargerThanInput(item) ? "warning" : null }, size),
    ...report.metrics.map((metric) => {
      const isGood = metric.name === "ssimulacra2" && item.meets_quality;
      return createElement("td", { class: isGood ? "good" : null }, formatScore(item, metric));
    }),
  );
  row.onclick = () => {
    selectItem(item);
    // On a narrow screen the table is far below the viewer.
    viewer.scrollIntoView({ block: "nearest", behavior: "smooth" });
  };
  return row;
}

const table = getElement("results");
const rows = new Map(allItems.map((item) => [item, createRow(item)]));

function renderTable(currentItem) {
  const { getKey } = columns[state.sortColumn];
  const sortedRows = allItems
    .toSorted((a, b) => state.sortDirection * (getKey(a) - getKey(b)))
    .map((item) => rows.get(item));
  // Moving a row drops its keyboard focus, so rows move only if the order has changed.
  const [body] = table.tBodies;
  if (sortedRows.some((row, index) => row !== body.rows[index]))
    body.replaceChildren(...sortedRows);
  for (const [item, row] of rows) row.ariaCurrent = item === currentItem;
  for (const cell of table.tHead.rows[0].cells) {
    const order = state.sortDirection > 0 ? "ascending" : "descending";
    cell.ariaSort = cell.cellIndex === state.sortColumn ? order : null;
  }
}

table.tHead.rows[0].append(...columns.map(createHeaderCell));
