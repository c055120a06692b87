#!/usr/bin/env bash
# Runs a command in the root, from private mount and network namespaces:
# enter.sh ROOT CHECKOUT TARGET COMMAND...
set -euo pipefail
[[ $(readlink /proc/$$/ns/mnt) != "$(readlink /proc/$PPID/ns/mnt)" ]] || exit 2
desktop=$1
checkout=$2
target=$3

mount --bind "$desktop" "$desktop"
for directory in /dev /proc /sys; do
    mount --rbind "$directory" "$desktop$directory"
done
mount -t tmpfs tmpfs "$desktop/tmp"
mount -t tmpfs -o mode=755 tmpfs "$desktop/run"
for directory in "$checkout" "$target"; do
    mount --mkdir --bind "$directory" "$desktop$directory"
done
# Not chroot: tests that join a mount namespace would find themselves outside.
cd "$desktop"
pivot_root . mnt
hash -r
umount --lazy /mnt
cd "$checkout"

# dbus-broker does not start without a journal.
env -i /usr/lib/systemd/systemd-journald 2>/dev/null &
trap 'kill $!' EXIT
timeout 120 sh -c 'until [ -S /run/systemd/journal/socket ]; do sleep 0.05; done'

env -i PATH=/usr/sbin:/usr/bin HOME=/tmp LANG=C.UTF-8 TERM="${TERM:-dumb}" \
    SMOLDER_NO_SKIPS=1 SMOLDER_TEST_BROKER=1 "${@:4}"
