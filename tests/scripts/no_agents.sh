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

if [[ $1 == auto ]]; then launch aaaa; else launch aabc; fi
expect_watched "${launcher[@]}"
expect_status "campion status \$(<pid.$([[ $1 == auto ]] && echo 0 || echo 3))" "${launcher[@]}"

# With this flag the launcher itself does nothing about a death.
if [[ $1 == auto ]]; then
    launch aaaa -disable-auto-cleanup
    trap 'touch buried; sleep 0.1' EXIT
    expect failure "rank 0 on $(hostname) (pid" "${launcher[@]}" ./watched die 0 forks
    CAMPION_SURVIVE=1 expect failure "deadlock: ranks 2-3 can only" "${launcher[@]}" ./watched survive 0 1
    exit
fi
launch aabc -disable-auto-cleanup
expect 0 outlived "${launcher[@]}" ./watched sessions
expect failure "rank 0 on a (pid" "${launcher[@]}" ./watched die 0
expect failure "has lost rank 3" "${launcher[@]}" ./watched die 3
CAMPION_HELPER_THREAD=0 expect failure "deadlock: ranks 2-3 can only" "${launcher[@]}" ./watched partial
# The root's steward dies, and so does host b, beneath which is host c.
launch aabcdefghijk -disable-auto-cleanup
CAMPION_SURVIVE=1 expect failure "deadlock: ranks 1, 3-11 can only" "${launcher[@]}" ./watched survive 0 2
