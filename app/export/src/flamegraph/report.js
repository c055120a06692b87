"use strict";

const ROW = 20;
const NARROWEST_BOX = 0.0005;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const state = { page: "flamegraph", tree: null, zoom: null, matches: () => false, isSearching: false };

// Strings among the children become text nodes, so names are never parsed as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

// A cost is [total, self], or [before, after, is significant] in a comparison.
const sizeOf = (cost) => (data.isComparison ? cost[0] + cost[1] : cost[0]);
const percent = (share) => `${(share * 100).toFixed(1)}%`;

function scaled(value, units) {
  while (Math.abs(value) >= 999.5 && units.length > 1) [value, units] = [value / 1000, units.slice(1)];
  return `${value.toLocaleString("en", { maximumSignificantDigits: 3 })} ${units[0]}`;
}

function amount(value) {
  switch (data.unit) {
    case "share": return percent(value);
    case "bytes": return scaled(value, ["B", "kB", "MB", "GB", "TB"]);
    case "nanoseconds": return scaled(value, ["ns", "µs", "ms", "s"]);
    case "microseconds": return scaled(value, ["µs", "ms", "s"]);
    default: return value.toLocaleString("en", { maximumFractionDigits: 2 });
  }
}

function costCells(cost) {
  const cell = (text, style = "") => element("td", `number ${style}`, text);
  if (!data.isComparison) {
    const [total, self] = cost;
    return [cell(percent(total / data.total)), cell(self ? percent(self / data.total) : ""), cell(amount(total))];
  }
  const [before, after, isSignificant] = cost;
  const change = (after > before ? "+" : "") + percent((after - before) / data.total);
  const verdict = isSignificant ? cell(change, after > before ? "rise" : "fall") : cell("within noise", "noise");
  return [cell(amount(before)), cell(amount(after)), verdict];
}

function costHeadings() {
  const amounts = { samples: "Samples", count: "Count", bytes: "Bytes" }[data.unit] ?? "Time";
  return data.isComparison ? ["Before", "After", "Change"] : ["Total", "Self", amounts];
}

// The nodes stay in preorder, so that a subtree is a slice and nothing needs recursion.
function readTree(rows) {
  const path = [];
  const nodes = rows.map(([depth, name, library, color, cost], index) => {
    const parent = path[depth - 1];
    const left = parent ? parent.left + parent.filled : 0;
    const [size, texts] = [sizeOf(cost), data.texts];
    if (parent) parent.filled += size;
    const node = { index, end: index + 1, parent, depth, left, size, cost, filled: 0, isOpen: false };
    return (path[depth] = Object.assign(node, { name: texts[name], library: texts[library], color: texts[color] }));
  });
  for (const node of [...nodes].reverse()) {
    if (node.parent) node.parent.end = Math.max(node.parent.end, node.end);
  }
  // The heaviest child comes first, so this opens the hottest path.
  for (const node of nodes) {
    if (node.depth !== node.index) break;
    node.isOpen = true;
  }
  return nodes;
}

// Visits nodes from `start` on, and passes over the subtrees for which `visit` returns false.
function walk(start, end, visit) {
  for (let index = start; index < end; ) {
    const node = state.tree[index];
    index = visit(node) ? index + 1 : node.end;
  }
}

function drawFlamegraph() {
  const { zoom } = state;
  const boxes = [];
  let rows = 0;
  const add = (node, left, width, style) => {
    const box = element("button", `box ${style} ${state.matches(node.name) ? "match" : ""}`, width > 0.012 ? node.name : "");
    Object.assign(box.style, { left: `${left * 100}%`, width: `${width * 100}%`, top: `${node.depth * ROW}px`, background: node.color });
    box.tabIndex = width > 0.012 ? 0 : -1;
    box.node = node;
    boxes.push(box);
    rows = Math.max(rows, node.depth + 1);
  };
  for (let node = zoom?.parent; node; node = node.parent) add(node, 0, 1, "ancestor");
  walk(zoom?.index, zoom?.end, (node) => {
    const isVisible = node.size / zoom.size >= NARROWEST_BOX;
    if (isVisible) add(node, (node.left - zoom.left) / zoom.size, node.size / zoom.size, "");
    return isVisible;
  });
  fill(byId("boxes"), boxes);
  byId("boxes").style.height = `${rows * ROW}px`;
  return boxes.find((box) => box.node === zoom);
}

