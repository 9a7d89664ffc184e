# What test-windows and test-arm share: they install the checkout into the Python of another platform.
# Each sets `work` first, and keeps what it has downloaded or compiled there for the next run.
python_version=${PYTHON_VERSION:-3.11}
native=packages/cuda-dispatch/src/cuda_dispatch/native

require() {
  for program in "$@"; do
    command -v "$program" >/dev/null || { echo "$0 needs $program: see docs/platforms.md" >&2; exit 2; }
  done
}

# Usage: install_python CONDA_PLATFORM [PACKAGE...]
install_python() {
  [ -d "$work/python/conda-meta" ] || micromamba create --quiet --yes --prefix "$work/python" \
    --override-channels --channel conda-forge --platform "$1" "python=$python_version" "${@:2}"
}

# Usage: install_dependencies SITE_PACKAGES [PIP ARGUMENT...]
install_dependencies() {
  python3 - >"$work/wanted.txt" <<'END'
import tomllib
project = tomllib.load(open("pyproject.toml", "rb"))["project"]
print(*project["dependencies"], *project["optional-dependencies"]["link"], sep="\n")
print(*"cffi hypothesis matplotlib nvidia-cuda-nvdisasm pytest pytest-xdist".split(), sep="\n")
END
  cmp --silent "$work/wanted.txt" "$work/installed.txt" && return
  python3 -m pip install --quiet --upgrade --no-compile --only-binary :all: --python-version "$python_version" \
    --requirement "$work/wanted.txt" --target "$@"
  cp "$work/wanted.txt" "$work/installed.txt"
}

# Usage: install_packages SITE_PACKAGES EXTENSION_NAME COMPILER [ARGUMENT...]
install_packages() {
  local site=$1 extension=$2 compiler=$3 fingerprint
  fingerprint=$(find $native -type f | sort | xargs cat | cat - <(echo "$@") | sha256sum | cut -c1-16)
  [ -f "$work/$fingerprint.extension" ] ||
    "$compiler" -std=c++17 -O2 -shared -I$native $(find $native -name '*.cpp') "${@:4}" -o "$work/$fingerprint.extension"
  for package in packages/*/src/cuda_*; do
    rm -rf "${site:?}/${package##*/}"
    tar -C "${package%/*}" -c --exclude __pycache__ --exclude '*.so' --exclude '*.pyd' "${package##*/}" | tar -C "$site" -x
  done
  cp "$work/$fingerprint.extension" "$site/cuda_dispatch/$extension"
}
