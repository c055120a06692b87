# shellcheck shell=bash disable=SC2154
# GJS: the tests on the versions of newer Debian releases, which run from their unpacked packages.

# unpack_gjs RELEASE: makes $cache/RELEASE/gjs.
unpack_gjs() {
    local place=$cache/$1 libraries=$cache/$1/usr/lib/x86_64-linux-gnu package
    [[ ! -x $place/gjs ]] || return 0
    mkdir -p "$place"/{lists,archives}/partial
    touch "$place/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $1 main" \
        >"$place/sources.list"
    local apt=(apt-get -qq -o "Dir::Etc::sourcelist=$place/sources.list" -o Dir::Etc::sourceparts=-
        -o "Dir::State::lists=$place/lists" -o "Dir::State::status=$place/status" -o "Dir::Cache=$place")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --yes --no-install-recommends gjs
    for package in "$place"/archives/{gjs,lib,zlib,gir}*.deb; do
        dpkg-deb --extract "$package" "$place"
    done
    cat >"$place/gjs" <<EOF
#!/bin/sh
export GI_TYPELIB_PATH=$libraries/girepository-1.0
exec $libraries/ld-linux-x86-64.so.2 --library-path $libraries $place/usr/bin/gjs-console "\$@"
EOF
    chmod +x "$place/gjs"
}

unpack_gjs trixie
unpack_gjs forky
SMOLDER_TEST_GJS=$cache/trixie/gjs:$cache/forky/gjs stack_tests gjs::
