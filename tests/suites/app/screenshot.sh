#!/bin/sh
# Takes a screenshot of the app on a private screen.
#
#   screenshot.sh OUT.png light|dark [FILE [PAGE [XDOTOOL_WORDS...]]]
#
# An empty FILE gives the greeter. SIZE is the screen's size and APP the program.
set -eu

out=$1 scheme=$2 file=${3-} page=${4-overview}
shift $(($# < 4 ? $# : 4))
app=${APP:-$(dirname "$0")/../../../target/debug/smolder-gui}
size=${SIZE:-1280x800}
work=$(mktemp -d)
children=
trap 'kill $children 2>/dev/null; wait; rm -r "$work"' EXIT

# Waits until a file has a line that matches, while the last child lives.
await() {
    until grep -qs "$1" "$work/$2"; do
        kill -0 $! 2>/dev/null || { cat "$work/$2" >&2; exit 1; }
        sleep 0.1
    done
}

Xvfb -displayfd 1 -nolisten tcp -screen 0 "${size}x24" >"$work/display" 2>/dev/null &
children=$!
await . display
DISPLAY=:$(cat "$work/display")
export DISPLAY XDG_CONFIG_HOME="$work"

mkdir "$work/smolder" "$work/gtk-4.0"
printf '[window]\nwidth=%s\nheight=%s\n' "${size%x*}" "${size#*x}" >"$work/smolder/app.ini"
cat >"$work/gtk-4.0/settings.ini" <<END
[Settings]
gtk-font-name=Cantarell 11
gtk-decoration-layout=:close
gtk-enable-animations=false
gtk-hint-font-metrics=true
gtk-xft-hintstyle=hintslight
END
echo 'window.solid-csd { padding: 0; border: none; box-shadow: none; }' >"$work/gtk-4.0/gtk.css"

ADW_DEBUG_COLOR_SCHEME=prefer-$scheme GSK_RENDERER=cairo GTK_A11Y=none GSETTINGS_BACKEND=memory \
    DBUS_SESSION_BUS_ADDRESS=disabled: SMOLDER_TIMINGS=1 \
    "$app" --page "$page" ${file:+"$file"} 2>"$work/log" &
children="$! $children"
await window-painted log
[ -z "$file" ] || await settled log
xdotool mousemove 600 2 "$@" sleep 1
import -window root "$out"
grep -v '^timing ' "$work/log" >&2 || true
