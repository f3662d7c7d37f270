#!/usr/bin/env bash
# `campion doctor` on sound hosts, and on hosts with every fault at once. It is part of `make cluster-ssh`.
set -euo pipefail
source "$(dirname "$0")/expect.sh"

# doctor STATUS ARGUMENT...: leaves the report in a file, for `has`.
doctor() {
    expect "$1" "" sh -c 'campion doctor "$@" >report || { status=$? && cat report && exit $status; }' sh "${@:2}"
}
has() {
    for pattern; do
        grep -qE -- "$pattern" report || { echo "FAILED: no line matches $pattern in:" && cat report && exit 1; }
    done
}

printf 'host1 slots=2\r\nhost2\r\nHOST1\r\nhead\r\n' >doctor-hosts
FI_CXI_COLL_MCAST_TOKEN=hunter2 doctor 0 -f doctor-hosts
has 'finished +3 of 3' 'Links: 6 of 6 work' 'host2 +eth0 +tcp +yes +4 +[0-9.]+ to [0-9.]+ +[0-9.]+ to [0-9.]+$' \
    'head +switch ' 'FI_CXI_COLL_MCAST_TOKEN' 'No problem found'
expect 1 "" grep hunter2 report
doctor 1 -hosts host1,host2 -x CAMPION_TRANSPORT=ofi
has 'host1 +eth0 +ofi \(tcp;ofi_rxm\) +no +2 ' '^  host1, host2: .* unencrypted; set'
doctor 0 -hosts host1,host2 -x CAMPION_TRANSPORT=ofi -x CAMPION_TRUST=network

# Each host's login gets its own faults.
cat >faulty-ssh <<END
#!/usr/bin/env bash
adapter='adapter() { mount -t tmpfs none /sys/class; port=/sys/class/infiniband/mlx5_0/ports/1
    mkdir -p \$port; echo \$* >\$port/state; echo InfiniBand >\$port/link_layer; }'
case \$1 in
    host3) faults='ulimit -l 64; adapter 4: ACTIVE
        mount --bind /dev/null $(ldconfig -p | awk '/libfabric.so.1 / {print $NF; exit}')' ;;
    host4) faults='ulimit -n 1000; copy=/run/cluster/tmp/campion; cp $PREFIX/bin/campion \$copy; echo >>\$copy
        mount --bind \$copy $PREFIX/bin/campion; mount -t tmpfs none $PREFIX/lib; mount -t tmpfs none $PWD
        adapter 1: DOWN' ;;
    host-cramped) faults='ulimit -n 64' ;;
    host-bare) faults='mount -t tmpfs none $PREFIX' ;;
    host-old) faults='printf "\\0campion agent\\0\\47\\0\\0\\0\\0\\5%s%32s" 0.0.1; exec cat >/dev/null' ;;
    host-barred) exec ssh -oBatchMode=yes -oPubkeyAuthentication=no "\$@" ;;
    host-mute) faults='exec cat >/dev/null' ;;
esac
exec ssh -oBatchMode=yes "\$1" unshare --mount bash -c "\$(printf %q "\$adapter; \${faults-:}; exec \${*:2}")"
END
chmod +x faulty-ssh
mkdir -p away && cd away
echo '10.77.0.1 host-cramped host-bare host-old host-mute host-barred
10.77.0.99 host-down' >>/etc/hosts
ip netns exec host2 nft 'add table inet firewall
    add chain inet firewall in { type filter hook input priority 0; tcp dport != 22 tcp flags syn / syn,ack drop; }'
tc qdisc add dev port4 root tbf rate 4mbit burst 4k latency 1s
tc -n host4 qdisc add dev eth0 root tbf rate 4mbit burst 4k latency 1s

CAMPION_SSH=$PWD/../faulty-ssh CAMPION_START_TIMEOUT=6 CAMPION_HOST_TIMEOUT=4 doctor 1 \
    -hosts head,host1:2000,host2,host3,host4,host-cramped,host-bare,host-old,host-mute,host-barred,host-down
has 'finished +5 of 11' 'Links: 16 of 20 work' 'host1 +eth0 +tcp +yes +7 ' \
    '^  host2: it takes no calls.*firewall' \
    '^  host3: RDMA needs locked memory, and the limit is 64 KiB.*limits.conf' \
    '^  host3: using TCP, not mlx5_0: libfabric cannot be loaded.*install libfabric' \
    '^  host4: .* 2138 file descriptors, and the limit is 1000.*ulimit -Hn' \
    '^  host4: .*/libmpi.* is missing' '^  host4: there is no folder' '^  host4: Campion is .*install one build' \
    '^  host4: no InfiniBand port has a link' \
    '^  host4, eth0: at best' 'file descriptors on host1; raise' '^  host-cramped: not reached' \
    'status 127; install Campion at the same path' 'it has Campion 0.0.1, not' 'host-mute: no answer for' \
    '^      root@host-barred: Permission denied' '^  .*host-down.*: not reached'

ip netns exec host2 nft delete table inet firewall
tc qdisc delete dev port4 root
tc -n host4 qdisc delete dev eth0 root
