"use strict";
// Every text from the report goes in as a text node, never as markup.
const report = JSON.parse(document.getElementById("data").textContent);
const rows = report.rows;
rows.forEach((row, position) => { row.position = position; });
const PAGE_ROWS = 200;
const view = { sort: "position", direction: 1, page: 0, chosen: null };
const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const picture = (width, height, title, parts) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title }, ...parts);
const box = (kind, x, y, width, height, tip, more = {}) => svg(
  "rect", { class: kind, x, y, width, height, ...more }, ...(tip ? [svg("title", {}, tip)] : []));

const countText = (count) => count.toLocaleString("en-US");
const percentText = (share) => `${Number((100 * share).toPrecision(2))}%`;
function numberText(value) {
  if (value >= 1e308) return "inf";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e5)) return value.toExponential(1);
  return String(Number(value.toPrecision(size > 0.99 && size < 1 ? 6 : 3)));
}

// The table.

const COLUMNS = [
  { key: "position", title: "#", text: (position) => String(position + 1), isNumber: true },
  { key: "verdict", title: "Result" },
  { key: "name", title: "Tensor" },
  { key: "shape", title: "Shape" },
  { key: "mismatchCount", title: "Mismatches", text: countText, isNumber: true },
  { key: "maxAbs", title: "maxAbs", text: numberText, isNumber: true },
  { key: "relativeL2", title: "relativeL2", text: numberText, isNumber: true },
  { key: "cosine", title: "cosine", text: numberText, isNumber: true },
  { key: "notes", title: "Notes" },
  // Under a baseline or gates, a column of zeros beside FAIL would only puzzle.
].filter(({ key }) => key !== "mismatchCount" || rows.some((row) => row.mismatchCount > 0));
const collator = new Intl.Collator("en", { numeric: true });

function listedRows() {
  const wanted = byId("filter").value.toLowerCase(), onlyFailures = byId("failures").checked;
  const listed = rows.filter((row) =>
    row.name.toLowerCase().includes(wanted) && !(onlyFailures && row.verdict === "PASS"));
  return listed.sort((one, other) => {
    const a = one[view.sort], b = other[view.sort];
    if (a == null || b == null) return (a == null) - (b == null);
    return view.direction * (typeof a === "number" ? a - b : collator.compare(a, b));
  });
}

function tableRow(row) {
  const cells = COLUMNS.map(({ key, text = String, isNumber }) => {
    const shown = row[key] == null ? "" : text(row[key]);
    const kind = isNumber ? "number" : key === "verdict" ? row.verdict : "";
    return html("td", { class: kind, title: shown }, shown);
  });
  const line = html("tr", { tabindex: 0, class: row === view.chosen ? "chosen" : "" }, ...cells);
  line.onclick = () => {
    document.querySelector("tr.chosen")?.classList.remove("chosen");
    line.classList.add("chosen");
    choose(row);
  };
  line.onkeydown = (event) => { if (event.key === "Enter") line.click(); };
  return line;
}

function drawTable() {
  const listed = listedRows(), first = view.page * PAGE_ROWS;
  const shown = listed.slice(first, first + PAGE_ROWS);
  document.querySelector("tbody").replaceChildren(...shown.map(tableRow));
  const [from, to, all] = [first + 1, first + shown.length, listed.length].map(countText);
  byId("range").textContent = shown.length > 0 ? `${from} to ${to} of ${all}` : "No tensor matches";
  byId("previous").disabled = view.page === 0;
  byId("next").disabled = first + PAGE_ROWS >= listed.length;
  byId("previous").hidden = byId("next").hidden = listed.length <= PAGE_ROWS;
  document.querySelectorAll("th").forEach((head, i) => head.setAttribute("aria-sort",
    COLUMNS[i].key !== view.sort ? "none" : view.direction > 0 ? "ascending" : "descending"));
  byId("scroller").scrollTop = 0;
}

function turnTo(page) {
  view.page = page;
  drawTable();
}

function heading({ key, title, isNumber }) {
  const button = html("button", {}, title);
  // The worst come first.
  const usual = isNumber && key !== "position" && key !== "cosine" ? -1 : 1;
  button.onclick = () => {
    view.direction = view.sort === key ? -view.direction : usual;
    view.sort = key;
    turnTo(0);
  };
  return html("th", { class: isNumber ? "number" : "" }, button);
}

// The chart of error by layer.

const CHART = { width: 760, height: 170, left: 48, right: 750, top: 10, bottom: 135, zero: 148 };
const chartX = (position) =>
  CHART.left + (position + 0.5) / rows.length * (CHART.right - CHART.left);

