//! Command lines written for Open MPI 4.1 and 5.0, Hydra and Intel MPI. What they must give is from those
//! launchers' manuals; `make cluster-launchers` holds placements against the launchers themselves.

use crate::support::run;

const FILES: &str = r"printf 'a slots=2\nb slots=2\nc slots=2\n' >hosts; printf 'b\na\nb\n' >lines
printf '# two\r\nrank 1 = +n0\tslot=0\r\n\r\nRANK 0=B slot=0:*\r\nrank 2=b\r\n' >ranks
printf -- '-x A=1 -mca btl self\nrmaps_base_mapping_policy = node\n' >tuning";

/// Each rank's host, from the map.
fn hosts_of(line: &str) -> String {
    let ran = run(&format!("{FILES}; {line} --do-not-launch true"));
    let mut hosts = Vec::new();
    for line in ran.lines() {
        let (host, ranks) = (line.split(':').next().unwrap(), line.rsplit(' ').next().unwrap());
        for range in ranks.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            hosts.extend((first.parse::<u32>().unwrap()..=last.parse().unwrap()).map(|rank| (rank, host)));
        }
    }
    hosts.sort();
    hosts.into_iter().map(|(_, host)| host).collect()
}

#[test]
fn ranks_go_to_the_hosts_that_other_launchers_choose() {
    for (line, hosts) in [
        ("mpiexec --hostfile hosts -np 5", "aabbc"),
        ("mpiexec --hostfile hosts -np 5 --bynode", "abcab"),
        ("mpiexec --hostfile hosts -np 5 --map-by NODE:OVERSUBSCRIBE --rank-by slot", "aabbc"),
        ("mpiexec --hostfile hosts -np 5 --map-by slot --rank-by node", "abcab"),
        ("mpiexec --hostfile hosts --map-by ppr:1:node:pe=1", "abc"),
        ("mpiexec --hostfile hosts --ppr 1:node", "abc"),
        ("mpiexec --hostfile hosts --cpus-per-proc 2", "abc"),
        ("mpiexec --hostfile hosts --map-by seq", "abc"),
        ("mpiexec --hostfile lines -mca rmaps seq", "bab"),
        ("mpiexec --map-by seq:file=lines", "bab"),
        ("mpiexec --hostfile hosts --host +n2,+e:1", "ccaa"),
        ("mpiexec --hostfile hosts -H +n1:1 true : -n 4 -H +e", "baacc"),
        ("SLURM_JOB_NODELIST=a,b,c mpiexec -H +n1 true : -n 2 -H +e", "bac"),
        ("mpiexec -H a,b -rf ranks", "bab"),
        ("mpiexec -H a,b --map-by rankfile:FILE=ranks -n 1 true : -n 1", "ba"),
        ("mpiexec -H localhost:2,b --nolocal -np 2", "bb"),
        ("mpiexec -hosts localhost,b -skip-launch-node", "b"),
        ("mpiexec --default-hostfile lines", "bab"),
        ("mpiexec --default-hostfile lines -H c", "c"),
        ("mpiexec -q --hostfile hosts --tune tuning", "abcabc"),
        ("OMPI_MCA_rmaps_base_mapping_policy=node mpiexec --hostfile hosts", "abcabc"),
        ("PRTE_MCA_rmaps_default_mapping_policy=node mpiexec --hostfile hosts --map-by slot", "aabbcc"),
        ("HYDRA_HOST_FILE=lines mpiexec -n 4", "babb"),
        ("mpiexec -hosts a,b,c -rankmap 2,0,0 -n 4", "caac"),
        ("mpiexec -hosts a,b,c -rankmap '(vector,(1,2,2))'", "bbcc"),
        ("mpiexec -hosts a:1,b:3,c:2 -order-nodes descending", "bbbcca"),
        ("mpiexec -machine hosts -rr -n 4", "abca"),
        ("mpiexec -hosts-group 'n[1-2]' -grr 2", "n1n1n2n2"),
    ] {
        assert_eq!(hosts_of(line), hosts, "{line}");
    }
}

/// The lines that `flags` add to standard error, for a job that must run.
fn remarks(flags: &str) -> String {
    let ran = run(&format!("{FILES}; mpiexec {flags} -n 1 echo ran"));
    assert!(ran.lines().iter().any(|line| line.ends_with("ran")), "{flags}: {}", ran.out);
    ran.err
}

