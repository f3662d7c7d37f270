//! The schedulers' remote starters, on mocks that follow their manuals. The cluster tests use a real Slurm.

use crate::support::run;

/// Like rsh, for the job's hosts only. A task has its caller's environment, but its own host's GPUs.
const BLAUNCH: &str = r#"mkdir lsf; cat > lsf/blaunch <<'END'
#!/bin/sh
case " $LSB_MCPU_HOSTS " in *" $1 "*) ;; *) exit 255;; esac
export CUDA_VISIBLE_DEVICES=of-$1 VIA=blaunch$VIA; shift
exec sh -c "$*"
END
chmod +x lsf/blaunch; export LSF_BINDIR=$PWD/lsf LSB_JOBID=7 CUDA_VISIBLE_DEVICES=0"#;

/// Without -inherit it would submit a job, and without -V the task gets none of its caller's variables.
const QRSH: &str = r#"mkdir -p bin/lx; cat > bin/lx/qrsh <<'END'
#!/bin/sh
inherit= clean='env -i'
while :; do case $1 in -inherit) inherit=$JOB_ID;; -V) clean=;; -nostdin) exec </dev/null;; *) break;; esac; shift; done
[ "$inherit" ] && grep -q "^$1 " "$PE_HOSTFILE" || exit 1
host=$1; shift; cd /
exec $clean env TMPDIR=/tmp/$host sh -c "$*"
END
chmod +x bin/lx/qrsh; printf 'a 2 q@a UNDEFINED\nb 1 q@b UNDEFINED\n' >pe
export SGE_ROOT=$PWD ARC=lx JOB_ID=7 PE_HOSTFILE=$PWD/pe TMPDIR=/tmp/first"#;

/// Runs a task for each host, of which `broken` cannot load the agent. `$BEFORE` runs before the notices are shown.
const SRUN: &str = r#"cat > srun <<'END'
#!/bin/bash
echo "$*" | head -n 1 >>steps
while [[ $1 == -* ]]; do [[ $1 == --nodelist=* ]] && hosts=${1#*=}; shift; done
exec 3<&0
for host in ${hosts//,/ }; do
    agent=$4; [[ $host == broken ]] && agent=/none
    echo "prolog of $host"
    SLURMD_NODENAME=$host SLURM_LAUNCH_NODE_IPADDR=127.0.0.1 "${@:1:3}" "$agent" <&3 2>/dev/null &
done | while read -r line; do [[ $line == campion* ]] && eval "$BEFORE"; echo "$line"; done
END
chmod +x srun; PATH=$PWD:$PATH"#;

#[test]
fn lsf_starts_every_agent_from_the_first_host() {
    let job = r#"LSB_MCPU_HOSTS=$(seq -s ' ' -f 'h%g 1' 18) mpiexec"#;
    let ran = run(&format!("{BLAUNCH}; {job} sh -c 'echo $VIA $CUDA_VISIBLE_DEVICES'"));
    assert_eq!((ran.lines().len(), ran.lines()[1]), (18, "blaunch of-h10"));
    run(&format!("{BLAUNCH}; {job} -host other true")).failed(1, &["host other", "in the allocation"]);
}

#[test]
fn grid_engine_starts_tasks_of_the_job() {
    let ran = run(&format!("{QRSH}; A=kept mpiexec sh -c 'echo $PMI_RANK $A $TMPDIR'"));
    assert_eq!(ran.lines(), ["0 kept /tmp/a", "1 kept /tmp/a", "2 kept /tmp/b"]);
    run(&format!("{QRSH}; JOB_ID= mpiexec -host a true")).failed(1, &["host a", "control_slaves"]);
    run(&format!("{QRSH}; CAMPION_SSH=false mpiexec -host a true")).failed(1, &["false exited"]);
}

#[test]
fn one_step_holds_a_tree_of_agents_and_the_idle_hosts() {
    let job = "SLURM_JOB_NODELIST=n[1-20] mpiexec -n 18 rank addresses";
    let ran = run(&format!("{SRUN}; {job} && wc -l <steps && grep -c -e --nodes=20 steps"));
    assert_eq!((&*ran.out, &*ran.err), ("1\n1\n", ""));
}

#[test]
fn a_step_or_an_agent_that_fails_is_named() {
    let job = "SLURM_JOB_NODELIST=fine,broken mpiexec";
    run(&format!("{SRUN}; {job} sleep 99")).failed(1, &["host broken", "same path"]);
    assert_eq!(run(&format!("{SRUN}; {job} -n 1 echo done")).lines(), ["done"]);
    run(&format!("ln -s /bin/false srun; PATH=$PWD:$PATH {job} true"))
        .failed(1, &["srun exited with status 1"]);
}

#[test]
fn an_agent_takes_only_the_caller_with_its_password() {
    // The mock reads its agent's port, a varint after the address, and calls first: silently, and then wrongly.
    let strangers = r#"export BEFORE='[[ $line =~ 007f000001(..)(..)(..) ]] || exit
        read -r low middle high <<<$(printf "%d " $(printf "0x%s " "${BASH_REMATCH[@]:1}"))
        door=/dev/tcp/127.0.0.1/$((low & 127 | (middle & 127) << 7 | (middle >> 7) * high << 14))
        exec 5<>$door 6<>$door; printf %032d 0 >&6; wc -c <&6 >heard'"#;
    let ran = run(&format!("{SRUN}; {strangers}; SLURM_JOB_NODELIST=a mpiexec echo ran && cat heard"));
    assert_eq!(ran.lines(), ["0", "ran"]);
}
