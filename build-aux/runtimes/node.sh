# shellcheck shell=bash disable=SC2154
# Node: the tests on each version, and tsc beside `node --cpu-prof`.

nodes=()
for version in 18 22 24 26; do
    from_conda "node$version" "nodejs=$version"
    nodes+=("$cache/node$version/bin/node")
done
SMOLDER_TEST_NODES=$(IFS=:; echo "${nodes[*]}") stack_tests node::

typescript=$cache/typescript/node_modules/typescript/lib
[[ -d $typescript ]] ||
    PATH=$cache/node26/bin:$PATH npm install --silent --prefix "$cache/typescript" typescript@5.6.3
for node in "$(command -v node)" "${nodes[-1]}"; do
    say "$node beside --cpu-prof"
    python3 -B build-aux/runtimes/beside_jit_profilers.py \
        "$node" "$typescript/tsc.js" --noEmit --lib esnext,dom "$typescript/typescript.d.ts"
done
