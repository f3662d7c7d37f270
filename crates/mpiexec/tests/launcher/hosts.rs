//! Several hosts, each played by an agent on this machine. The cluster tests use real ones.

use rustix::process::Signal;

use crate::support::{Live, parent, run, send};

/// Writes an `ssh` that behaves as the real one does, login banner and all, but stays here.
const SSH: &str = r#"cat > ssh <<'END'
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
echo "$1 from ${AT:-root}" >> "$(dirname "$0")/logins"
[ "$1" = down ] && exit 255
echo "Welcome to $1"; export AT=$1; shift; cd /
exec env -i AT=$AT PATH="$(dirname "$0"):/usr/bin:/bin" sh -c "$*"
END
chmod +x ssh; PATH=$PWD:$PATH"#;

fn hosts_of(script: &str) -> String {
    let ran = run(&format!("{script} -launcher fork rank show"));
    ran.lines().iter().map(|line| line.rsplit(' ').next().unwrap()).collect()
}

#[test]
fn ranks_go_where_flags_files_and_allocations_say() {
    assert_eq!(hosts_of("mpiexec -host a:2,b -n 4"), "aaba");
    assert_eq!(hosts_of("mpiexec -hosts a,b -ppn 2"), "aabb");
    assert_eq!(hosts_of("mpiexec -H a,b --map-by ppr:2:node"), "aabb");
    assert_eq!(hosts_of(r"printf 'a slots=2\r\nb:2\r\n' >f; mpiexec --hostfile f --map-by node"), "abab");
    assert_eq!(hosts_of("mpiexec -H a:4,b:2 --map-by slot:PE=2"), "aab");
    assert_eq!(hosts_of("mpiexec -host a rank show : -host b -n 2"), "abb");
    assert_eq!(hosts_of("SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=2,1 mpiexec"), "n1n1n2");
    assert_eq!(hosts_of(r"printf 'a\na\nb\n' >f; PBS_NODEFILE=f mpiexec"), "aab");
    assert_eq!(hosts_of("LSB_MCPU_HOSTS='a 2 b 1 ' mpiexec"), "aab");
    assert_eq!(hosts_of(r"printf 'a\na\nb\n' >f; LSB_DJOB_HOSTFILE=f mpiexec"), "aab");
    let queues = r"printf 'a 1 all.q@a UNDEFINED\r\n\nA\t1 long.q@a 0,1:0,2\nb 1 all.q@b <NULL>' >f";
    assert_eq!(hosts_of(&format!("{queues}; PE_HOSTFILE=f mpiexec")), "aab");
    run("LSB_MCPU_HOSTS='a 2 b' mpiexec true").failed(2, &["LSB_MCPU_HOSTS", "count of slots"]);
    run(r"printf 'a 1\n-x 1' >f; PE_HOSTFILE=f mpiexec true").failed(2, &["PE_HOSTFILE", "line 2"]);
}

#[test]
fn each_program_keeps_its_own_hosts_and_layout() {
    let files = "echo a:2 >f; echo b:2 >g; echo a:2,b:2 >h";
    assert_eq!(hosts_of(&format!("{files}; mpiexec -f f rank show : -f g rank show :")), "aba");
    assert_eq!(hosts_of(&format!("{files}; mpiexec -f h -n 2 rank show : -f h -n 2")), "aabb");
    assert_eq!(hosts_of("mpiexec -hosts a,b -ppn 1 -n 2 rank show : -ppn 2 -n 4"), "abaabb");
    assert_eq!(hosts_of("mpiexec -H a:4,b:4 --map-by slot:PE=4 rank show : --map-by slot -n 3"), "abbb");
}

#[test]
fn each_program_has_its_own_part_of_the_environment() {
    let ran = run(&format!(
        r#"{SSH}; export A=a B=b; show='echo $PMI_RANK $A,$B'
        mpiexec -host far -envlist A /bin/sh -c "$show" : -envnone /bin/sh -c "$show" : /bin/sh -c "$show""#
    ));
    assert_eq!(ran.lines(), ["0 a,", "1 ,", "2 a,b"]);
}

