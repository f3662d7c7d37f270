//! Manual pages and shell completion, made from the tables of flags, commands and settings.

use std::ffi::OsString;

use bootstrap::control::RELEASE;

use super::flags::{FLAGS, Flag, SYNOPSIS};
use crate::{Result, refuse};

const DESCRIPTION: &str = "Starts the ranks of an MPI job, on this host or on several, and stays until they have \
    ended. Every flag works with one dash or two. Output lines of different ranks do not mix, and standard input \
    goes to rank 0. A rank that crashes, aborts or exits without finalizing ends the job, and is named.";

const STATUS: &str = "The status of the first failure: a rank's own status or abort code, or 128 plus the signal \
    that killed it. 2 is a wrong command line, 124 the timeout, 126 a program that cannot be run and 127 one \
    that does not exist.";

pub fn page(command: Option<&str>, subcommands: &[Subcommand]) -> Result<String> {
    let escape =
        |text: &str| format!("\\&{}", text.replace('\\', "\\e").replace('-', "\\-").replace('`', ""));
    let entry =
        |term: String, about: &str| format!(".TP\n\\fB{}\\fR\n{}\n", escape(term.trim_end()), escape(about));
    let (name, purpose, synopsis, sections) = match command {
        Some("mpiexec") => {
            let flags = FLAGS
                .iter()
                .map(|flag| entry(format!("{} {}", flag.names.join(", "), flag.values), flag.about));
            let sections = vec![
                ("DESCRIPTION", escape(DESCRIPTION) + "\n"),
                ("OPTIONS", flags.collect()),
                ("EXIT STATUS", escape(STATUS) + "\n"),
                ("SEE ALSO", "\\fBcampion\\fR(1), which lists the settings.\n".to_owned()),
            ];
            ("mpiexec", "start an MPI job", SYNOPSIS, sections)
        }
        Some("campion") => {
            let settings =
                settings::ALL.iter().map(|it| entry(format!("{}={}", it.name, it.default), it.about));
            let sections = vec![
                (
                    "COMMANDS",
                    subcommands.iter().map(|known| entry(known.name.to_owned(), known.about)).collect(),
                ),
                (
                    "ENVIRONMENT",
                    String::from("Each setting is shown with its default.\n") + &String::from_iter(settings),
                ),
                ("SEE ALSO", "\\fBmpiexec\\fR(1)\n".to_owned()),
            ];
            ("campion", "tools and settings of the Campion MPI library", "COMMAND", sections)
        }
        _ => refuse!("name a page: mpiexec or campion"),
    };
    let sections: String = sections.iter().map(|(title, text)| format!(".SH {title}\n{text}")).collect();
    Ok(format!(
        ".TH {} 1 \"\" \"Campion {RELEASE}\"\n.SH NAME\n{name} \\- {purpose}\n.SH SYNOPSIS\n.B {name}\n{}\n{sections}",
        name.to_uppercase(),
        escape(synopsis)
    ))
}

pub fn completion(shell: Option<&str>, subcommands: &[Subcommand]) -> Result<String> {
    let flags: Vec<_> = FLAGS.iter().flat_map(|flag| flag.names).copied().collect();
    let commands: Vec<_> = subcommands.iter().map(|known| known.name).collect();
    let (flags, commands) = (flags.join(" "), commands.join(" "));
    Ok(match shell {
        Some("bash") => format!(
            r#"_campion_mpiexec() {{
    case $2 in
        -*) mapfile -t COMPREPLY < <(compgen -W '{flags}' -- "$2") ;;
        *) COMPREPLY=() ;;
    esac
}}
complete -o default -o bashdefault -F _campion_mpiexec mpiexec mpirun
complete -W '{commands}' campion
"#
        ),
        Some("zsh") => format!(
            "#compdef mpiexec mpirun campion\nif [[ $service == campion ]]; then\n    compadd -- {commands}\n\
             elif [[ $PREFIX == -* ]]; then\n    compadd -- {flags}\nelse\n    _files\nfi\n"
        ),
        Some("fish") => {
            String::from_iter(FLAGS.iter().map(fish)) + &format!("complete -c campion -f -a '{commands}'\n")
        }
        _ => refuse!("name a shell: bash, zsh or fish"),
    })
}

fn fish(flag: &Flag) -> String {
    let option = |name: &&str| {
        name.strip_prefix("--").map_or(format!(" -o {}", &name[1..]), |long| format!(" -l {long}"))
    };
    let (names, value) =
        (String::from_iter(flag.names.iter().map(option)), if flag.values.is_empty() { "" } else { " -r" });
    format!("complete -c mpiexec -c mpirun{names}{value} -d '{}'\n", flag.about.replace('\'', "\\'"))
}

pub(super) struct Subcommand {
    pub(super) name: &'static str,
    pub(super) about: &'static str,
    pub(super) run: fn(&[OsString]) -> Result<u8>,
}
