# What holds with no agents of Campion's. It follows expect.sh, and builds ./watched in the current folder.
mpicc -g "$(dirname "${BASH_SOURCE[0]}")/watched.c" -o watched

# Each, as a command's prefix, forces a transport.
networks=("env CAMPION_TRANSPORT=tcp" "env CAMPION_TRANSPORT=ofi CAMPION_OFI_PROVIDER=tcp;ofi_rxm")

# expect_watched LAUNCHER...: for a job of four, whose first two ranks share a host.
expect_watched() {
    expect failure "ranks 0-3: MPI_Ssend at watched.c" "$@" ./watched ring
    expect failure "deadlock: ranks 2-3 can only" "$@" ./watched partial
    for how in exit _exit linger; do
        expect failure "deadlock: ranks 2-3 can only" "$@" env CAMPION_FINALIZE=leave ./watched leave $how
    done
    expect failure "MPI_Abort was called with code 7" "$@" ./watched abort
    [[ $(grep -c "campion: .*MPI_Abort" <<<"$output") == 1 ]] || { echo "FAILED: one message was wanted: $output" && exit 1; }
}

# expect_status ASK LAUNCHER...: the command ASK shows that job, which then ends well.
expect_status() {
    local ask=$1 asker
    shift
    rm -f computing done
    (
        trap 'touch done' EXIT
        for _ in {1..30}; do
            [[ -e computing ]] && eval "$ask" >answer 2>&1 && grep -q "ranks 1-3: MPI_Recv at watched.c" answer && break
            sleep 0.5
        done
    ) &
    asker=$!
    expect 0 "" "$@" ./watched slow
    wait $asker
    expect 0 "rank 0: not waiting in MPI
  ranks 1-3: MPI_Recv at watched.c" cat answer
}
