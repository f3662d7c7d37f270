//! Every flag of `mpiexec`, declared once for parsing, help, the manual page and completion.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::mapping::{BindTo, MapBy};
use super::parser::{Command, Parser, timeout};
use crate::plan::{hostfile, parse_count};
use crate::reach::Reach;
use crate::{Error, Result, refuse};

pub struct Flag {
    pub names: &'static [&'static str],
    pub values: &'static str,
    pub about: &'static str,
    pub apply: fn(&mut Parser) -> Result<()>,
}

macro_rules! flags {
    ($([$($name:literal),+] $values:literal $about:literal |$parser:pat_param| $action:expr;)*) => {
        pub static FLAGS: &[Flag] = &[$(Flag {
            names: &[$($name),+],
            values: $values,
            about: $about,
            apply: |$parser| {
                $action;
                Ok(())
            },
        }),*];
    };
}

flags! {
    ["-n", "-np", "-c"] "COUNT" "Ranks of this program. The default is one for each slot of the hosts, or one."
        |p| p.program.ranks = Some(parse_count(&p.text()?)?);
    ["-env"] "NAME VALUE" "Set a variable for this program. NAME=VALUE works too."
        |p| assignment(p).map(|pair| p.own.variables.values.push(pair))?;
    ["-genv"] "NAME VALUE" "Set a variable for all programs. NAME=VALUE works too."
        |p| set_for_all(p)?;
    ["-x"] "NAME[=VALUE]" "Set a variable, by default to the value that it has here: for all programs before the first, and after `:` for that one."
        |p| pass_on(p)?;
    ["-genvlist"] "NAME,..." "Pass only these variables to other hosts."
        |p| p.job_text().map(|names| p.all.pass_only(&names))?;
    ["-genvnone"] "" "Pass no variables to other hosts but those that are named."
        |p| p.all.named_only = Some(true);
    ["-genvall"] "" "Pass all variables to other hosts. This is the default."
        |p| p.all.named_only = Some(false);
    ["-envlist"] "NAME,..." "As -genvlist, for this program."
        |p| p.text().map(|names| p.own.variables.pass_only(&names))?;
    ["-envnone"] "" "As -genvnone, for this program."
        |p| p.own.variables.named_only = Some(true);
    ["-envall"] "" "As -genvall, for this program."
        |p| p.own.variables.named_only = Some(false);
    ["-wdir", "-wd"] "FOLDER" "Start this program in FOLDER."
        |p| p.program.folder = Some(p.value()?.into());
    ["-gwdir"] "FOLDER" "Start all programs in FOLDER."
        |p| p.folder = Some(p.job_value()?.into());
    ["-path"] "FOLDER:..." "Look for this program in these folders first."
        |p| p.program.search = Some(p.value()?);
    ["-configfile", "--app"] "FILE" "Read the programs and their flags from FILE, one program on each line."
        |p| p.value().and_then(|file| p.include(Path::new(&file)))?;

    ["-host", "-H"] "HOST[:SLOTS],..." "Hosts for this program and, before the first program, for those that have none."
        |p| hostfile::parse_list(&p.text()?).map(|hosts| p.program.hosts.extend(hosts))?;
    ["-hosts"] "HOST[:SLOTS],..." "Hosts for this program, and for those that have none."
        |p| p.own.hosts = Some(hostfile::parse_list(&p.text()?)?);
    ["-f", "--hostfile", "-machinefile"] "FILE" "Read those hosts from FILE, in MPICH's or Open MPI's syntax."
        |p| p.own.hosts = Some(hostfile::read(Path::new(&p.value()?))?);
    ["-ppn", "-N", "--npernode", "-perhost"] "COUNT" "Ranks that each host takes at its turn."
        |p| p.own.mapping.per_host = Some(parse_count(&p.text()?)?);
    ["--pernode"] "" "The same as -ppn 1."
        |p| p.own.mapping.per_host = Some(1);
    ["--map-by"] "HOW" "slot, node, a UNIT of --bind-to, ppr:COUNT:node or ppr:COUNT:UNIT, with an optional :PE=CORES. Ranks take the units in turn, and are bound within them."
        |p| MapBy::parse(&p.text()?).map(|how| p.own.mapping.map_by(how))?;
    ["--bind-to"] "UNIT[:COUNT]" "Bind each rank to a hwthread, core, l1cache, l2cache, l3cache, numa or socket, or to none. By default each gets an even share of the cores, if the ranks fit."
        |p| p.own.mapping.bind_to = Some(BindTo::parse(&p.text()?)?);
    ["-launcher", "-bootstrap"] "HOW" "Reach other hosts with ssh, rsh, slurm, lsf or sge. With fork, every host is played by this one."
        |p| p.options.reach = Some(reach(&p.job_text()?)?);
    ["-launcher-exec", "-bootstrap-exec"] "COMMAND" "Reach other hosts with this command in place of ssh."
        |p| p.options.reach = Some(Reach::shell(&p.job_text()?)?);
    ["-usize"] "COUNT" "The value of MPI_UNIVERSE_SIZE."
        |p| p.options.universe_size = Some(parse_count(&p.job_text()?)?);

    ["-l", "--tag-output", "-prepend-rank"] "" "Put the rank in front of each line of output."
        |p| p.options.label = Some("[%r] ".to_owned());
    ["-prepend-pattern"] "TEXT" "Put TEXT in front of each line, with %r for the rank and %h for its host."
        |p| p.options.label = Some(p.job_text()?);
    ["--stdin"] "RANK" "The rank that reads standard input, or none. The default is 0."
        |p| p.options.stdin = reader(&p.job_text()?)?;
    ["--timeout"] "SECONDS" "End the job with status 124 after this time. MPIEXEC_TIMEOUT does the same."
        |p| p.options.timeout = timeout(&p.job_text()?)?;
    ["--survive", "-disable-auto-cleanup"] "" "Let the other ranks go on when one dies."
        |p| p.options.survive = true;
    ["--with-ft"] "ulfm" "The same as --survive."
        |p| p.options.survive = fault_tolerance(&p.job_text()?)?;
    ["-initial-errhandler"] "NAME" "The error handler before MPI_Init and of the predefined communicators, such as mpi_errors_return."
        |p| p.value().map(|name| p.set(&settings::INITIAL_ERRHANDLER, name))?;
    ["-memory-alloc-kinds"] "KIND,..." "The kinds of memory that the program asks MPI to support."
        |p| p.value().map(|kinds| p.set(&settings::MEMORY_ALLOC_KINDS, kinds))?;
    ["-iface"] "NAME,..." "The network interfaces, addresses or subnets that TCP may use."
        |p| p.value().map(|names| p.set(&settings::TCP_INTERFACES, names))?;
    ["--check"] "" "Look for mistakes in the program's use of MPI."
        |p| p.set(&settings::CHECK, "1");
    ["--trace"] "FILE" "Write a trace of the ranks' calls and messages to FILE, for Perfetto."
        |p| p.options.wishes.trace = Some(output_file(p)?);
    ["--profile"] "" "At the end, show the time by call and by rank, and who kept whom waiting."
        |p| p.options.wishes.profile = true;
    ["--report"] "FILE" "Write that profile to FILE as one HTML page, with a heat map of the traffic between ranks."
        |p| p.options.wishes.report = Some(output_file(p)?);

    ["--oversubscribe", "--allow-run-as-root", "--use-hwthread-cpus", "-q", "--quiet"] "" "Accepted; Campion needs none of them."
        |_| {};
    ["--mca", "--gmca", "--prtemca", "--pmixmca"] "NAME VALUE" "Accepted and ignored, except that plm_rsh_agent is -launcher-exec."
        |p| open_mpi_parameter(p)?;
    ["-h", "--help"] "" "Show this help."
        |p| p.instead = Some(Command::Help);
    ["-V", "--version"] "" "Show the release."
        |p| p.instead = Some(Command::Version);
}

