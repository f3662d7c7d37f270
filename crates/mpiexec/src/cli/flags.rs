//! Every flag of `mpiexec`, declared once for parsing, help, the manual page and completion.

use std::path::{Path, PathBuf};

use super::parser::{Command, Parser, timeout};
use super::starter::ABSENT;
use super::streams::{RANK_LABEL, readers};
use super::variables::{assignment, extend, pass_on, set_for_all};
use crate::binding::CpuList;
use crate::plan::{Allocation, Rankfile, hostfile, parse_count};
use crate::{Error, Result, refuse};

pub struct Flag {
    pub names: &'static [&'static str],
    pub values: &'static str,
    pub about: &'static str,
    pub apply: fn(&mut Parser) -> Result<()>,
}

macro_rules! flags {
    (
        $([$($name:literal),+] $values:literal $about:literal |$parser:pat_param| $action:expr;)*
        @ignored $([$($other:literal),+] $takes:literal $reason:literal;)*
    ) => {
        pub static FLAGS: &[Flag] = &[$(Flag {
            names: &[$($name),+],
            values: $values,
            about: $about,
            apply: |$parser| {
                $action;
                Ok(())
            },
        },)* $(Flag {
            names: &[$($other),+],
            values: $takes,
            about: concat!("Ignored, with a warning: ", $reason, "."),
            apply: |parser| parser.ignore($takes.starts_with(char::is_alphabetic).into(), $reason),
        },)*];
    };
}

