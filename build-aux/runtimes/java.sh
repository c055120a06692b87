# shellcheck shell=bash disable=SC2154
# HotSpot: the tests on each version, and javac beside JFR as it compiles a module of its own JDK.

for version in 17 21 25; do
    from_conda "java$version" "openjdk=$version"
done
SMOLDER_TEST_JAVAS=$cache/java21/bin/java:$cache/java25/bin/java stack_tests java::

module=java.net.http
for version in 17 25; do
    jdk=$cache/java$version
    mkdir -p "$jdk/sources"
    (cd "$jdk/sources" && "$jdk/bin/jar" --extract --file "$jdk/lib/jvm/lib/src.zip" "$module")
    mapfile -t sources < <(find "$jdk/sources" -name '*.java' ! -name module-info.java)
    say "javac $version beside JFR"
    python3 -B build-aux/runtimes/beside_jit_profilers.py "$jdk/bin/javac" \
        -XDignore.symbol.file -d "$jdk/classes" --patch-module "$module=$jdk/sources/$module" "${sources[@]}"
done
