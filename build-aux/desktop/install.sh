#!/usr/bin/env bash
# Process 1 of private mount and pid namespaces: install.sh ROOT PACKAGE...
set -euo pipefail
[[ $$ -eq 1 ]] || exit 2
desktop=$1

mount -t proc proc "$desktop/proc"
mount --rbind /dev "$desktop/dev"
# No package may start its service.
printf '#!/bin/sh\nexit 101\n' >"$desktop/usr/sbin/policy-rc.d"
chmod +x "$desktop/usr/sbin/policy-rc.d"
# The mirror is this machine's, so it is reached with this machine's settings.
apt-config dump | { grep -E '^Acquire::(https?::|Check-)' || true; } >"$desktop/etc/apt/apt.conf.d/99host"

export DEBIAN_FRONTEND=noninteractive LC_ALL=C
chroot "$desktop" apt-get update -qq
chroot "$desktop" apt-get install -qq -y --no-install-recommends "${@:2}"
chroot "$desktop" apt-get clean
