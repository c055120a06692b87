// The JavaScript form of gaps.py, under 50 frames.
function watch() {
  const gaps = [];
  const start = performance.now();
  for (let last = start, now; last - start < 3000; last = now) {
    now = performance.now();
    if (now - last > 0.003 && now - last < 0.2) gaps.push(now - last);
  }
  return gaps.sort((a, b) => a - b)[gaps.length >> 1] * 1000;
}

let call = watch;
for (let level = 0; level < 42; level++)
  call = new Function('inner', `return () => inner() + 0 * ${level}`)(call);
console.log(call());
