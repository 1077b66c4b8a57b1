# Sourced by the other scripts. What is not on PATH is installed under target/tools.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
tools=$PWD/target/tools
scratch=$(mktemp -d)
started=()
trap 'kill -- "${started[@]}" 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
export RUST_BACKTRACE=0 EXAMPLES=$PWD/target/debug/examples MCPFN=$PWD/target/debug/mcpfn
mkdir -p "$tools"

# from_conda NAME PACKAGE...: puts a conda-forge environment first on PATH.
from_conda() {
    local prefix=$tools/$1
    shift
    [[ -d $prefix/bin ]] || micromamba create --yes --prefix "$prefix" --channel conda-forge "$@" >/dev/null
    PATH=$prefix/bin:$PATH
}

need() {
    command -v "$1" >/dev/null || from_conda "$1" "$1"
}

# Makes it the Rust on PATH, with a build folder of its own.
need_oldest_rust() {
    local oldest
    oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    from_conda "rust-$oldest" "rust=$oldest" rust-std-{x86_64-pc-windows-msvc,aarch64-apple-darwin}
    export CARGO_TARGET_DIR=$PWD/target/oldest RUSTFLAGS='--deny warnings'
    cargo --version | grep -F "cargo $oldest"
}

need_node() {
    node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null || from_conda node 'nodejs>=22'
}

need_node_packages() {
    need_node
    mkdir -p "$tools/npm"
    cp tests/interop/package.json "$tools/npm"
    npm install --prefix "$tools/npm" --no-audit --no-fund --loglevel error
}

as_root=()
[[ $EUID == 0 ]] || as_root=(sudo)

# The package is only unpacked, since installing it would start a server.
need_promtool() {
    PATH=$PATH:$tools/prometheus/usr/bin
    command -v promtool >/dev/null && return
    "${as_root[@]}" apt-get update -qq
    (cd "$scratch" && { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; })
    dpkg --extract "$scratch"/prom*.deb "$tools/prometheus"
}

need_chromium() {
    if ! command -v chromium >/dev/null; then
        "${as_root[@]}" apt-get update -qq
        "${as_root[@]}" apt-get install -qq --yes --no-install-recommends chromium fonts-dejavu-core >/dev/null
    fi
    CHROMIUM=$(command -v chromium)
    export CHROMIUM
}

# need_python 1|2: the official client of that major version, in $tools/python-N.
need_python() {
    [[ -d $tools/python-$1 ]] || python3 -m venv "$tools/python-$1"
    "$tools/python-$1/bin/pip" install --quiet --no-compile --requirement "tests/interop/requirements-$1.txt"
}

build_examples() {
    [[ -v EXAMPLES_ARE_BUILT ]] || cargo build --locked --workspace --features client,oauth --examples --bins
}

# Programs go to a folder of their own, but dependencies that the tests have built are used again.
build_as_a_newcomer() {
    export CARGO_TARGET_DIR=$PWD/target/newcomer CARGO_BUILD_BUILD_DIR=$PWD/target
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# start PORT COMMAND...: runs a server until the script ends, and waits for it to listen.
start() {
    local port=$1
    shift
    "$@" >"$scratch/$port.log" 2>&1 &
    started+=($!)
    for _ in {1..200}; do
        (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null && return
        sleep 0.05
    done
    cat "$scratch/$port.log"
    return 1
}

# The hosts' checks: other people's programs under $HOSTS_NPM, and a Python at $python.
need_hosts() {
    python=$tools/hosts-python/bin
    export HOSTS_NPM=$tools/hosts-npm
    need_node
    mkdir -p "$HOSTS_NPM"
    cp tests/hosts/{package.json,*.mjs} "$HOSTS_NPM"
    npm install --prefix "$HOSTS_NPM" --ignore-scripts --no-audit --no-fund --loglevel error &
    local npm=$!
    started+=("$npm")
    # pip takes minutes over these packages, and uv seconds.
    [[ -d $python ]] || python3 -m venv "$tools/hosts-python"
    "$python/pip" install --quiet uv==0.13.15
    "$python/uv" pip install --quiet --python "$python/python" --requirement tests/hosts/requirements.txt
    wait "$npm"
    PATH=$HOSTS_NPM/node_modules/.bin:$PATH
}