function drawChart() {
  const powers = rows.flatMap((row) => [row.relativeL2, row.baselineRelativeL2])
    .filter((error) => error > 0 && error < 1e308).map(Math.log10);
  const low = Math.floor(powers.reduce((a, b) => Math.min(a, b), powers[0] ?? -1));
  const high = Math.ceil(powers.reduce((a, b) => Math.max(a, b), low + 1));
  const y = (error) => error === 0 ? CHART.zero : Math.max(CHART.top,
    CHART.bottom - (Math.log10(error) - low) / (high - low) * (CHART.bottom - CHART.top));
  const parts = [];
  const ticks = [0];
  for (let power = high; power >= low; power -= Math.ceil((high - low) / 6)) ticks.push(power);
  ticks.forEach((power, i) => {
    const at = i === 0 ? CHART.zero : y(10 ** power);
    parts.push(svg("path", { class: "grid", d: `M${CHART.left} ${at}H${CHART.right}` }),
      label(CHART.left - 6, at + 4, i === 0 ? "0" : power === 0 ? "1" : `1e${power}`, "end"));
  });
  const baseline = rows.filter((row) => row.baselineRelativeL2 > 0)
    .map((row) => `${chartX(row.position)},${y(row.baselineRelativeL2)}`);
  parts.push(svg("polyline", { class: "trace grey", points: baseline.join(" ") }));
  for (const verdict of ["PASS", "FAIL", "ERROR"]) {
    // A failure with no figure, such as one that is all NaN, goes at the top.
    const dots = rows.filter((row) => row.verdict === verdict)
      .map((row) => [row.position, row.relativeL2 ?? (verdict === "PASS" ? 0 : Infinity)])
      .map(([position, error]) => `M${chartX(position)} ${y(error)}h0`);
    const size = rows.length > 300 && dots.length > 100 ? 2.5 : 6;
    parts.push(svg("path", { class: `dots ${verdict}`, "stroke-width": size, d: dots.join("") }));
  }
  parts.push(svg("path", { id: "marker", class: "marker" }),
    label(CHART.left, CHART.height - 4, "first tensor", "start"),
    label(CHART.right, CHART.height - 4, "last", "end"), svg("title", { id: "tip" }));
  const chart = picture(CHART.width, CHART.height, "relativeL2 of each tensor, in order", parts);
  const rowAt = (event) => {
    const { left, width } = chart.getBoundingClientRect();
    const x = (event.clientX - left) / width * CHART.width;
    const distance = (row) => Math.abs(chartX(row.position) - x);
    const near = rows.filter((row) => row.verdict !== "PASS" && distance(row) < 3);
    return (near.length > 0 ? near : rows).reduce((a, b) => distance(b) < distance(a) ? b : a);
  };
  chart.onclick = (event) => reveal(rowAt(event));
  chart.onmousemove = (event) => { byId("tip").textContent = rowAt(event).name; };
  byId("chart").append(chart);
  byId("legend").append("relativeL2: ", html("span", { class: "PASS" }, "\u25cf passed "),
    html("span", { class: "FAIL" }, "\u25cf failed "),
    baseline.length > 0 ? "\u2014 baseline" : "");
  byId("layers").hidden = rows.length < 2;
}

// One tensor.

function heatMap(map, width) {
  const height = Math.ceil(map.digits.length / map.width);
  const left = 44, across = width - left - 2, down = Math.min(150, 30 * height);
  const parts = [box("ground", left, 1, across, down)];
  [...map.digits].forEach((digit, cell) => {
    const level = parseInt(digit, 36) / 35;
    if (level === 0) return;
    const row = Math.floor(cell / map.width) * map.cellRows;
    const column = cell % map.width * map.cellColumns;
    const rowEnd = Math.min(row + map.cellRows, map.rows);
    const columnEnd = Math.min(column + map.cellColumns, map.columns);
    parts.push(box("cell", left + column / map.columns * across, 1 + row / map.rows * down,
      (columnEnd - column) / map.columns * across, (rowEnd - row) / map.rows * down,
      `rows ${row}:${rowEnd}, columns ${column}:${columnEnd}: `
        + `up to ${percentText(level * map.top)}`,
      { opacity: 0.12 + 0.88 * level, "shape-rendering": "crispEdges" }));
  });
  parts.push(label(left - 4, 11, "row 0", "end"), label(left, down + 15, "column 0", "start"),
    label(width - 2, down + 15, String(map.columns - 1), "end"));
  if (map.rows > 1) parts.push(label(left - 4, down, numberText(map.rows - 1), "end"));
  return html("div", {}, html("h3", {}, map.title), picture(width, down + 18, map.title, parts),
    html("p", { class: "faint" }, `Full colour is ${percentText(map.top)} of a cell.`));
}

