use crate::support::run;

#[test]
fn lines_of_different_ranks_do_not_mix() {
    let ran = run("mpiexec -n 3 -l sh -c 'printf a$PMI_RANK; sleep 0.2; echo b; printf unfinished'");
    assert_eq!(
        ran.lines(),
        ["[0] a0b", "[0] unfinished", "[1] a1b", "[1] unfinished", "[2] a2b", "[2] unfinished"]
    );

    let ran = run(r#"mpiexec -n 4 bash -c 'line=$(head -c 100000 /dev/zero | tr "\0" $PMI_RANK)
        for i in {1..10}; do echo $line; echo $line >&2; done' 2>&1"#);
    assert_eq!(ran.lines().len(), 80);
    assert!(ran.lines().iter().all(|line| *line == line[..1].repeat(100_000)));
}

#[test]
fn input_reaches_one_rank_whole_and_binary_output_is_unchanged() {
    for hosts in ["", "-launcher fork -hosts a,b", "-launcher fork -hosts a,b --stdin 1"] {
        let ran =
            run(&format!("head -c 3000000 /dev/urandom > f; cat f | mpiexec {hosts} -n 2 cat | cmp - f"));
        assert_eq!((ran.status, &*ran.out), (0, ""), "{hosts}");
    }
    assert_eq!(run("echo text | mpiexec --stdin none cat").out, "");
}

#[test]
fn a_rank_that_never_reads_its_input_holds_up_no_other_unless_that_is_said() {
    let idle = "sh -c 'until [ -e done ]; do sleep 0.05; done'";
    for hosts in ["", "-launcher fork -hosts a,b"] {
        let ran =
            run(&format!("seq 500000 | mpiexec {hosts} -s all -n 1 sh -c 'wc -l; touch done' : -n 1 {idle}"));
        assert_eq!(ran.lines(), ["500000"], "{hosts}");
    }
    let ran = run(&format!(
        "head -c 70000000 /dev/zero | mpiexec -s all -n 1 wc -c : -n 1 {idle} 2> >(grep -m1 -o '64 MiB behind' && touch done)"
    ));
    assert_eq!(ran.lines(), ["64 MiB behind", "70000000"]);
}

#[test]
fn a_prompt_shows_and_is_answered_on_a_terminal() {
    let ran = run(r#"mkfifo keys; exec 3<>keys
        script -qfec "mpiexec sh -c 'printf name?; read name; echo hello \$name' : true" /dev/null <keys |
        { read -rd '?' && echo you >&3 && cat; }"#);
    assert!(ran.out.contains("hello you"), "{}{}", ran.out, ran.err);
}

#[test]
fn last_words_come_before_the_verdict() {
    let ran = run("mpiexec sh -c 'printf oops; exit 3' 2>&1");
    assert!(ran.out.starts_with("oops\nmpiexec: rank 0"), "{}", ran.out);
}

#[test]
fn a_reader_that_leaves_or_stalls_and_a_full_disk_end_the_job() {
    assert_eq!(run("mpiexec -n 2 yes | head -1; echo ${PIPESTATUS[0]}").lines(), ["141", "y"]);
    assert_eq!(run("mkfifo f; exec 3<>f; mpiexec --timeout 0.2 yes >f").status, 124);
    run("mpiexec echo text >/dev/full").failed(1, &["No space left"]);
}
