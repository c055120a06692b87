// Computes for 400 ms of CPU time and sleeps for 600 ms. Then, by its argument, it ends, or `waits`
// in a main loop, or `dies` without a chance to hand over its stacks.
const {GLib} = imports.gi;

function cpuMilliseconds() {
    const [, bytes] = GLib.file_get_contents('/proc/thread-self/schedstat');
    return Number(new TextDecoder().decode(bytes).split(' ')[0]) / 1e6;
}

function grind() {
    const end = cpuMilliseconds() + 400;
    let flour = 0;
    while (cpuMilliseconds() < end) {
        for (let grain = 0; grain < 500000; grain++)
            flour = flour * 31 + grain | 0;
    }
    return flour;
}

function nap() {
    GLib.usleep(600000);
}

function die() {
    nap();
    nap();
    GLib.spawn_command_line_sync('sh -c "kill -KILL $PPID"');
}

grind();
nap();
print('ground');
if (ARGV[0] === 'dies')
    GLib.timeout_add(GLib.PRIORITY_LOW, 4000, die);
if (ARGV.length > 0)
    new GLib.MainLoop(null, false).run();