#[test]
fn flags_that_hold_say_nothing() {
    for flags in [
        "--allow-run-as-root --oversubscribe --bind-to core:overload-allowed",
        "--map-by socket:PE=1 --rank-by core",
        "--map-by ppr:1:package:hwtcpus --rank-by package:SPAN --bind-to hwt",
        "--map-by numa:span --rank-by span",
        "--map-by :OVERSUBSCRIBE --rank-by fill",
        "--map-by pe-list=0:ordered",
        "--cpu-list 0 --bind-to cpu-list:ordered",
        "--cpu-set 0 --use-hwthread-cpus --bind-to-core --byslot",
        "-npersocket 1 --bind-to-socket --nooversubscribe",
        "--prefix /opt/openmpi --noprefix -x PATH -x 'LC_*'",
        "--mca plm_rsh_agent 'ssh : rsh' --mca plm_rsh_args '-p 2222' --mca plm_rsh_no_tree_spawn 1",
        "--mca hwloc_base_binding_policy none --mca btl_tcp_if_include lo",
        "--prtemca rmaps_default_mapping_policy :oversubscribe",
        "--output tag,timestamp --merge-stderr-to-stdout --stdin none",
        "--runtime-options recoverable,timeout=1:00 --with-ft ulfm",
        "--display-allocation --report-pid pid --timeout=60 -wd /",
        "-q --mca btl ^openib",
        "-bind-to core:1 -map-by core:2 -usize SYSTEM -gpus-per-proc AUTO",
        "-bind-to rr -launcher ssh -launcher-exec /usr/bin/ssh -disable-x",
        "-binding sockets -map-by machine -enable-auto-cleanup",
        "-bootstrap srun -genvall -genv I_MPI_DEBUG=5 -perhost 1 -s all -check_mpi -ordered-output",
    ] {
        assert_eq!(remarks(flags), "", "{flags}");
    }
}

#[test]
fn a_flag_with_no_meaning_gets_one_line() {
    let lines = "--mca pml ucx --mca btl ^vader,tcp; --gmca a b; --pmixmca gds hash; -s; --preload-files a,b; --xml; \
        --xterm 0; --get-stack-traces; --stop-in-app=x; --output-proctable; --display topo; --output xml; -v; \
        --launch-agent orted; --tmpdir /tmp; --max-restarts 2; --pset ocean; --ompi-server file:uri; \
        --runtime-options show-progress; --map-by dist:span; -demux poll; -rmk slurm; -membind interleave:0; \
        -bind-to gpu1; -nameserver a:1; -pmi-port; -launcher pbsdsh; -enable-x; -binding pin=1; -tune; -aps; \
        -gtool vtune:0; -silent-abort; -soft 1:4; -arch x86_64";
    for flags in lines.split("; ") {
        let said = remarks(flags);
        let name = if flags == "-s" { "--preload-binary" } else { flags.split([' ', '=']).next().unwrap() };
        assert!(
            said.lines().count() == 1 && said.contains(&format!("warning: ignoring {name}")),
            "{flags}: {said}"
        );
    }
}

#[test]
fn output_goes_to_the_files_that_other_launchers_make() {
    let job = r#"sh -c 'printf "out $PMI_RANK"; [ $PMI_RANK != 1 ] || echo err >&2'"#;
    for (flags, shown, files) in [
        (
            "--output-filename a%r",
            2,
            "a%r/1/rank.0/stdout:out 0 a%r/1/rank.1/stderr:err a%r/1/rank.1/stdout:out 1",
        ),
        ("--output-filename a:b:nojobid,nocopy -output-from 0", 0, "a:b/rank.0/stdout:out 0"),
        ("--output dir=d:nocopy,tag -output-from 0", 0, "d/1/rank.0/stdout:[0] out 0"),
        ("--output file=f", 2, "f.1.0.out:out 0 f.1.1.err:err f.1.1.out:out 1"),
        ("-outfile-pattern o.%g.%p.%r -errfile e", 0, "e:err o.0.0.0:out 0 o.0.0.1:out 1"),
    ] {
        let ran = run(&format!(
            "mpiexec -n 2 {flags} {job} | grep -c out; grep -r . * | LC_ALL=C sort | paste -sd' '"
        ));
        assert_eq!(ran.out, format!("{shown}\n{files}\n"), "{flags}");
    }
    let many =
        "mpiexec -n 60 --output-filename d:nocopy -errfile all sh -c 'printf a >&2; echo b; echo c >&2'";
    assert_eq!(
        run(&format!("{many}; cat d/1/rank.07/stdout; cat d/1/*/stdout | wc -l; uniq -c all | xargs")).out,
        "b\n60\n60 ac\n"
    );
    assert_eq!(run("mpiexec --merge-stderr-to-stdout sh -c 'echo a >&2'").out, "a\n");
    run("mpiexec -outfile /dev/null/x true").failed(2, &["cannot write", "/dev/null/x"]);
    run("mpiexec -outfile /dev/full echo a").failed(1, &["cannot write", "/dev/full"]);
}

