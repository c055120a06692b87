// Runs known chains of calls until it is stopped: in a loop, through zlib, and in a worker.
const { Worker, isMainThread } = require('worker_threads');
const zlib = require('zlib');

// An inlined function has no frame. Node 20 and earlier have only the first of these compilers.
require('v8').setFlagsFromString('--no-turbo-inlining');
if (parseInt(process.versions.node) > 20) require('v8').setFlagsFromString('--no-maglev-inlining');

const flour = Buffer.from(Array.from({ length: 1 << 16 }, (_, i) => (i * i) >> 7));
const kitchen = { oven: {} };

function knéter_生地(seed) {
  for (let i = 0; i < 100000; i++) seed = (seed * 31 + i) | 0;
  return seed;
}

kitchen.oven.bake = function () {
  return [1, 2].map((seed) => knéter_生地(seed));
};

function pack() {
  return zlib.deflateSync(flour);
}

function handle() {
  kitchen.oven.bake();
  pack();
}

function deliver() {
  for (;;) knéter_生地(1);
}

function serve(round) {
  handle();
  if (round === 20) console.log('warm');
  setImmediate(serve, round + 1);
}

if (isMainThread) new Worker(__filename).on('online', () => serve(0));
else deliver();
