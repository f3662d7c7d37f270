//! `campion run`.

use rustix::process::Signal;

use crate::support::{await_state, run};

#[test]
fn each_command_has_its_files_however_the_list_was_saved() {
    let list = r"printf '\xef\xbb\xbf# sums\r\necho $((1 + 1))\r\n\r\n\techo a; echo b >&2\r\nhead -c 3000000 /dev/zero'";
    let ran = run(&format!(
        "{list} | campion run -j2 - && cd campion-results && cat 2.out 4.* && wc -c <5.out && ls"
    ));
    assert_eq!(ran.out, "2\nb\na\n3000000\n2.out\n4.err\n4.out\n5.out\nlog.tsv\n", "{}", ran.err);
}

#[test]
fn one_crash_in_fifty_costs_no_other_command() {
    let list =
        r#"for n in $(seq 200); do echo "[ $((n % 50)) != 0 ] || kill -KILL \$\$; echo $n"; done >list"#;
    let ran = run(&format!("{list}; campion run list; echo $?; cat campion-results/*.out | sort -u | wc -l"));
    assert_eq!(ran.out, "1\n196\n", "{}", ran.err);
    assert!(
        ran.err.contains("line 150 was killed by signal 9") && ran.err.contains("4 of 200 commands failed")
    );
}

#[test]
fn a_command_outlives_its_worker_and_the_job_says_when_none_is_left() {
    let list =
        "(echo 'echo try; mkdir once && kill -KILL $PPID && sleep 60; true'; seq -f 'echo %g' 30) >list";
    let ran = run(&format!("{list}; campion run -j 3 list && cat campion-results/*.out | wc -l"));
    assert_eq!(ran.lines(), ["31"]);
    let ran = run("echo 'kill -KILL $PPID; sleep 60' >list; campion run -j 4 list");
    assert!(ran.status == 1 && ran.err.contains("line 1 was lost with its workers"), "{}", ran.err);
    let ran = run("echo 'kill -KILL $PPID; sleep 60' >list; campion run -j 1 list");
    assert!(ran.status != 0 && ran.err.contains("all workers have died"), "{}", ran.err);
}

#[test]
fn a_retry_replaces_the_output_and_a_time_limit_ends_all_children() {
    let list = r"printf '%s\n' 'echo try; mkdir once && exit 3; true' 'sleep 60 & echo $!; wait' >list";
    let ran =
        run(&format!("{list}; campion run --retries=1 --time-limit 2 --results r list; cat r/[12].out"));
    assert!(ran.err.contains("line 2 ran out of time") && ran.err.contains("1 of 2 commands"), "{}", ran.err);
    await_state(ran.out.strip_prefix("try\n").unwrap().trim().parse().unwrap(), "ZX");
}