#[test]
fn several_ranks_read_all_of_the_input() {
    let job = "seq 100000 | mpiexec -launcher fork -hosts localhost:2,a:2";
    assert_eq!(run(&format!("{job} -s all wc -l")).lines(), ["100000"; 4]);
    assert_eq!(
        run(&format!("{job} --stdin 1-2 -l wc -l")).lines(),
        ["[0] 0", "[1] 100000", "[2] 100000", "[3] 0"]
    );
    assert_eq!(run(&format!("{job} -s all -n 1 wc -l : -n 3 true")).lines(), ["100000"]);
}

#[test]
fn ranks_find_the_variables_of_other_launchers() {
    let show = "echo $_RANK $_SIZE $_LOCAL_RANK $_LOCAL_SIZE $CUDA_VISIBLE_DEVICES"
        .replace("$_", "$OMPI_COMM_WORLD_");
    let ran = run(&format!(
        "OMPI_COMM_WORLD_RANK=9 mpiexec -launcher fork -hosts a:2,b -gpus-per-proc 2 sh -c '{show}'"
    ));
    assert_eq!(ran.lines(), ["0 3 0 2 0,1", "1 3 1 2 2,3", "2 3 0 1 0,1"]);
    let flags = "--prefix /p --append-env 'A[,]' z --unset-env 'B*' --mca mca_base_env_list 'C=c;D=d'";
    let ran = run(&format!("A=a BB=b mpiexec {flags} sh -c 'echo ${{PATH%%:*}} $A [$BB] $C$D'"));
    assert_eq!(ran.lines(), ["/p/bin a,z [] cd"]);
}

#[test]
fn only_one_of_the_lists_that_hip_reads_is_narrowed() {
    let job = "mpiexec -n 2 -gpus-per-proc 1 sh -c 'echo $CUDA_VISIBLE_DEVICES/$ROCR_VISIBLE_DEVICES'";
    for (lists, wanted) in [
        ("", ["0/", "1/"]),
        ("ROCR_VISIBLE_DEVICES=2,3", ["/2", "/3"]),
        ("ROCR_VISIBLE_DEVICES=0,1 CUDA_VISIBLE_DEVICES=0,1", ["0/0,1", "1/0,1"]),
    ] {
        assert_eq!(run(&format!("{lists} {job}")).lines(), wanted, "{lists}");
    }
}

#[test]
fn bindings_are_made_and_reported() {
    let [a, b, ..] = bootstrap::cpu_list()[..] else { panic!("this test needs two processors") };
    let cpus = |flags: &str| {
        let ran = run(&format!(
            "printf 'rank 0=+n0 slot=1\\nrank 1=+n0 slot=0-1' >ranks; taskset -c {a},{b} mpiexec {flags} rank cpus"
        ));
        ran.lines().iter().map(|line| line[2..].to_owned()).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(cpus("--use-hwthread-cpus -rf ranks"), format!("[{b}] shared, [{a}, {b}] shared"));
    assert_eq!(cpus("--use-hwthread-cpus --cpu-set 1"), format!("[{b}] own"));
    assert_eq!(cpus(&format!("-n 2 -bind-to user:{b},{a}")), format!("[{b}] own, [{a}] own"));
    let reported = run(&format!("mpiexec --report-bindings -bind-to user:{b} true"));
    reported.failed(0, &["rank 0 on", &format!("(processor {b})")]);
    run("mpiexec -print-all-exitcodes true").failed(0, &["rank 0 on", "exited with status 0"]);
}

#[test]
fn what_cannot_hold_is_refused() {
    for (line, status, words) in [
        ("-H a,b -rf ranks -n 4", 2, "no line for rank 3"),
        ("-rf hosts", 2, "hosts: line 1: write `rank"),
        ("-rf <(echo rank 1=a slot=0)", 2, "rank 0 has no line"),
        ("-rf <(echo rank 0=-oX slot=0)", 2, "not a name"),
        ("-rf <(echo rank 0=localhost slot=9999)", 1, "core 9999 is named"),
        ("--cpu-set 3-1", 2, "not a list of cores"),
        ("-f hosts -H +n3", 2, "no host +n3"),
        ("-f hosts -n 7 --nooversubscribe", 2, "ask for fewer ranks"),
        ("-H localhost:1 -n 2 --nooversubscribe", 2, "ask for fewer ranks"),
        ("--nolocal", 2, "no host is left"),
        ("-rankmap '(0,4000000000,9)'", 2, "more than"),
        ("--tune lines", 2, "lines: line 1"),
        ("--rank-by luck", 2, "\"luck\" is none of"),
    ] {
        run(&format!("{FILES}; mpiexec {line} true")).failed(status, &[words]);
    }
}
