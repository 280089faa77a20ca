# Sourced by the other scripts: `prepare [EXTRA]` makes .venv and installs the project into it.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
cd "$root"
PATH="$root/.venv/bin:$PATH"

find_python() {
    for python in ${PYTHON:-python3 python python3.14 python3.13 python3.12 python3.11}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            return
        fi
    done
    echo "luci-interp needs Python 3.11 or later; set PYTHON to its path" >&2
    exit 2
}

prepare() {
    stamp=".venv/installed-${1:-base}"
    if cmp -s pyproject.toml "$stamp"; then
        return
    fi
    if [ ! -x .venv/bin/pip ]; then
        find_python
        "$python" -m venv .venv
    fi
    echo "Installing luci-interp and its dependencies into .venv" >&2
    .venv/bin/python -m pip install --quiet --editable ".${1:+[$1]}" >&2
    cp pyproject.toml "$stamp"
}