flags! {
    ["-n", "-np", "-c"] "COUNT" "Ranks of this program. The default is one for each slot of the hosts, or one."
        |p| p.program.ranks = Some(parse_count(&p.text()?)?);
    ["-env"] "NAME VALUE" "Set a variable for this program. NAME=VALUE works too."
        |p| assignment(p).map(|pair| p.own.variables.values.push(pair))?;
    ["-genv"] "NAME VALUE" "Set a variable for all programs. NAME=VALUE works too."
        |p| set_for_all(p)?;
    ["-x", "--set-env"] "NAME[=VALUE]" "Set a variable, by default to the value that it has here: for all programs before the first, and after `:` for that one. NAME may end in *."
        |p| pass_on(p)?;
    ["-genvlist"] "NAME,..." "Pass only these variables to other hosts."
        |p| p.job_text().map(|names| p.all.pass_only(&names))?;
    ["-genvnone"] "" "Pass no variables to other hosts but those that are named."
        |p| p.all.named_only = Some(true);
    ["-genvall", "-genvuser"] "" "Pass all variables to other hosts. This is the default."
        |p| p.all.named_only = Some(false);
    ["-envlist"] "NAME,..." "As -genvlist, for this program."
        |p| p.text().map(|names| p.own.variables.pass_only(&names))?;
    ["-envnone"] "" "As -genvnone, for this program."
        |p| p.own.variables.named_only = Some(true);
    ["-envall", "-envuser"] "" "As -genvall, for this program."
        |p| p.own.variables.named_only = Some(false);
    ["-genvexcl", "--unset-env"] "NAME,..." "Keep these variables from all programs. A NAME may end in *."
        |p| p.text().map(|names| p.all.withheld.extend(names.split(',').map(str::to_owned)))?;
    ["-envexcl"] "NAME,..." "As -genvexcl, for this program."
        |p| p.text().map(|names| p.own.variables.withheld.extend(names.split(',').map(str::to_owned)))?;
    ["--prepend-env"] "NAME[SEPARATOR] VALUE" "Put VALUE in front of a variable's, as in --prepend-env 'PATH[:]' /opt/bin."
        |p| p.text().and_then(|name| p.value().map(|value| extend(p, &name, value, true)))?;
    ["--append-env"] "NAME[SEPARATOR] VALUE" "Put VALUE after a variable's."
        |p| p.text().and_then(|name| p.value().map(|value| extend(p, &name, value, false)))?;
    ["--prefix", "--app-prefix"] "FOLDER" "Put FOLDER's bin and lib on the ranks' paths, behind Campion's libraries."
        |p| p.value().map(|folder| [("PATH", "bin"), ("LD_LIBRARY_PATH", "lib")].map(|(name, end)| extend(p, name, Path::new(&folder).join(end).into(), true)))?;
    ["-wdir", "-wd"] "FOLDER" "Start this program in FOLDER."
        |p| p.program.folder = Some(p.value()?.into());
    ["-gwdir"] "FOLDER" "Start all programs in FOLDER."
        |p| p.folder = Some(p.job_value()?.into());
    ["-path"] "FOLDER:..." "Look for this program in these folders first."
        |p| p.program.search = Some(p.value()?);
    ["-gpath"] "FOLDER:..." "Put these folders first on all programs' PATH."
        |p| p.value().map(|folders| extend(p, "PATH", folders, true))?;
    ["-configfile", "--app"] "FILE" "Read the programs and their flags from FILE, one program on each line."
        |p| p.value().and_then(|file| p.include(Path::new(&file)))?;

    ["-host", "-H"] "HOST[:SLOTS],..." "Hosts for this program and, before the first program, for those that have none."
        |p| hostfile::parse_list(&p.text()?).map(|hosts| p.program.hosts.extend(hosts))?;
    ["-hosts", "-hostlist"] "HOST[:SLOTS],..." "Hosts for this program, and for those that have none."
        |p| p.own.hosts = Some(hostfile::parse_list(&p.text()?)?);
    ["-f", "--hostfile", "-machinefile", "-machine", "-machines", "-machinelist"] "FILE" "Read those hosts from FILE, in MPICH's or Open MPI's syntax."
        |p| p.own.hosts = Some(hostfile::read(Path::new(&p.value()?))?);
    ["-hosts-group"] "RANGES" "The same in Slurm's syntax, as in node[01-04]."
        |p| p.own.hosts = Some(Allocation::of_slurm(&p.text()?, None)?.hosts);
    ["--default-hostfile"] "FILE" "Read the hosts from FILE, if neither a flag nor a scheduler gives any."
        |p| p.defaults.hosts = Some(hostfile::read(Path::new(&p.value()?))?);
    ["--nolocal", "-skip-launch-node"] "" "Put no rank on this host."
        |p| p.options.selection.skips_this_host = true;
    ["--nooversubscribe"] "" "Refuse to put more ranks on a host than it has slots."
        |p| p.options.selection.forbids_oversubscription = true;
    ["-order-nodes"] "ascending|descending" "Sort the hosts by their slots."
        |p| p.options.selection.is_ascending = Some(is_ascending(&p.job_text()?)?);
    ["-ppn", "-N", "--npernode", "-perhost", "-grr"] "COUNT" "Ranks that each host takes at its turn."
        |p| p.own.mapping.per_host = Some(parse_count(&p.text()?)?);
    ["--pernode", "-rr"] "" "The same as -ppn 1."
        |p| p.own.mapping.per_host = Some(1);
    ["--map-by"] "HOW" "slot, node, seq, a UNIT of --bind-to, ppr:COUNT:node, ppr:COUNT:UNIT, pe-list=CORES or rankfile:file=FILE, with an optional :PE=CORES, :span, :ordered, :hwtcpus or :nolocal. Ranks take the units in turn, and are bound within them."
        |p| p.text().and_then(|how| p.map_by(&how))?;
    ["--bynode", "--byslot", "--bycore", "--bysocket"] "" "The same as --map-by with that word."
        |p| p.map_by(&p.typed.trim_start_matches('-').replacen("by", "", 1))?;
    ["--npersocket"] "COUNT" "The same as --map-by ppr:COUNT:socket --bind-to socket."
        |p| p.text().and_then(|count| p.map_by(&format!("ppr:{count}:socket"))).and_then(|()| p.own.mapping.bind_to.map_or_else(|| p.bind_to("socket"), |_| Ok(())))?;
    ["--ppr"] "COUNT:UNIT" "The same as --map-by ppr:COUNT:UNIT."
        |p| p.text().and_then(|how| p.map_by(&format!("ppr:{how}")))?;
    ["--cpus-per-proc", "--cpus-per-rank"] "COUNT" "The same as :PE=COUNT."
        |p| p.own.mapping.cores = Some(parse_count(&p.text()?)?);
    ["--rank-by"] "HOW" "Number the places that were chosen by slot, node, fill, span, or a UNIT with an optional :span."
        |p| p.text().and_then(|how| p.rank_by(&how))?;
    ["--bind-to", "-binding"] "UNIT[:COUNT]" "Bind each rank to a hwthread, core, l1cache, l2cache, l3cache, numa or socket, or to none. user:0+1,2 and rr name processors as the kernel does. By default each rank gets an even share of the cores, if the ranks fit."
        |p| p.text().and_then(|how| p.bind_to(&how))?;
    ["--bind-to-core", "--bind-to-socket", "--bind-to-none"] "" "The same as --bind-to with that word."
        |p| p.bind_to(&p.typed.trim_start_matches('-').replace("bind-to-", ""))?;
    ["--cpu-set", "--cpu-list"] "CORES" "Use only these cores of each host, as in 0-3,8."
        |p| p.own.mapping.within = Some(CpuList::parse(&p.job_text()?)?);
    ["--use-hwthread-cpus"] "" "Let PE and lists of cores count hardware threads."
        |p| p.own.mapping.counts_threads = true;
    ["--rankfile", "-rf"] "FILE" "Read each rank's host and cores from lines such as `rank 0=HOST slot=SOCKET:0-3`."
        |p| p.rankfile = Some(Rankfile::read(Path::new(&p.job_value()?))?);
    ["-rankmap"] "NUMBER,..." "Each rank's host, by its place in the list from 0."
        |p| p.rankfile = Some(Rankfile::parse_map(&p.job_text()?)?);
    ["-gpus-per-proc", "-g"] "COUNT" "Show each rank so many of its host's GPUs, through CUDA_VISIBLE_DEVICES and its kin."
        |p| p.options.gpus_per_rank = unless(&["auto"], &p.job_text()?, |count| count.parse().map_err(|_| Error(format!("{count:?} is neither a number nor auto"))))?;
    ["-launcher", "-bootstrap"] "HOW" "Reach other hosts with ssh, rsh, slurm, lsf or sge. With fork, every host is played by this one."
        |p| p.job_text().map(|kind| if ABSENT.contains(&&*kind) { p.note(format!("{} {kind}", p.typed), "hosts are reached with ssh") } else { p.starter.kind = Some(kind) })?;
    ["-launcher-exec", "-bootstrap-exec", "-rsh", "-r"] "COMMAND" "Reach other hosts with this command in place of ssh."
        |p| p.starter.command = Some(p.job_text()?);
    ["-bootstrap-exec-args"] "WORDS" "Options for ssh or that command."
        |p| p.starter.options = p.job_text()?;
    ["-usize"] "COUNT" "The value of MPI_UNIVERSE_SIZE."
        |p| p.options.universe_size = unless(&["system", "infinite"], &p.job_text()?, parse_count)?;

    ["-l", "--tag-output", "-prepend-rank"] "" "Put the rank in front of each line of output."
        |p| p.options.streams.label = Some(RANK_LABEL.to_owned());
    ["-prepend-pattern"] "TEXT" "Put TEXT in front of each line, with %r for the rank, %h for its host, %p for that host's number, %g for its job's and %t for the seconds since its start."
        |p| p.options.streams.label = Some(p.job_text()?);
    ["--timestamp-output", "-prepend-timestamp"] "" "Put the date and time in front of each line."
        |p| p.options.streams.has_dates = true;
    ["--merge-stderr-to-stdout"] "" "Treat the ranks' standard error as their standard output."
        |p| p.options.streams.merges_errors = true;
    ["-outfile-pattern", "-outfile"] "TEXT" "Write the ranks' standard output to files, named as with -prepend-pattern."
        |p| p.options.streams.files[0] = Some(p.job_text()?);
    ["-errfile-pattern", "-errfile"] "TEXT" "The same for standard error."
        |p| p.options.streams.files[1] = Some(p.job_text()?);
    ["--output-filename", "--output-directory"] "FOLDER[:nocopy,nojobid]" "Write each rank's output to FOLDER/1/rank.N/stdout and stderr too."
        |p| p.job_text().map(|folder| p.output_folder(&folder))?;
    ["--output"] "WORD,..." "Any of tag, timestamp, merge, dir=FOLDER and file=NAME, with an optional :nocopy."
        |p| p.text().and_then(|list| p.output(&list))?;
    ["-output-from"] "RANK" "Drop the output of all other ranks."
        |p| p.options.streams.only_from = readers(&p.job_text()?)?.first().map(|ranks| *ranks.start());
    ["--stdin"] "RANKS" "The ranks that read standard input, as in 0,2-4, or all or none. The default is 0."
        |p| p.options.stdin = readers(&p.job_text()?)?;
    ["-s"] "[RANKS]" "With ranks, Intel's name for --stdin. Without, Open MPI's for --preload-binary."
        |p| { let flag = if p.words.front().is_some_and(|next| readers(&next.to_string_lossy()).is_ok()) { "--stdin" } else { "--preload-binary" }; p.insert(vec![flag.into()]) };
    ["--report-bindings"] "" "Say on standard error where each rank is bound."
        |p| p.options.shows.bindings = true;
    ["--display-map", "--display-devel-map", "--display-diffable-map", "-print-rank-map"] "" "Show each host's ranks, and report their bindings."
        |p| p.display("map")?;
    ["--display-allocation", "--display-devel-allocation"] "" "Show the hosts and their slots."
        |p| p.options.shows.hosts = true;
    ["--display"] "WORD,..." "Any of allocation, map and bindings."
        |p| p.text().and_then(|list| p.display(&list))?;
    ["--do-not-launch"] "" "Show each host's ranks, and start nothing."
        |p| p.options.only_maps = true;
    ["-print-all-exitcodes"] "" "Say how each rank has ended."
        |p| p.options.shows.exits = true;
    ["--report-pid"] "FILE" "Write this process's id to FILE, or to standard output for - and standard error for +."
        |p| report_pid(&p.job_value()?)?;
    ["--timeout"] "SECONDS" "End the job with status 124 after this time. MPIEXEC_TIMEOUT does the same."
        |p| p.options.timeout = timeout(&p.job_text()?)?;
    ["--survive", "-disable-auto-cleanup", "--enable-recovery", "--continuous"] "" "Let the other ranks go on when one dies."
        |p| p.options.survive = true;
    ["-enable-auto-cleanup", "--disable-recovery"] "" "End the job when a rank dies. This is the default."
        |p| p.options.survive = false;
    ["--with-ft"] "ulfm" "The same as --survive."
        |p| p.options.survive = fault_tolerance(&p.job_text()?)?;
    ["-initial-errhandler"] "NAME" "The error handler before MPI_Init and of the predefined communicators, such as mpi_errors_return."
        |p| p.value().map(|name| p.set(&settings::INITIAL_ERRHANDLER, name))?;
    ["-memory-alloc-kinds"] "KIND,..." "The kinds of memory that the program asks MPI to support."
        |p| p.value().map(|kinds| p.set(&settings::MEMORY_ALLOC_KINDS, kinds))?;
    ["-iface"] "NAME,..." "The network interfaces, addresses or subnets that TCP may use."
        |p| p.value().map(|names| p.set(&settings::TCP_INTERFACES, names))?;
    ["--check", "-check_mpi", "-check-mpi"] "" "Look for mistakes in the program's use of MPI."
        |p| p.set(&settings::CHECK, "1");
    ["--debug-rank"] "RANK" "Run this rank under a debugger, on this terminal. The job outlasts a deadlock or a failure until the debugger is left."
        |p| p.options.debugged = Some(p.job_text()?.parse().map_err(|_| Error("a rank's number must come next".into()))?);
    ["--debug-with"] "COMMAND" "What --debug-rank puts in front of the program, such as 'lldb --'. The default is 'gdb --args'."
        |p| p.options.debugger = shlex::split(&p.job_text()?).filter(|words| !words.is_empty()).ok_or_else(|| Error("the command is empty, or a quote is not closed".into()))?;
    ["--trace"] "FILE" "Write a trace of the ranks' calls and messages to FILE, for Perfetto."
        |p| p.options.wishes.trace = Some(output_file(p)?);
    ["--profile"] "" "At the end, show the time by call and by rank, and who kept whom waiting."
        |p| p.options.wishes.profile = true;
    ["--report"] "FILE" "Write that profile to FILE as one HTML page, with a heat map of the traffic between ranks."
        |p| p.options.wishes.report = Some(output_file(p)?);

    ["--oversubscribe", "--allow-run-as-root", "--noprefix", "--no-app-prefix", "--hetero-nodes", "--novm", "--leave-session-attached", "-disable-x", "-ordered-output", "-noconf"] "" "Accepted; Campion behaves so anyway."
        |_| {};
    ["-q", "--quiet"] "" "Say nothing of the flags that are ignored."
        |p| p.is_quiet = true;
    ["--mca", "--gmca", "--omca", "--gomca", "--prtemca", "--pmixmca"] "NAME VALUE" "Open MPI's parameters for hosts, ssh, mapping, binding, interfaces and variables hold. Others are ignored, with a warning."
        |p| p.text().and_then(|name| p.text().and_then(|value| p.parameter(&name, &value)))?;
    ["--tune", "--am", "--amca"] "FILE,..." "Read -x and --mca flags, or lines of NAME = VALUE, from files."
        |p| if p.words.front().is_some_and(|next| next.as_encoded_bytes().starts_with(b"-")) { p.ignore(0, "Campion has no tuner")? } else { p.text().and_then(|files| p.tune(&files))? };
    ["--runtime-options", "--rtos"] "WORD,..." "Any of donotlaunch, recoverable and timeout=SECONDS. Others are ignored, with a warning."
        |p| p.text().and_then(|list| p.runtime_options(&list))?;
    ["-h", "--help"] "" "Show this help."
        |p| p.instead = Some(Command::Help);
    ["-V", "--version", "-info"] "" "Show the release."
        |p| p.instead = Some(Command::Version);

    @ignored
    ["-v", "-verbose", "-d", "--debug-devel", "--debug-daemons", "--debug-daemons-file", "--show-progress", "--display-comm", "--display-comm-finalize", "-prot", "-p", "--parseable", "--parsable"] "" "`campion info` and `campion doctor` show what Campion finds and chooses";
    ["--display-topo", "--output-proctable"] "[=VALUE]" "--display-map shows where the ranks are";
    ["--get-stack-traces", "--report-state-on-timeout"] "" "`campion status` shows what each rank waits for";
    ["--debug", "-tv", "-gdb", "--stop-on-exec", "--stop-in-init", "--stop-in-app"] "[=VALUE]" "--debug-rank runs a rank under a debugger";
    ["--debugger", "--xterm", "-gdb-args", "-gtool", "-gtoolfile"] "VALUE" "no tool is started; put it in front of the program, or see --debug-rank";
    ["-aps", "-mps"] "" "--profile shows where the time went";
    ["--preload-binary"] "" "nothing is copied; the program must be at the same path on every host";
    ["--preload-files"] "FILE,..." "nothing is copied; the files must be on every host";
    ["--xml"] "" "output is plain text";
    ["--xml-file"] "FILE" "output is plain text";
    ["--stream-buffering"] "MODE" "MPI_Init makes standard output line-buffered";
    ["-membind"] "POLICY" "memory lies where its rank is bound; for another policy, put numactl in front of the program";
    ["-cpu-bind", "-cf", "--cartofile"] "VALUE" "use -map-by and -bind-to";
    ["-gpu-subdevs-per-proc", "--gpu-support"] "VALUE" "buffers cannot be in GPU memory, and -gpus-per-proc deals whole GPUs";
    ["-nameserver", "--ompi-server", "--report-uri"] "VALUE" "separate jobs find each other's names through CAMPION_NAME_FOLDER";
    ["--max-restarts"] "COUNT" "no rank is started again";
    ["--pset"] "NAME" "the process sets are mpi://WORLD and mpi://SELF";
    ["-enable-x"] "" "X is not forwarded; pass DISPLAY with -x";
    ["-umask", "-gumask"] "MASK" "ranks have the mask of their host's login";
    ["-soft", "-arch", "-file"] "VALUE" "the count of ranks and the hosts are as given";
    ["-rmk"] "NAME" "the scheduler is found by its variables";
    ["--set-cwd-to-session-dir", "--index-argv-by-rank", "--report-child-jobs-separately", "--do-not-resolve", "--use-regexp", "--uniform-nodes", "--no-aggregate-help", "--fwd-environment", "-pmi-port", "-hybrid-hosts", "-disable-hostname-propagation", "-enable-hostname-propagation", "-silent-abort"] "[=VALUE]" "it sets up another launcher";
    ["--launch-agent", "--max-vm-size", "--dvm", "--hnp", "--personality", "--report-events", "--tmpdir", "--forward-signals", "--spawn-timeout", "-demux", "-topolib", "-localhost", "-branch-count"] "VALUE" "it sets up another launcher";
}

