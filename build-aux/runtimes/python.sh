# shellcheck shell=bash disable=SC2154
# CPython: the tests on each version, and networkx's tests beside py-spy.

pythons=()
for version in 3.10 3.12 3.13 3.14; do
    from_conda "python$version" "python=$version" pip
    pythons+=("$cache/python$version/bin/python$version")
done

# conda-forge's programs are linked statically, but it has the library too.
prefix=$cache/python3.13
echo 'int Py_BytesMain(int, char **); int main(int n, char **all) { return Py_BytesMain(n, all); }' |
    gcc -xc - -o "$prefix/bin/python3-shared" -L"$prefix/lib" -lpython3.13 -Wl,-rpath,"$prefix/lib"
pythons+=("$prefix/bin/python3-shared")

SMOLDER_TEST_PYTHONS=$(IFS=:; echo "${pythons[*]}") stack_tests python::
SMOLDER_TEST_PYTHONS=$(IFS=:; echo "${pythons[*]}") stack_tests advice_for_python

packages=$cache/python-packages
[[ -d $packages ]] ||
    "${pythons[0]}" -m pip install --quiet --target "$packages" networkx==3.4.2 pytest py-spy
for python in /usr/bin/python3 "${pythons[@]}"; do
    say "$python beside py-spy"
    PATH=$packages/bin:$PATH PYTHONPATH=$packages python3 build-aux/runtimes/beside_py_spy.py \
        "$python" -m pytest --quiet -p no:cacheprovider \
        --pyargs networkx.algorithms.flow.tests.test_maxflow_large_graph
done
