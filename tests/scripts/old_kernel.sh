# Jobs start, communicate and end as they should with only what Linux 4.18 has, which is RHEL 8's.
# test: ranks=alone networks=none timeout=120
set -euo pipefail
cat >old.c <<'END'
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error)
int main(int count, char **words) {
    struct sock_filter filter[] = {
        /* The last call that 4.18 got was rseq, and its last advice for memory was number 19. */
        LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, __NR_rseq, 0, 1), FAIL(ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_madvise, 0, 3),
        LOAD(args[2]), BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, 19, 0, 1), FAIL(EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) return 90;
    if (syscall(__NR_pidfd_open, getpid(), 0) != -1 || errno != ENOSYS) return 91;
    return execvp(words[1], words + 1), 92;
}
END
cc old.c -o old
source "$ROOT/tests/cluster/expect.sh"
mpicc "$ROOT/tests/cluster/sharing.c" -o sharing
here=$(hostname)
export CAMPION_TCP_INTERFACES=lo

expect_of_any_launcher "$here $here $here" ./old mpiexec -n 3
expect_of_any_launcher "$here $here $here" ./old mpiexec -launcher fork -hosts a:2,b
expect 0 "$here $here $here" ./old ./job spawn
expect 0 "" ./old mpiexec --trace trace -n 3 ./sharing
# A wrapper that never waits for its program, and a rank whose pipes something else keeps open.
expect 1 "rank 1" ./old mpiexec -n 2 sh -c './job crash & exec sleep 99'
expect 3 "status 3" ./old mpiexec -n 2 sh -c 'sleep 99 & sleep 0.3; exit 3'