function histogram({ bins, unit }) {
  // Each power of two has a slot, used or not. The last bin has no limit.
  const slotOf = (limit) => limit === null ? 62 : limit === 0 ? 0 : Math.log2(limit) + 2;
  const first = slotOf(bins[0][0]), slots = Math.min(slotOf(bins.at(-1)[0]) - first + 1, 63);
  const limitText = (slot) => slot === 0 ? "0" : slot === 62 ? "more"
    : slot < 13 ? String(2 ** (slot - 2)) : `2^${slot - 2}`;
  const most = Math.log10(1 + Math.max(...bins.map(([, count]) => count)));
  const step = Math.min(440 / slots, 60);
  const parts = [label(40, 14, numberText(10 ** most - 1), "end")];
  for (const [limit, count] of bins) {
    const height = Math.log10(1 + count) / most * 70;
    parts.push(box("bar", 46 + (slotOf(limit) - first) * step, 76 - height, step * 0.85, height,
      `${countText(count)} with an error of up to ${limitText(slotOf(limit))} ${unit}`));
  }
  for (let slot = 0; slot < slots; slot += Math.ceil(36 / step)) {
    parts.push(label(46 + (slot + 0.42) * step, 90, limitText(first + slot)));
  }
  return [html("h3", {}, `Errors in ${unit} `, html("small", {}, "elements, on a log scale")),
    picture(500, 94, `Histogram of the errors in ${unit}`, parts)];
}

function axisBars({ axis, size, digits }) {
  const step = 400 / digits.length;
  const bars = [...digits].map((digit, bin) => {
    const height = parseInt(digit, 36) / 35 * 18;
    return box("cell", 46 + bin * step, 20 - height, step * 0.9, height);
  });
  return picture(500, 24, `Mismatches along axis ${axis}`, [box("ground", 46, 1, 400, 19), ...bars,
    label(40, 15, `axis ${axis}`, "end"), label(450, 15, String(size), "start")]);
}

function diagnosisParts(diagnosis) {
  const { findings, maps, bins, axes, passing, omitted } = diagnosis, parts = [];
  if (findings.length > 0) {
    parts.push(html("ol", { class: "findings" }, ...findings.map((text) => html("li", {}, text))));
  } else if (!omitted) {
    parts.push(html("p", {}, "The errors fit no known pattern."));
  }
  if (omitted) parts.push(html("p", {}, `Left out: ${omitted}`));
  if (passing) parts.push(html("p", {}, `It would pass with ${passing}.`));
  parts.push(html("div", { class: "maps" }, ...maps.map((map) => heatMap(map, 500 / maps.length))));
  if (bins.length > 0) parts.push(...histogram(diagnosis));
  if (axes.length > 0) parts.push(html("h3", {}, "Mismatches along each axis"));
  return [...parts, ...axes.map(axisBars)];
}

function choose(row) {
  view.chosen = row;
  const facts = [`${row.type} ${row.shape}`, row.notes].filter(Boolean).join("; ");
  const parts = [html("h2", {}, html("span", { class: row.verdict }, row.verdict), " ", row.name),
    html("p", { class: "faint" }, facts)];
  if (row.text === undefined) {
    parts.push(html("p", {}, "Only the worst tensors have their details on this page. "
      + "For this one's, see the JSON report or compare it alone with --include."));
  } else if (row.diagnosis) {
    parts.push(...diagnosisParts(row.diagnosis));
  } else if (row.verdict === "FAIL" && row.elementCount > 0) {
    parts.push(html("p", {}, "Compare with --explain to see where and why it failed."));
  }
  if (row.text !== undefined) {
    parts.push(html("details", row.diagnosis ? {} : { open: "" },
      html("summary", {}, "All figures"), html("pre", {}, row.text)));
  }
  byId("details").replaceChildren(...parts);
  byId("marker").setAttribute("d", `M${chartX(row.position)} 0V${CHART.zero + 4}`);
}

// Chooses a tensor, and brings its row into view if the filters let it through.
function reveal(row) {
  choose(row);
  turnTo(Math.max(0, Math.floor(listedRows().indexOf(row) / PAGE_ROWS)));
  const line = document.querySelector("tr.chosen");
  if (line) byId("scroller").scrollTop = line.offsetTop - 4 * line.offsetHeight;
}

// The page.

fill(byId("verdict"), { class: report.verdict }, [report.verdict]);
byId("counts").textContent = report.counts;
document.title = `${report.verdict}: tensorcmp report`;
const leadRows = report.leads.map(({ row }) => rows[row]);
report.leads.forEach(({ text }, i) => {
  byId("leads").appendChild(html("button", {}, text)).onclick = () => reveal(leadRows[i]);
});
byId("notes").append(...report.notes.map((text) => html("li", {}, text)));
document.querySelector("thead").append(html("tr", {}, ...COLUMNS.map(heading)));
byId("filter").oninput = byId("failures").onchange = () => turnTo(0);
byId("previous").onclick = () => turnTo(view.page - 1);
byId("next").onclick = () => turnTo(view.page + 1);
drawChart();
const first = leadRows.findLast((row) => row.verdict !== "PASS")
  ?? rows.find((row) => row.verdict !== "PASS") ?? rows[0];
if (first) reveal(first);
