// A main loop whose callback computes, calls a library and sleeps, until its functions are compiled.
import GLib from 'gi://GLib';

function fib(n) {
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function prüfen() {
    GLib.compute_checksum_for_string(GLib.ChecksumType.SHA256, 'x'.repeat(400000), -1);
}

function nap() {
    GLib.usleep(3000);
}

const loop = new GLib.MainLoop(null, false);
let ticks = Number(ARGV[0]);

function onTick() {
    fib(27);
    prüfen();
    nap();
    if (--ticks === 0)
        loop.quit();
    return GLib.SOURCE_CONTINUE;
}

GLib.timeout_add(GLib.PRIORITY_DEFAULT, 1, onTick);
print('ready');
loop.run();
