#!/usr/bin/env bash
# Builds the wheel from this checkout's last commit, by its git URL, and leaves it in out/. Then
# installs it outside the checkout, and runs the Python tests there: they train networks, run ONNX
# models and use the command.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
tools=$root/build/python/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

"$root/scripts/setup" python
"$tools/pip" wheel --quiet --no-deps --wheel-dir built \
  "git+file://$root@$(git -C "$root" rev-parse HEAD)"
PATH=$tools:$PATH auditwheel repair --wheel-dir repaired built/*.whl 2>repair.log ||
  { cat repair.log >&2 && exit 1; }
"$tools/python" "$root/python/tools/add_licenses.py" repaired/*.whl
mkdir -p "$root/out"
cp repaired/*.whl "$root/out"

# The first is what `pip install` of the URL installs, which uses this system's libraries.
for form in built repaired; do
  "$tools/python" -m venv "$form/venv"
  "$form/venv/bin/pip" install --quiet "$form"/*.whl pytest
  "$form/venv/bin/python" -B -m pytest -q -p no:cacheprovider "$root/tests/python"
  "$form/venv/bin/weft" devices | grep '^cpu'
done

package=$(echo repaired/venv/lib/python*/site-packages/weft)
test -s "$package/_core/tensors.pyi" -a -e "$package/py.typed"
grep -q "Victor Zverovich" "$package"_nn-*.dist-info/licenses/bundled/libfmt*
# The repaired wheel takes from the system only what manylinux promises.
for library in "$package"/*.so; do
  ldd "$library" | awk '$2 == "=>" && $3 !~ /weft_nn\.libs/ &&
    $1 !~ /^lib(c|m|dl|rt|z|pthread|stdc\+\+|gcc_s)\.so/ { print "Not in the wheel:", $1; bad = 1 }
    END { exit bad }'
done
