# Two test hosts with awkward networks: a container bridge that has the same address on both, a
# subnet that both are on but that leads nowhere, and IPv6.
# test: timeout=180 networks=none
[[ -e /run/cluster ]] || exec "$ROOT/scripts/cluster" -n 2 ssh bash -euo pipefail "$0"

for i in 1 2; do
    ip -n host$i -batch - <<<"link add docker0 up type veth peer name container
        link add dead0 up type veth peer name nowhere
        link set container up
        link set nowhere up
        address add 172.17.0.1/16 dev docker0
        address add 10.88.0.$i/24 dev dead0
        neighbour add 10.88.0.$((3 - i)) lladdr 02:00:00:00:00:01 dev dead0
        address add fd77::$i/64 dev eth0 nodad"
done
for program in exchange long_silence; do mpicc -I"$ROOT/tests/c" "$ROOT/tests/c/network/$program.c" -o $program; done

# run STATUS PATTERN [NAME=VALUE...] COMMAND... runs a job on both hosts, and checks all that it prints.
run() {
    local status=0 output
    output=$(mpiexec -hosts host1,host2 -n 2 env "${@:3}" 2>&1) || status=failure
    [[ $status == "$1" && $output =~ $2 ]] || { echo "${*:3} ended with $status: $output" && exit 1; }
}
interfaces=CAMPION_TCP_INTERFACES

run 0 '^$' ./exchange
run 0 '^$' $interfaces=docker0,dead0,eth0 ./exchange
run 0 '^$' $interfaces=fd77::/64 ./exchange
run 0 '^$' $interfaces=eth0 CAMPION_TRANSPORT=ofi CAMPION_TRUST=network CAMPION_OFI_STRICT=1 ./exchange
run failure 'has not answered on tcp;ofi_rxm on dead0 for 2 s.*CAMPION_TRANSPORT=tcp' \
    CAMPION_TRANSPORT=ofi $interfaces=dead0 CAMPION_HOST_TIMEOUT=2 ./exchange

run failure 'host[12] cannot reach it on host[12]: tried 10.88.0.[12]:[0-9]+ \(no answer in 1 s\)' \
    $interfaces=docker0,dead0 CAMPION_CONNECT_TIMEOUT=1 CAMPION_HOST_TIMEOUT=2 ./exchange
run failure 'all its addresses \(172.17.0.1\) lead back to host' $interfaces=docker0 ./exchange
run failure 'names nothing on host[12]; it has .*eth0 10.77.0.[12]/24' $interfaces=ib0 ./exchange

# Only the ranks' network is cut, so the launcher cannot be what notices.
cut="$(command -v nft) 'add table ip6 cut; add chain ip6 cut in { type filter hook input priority 0; policy drop; }'"
run failure 'rank [01] .*cannot be reached \(its host (has not answered for 2 s|no longer answers)' \
    $interfaces=fd77::/64 CAMPION_HOST_TIMEOUT=2 ./long_silence "$cut"
ip netns exec host1 nft delete table ip6 cut
run failure 'rank [01] .*cannot be reached \(its host, host[12], has not answered on tcp;ofi_rxm on eth0 for 2 s\)' \
    $interfaces=fd77::/64 CAMPION_TRANSPORT=ofi CAMPION_HOST_TIMEOUT=2 ./long_silence "$cut"