pub const SYNOPSIS: &str = "[FLAG...] PROGRAM [ARGUMENT...] [: [FLAG...] PROGRAM [ARGUMENT...]]...";

pub fn help() -> String {
    let entry = |flag: &Flag| format!("  {} {}\n      {}\n", flag.names.join(", "), flag.values, flag.about);
    let entries = String::from_iter(FLAGS.iter().map(entry)).replace(" \n", "\n");
    format!(
        "Usage: mpiexec {SYNOPSIS}\n\nStarts an MPI job. Every flag works with one dash or two.\n\n{entries}"
    )
}

fn output_file(parser: &mut Parser) -> Result<PathBuf> {
    let name = parser.job_value()?;
    if name.as_encoded_bytes().starts_with(b"-") {
        refuse!("the name of the file to write must come next, but {name:?} does");
    }
    Ok(name.into())
}

/// `None` for one of the `defaults`.
fn unless<T>(defaults: &[&str], text: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<Option<T>> {
    Some(text)
        .filter(|text| !defaults.iter().any(|word| word.eq_ignore_ascii_case(text)))
        .map(parse)
        .transpose()
}

fn is_ascending(order: &str) -> Result<bool> {
    match &*order.to_ascii_lowercase() {
        "ascending" | "up" => Ok(true),
        "descending" | "down" => Ok(false),
        _ => refuse!("{order:?} is neither ascending nor descending"),
    }
}

fn report_pid(file: &std::ffi::OsStr) -> Result<()> {
    use std::io::{Write, stderr, stdout};
    let line = format!("{}\n", std::process::id());
    let written = match file.to_str() {
        Some("-") => stdout().write_all(line.as_bytes()),
        Some("+") => stderr().write_all(line.as_bytes()),
        _ => std::fs::write(file, line),
    };
    written.map_err(|cause| Error(format!("cannot write {}: {cause}", file.display())))
}

fn fault_tolerance(kind: &str) -> Result<bool> {
    match kind {
        "ulfm" | "mpi" | "yes" => Ok(true),
        "no" | "none" => Ok(false),
        _ => refuse!("{kind:?} is neither ulfm nor no"),
    }
}
