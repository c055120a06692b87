// The chosen weight over time, by category. Dragging selects.

const MOST_TICKS = 8;
const OTHER_COLOR = "#c5c9d1";

function moment(bucket) {
  const { start, length } = data.buckets;
  const decimals = Math.max(0, Math.ceil(-Math.log10(length) - 1e-9));
  return `${(start + bucket * length).toFixed(decimals)} s`;
}

function drawTimeline() {
  const { count } = data.buckets;
  const buckets = Array.from({ length: count }, () => new Map());
  forEachRun(state.weight.timed.topDown, (number, first, end, weight) => {
    const { category } = rawTopDown[number];
    for (const bucket of buckets.slice(first, end)) bucket.set(category, (bucket.get(category) ?? 0) + weight);
  });
  const sum = (bucket) => [...bucket.values()].reduce((total, weight) => total + weight, 0);
  const highest = Math.max(...buckets.map(sum));
  fill(byId("bars"), buckets.map((bucket) => {
    const parts = [...bucket].sort((a, b) => a[0] - b[0]).map(([category, weight]) => {
      const part = element("i");
      Object.assign(part.style, { height: `${(weight / highest) * 100}%`, background: category ? data.categories[category][1] : OTHER_COLOR });
      return part;
    });
    return element("span", "", ...parts);
  }));

  const stride = [1, 2, 5, 10, 20, 50].find((it) => count / it <= MOST_TICKS);
  const ticks = [];
  for (let bucket = 0; bucket < count * 0.94; bucket += stride) {
    ticks.push(element("span", "", moment(bucket)));
    ticks.at(-1).style.left = `${(bucket / count) * 100}%`;
  }
  fill(byId("ticks"), ticks);
}

function drawSelection() {
  const { count } = data.buckets;
  const [from, to] = state.time ?? [0, count];
  byId("window").hidden = byId("all-time").hidden = !state.time;
  Object.assign(byId("window").style, { left: `${(from / count) * 100}%`, width: `${((to - from) / count) * 100}%` });
  const selected = state.weight.unit === "samples" ? `${amount(state.total)} samples` : amount(state.total);
  byId("selected").value = state.time ? `${moment(from)} to ${moment(to)}: ${selected}` : "Drag to select a time";
}

// Calls `changed` whenever the user has selected another time.
function listenToTimeline(changed) {
  const { count } = data.buckets;
  const chart = byId("chart");
  const within = (bucket) => Math.max(0, Math.min(bucket, count - 1));
  // Where a selection began, and the end of it that moves.
  let anchor = 0;
  let cursor = 0;
  let isDragging = false;
  const select = (time) => {
    if (String(time) === String(state.time)) return;
    state.time = time;
    changed();
  };
  const moveTo = (bucket, keepsAnchor) => {
    cursor = within(bucket);
    if (!keepsAnchor) anchor = cursor;
    select([Math.min(anchor, cursor), Math.max(anchor, cursor) + 1]);
  };
  const bucketAt = ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect();
    return Math.floor(((clientX - left) / width) * count);
  };
  chart.onpointerdown = (event) => {
    isDragging = event.button === 0;
    if (isDragging) moveTo(bucketAt(event), event.shiftKey);
  };
  addEventListener("pointermove", (event) => isDragging && moveTo(bucketAt(event), true));
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (isDragging = false));
  chart.onkeydown = (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (direction) moveTo(state.time ? cursor + direction : cursor, event.shiftKey);
    if (event.key === "Escape") select(null);
  };
  byId("all-time").onclick = () => select(null);
}

