# What shows on the wire between hosts, for the tests of launchers. It comes after expect.sh.
mpicc "$(dirname "${BASH_SOURCE[0]}")/marker.c" -o marker
marker=unmistakable-words

# expect_on_wire shown|hidden COMMAND...: the command passes the marker, which does or does not show on host2's cable.
expect_on_wire() {
    local wanted=$1 found=hidden
    shift
    rm -f capture capture.log
    tcpdump -Z root -i port2 -B 32768 -U -w capture 2>capture.log &
    local capturing=$!
    until grep -qs listening capture.log; do kill -0 $capturing && sleep 0.05; done
    expect 0 "passed $marker" "$@"
    # Packets are captured in order, so all the job's come before this one.
    echo end-of-capture >/dev/udp/host2/9
    timeout 10 sh -c 'until grep -q end-of-capture capture; do sleep 0.05; done'
    kill $capturing && wait $capturing
    expect 0 $'\n0 packets dropped' cat capture.log >/dev/null
    grep -q "$marker" capture && found=shown
    [[ $found == "$wanted" ]] || { echo "FAILED: the marker is $found on the wire" && exit 1; }
}

# expect_privacy LAUNCHER...: for a job with one rank on host1 and one on host2.
expect_privacy() {
    expect_on_wire hidden "$@" ./marker
    expect_on_wire shown env CAMPION_TRUST=network "$@" ./marker
    # Eight bytes are changed in each long packet between the ranks.
    nft "add table bridge fault
        add chain bridge fault in { type filter hook prerouting priority 0; }
        add rule bridge fault in ip saddr 10.77.0.1 ip daddr 10.77.0.2 ip length > 1000 @th,4000,64 set 0x2a2a2a2a2a2a2a2a"
    expect failure "bytes were altered or replayed on the way" "$@" ./marker
    expect failure "wrong data" env CAMPION_TRUST=network "$@" ./marker
    nft delete table bridge fault
}