function drawTable(section, nameHeading, rows) {
  const headings = costHeadings().map((heading) => element("th", "number", heading));
  const body = element("tbody");
  fill(body, rows);
  section.replaceChildren(element("table", "", element("thead", "", element("tr", "", ...headings, element("th", "", nameHeading))), body));
}

function tableRow({ name, library, cost }) {
  const label = element("td", "name", element("span", "", name), element("small", "", library));
  return element("tr", state.matches(name) ? "match" : "", ...costCells(cost), label);
}

function drawTree(focused) {
  const rows = [];
  let toFocus;
  walk(1, state.tree.length, (node) => {
    const [row, isLeaf] = [tableRow(node), node.end === node.index + 1];
    const toggle = element("button", "", isLeaf ? "" : node.isOpen ? "▾" : "▸");
    Object.assign(toggle, { disabled: isLeaf, ariaLabel: node.name, ariaExpanded: node.isOpen });
    toggle.style.marginLeft = `${(node.depth - 1) * 10}px`;
    toggle.onclick = () => {
      node.isOpen = !node.isOpen;
      drawTree(node);
    };
    if (node === focused) toFocus = toggle;
    row.lastChild.prepend(toggle);
    rows.push(row);
    return node.isOpen;
  });
  drawTable(byId("tree"), "Function", rows);
  toFocus?.focus();
}

function drawFunctions() {
  const all = data.functions.map(([name, library, cost]) => ({ name: data.texts[name], library: data.texts[library], cost }));
  const rows = all.filter((row) => !state.isSearching || state.matches(row.name)).map(tableRow);
  drawTable(byId("functions"), data.isComparison ? "Function (its own cost)" : "Function", rows);
}

const pages = { flamegraph: drawFlamegraph, tree: drawTree, functions: drawFunctions };
const trees = data.trees.map(readTree);

function draw() {
  for (const page of Object.keys(pages)) {
    byId(page).hidden = page !== state.page;
    byId(`show-${page}`).ariaPressed = page === state.page;
  }
  pages[state.page]();
}

function search() {
  const pattern = byId("search").value;
  state.isSearching = pattern !== "";
  try {
    const regex = new RegExp(pattern, pattern === pattern.toLowerCase() ? "i" : "");
    state.matches = (name) => state.isSearching && (name === pattern || regex.test(name));
  } catch {
    state.matches = (name) => name.includes(pattern);
  }
  // A stack counts once, at its outermost match.
  let matched = 0;
  for (let index = 1; index < trees[0].length; ) {
    const node = trees[0][index];
    const isMatch = state.matches(node.name);
    if (isMatch) matched += node.size;
    index = isMatch ? node.end : index + 1;
  }
  byId("matched").value = state.isSearching ? `${percent(matched / (trees[0][0]?.size ?? 1))} matched` : "";
  draw();
}

function chooseTree() {
  state.tree = trees[Number(byId("bottom-up").checked)];
  state.zoom = state.tree[0];
  draw();
}

function showTooltip({ target: { node }, clientX, clientY }) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !node;
  if (!node) return;
  const headings = costHeadings();
  const facts = costCells(node.cost).map((cell, column) => cell.textContent && `${headings[column]}: ${cell.textContent}`);
  tooltip.replaceChildren(element("code", "", node.name), ["", node.library, ...facts].filter((fact, line) => fact || !line).join("\n"));
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
}

byId("subtitle").textContent = data.subtitle;
fill(byId("findings"), data.findings.map(({ text, isCaveat }) => {
  const pieces = text.split("`").map((piece, index) => (index % 2 ? element("code", "", piece) : piece));
  return element("li", isCaveat ? "caveat" : "", ...pieces);
}));
fill(byId("legend"), data.legend.flatMap(([name, color]) => {
  const swatch = element("i");
  swatch.style.background = color;
  return [element("span", "", swatch, name), " "];
}));
for (const page of Object.keys(pages)) {
  byId(`show-${page}`).onclick = () => {
    state.page = page;
    draw();
  };
}
byId("boxes").onclick = ({ target }) => {
  state.zoom = target.node ?? state.zoom;
  drawFlamegraph()?.focus({ preventScroll: true });
};
document.onkeydown = ({ key }) => key === "Escape" && chooseTree();
document.onpointermove = showTooltip;
byId("search").oninput = search;
byId("bottom-up").onchange = chooseTree;
byId("bottom-up").checked = data.isBottomUp;
chooseTree();
