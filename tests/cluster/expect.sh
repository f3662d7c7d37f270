# What the tests of launchers share. It builds ./job in the current folder, from the tree in $PREFIX.
export PATH=$PREFIX/bin:$PATH
mpicc "$(dirname "${BASH_SOURCE[0]}")/job.c" -o job

# expect STATUS TEXT COMMAND...: the command ends with that status, or with any failure for
# "failure", and its $output has the text.
expect() {
    local wanted=$1 text=$2 status=0
    shift 2
    output=$(timeout -k 5 60 "$@" 2>&1 </dev/null) || status=$?
    [[ $wanted == failure && $status != 0 && $status != 124 ]] && wanted=$status
    if [[ $status != "$wanted" || $output != *"$text"* ]]; then
        printf 'FAILED: %s\nwanted status %s and "%s", got %s and:\n%s\n' "$*" "$wanted" "$text" $status "$output"
        exit 1
    fi
    echo "ok: $*"
}

# What holds under any launcher, for a job of three whose hosts are given first.
expect_of_any_launcher() {
    local hosts=$1
    shift
    expect 0 "$hosts" "$@" ./job show
    expect 0 "" "$@" ./job child
    expect 0 outlasted "$@" ./job vanish
    expect failure "code 7" "$@" ./job sessions 7
    expect failure "MPI_Abort was called with code 7" "$@" ./job abort
    expect failure "" "$@" ./job crash
    expect failure "MPI_Recv" "$@" ./job leave
}

# when_computing COMMAND...: runs the command once `job compute` is under way.
when_computing() {
    rm -f computing
    (until [[ -e computing ]]; do sleep 0.05; done && "$@") &
}