pub const SYNOPSIS: &str = "[FLAG...] PROGRAM [ARGUMENT...] [: [FLAG...] PROGRAM [ARGUMENT...]]...";

pub fn help() -> String {
    let entry = |flag: &Flag| format!("  {} {}\n      {}\n", flag.names.join(", "), flag.values, flag.about);
    let entries = String::from_iter(FLAGS.iter().map(entry)).replace(" \n", "\n");
    format!(
        "Usage: mpiexec {SYNOPSIS}\n\nStarts an MPI job. Every flag works with one dash or two.\n\n{entries}"
    )
}

/// `NAME=VALUE`, or the two as separate words.
fn assignment(parser: &mut Parser) -> Result<(OsString, OsString)> {
    let (name, value) = parser.variable()?;
    Ok((name, value.map_or_else(|| parser.value(), Ok)?))
}

fn set_for_all(parser: &mut Parser) -> Result<()> {
    let (name, value) = assignment(parser)?;
    parser.check_agreement(&name, &value)?;
    parser.all.values.push((name, value));
    Ok(())
}

/// Scripts name variables that may be unset; those stay unset.
fn pass_on(parser: &mut Parser) -> Result<()> {
    let (name, value) = parser.variable()?;
    let pair = value.or_else(|| std::env::var_os(&name)).map(|value| (name, value));
    let scope = if parser.is_at_first_program() { &mut parser.all } else { &mut parser.own.variables };
    scope.values.extend(pair);
    Ok(())
}

fn output_file(parser: &mut Parser) -> Result<PathBuf> {
    let name = parser.job_value()?;
    if name.as_encoded_bytes().starts_with(b"-") {
        refuse!("the name of the file to write must come next, but {name:?} does");
    }
    Ok(name.into())
}

fn reach(name: &str) -> Result<Reach> {
    match name {
        "ssh" => Reach::shell(&settings::SSH.text()),
        "rsh" => Reach::shell(name),
        "slurm" => Ok(Reach::Srun),
        "lsf" => Ok(Reach::blaunch()),
        "sge" => Ok(Reach::qrsh()),
        "fork" => Ok(Reach::Fork),
        _ => refuse!("{name:?} is none of ssh, rsh, slurm, lsf, sge and fork"),
    }
}

fn reader(text: &str) -> Result<Option<u32>> {
    let rank = Some(text).filter(|&text| text != "none").map(str::parse).transpose();
    rank.map_err(|_| Error(format!("{text:?} is neither a rank nor none")))
}

fn fault_tolerance(kind: &str) -> Result<bool> {
    match kind {
        "ulfm" | "mpi" | "yes" => Ok(true),
        "no" | "none" => Ok(false),
        _ => refuse!("{kind:?} is neither ulfm nor no"),
    }
}

fn open_mpi_parameter(parser: &mut Parser) -> Result<()> {
    let (name, value) = (parser.text()?, parser.text()?);
    if ["plm_rsh_agent", "plm_ssh_agent"].contains(&name.as_str()) {
        parser.options.reach = Some(Reach::shell(&value)?);
    }
    Ok(())
}