#[test]
fn resuming_runs_what_is_not_done_even_if_the_list_has_changed() {
    let ran = run(r"printf '%s\n' 'echo a | tee -a ran' 'echo b | tee -a ran' 'echo c >>ran; ls ready' >list
        campion run list; campion run list; touch ready; rm campion-results/2.out; printf '3\tdo' >>campion-results/log.tsv
        sed -i '1i echo new | tee -a ran' list; echo 'echo a | tee -a ran' >>list
        campion run --resume list && campion run --resume list && sort ran | xargs && cat campion-results/*.out | xargs");
    assert_eq!(ran.out, "a a b b c c new\na b ready a new\n", "{}", ran.err);
    assert!(ran.err.contains("add --resume") && ran.err.contains("5 of 5 commands are done already"));
}

#[test]
fn the_log_of_format_1_is_read() {
    let log = r"number (format 1)\tresult\tseconds\thost\tout bytes\terr bytes\tcommand\n7\tdone\t0.002\tnode\t2\t0\tfalse\n";
    let ran = run(&format!(
        "mkdir r; echo a >r/7.out; printf '{log}' >r/log.tsv; echo false | campion run --resume --results r -"
    ));
    ran.failed(0, &["1 of 1 commands are done already"]);
}

#[test]
fn a_signal_leaves_no_process_and_loses_nothing_that_was_done() {
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let ran = run(&format!(
            r"printf '%s\n' 'echo a >>ran' '[ -e pid ] || sh -c echo\ \$\$\>pid\;exec\ sleep\ 60; true' >list
            campion run -j 1 list & until [ -s pid ] && grep -q done campion-results/log.tsv; do sleep 0.02; done
            kill -{} $!; wait $! || campion run --resume list && cat ran pid",
            signal.as_raw()
        ));
        await_state(ran.out.strip_prefix("a\n").expect(&ran.err).trim().parse().expect(&ran.out), "ZX");
    }
}

#[test]
fn a_terminal_gets_a_bar_and_commands_stay_text() {
    let ran = run(
        r"printf 'sleep 0.2\nfalse \033[2J\n' >list; TERM=xterm script -qec 'stty cols 80 rows 24; campion run -j 1 list' /dev/null",
    );
    assert!(
        ran.status == 1 && ran.out.contains("1/2") && ran.out.contains(r"false \u{1b}[2J"),
        "{}",
        ran.out
    );
}

#[test]
fn what_cannot_be_run_is_refused_before_anything_is() {
    for (script, words) in [
        ("campion run", "name a file of commands"),
        ("campion run absent", "cannot read absent"),
        ("echo '# none' | campion run -", "it has no command"),
        (r"printf 'true\nls \\\n  -l\n' | campion run -", "line 2 ends in a backslash"),
        (r"printf 'echo \xe9\n' | campion run -", "line 1 is not UTF-8"),
        ("head -c 200000 /dev/zero | tr '\\0' a | campion run -", "line 1 is over the limit"),
        ("echo true | campion run --retries many -", "--retries takes"),
        ("echo true >1.out; campion run --results . 1.out", "has other files"),
        ("echo true >a; campion run a a", "one file"),
    ] {
        run(script).failed(2, &[words]);
    }
}

#[test]
fn results_come_from_other_hosts_and_a_command_is_a_job_of_its_own() {
    // No command ends before all three have begun.
    let list = "seq -f 'mkdir -p in/%g; until [ $(ls in | wc -l) = 3 ]; do sleep 0.02; done; mpiexec -n 2 printenv PMI_SIZE' 3";
    let ran = run(&format!(
        "{list} | campion run -launcher fork -hosts a:2,b - && cat campion-results/*.out && tail -n +2 campion-results/log.tsv | cut -f 4"
    ));
    assert_eq!(ran.lines().concat(), "222222aab");
}

#[test]
fn flags_that_choose_hosts_are_about_the_workers() {
    for flags in ["-launcher fork -hosts localhost,b --nolocal", "-hosts localhost:2 --nooversubscribe"] {
        let ran = run(&format!("echo 'echo a' | campion run {flags} - && cat campion-results/1.out"));
        assert_eq!(ran.lines(), ["a"], "{flags}");
    }
}

#[test]
fn a_command_knows_its_slot_but_is_no_rank() {
    let list = "echo 'echo $PMI_RANK$PMI_SIZE$OMPI_COMM_WORLD_RANK$OMPI_COMM_WORLD_SIZE/$MPI_LOCALRANKID'";
    assert_eq!(run(&format!("{list} | campion run -j 1 - && cat campion-results/1.out")).lines(), ["/0"]);
}

#[test]
fn output_is_filed_while_its_command_runs() {
    let list = "echo 'echo a; until [ -s campion-results/1.out ]; do sleep 0.05; done; echo b'";
    assert_eq!(run(&format!("{list} | campion run -j 1 - && cat campion-results/1.out")).lines(), ["a", "b"]);
}

#[test]
fn files_that_come_back_do_not_make_a_command_done_again() {
    let ran = run("echo 'echo a; echo ran >>runs' >list; campion run list; rm campion-results/1.out
        printf '\\ntrue' | campion run --resume -; echo a >campion-results/1.out
        campion run --resume list && cat runs");
    assert_eq!(ran.lines(), ["ran", "ran"]);
}

#[test]
fn commands_get_signals_and_time_to_save_but_are_not_done() {
    let ran = run(
        r#"echo '[ -e up ] && exit; trap "touch told" USR1; trap "sleep 0.3; echo saved; exit" TERM; touch up; while :; do sleep 0.02; done' >list
        campion run list & until [ -e up ]; do sleep 0.02; done; kill -USR1 $!; until [ -e told ]; do sleep 0.02; done
        kill $!; wait $!; echo $?; cat campion-results/1.out; campion run --resume list; cut -f 2 campion-results/log.tsv"#,
    );
    assert_eq!(ran.out, "143\nsaved\nresult\nwas interrupted\ndone\n", "{}", ran.err);
}

#[test]
fn a_worker_that_can_start_nothing_leaves() {
    let ran = run("seq -f 'echo %g' 9 | SHELL=/absent campion run -j 2 -");
    assert!(ran.status == 1 && ran.err.contains(r#"cannot run commands: "/absent""#), "{}", ran.err);
}
