// perfetto_engine.js DIRECTORY: runs Perfetto's trace processor, as built for its web page, on the
// requests in standard input, and writes its replies. The page runs it as a worker, so this plays one.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

const file = (name) => fs.readFileSync(path.join(process.argv[2], path.basename(name)));
const worker = {
  console: { log: console.error, warn: console.error, error: console.error },
  WorkerGlobalScope: class {},
  location: { href: "file:///engine_bundle.js" },
  XMLHttpRequest: class {
    open(_, name) {
      this.response = file(name);
    }
    send() {}
  },
  TextDecoder, URL, performance, setTimeout, clearTimeout, crypto,
};
worker.self = worker;
vm.createContext(worker);
vm.runInContext(file("engine_bundle.js").toString(), worker);

// It finishes starting in a promise.
setImmediate(() => {
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  worker.onmessage({ data: port });
  port.onmessage({ data: vm.runInContext("Uint8Array", worker).from(fs.readFileSync(0)) });
  process.stdout.write(Buffer.concat(replies));
});