#[test]
fn hosts_share_addresses_states_and_the_secret() {
    let job = "mpiexec -launcher fork -hosts localhost,a,b -n 6 rank";
    let ran = run(&format!("{job} addresses secret"));
    assert_eq!(ran.lines(), [ran.lines()[0]; 6]);
    assert_ne!(ran.lines()[0], run(&format!("{job} secret")).lines()[0]);
    assert_eq!(run(&format!("{job} 1:finalize 1:await=2 2:await-finalized=1")).lines(), ["1 saw 2 Exited"]);
}

#[test]
fn many_hosts_are_reached_as_a_tree() {
    let ran = run(&format!(
        "{SSH}; mpiexec -hosts $(seq -s, -f h%g 20) rank addresses && wc -l < logins && grep -c root logins"
    ));
    assert_eq!(ran.out, "20\n10\n", "{}", ran.err);
}

#[test]
fn arguments_and_environment_arrive_as_typed() {
    let ran = run(&format!(
        r#"{SSH}; export V=$'a "b" $(c) `d`;\n\xff'; show='printf "[%s]" "$V" "$W" "$PWD" "$@"'
        cmp <(mpiexec -host far -x W="$V" sh -c "$show" sh "$V" '' '*') <(W=$V sh -c "$show" sh "$V" '' '*') &&
        mpiexec -host far -genvnone /bin/sh -c 'echo "[$V]"'"#
    ));
    assert_eq!(ran.lines(), ["[]"]);
}

#[test]
fn a_host_that_cannot_be_reached_is_named() {
    run(&format!("{SSH}; mpiexec -hosts up,down sleep 99")).failed(1, &["host down", "without a password"]);
    run("CAMPION_SSH=no-such mpiexec -host a true").failed(1, &["host a", "cannot run no-such"]);
    let mute = "CAMPION_START_TIMEOUT=1 mpiexec -launcher-exec 'sh -c \"exec sleep 99\"' -host a true";
    run(mute).warned("host a has not started").failed(1, &["host a", "CAMPION_START_TIMEOUT"]);
}

#[test]
fn an_agent_that_comes_after_its_job_has_ended_says_nothing() {
    let ran = run("mpiexec --agent >/dev/null");
    assert_eq!((ran.status, &*ran.err), (0, ""));
}

#[test]
fn a_dead_or_silent_host_is_named() {
    for (signal, how) in [(Signal::KILL, "SIGKILL"), (Signal::STOP, "no answer")] {
        let job = "env CAMPION_HOST_TIMEOUT=3 mpiexec -launcher fork -hosts a,b rank 1:pid sleep=99";
        let live = Live::start(job, 1);
        send(parent(live.pids[0]), signal);
        let ran =
            if signal == Signal::STOP { live.end().warned("host b has been silent") } else { live.end() };
        ran.failed(1, &["lost host b, with rank 1", how]);
    }
}

#[test]
fn survivors_outlast_a_host_and_a_quiet_rank_is_not_a_dead_one() {
    let job = "mpiexec --survive -launcher fork -hosts a,b rank 1:pid 1:sleep=99 await=1 sleep=4";
    let live = Live::start(&format!("env CAMPION_HOST_TIMEOUT=3 {job}"), 1);
    send(parent(live.pids[0]), Signal::KILL);
    let ran = live.end();
    ran.failed(0, &["lost host b", "the others go on"]);
    assert_eq!(ran.lines(), ["0 saw 1 Failed"]);
}

#[test]
fn other_hosts_end_with_the_launcher() {
    for signal in [Signal::INT, Signal::KILL] {
        let live = Live::start("mpiexec -launcher fork -hosts a,b rank pid sleep=99", 2);
        live.signal(signal);
        assert_ne!(live.end().status, 0);
    }
}
