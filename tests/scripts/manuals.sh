# The installed manual pages and completion know every flag and setting.
# test: ranks=alone
set -euo pipefail
grep -F '\-\-survive' "$PREFIX/share/man/man1/mpirun.1"
grep -F CAMPION_HOST_TIMEOUT=1800 "$PREFIX/share/man/man1/campion.1"
source "$PREFIX/share/bash-completion/completions/mpiexec"
_campion_mpiexec mpiexec --sur
[[ ${COMPREPLY[*]} == --survive ]]
