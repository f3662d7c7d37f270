#!/usr/bin/env bash
# Jobs on four hosts through a real sshd. Run it with `make cluster-ssh`.
set -euo pipefail
source "$(dirname "$0")/expect.sh"
source "$(dirname "$0")/privacy.sh"

# Under the default settings, jobs name a host that is cut off, and go on when it is back.
outage() {
    timeout -k 5 90 env CAMPION_TRANSPORT="$1" mpiexec -hosts host1,host2 ./job outage "$2" "$1.$2.ready" \
        &>"$1.$2.log" </dev/null &
    until [[ -e $1.$2.ready ]]; do kill -0 $!; sleep 0.05; done
    jobs+=("$!")
}
for transport in tcp ofi; do for when in first idle busy; do outage $transport $when; done; done
cut-off host2 && touch cut && sleep 11
# A fabric has no connection to fall silent, so where nothing is under way the host is named by the launcher alone.
for log in tcp.{first,idle,busy}.log ofi.{first,busy}.log; do
    timeout 30 sh -c "until grep -qE 'host host2 (does not answer (calls|on)|has fallen silent)' $log; do sleep 0.1; done"
done
reconnect && touch mended
for job in "${jobs[@]}"; do wait "$job" || { tail ./*.log && exit 1; }; done
for log in ./*.log; do
    for text in "host host2 has been silent" "host1 host2"; do expect 0 "$text" cat "$log"; done
done

"$(dirname "$0")/doctor.sh"

export CAMPION_HOST_TIMEOUT=4

expect_of_any_launcher "host1 host2 host3" mpiexec -hosts host1,host2,host3
printf 'host1 slots=2\r\nhost2:1 # half\r\nhead\r\nhost4\r\n' >hosts
expect 0 "host1 host1 host2 head host4" mpiexec -f hosts ./job
expect 137 "rank 1 on host4 (pid" mpiexec -hosts host1,host4 ./job crash
expect failure "cannot start ranks on host host9" mpiexec -hosts host1,host9 ./job

odd=$'a "b" \'c\' $(d) `e` *;\n'
expect 0 "[$odd][$odd][]" mpiexec -host host2 -x "V=$odd" sh -c 'printf "[%s]" "$V" "$@"' sh "$odd" ''
expect 0 '[]' env SLINGSHOT_SVC_IDS=5 mpiexec -host host2 sh -c 'echo "[$SLINGSHOT_SVC_IDS]"'
head -c 1000000 /dev/urandom >data
expect 0 "" sh -c 'mpiexec -host host3 cat <data | cmp - data'

expect 0 "host1 host2 host3" mpiexec -hosts host1,host2,host3 -n 1 ./job spawn
export CAMPION_NAME_FOLDER=$PWD/names CAMPION_REMOTE_PEERS=1
expect 0 "host1 host1 host2" sh -c 'mpiexec -host host1:2 ./job accept & mpiexec -host host2 ./job connect && wait $!'

expect_privacy mpiexec -hosts host1,host2
expect 0 "between hosts unencrypted" env CAMPION_TRANSPORT=ofi mpiexec -hosts host1,host2 ./marker
expect 0 "AES-256-GCM on TCP between hosts" campion info
expect 0 "none on TCP" env CAMPION_TRUST=network campion info
# One job's trust does not do for both.
expect_on_wire hidden sh -c 'CAMPION_TRUST=network mpiexec -host host1 ./marker accept &
    mpiexec -host host2 ./marker connect && wait $!'

# The side that is cut off must have ended itself by the time the launcher's side gives it up.
when_computing cut-off host2
expect 1 "lost host host2" mpiexec -hosts host1,host2 ./job compute
expect 1 "" pgrep -f '^./job compute'
reconnect
when_computing cut-off host2
expect 0 "host1 host3" mpiexec --survive -hosts host1,host3,host2 ./job compute
reconnect

when_computing kill-host host4
expect 1 "lost host host4" mpiexec -hosts host1,host4 ./job compute
when_computing kill-host host3
expect 0 "host1 host2" mpiexec --survive -hosts host1,host2,host3 ./job compute
