use campion_mpiexec::{Launch, Program};

use crate::support::run;

#[test]
fn ranks_learn_who_they_are() {
    let host = bootstrap::host_name();
    let expected = ["0/3 app 0 local 0/3", "1/3 app 0 local 1/3", "2/3 app 1 local 2/3"];
    let ran =
        run("mpiexec --allow-run-as-root --oversubscribe -np 2 rank addresses show : rank addresses show");
    assert_eq!(ran.lines(), expected.map(|line| format!("{line} on {host}")));
    assert_eq!(run("rank show").lines(), [format!("0/1 app 0 local 0/1 on {host}")]);
}

#[test]
fn a_wrapper_joins_but_a_child_is_a_job_of_one() {
    let sizes = |script| run(script).lines().iter().map(|line| &line[..3]).collect::<Vec<_>>().join(" ");
    let closing = r#"mpiexec -n2 bash -c 'for fd in {3..99}; do eval "exec $fd>&-"; done; rank show; true'"#;
    assert_eq!(sizes(closing), "0/2 1/2");
    assert_eq!(sizes("mpiexec -n 2 rank child"), "0/1 0/1");
    assert_eq!(sizes("mpiexec sh -c 'rank show; rank show'"), "0/1 0/1");
    assert_eq!(sizes("mpiexec -n 2 sh -c 'rank show; rank child show'"), "0/1 0/1 0/2 0/2 1/2 1/2");
}

#[test]
fn a_second_program_joins_even_if_the_launcher_hears_of_it_first() {
    // The launcher is stopped from before the first program ends until the second waits for its answer.
    let script = r#"mkfifo ids; rank catch=$(kill -l USR1) >ids & exec <ids; read first
        kill -STOP $PPID; until grep -q ') T' /proc/$PPID/stat; do sleep 0.01; done
        kill -USR1 $first; wait
        rank show >&2 & until grep -q '(rank) S' /proc/$!/stat; do sleep 0.01; done
        kill -CONT $PPID; wait $!"#;
    let ran = run(&format!("cat >wrapper <<'END'\n{script}\nEND\nmpiexec bash wrapper : true"));
    assert_eq!((ran.status, &ran.err[..3]), (0, "0/2"));
}

#[test]
fn variables_and_folders_have_their_scope() {
    let ran = run(r#"mkdir d; show='echo $PMI_RANK $A,$B,$C,$D ${PWD##*/d}'
        C=c mpiexec -genv A a -x C -x UNSET -x D=d=e -env B b -wdir d sh -c "$show" \
            : -env A=z --wdir=/ sh -c "$show""#);
    assert_eq!(ran.lines(), ["0 a,b,c,d=e", "1 z,,c,d=e /"]);
}

#[test]
fn each_program_keeps_its_own_values() {
    let ran = run(r#"show='echo $PMI_RANK $A,$B,$C $CAMPION_TCP_INTERFACES $CAMPION_INITIAL_ERRHANDLER'
        mpiexec -x A=1 -x B=1 -iface one -initial-errhandler first sh -c "$show" \
            : -x A=2 -x C=2 -iface two -initial-errhandler second sh -c "$show" : sh -c "$show""#);
    assert_eq!(ran.lines(), ["0 1,1, one first", "1 2,1,2 two second", "2 1,1, one first"]);
}

#[test]
fn programs_come_from_a_file_or_the_current_folder() {
    let ran = run(r#"printf '#!/bin/sh\necho "$PMI_RANK $1"' > p; chmod +x p
        printf '# two programs\r\n-n 2 p "a b"\r\n\r\np c\r\n' > job; mpiexec -configfile job"#);
    assert_eq!(ran.lines(), ["0 a b", "1 a b", "2 c"]);
}

#[test]
fn bad_input_gets_one_line() {
    for (script, status, words) in [
        ("mpiexec -n 4 no-such-program", 127, "cannot run no-such-program"),
        ("touch f; mpiexec -n 4 ./f", 126, "chmod +x"),
        (r"printf '#!/bin/sh\r\n' > f; chmod +x f; mpiexec ./f", 126, "carriage return"),
        ("mpiexec -wdir /no/such true", 1, "no folder /no/such"),
        ("mpiexec -n 0 true", 2, "-n: \"0\" is not a whole number"),
        ("mpiexec -n 1000000 true", 2, "over 4096 ranks"),
        ("mpiexec -n", 2, "a value is missing"),
        ("mpiexec -n 2 true :", 2, "no program"),
        ("mpiexec --hostfil x true", 2, "the nearest is --hostfile"),
        ("mpiexec -f /dev/zero true", 2, "over the limit"),
        ("mpiexec -genv A 1 true : -genv A 2 true", 2, "use -env for each"),
        ("mpiexec -gwdir / true : -gwdir /usr true", 2, "it holds for all programs"),
        ("mpiexec -bind-to chip true", 2, "\"chip\" is none of"),
        ("mpiexec --timeout soon true", 2, "not a number of seconds"),
        ("ulimit -n 100; mpiexec -n 50 true", 1, "ulimit -n"),
        ("CAMPION_TRANSPORT=pigeon mpiexec true", 2, "set it to one of"),
    ] {
        run(script).failed(status, &[words]);
    }
}

#[test]
fn warnings_are_shown_once() {
    let nearest = ["CAMPION_SINGLECOPY", "nearest is CAMPION_SINGLE_COPY"];
    run("CAMPION_SINGLECOPY=0 mpiexec -n 3 rank").failed(0, &nearest);
    run("CAMPION_SINGLECOPY=0 rank").failed(0, &nearest);
    run("mpiexec -n 3 rank warn").failed(0, &["warning: mind the gap"]);
}

#[test]
fn info_shows_every_setting() {
    let ran = run("CAMPION_HOST_TIMEOUT=7 campion info");
    assert!(settings::ALL.iter().all(|setting| ran.out.contains(setting.name)));
    assert!(ran.lines().contains(&"  CAMPION_HOST_TIMEOUT=7 (default: 1800)"));
}

#[test]
fn more_ranks_than_the_soft_descriptor_limit_allows_for() {
    assert_eq!(run("ulimit -Sn 64; mpiexec -n 64 rank show").lines().len(), 64);
}

#[test]
fn the_library_runs_a_job() {
    let exiting = |code| Program::new("sh").args(["-c", "exit $CODE"]).env("CODE", code);
    assert_eq!(Launch::new(exiting("0").ranks(3)).stdin(None).run().unwrap().status, 0);
    let outcome = Launch::new(exiting("0")).and(exiting("5")).stdin(None).run().unwrap();
    assert_eq!(outcome.status, 5);
    assert!(outcome.cause.unwrap().starts_with("rank 1 on "));
}
