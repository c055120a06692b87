// The flamegraph, the tree and the function table.

const ROW = 20;
const NARROWEST_BOX = 0.0005;
// In pixels.
const NARROWEST_LABEL = 30;
const NARROWEST_OUTLINE = 4;
const MOST_FUNCTIONS = 5000;
const TASK_COLOR = "#d5dce6";
const REST_COLOR = "#deddda";
// Code without a category is told apart by its library.
const LIBRARY_COLORS = ["#e9c995", "#f2c6a8", "#d9d49a", "#bfd8b0", "#b5d6d2", "#c9cbe8", "#e3c3d4", "#d8c4ac"];

const hash = (text) => [...text].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0);
const isMatch = ({ frame, held }) => Boolean(state.search) && [frame, ...(held ?? [])].some(state.search);

function colorOf(node) {
  if (node.color) return node.color;
  if (node.frame.isTask) return TASK_COLOR;
  if (node.frame === frames[data.rest]) return REST_COLOR;
  if (node.category) return data.categories[node.category][1];
  const [first = node.frame] = node.held ?? [];
  return LIBRARY_COLORS[hash(first.library) % LIBRARY_COLORS.length];
}

function costCells(cost) {
  const cell = (text, style = "") => element("td", `number ${style}`, text);
  if (!data.isComparison) {
    const [total, self] = cost;
    return [cell(percent(total / state.total)), cell(self ? percent(self / state.total) : ""), cell(amount(total))];
  }
  const [before, after, isSignificant] = cost;
  const change = (after > before ? "+" : "") + percent((after - before) / state.total);
  const verdict = isSignificant ? cell(change, after > before ? "rise" : "fall") : cell("within noise", "noise");
  return [cell(amount(before)), cell(amount(after)), verdict];
}

function costHeadings() {
  const amounts = { samples: "Samples", count: "Count", bytes: "Bytes" }[state.weight.unit] ?? "Time";
  return data.isComparison ? ["Before", "After", "Change"] : ["Total", "Self", amounts];
}

// Gives the box of the node that fills the width.
function drawFlamegraph() {
  const { zoom } = state;
  const boxes = [];
  const pixels = byId("boxes").clientWidth;
  let rows = 0;
  const add = (node, left, width) => {
    const hasLabel = width * pixels >= NARROWEST_LABEL;
    const box = element("button", "box", hasLabel ? nameOf(node.frame) : "");
    box.classList.toggle("ancestor", node.depth < zoom.depth);
    box.classList.toggle("thin", width * pixels < NARROWEST_OUTLINE);
    box.classList.toggle("fold", Boolean(node.frame.opens));
    box.classList.toggle("match", isMatch(node));
    Object.assign(box.style, { left: `${left * 100}%`, width: `${width * 100}%`, top: `${node.depth * ROW}px`, background: colorOf(node) });
    box.tabIndex = hasLabel ? 0 : -1;
    box.node = node;
    boxes.push(box);
    rows = Math.max(rows, node.depth + 1);
  };
  for (let node = zoom.parent; node; node = node.parent) add(node, 0, 1);
  const lefts = new Map([[zoom, 0]]);
  walk(zoom, (node) => {
    if (!(zoom.size > 0 && node.size / zoom.size >= NARROWEST_BOX)) return false;
    let left = lefts.get(node);
    add(node, left, node.size / zoom.size);
    for (const child of node.children) {
      lefts.set(child, left);
      left += child.size / zoom.size;
    }
    return true;
  });
  fill(byId("boxes"), boxes);
  byId("boxes").style.height = `${rows * ROW}px`;
  byId("boxes").classList.toggle("searched", Boolean(state.search));
  return boxes.find((box) => box.node === zoom);
}

function drawTable(section, nameHeading, rows) {
  const headings = costHeadings().map((heading) => element("th", "number", heading));
  const body = element("tbody");
  fill(body, rows);
  section.replaceChildren(element("table", "", element("thead", "", element("tr", "", ...headings, element("th", "", nameHeading))), body));
}

// Takes a node, or a row of the function table.
function tableRow(row) {
  const { frame, cost, isInlined } = row;
  const name = element("span", "", nameOf(frame));
  const label = frame.opens ? element("button", "fold", name) : name;
  name.node = row;
  const tags = [isInlined && "inlined", frame.library].filter(Boolean).map((tag) => element("small", "", tag));
  const cells = costCells(cost);
  if (!data.isComparison) cells[0].style.setProperty("--share", percent(cost[0] / state.total));
  return element("tr", isMatch(row) ? "match" : "", ...cells, element("td", "name", label, ...tags));
}

function drawTree(focused) {
  const rows = [];
  let toFocus;
  walk(state.tree, (node) => {
    if (!node.parent) return true;
    const row = tableRow(node);
    const isLeaf = node.children.length === 0;
    const arrow = node.isOpen ? "▾" : "▸";
    const toggle = element("button", "toggle", isLeaf ? "" : arrow);
    Object.assign(toggle, { disabled: isLeaf, ariaLabel: nameOf(node.frame), ariaExpanded: Boolean(node.isOpen) });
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
  const rows = functionRows().filter((row) => !state.search || isMatch(row)).slice(0, MOST_FUNCTIONS);
  drawTable(byId("functions"), data.isComparison ? "Function (its own cost)" : "Function", rows.map(tableRow));
}

function showTooltip({ target: { node }, clientX, clientY }) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !node;
  if (!node) return;
  const { frame } = node;
  const headings = costHeadings();
  const costs = costCells(node.cost).map((cell, column) => cell.textContent && `${headings[column]} ${cell.textContent}`);
  const lines = [[frame.library, node.isInlined && "inlined"], costs, [frame.opens && "Folded frames. Click to show them."]];
  const facts = lines.map((parts) => parts.filter(Boolean).join(" · ")).filter(Boolean);
  tooltip.replaceChildren(element("code", "", frame.name), ...facts.map((fact) => element("p", "", fact)));
  tooltip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 20))}px`;
  const isRoomBelow = clientY + 20 + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${isRoomBelow ? clientY + 16 : Math.max(0, clientY - 12 - tooltip.offsetHeight)}px`;
}

