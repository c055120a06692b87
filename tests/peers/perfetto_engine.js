// perfetto_engine.js DIRECTORY: runs Perfetto's trace processor, as built for its web page, on the
// requests in standard input, and writes its replies. The page runs it as a worker, so this plays one.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const directory = process.argv[2];
const file = (name) => fs.readFileSync(path.join(directory, path.basename(name)));
let hasStarted;
const started = new Promise((resolve) => (hasStarted = resolve));
const worker = {
  console: { log: console.error, warn: console.error, error: console.error },
  WorkerGlobalScope: class {},
  location: { href: "http://localhost/engine_bundle.js" },
  fetch: async (url) => new Response(file(url), { headers: { "content-type": "application/wasm" } }),
  TextDecoder, URL, performance, setTimeout, clearTimeout, crypto,
};
worker.self = worker;
vm.createContext(worker);
vm.runInContext(file("engine_bundle.js").toString(), worker);

// It tells nobody when it is ready, but then there is nothing else to wait for.
process.once("beforeExit", hasStarted);
started.then(() => {
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  worker.onmessage({ data: port });
  port.onmessage({ data: vm.runInContext("Uint8Array", worker).from(fs.readFileSync(0)) });
  process.stdout.write(Buffer.concat(replies));
});
