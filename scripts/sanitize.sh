#!/bin/sh
# Runs the tests of the native core, and the fuzzing, under sanitizers. It needs GCC on Linux.
#
#   scripts/sanitize.sh [address|thread [PYTEST ARGUMENT...]]
#
# `address` has the checks for undefined behaviour too. Without an argument both run. Each build takes minutes.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-.venv/bin/python}

case ${1:-both} in
address) flags="-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS" runtime=libasan.so ;;
thread) flags="-fsanitize=thread" runtime=libtsan.so ;;
both) scripts/sanitize.sh address && exec scripts/sanitize.sh thread || exit ;;
*) echo "usage: $0 [address|thread [PYTEST ARGUMENT...]]" >&2 && exit 2 ;;
esac
kind=$1 build=$PWD/build/sanitize-$1
shift
if [ $# = 0 ]; then
  set -- tests/*/test_neighbours.py tests/*/test_live_lists.py tests/*/test_recommender.py tests/*/test_queries.py \
    tests/*/test_selection.py tests/*/test_content.py tests/*/test_learned.py tests/*/test_rules.py tests/*/test_predictions*.py \
    tests/*/test_item_updater.py tests/*/test_many_users.py tests/*/test_events.py tests/*/test_people_apply.py
  case $kind in
  address) set -- "$@" tests/integration/slow/test_fuzz.py ;;
  thread) set -- "$@" -m "not grpc" ;;
  esac
fi

# No build type, so that the flags here are the only ones and the module is not stripped.
cmake -S . -B "$build" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=g++ -DCMAKE_CXX_FLAGS="-O1 -g1 $flags" \
  -DPython_EXECUTABLE="$("$python" -c 'import sys; print(sys.executable)')" \
  -Dpybind11_DIR="$("$python" -m pybind11 --cmakedir)" >/dev/null
cmake --build "$build" --parallel "${JOBS:-$(nproc)}"
rm -rf "$build/nearkin"
cp -R services/nearkin "$build"
cp "$build"/core.*.so "$build/nearkin/_native"
# These are not instrumented, so their locks go unseen. The last is glibc freeing an ended thread's local storage.
printf 'race:%s\n' libarrow cygrpc _dl_deallocate_tls >"$build/suppressions"

# Python itself is not instrumented, so the runtimes must be loaded first, and its own leaks are not ours.
# Without `site`, an installed Nearkin cannot take the place of this copy. ThreadSanitizer needs fixed addresses.
PYTHONPATH="$build:$("$python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')" \
  PYTHONMALLOC=malloc OPENBLAS_NUM_THREADS=1 \
  ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1:suppressions="$build/suppressions" \
  exec setarch -R env LD_PRELOAD="$(g++ -print-file-name=$runtime) $(g++ -print-file-name=libstdc++.so)" \
  "$python" -S -m pytest -q --capture=sys "$@"
