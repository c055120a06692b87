// Makes the tree that is shown out of the raw one, for the chosen weight and time.

const ALL = { name: "all", short: "all", library: "", isTask: true };
// Each closed fold is one frame in a simplified tree.
for (const fold of data.folds ?? []) fold.frame = { name: fold.name, short: fold.name, library: "", opens: fold };

class TreeNode {
  constructor(parent, frame, isInlined, category) {
    Object.assign(this, { parent, frame, isInlined, category });
    this.depth = parent ? parent.depth + 1 : 0;
    // [total, self], or [before, after, is significant] in a comparison.
    this.cost = [0, 0];
    this.unsorted = [];
  }

  get size() {
    return data.isComparison ? this.cost[0] + this.cost[1] : this.cost[0];
  }

  // Heaviest first.
  get children() {
    if (!this.sorted) {
      if (this.callers) this.invertCallers();
      this.sorted = this.unsorted.sort((a, b) => b.size - a.size);
    }
    return this.sorted;
  }

  child(frame, isInlined, category) {
    this.known ??= [new Map(), new Map()];
    const known = this.known[Number(isInlined)];
    if (!known.has(frame)) {
      known.set(frame, new TreeNode(this, frame, isInlined, category));
      this.unsorted.push(known.get(frame));
    }
    return known.get(frame);
  }

  // Notes a frame inside this fold, so that a search finds it.
  hold(frame) {
    (this.held ??= new Set()).add(frame);
  }

  // A bottom-up node has the top-down nodes above it, each with its weight, until it is opened.
  invertCallers() {
    for (const [caller, weight] of this.callers) {
      if (!caller.parent) continue;
      const child = this.child(caller.frame, false, caller.category);
      child.cost[0] += weight;
      if (!this.parent) child.cost[1] += weight;
      caller.held?.forEach((frame) => child.hold(frame));
      (child.callers ??= []).push([caller.parent, weight]);
    }
    this.callers = null;
  }

  // From the root's child down to this node.
  path() {
    const path = [];
    for (let node = this; node.parent; node = node.parent) path.push(node);
    return path.reverse();
  }
}

// Visits parents first, and passes over the subtrees for which `visit` returns false.
function walk(root, visit) {
  const waiting = [root];
  while (waiting.length) {
    const node = waiting.pop();
    if (!visit(node)) continue;
    for (let place = node.children.length - 1; place >= 0; place--) waiting.push(node.children[place]);
  }
}

function readRawTree(numbers) {
  const nodes = [{ frame: ALL, category: 0 }];
  for (let at = 0; at < numbers.length; at += 3) {
    const [distance, call, category] = numbers.slice(at, at + 3);
    nodes.push({ parent: nodes[nodes.length - distance], frame: frames[call >> 1], isInlined: call % 2 === 1, category });
  }
  return nodes;
}

const [rawTopDown, rawBottomUp] = data.isComparison ? [] : data.trees.map(readRawTree);

// Gives each node of `rows` with each run's first bucket, its end and its weight in one bucket.
function forEachRun(rows, visit) {
  for (const row of rows) {
    for (let at = 1; at < row.length; at += 3) visit(row[0], row[at], row[at] + row[at + 1], row[at + 2]);
  }
}

// A large recording has more detail for all of its time than for parts of it.
const weightedTrees = () => (!state.time && state.weight.untimed) || state.weight.timed;

// Each raw node that has weight of its own in the selected time, with that weight.
function selectedWeights(nodes, rows) {
  const [from, to] = state.time ?? [0, data.buckets.count];
  const weights = new Map();
  forEachRun(rows, (number, first, end, weight) => {
    const buckets = Math.min(end, to) - Math.max(first, from);
    if (buckets > 0) weights.set(nodes[number], (weights.get(nodes[number]) ?? 0) + buckets * weight);
  });
  return weights;
}

