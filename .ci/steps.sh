# Sourced by `run` and `release`, whose steps share one set of build settings.
source "$(dirname "${BASH_SOURCE[0]}")/tools.sh"
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=false
cargo fetch --quiet --locked
# The same C libraries are built for the tests, for clippy and by the oldest Rust.
need ccache
export CC='ccache cc' CCACHE_DIR=$PWD/target/c-cache CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

step() {
    echo "== $* (at ${SECONDS}s)"
    "$@"
}

# in_background NAME SCRIPT: uses whatever time the other steps leave idle.
declare -A jobs
in_background() {
    set -m
    nice -n 19 bash -ec "$2" </dev/null >"$scratch/$1.log" 2>&1 &
    jobs[$1]=$!
    started+=("-$!")
    set +m
}

finish() {
    local status=0
    wait "${jobs[$1]}" || status=$?
    cat "$scratch/$1.log"
    return $status
}
