// The data, what is chosen, and how numbers read.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const state = {
  page: "flamegraph",
  weight: data.weights[0],
  // The first selected bucket of time and the one after the last, or null for all.
  time: null,
  // What percentages are of.
  total: 0,
  tree: null,
  zoom: null,
  // Tests a frame, while there is a search.
  search: null,
};

const frames = data.frames.map(([name, short, library, fold]) => ({
  name,
  short: short || name,
  library: data.libraries[library],
  fold: data.folds?.[fold],
}));
for (const task of data.tasks ?? []) frames[task].isTask = true;

const isSimplified = () => byId("simplify").checked;
const nameOf = (frame) => (isSimplified() ? frame.short : frame.name);

// Strings among the children become text nodes, so names are never parsed as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Spreading a long list into arguments would overflow the stack.
function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) parent.append(child);
}

const percent = (share) => `${((share || 0) * 100).toFixed(1)}%`;

function scaled(value, units) {
  if (Math.abs(value) >= 999.5 && units.length > 1) return scaled(value / 1000, units.slice(1));
  return `${value.toLocaleString("en", { maximumSignificantDigits: 3 })} ${units[0]}`;
}

function amount(value) {
  switch (state.weight.unit) {
    case "share": return percent(value);
    case "bytes": return scaled(value, ["B", "kB", "MB", "GB", "TB"]);
    case "nanoseconds": return scaled(value, ["ns", "µs", "ms", "s"]);
    case "microseconds": return scaled(value, ["µs", "ms", "s"]);
    default: return value.toLocaleString("en", { maximumFractionDigits: 2 });
  }
}

