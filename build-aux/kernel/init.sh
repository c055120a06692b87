#!/bin/busybox sh
# shellcheck shell=dash
# The first process of `./dev kernel-check`'s guest. It sends its recordings to the second serial port.
/bin/busybox --install -s /bin
export HOME=/tmp PATH=/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tracefs tracefs /sys/kernel/tracing
ifconfig lo up
mkdir /results
cd /results || exit

# An emulated recorder is slow, so each recording first runs the programs under other names, and
# waits for their tables.
ln -s shapes /bin/early-shapes
ln -s depths /bin/early-depths
cat >/tmp/prepare <<'END'
early-shapes clock
early-depths
until [ "$(ls /tmp/.cache/smolder/unwinding-tables 2>/dev/null | wc -l)" -ge 6 ]; do sleep 1; done
END

# record FILE SCRIPT FLAG...
record() {
    file=$1 script=$2
    shift 2
    rm -rf /tmp/.cache
    smolder record --rate 200 -o "$file" "$@" -- sh -c ". /tmp/prepare; $script" 2>&1 | tail -n 3
}

uname -r >release
record walked 'shapes wide 1000; shapes signal-stack; depths
    insmod /brd.ko* rd_size=65536 && sleep 1 && dd if=/dev/zero of=/dev/ram0 bs=1M count=64 oflag=direct' \
    --off-cpu --event page-faults
SMOLDER_CHECK_WALKS=1 record compared 'shapes qsort; shapes clock; shapes realigned'
smolder record --rate 200 --syscalls -o calls -- sh -c 'cd /tmp; clerk count; clerk files' 2>&1 | tail -n 3
dmesg | grep -E 'BUG|WARNING: CPU|Oops' >faults

stty -F /dev/ttyS1 raw
tar -c . >/dev/ttyS1
poweroff -f
