# Departures, deaths, the deadlock report and `campion status` under MPICH's launcher, where no agent watches.
# Ranks count as being on other hosts when they have other host names.
# test: ranks=alone networks=none args=auto timeout=300
# test: ranks=alone networks=none args=tcp timeout=300
# test: ranks=alone networks=none args=ofi timeout=300
set -euo pipefail
source "$ROOT/tests/cluster/expect.sh"
source "$ROOT/tests/cluster/watched.sh"
hydra=$("$ROOT/scripts/fetch" mpich)/bin/mpiexec
export CAMPION_TRANSPORT=$1 CAMPION_TCP_INTERFACES=lo CAMPION_OFI_PROVIDER=
[[ $1 == ofi ]] && CAMPION_OFI_PROVIDER='tcp;ofi_rxm'

# HOSTS has a letter for each rank.
cat >on <<'END'
#!/bin/bash
echo $$ >pid.$PMI_RANK
[[ $HOSTS =~ ^a+$ ]] && exec "$@"
exec unshare --uts $( ((EUID)) && echo --map-root-user) sh -c 'hostname $0 && exec "$@"' "${HOSTS:PMI_RANK:1}" "$@"
END
chmod +x on
launch() { launcher=("$hydra" -launcher fork -n ${#1} -genv HOSTS "$1" "${@:2}" ./on); }

# With this flag the launcher itself does nothing about a death.
lax=-disable-auto-cleanup
case $1 in
auto)
    launch aaaa $lax
    trap 'touch buried; sleep 0.1' EXIT
    expect failure "rank 0 on $(hostname) (pid" "${launcher[@]}" ./watched die 0 forks
    CAMPION_SURVIVE=1 expect failure "deadlock: ranks 2-3 can only" "${launcher[@]}" ./watched survive 0 1
    ;;
tcp)
    launch aabc
    expect_watched "${launcher[@]}"
    expect_status 'campion status $(<pid.3)' "${launcher[@]}"
    CAMPION_HELPER_THREAD=0 expect failure "deadlock: ranks 2-3 can only" "${launcher[@]}" ./watched partial
    launch aabc $lax
    expect 0 outlived "${launcher[@]}" ./watched sessions
    expect failure "has lost rank 3" "${launcher[@]}" ./watched die 3
    # The root's steward dies, and so does host b, beneath which are hosts c to j.
    launch aabcdefghijk $lax
    CAMPION_SURVIVE=1 expect failure "deadlock: ranks 1, 3-11 can only" "${launcher[@]}" ./watched survive 0 2
    ;;
ofi)
    launch aabc
    CAMPION_FINALIZE=leave expect failure "deadlock: ranks 2-3 can only" "${launcher[@]}" ./watched leave _exit
    ;;
esac
