// The controls, and what each of them draws again.

const pages = { flamegraph: drawFlamegraph, tree: drawTree, functions: drawFunctions };
const hasTimeline = data.buckets?.count > 1;

function drawPage() {
  for (const page of Object.keys(pages)) {
    byId(page).hidden = page !== state.page;
    byId(`show-${page}`).ariaPressed = page === state.page;
  }
  byId("legend").hidden = state.page !== "flamegraph";
  byId("matched").value = state.search ? `${percent(matchedShare())} matched` : "";
  pages[state.page]();
}

// Makes the tree anew. The zoom follows these names as far as they lead.
function update(zoom = state.zoom.path().map((node) => node.frame.name)) {
  state.tree = makeTree(isSimplified(), byId("bottom-up").checked);
  state.total = state.weight.total ?? state.tree.size;
  state.zoom = state.tree;
  for (const name of zoom) {
    const child = state.zoom.children.find((node) => node.frame.name === name);
    if (!child) break;
    state.zoom = child;
  }
  for (let node = state.tree; node; node = node.children[0]) node.isOpen = true;
  byId("pruned").hidden = !weightedTrees()?.bottomUp;
  byId("empty").hidden = state.tree.size !== 0;
  if (hasTimeline) drawSelection();
  drawOpenFolds();
  drawPage();
}

function drawOpenFolds() {
  const open = (data.folds ?? []).filter((fold) => fold.isOpen && isSimplified());
  fill(byId("opened"), open.map((fold) => {
    const chip = element("button", "chip", `Fold ${fold.name} again`);
    chip.onclick = () => {
      fold.isOpen = false;
      update();
    };
    return chip;
  }));
}

function findingItem({ text, wholeNames }) {
  const pieces = text.split("`").map((piece, index) => (index % 2 ? element("code", "", piece) : piece));
  return Object.assign(element("li", "", ...pieces), { title: wholeNames.join("\n\n") });
}

function drawWeight() {
  const { headline, findings, legend, categories } = state.weight;
  const caveats = findings.filter((finding) => finding.isCaveat);
  byId("subtitle").textContent = headline;
  fill(byId("findings"), findings.filter((finding) => !finding.isCaveat).map(findingItem));
  fill(byId("caveat-list"), caveats.map(findingItem));
  byId("caveat-count").textContent = caveats.length === 1 ? "1 caveat" : `${caveats.length} caveats`;
  byId("caveats").hidden = caveats.length === 0;
  byId("summary").hidden = findings.length === 0;
  const entries = legend ?? categories.filter((category) => category !== 0).map((category) => data.categories[category]);
  fill(byId("legend"), entries.map(([name, color]) => {
    const swatch = element("i");
    swatch.style.background = color;
    return element("span", "", swatch, name);
  }));
  if (hasTimeline) drawTimeline();
}

function searchFor(pattern) {
  let fits = (name) => name.includes(pattern);
  try {
    const regex = new RegExp(pattern, pattern === pattern.toLowerCase() ? "i" : "");
    fits = (name) => name === pattern || regex.test(name);
  } catch {
    // What is no regular expression is looked for as it is.
  }
  return (frame) => fits(frame.name) || fits(frame.short);
}

function openFold(fold) {
  fold.isOpen = true;
  byId("tooltip").hidden = true;
  update();
}

for (const page of Object.keys(pages)) {
  byId(`show-${page}`).onclick = () => {
    state.page = page;
    drawPage();
  };
}
byId("boxes").onclick = ({ target: { node } }) => {
  if (!node) return;
  if (node.frame.opens) return openFold(node.frame.opens);
  state.zoom = node;
  drawFlamegraph()?.focus({ preventScroll: true });
};
byId("tree").onclick = ({ target }) => {
  const button = target.closest(".fold");
  if (button) openFold(button.firstChild.node.frame.opens);
};
byId("search").oninput = ({ target }) => {
  state.search = target.value ? searchFor(target.value) : null;
  drawPage();
};
fill(byId("weight"), data.weights.map((weight) => element("option", "", weight.title ?? "")));
byId("weight").hidden = data.weights.length === 1;
byId("weight").onchange = ({ target }) => {
  state.weight = data.weights[target.selectedIndex];
  drawWeight();
  update();
};
byId("bottom-up").checked = data.isBottomUp;
byId("bottom-up").onchange = () => update([]);
byId("simplify").checked = data.isSimplified;
byId("simplify").onchange = () => {
  for (const fold of data.folds ?? []) fold.isOpen = false;
  update();
};
byId("timeline").hidden = !hasTimeline;
if (hasTimeline) listenToTimeline(update);
document.onkeydown = ({ key }) => key === "Escape" && update([]);
onresize = () => state.page === "flamegraph" && drawFlamegraph();
document.onpointermove = showTooltip;

drawWeight();
update(data.zoom ?? []);