// A place is a node that is shown, with the raw frame that led to it and that frame's fold.
// This takes one raw frame further, by the rules of the analysis's `Folder`.
function step(place, { frame, isInlined, category }, simplify) {
  let fold = simplify ? frame.fold : undefined;
  if (fold && place.fold?.isRule) {
    const joins = fold.isRule ? fold.joins : frame.library !== "" && frame.library === place.frame.library;
    if (joins) fold = place.fold;
  }
  if (!fold || fold.isOpen) return { node: place.node.child(frame, isInlined, category), frame, fold };
  const node = fold === place.fold ? place.node : place.node.child(fold.frame, false, category);
  node.hold(frame);
  return { node, frame, fold };
}

// Adds each node's own weight to the totals above it, and gives the nodes that have any.
function addUp(root) {
  const nodes = [root];
  for (const node of nodes) node.unsorted.forEach((child) => nodes.push(child));
  for (const node of nodes.reverse()) {
    node.cost[0] += node.cost[1];
    if (node.parent) node.parent.cost[0] += node.cost[0];
  }
  return nodes.filter((node) => node.cost[1] !== 0);
}

function topDownTree(simplify) {
  const root = new TreeNode(null, ALL, false, 0);
  const places = new Map([[rawTopDown[0], { node: root }]]);
  for (const [end, weight] of selectedWeights(rawTopDown, weightedTrees().topDown)) {
    const unplaced = [];
    for (let raw = end; !places.has(raw); raw = raw.parent) unplaced.push(raw);
    for (const raw of unplaced.reverse()) places.set(raw, step(places.get(raw.parent), raw, simplify));
    places.get(end).node.cost[1] += weight;
  }
  root.ends = addUp(root);
  return root;
}

// Folding goes by callers, so the paths of the raw bottom-up tree are turned the right way up.
function uprightTree(simplify) {
  const root = new TreeNode(null, ALL, false, 0);
  for (const [end, weight] of selectedWeights(rawBottomUp, weightedTrees().bottomUp)) {
    let place = { node: root };
    for (let raw = end; raw.parent; raw = raw.parent) place = step(place, raw, simplify);
    place.node.cost[1] += weight;
  }
  root.ends = addUp(root);
  return root;
}

function bottomUpTree(simplify) {
  const upright = weightedTrees().bottomUp ? uprightTree(simplify) : topDownTree(simplify);
  const root = new TreeNode(null, ALL, false, 0);
  root.cost[0] = upright.size;
  root.callers = upright.ends.map((node) => [node, node.cost[1]]);
  return root;
}

function comparisonTree(rows) {
  const path = [];
  for (const [depth, frame, color, cost] of rows) {
    path[depth] = Object.assign(new TreeNode(path[depth - 1], frames[frame]), { color, cost });
    path[depth - 1]?.unsorted.push(path[depth]);
  }
  return path[0] ?? new TreeNode(null, ALL);
}

function makeTree(simplify, isBottomUp) {
  if (data.isComparison) return comparisonTree(data.trees[Number(simplify)][Number(isBottomUp)]);
  return isBottomUp ? bottomUpTree(simplify) : topDownTree(simplify);
}

// Each function's frame and cost, by falling self weight. Recursion counts once.
function functionRows() {
  const bySelf = (a, b) => b.cost[1] - a.cost[1] || b.cost[0] - a.cost[0];
  if (state.weight.functions && !state.time) {
    const rows = state.weight.functions.map(([frame, cost]) => ({ frame: frames[frame], cost }));
    return data.isComparison ? rows : rows.sort(bySelf);
  }
  const rows = new Map();
  const path = [];
  walk(topDownTree(false), ({ frame, cost, depth }) => {
    while (path.length > depth) path.pop().open--;
    if (!rows.has(frame)) rows.set(frame, { frame, cost: [0, 0], open: 0 });
    const row = rows.get(frame);
    if (row.open++ === 0) row.cost[0] += cost[0];
    row.cost[1] += cost[1];
    path.push(row);
    return true;
  });
  return [...rows.values()].filter((row) => !row.frame.isTask).sort(bySelf);
}

// The share of the stacks that have a match, each counted once.
function matchedShare() {
  const root = makeTree(false, false);
  let matched = 0;
  walk(root, (node) => {
    const isMatch = node !== root && state.search(node.frame);
    if (isMatch) matched += node.size;
    return !isMatch;
  });
  return matched / root.size;
}

