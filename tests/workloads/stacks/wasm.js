// node wasm.js COUNT: compiles and runs COUNT different WebAssembly modules, then prints its
// parent's peak memory.
const fs = require('fs');

const section = (id, ...bytes) => [id, bytes.length, ...bytes];
for (let number = 0; number < Number(process.argv[2]); number++) {
  const constant = [number & 127 | 128, number >> 7 & 127 | 128, number >> 14 & 63];
  const body = [0, 0x41, ...constant, 0x0b];
  const bytes = [
    0, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
    ...section(1, 1, 0x60, 0, 1, 0x7f),
    ...section(3, 1, 0),
    ...section(7, 1, 1, 0x66, 0, 0),
    ...section(10, 1, body.length, ...body),
  ];
  new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(bytes))).exports.f();
  if (number % 500 === 0) gc();
}
console.log(fs.readFileSync(`/proc/${process.ppid}/status`, 'utf8').match(/VmHWM.*/)[0]);
