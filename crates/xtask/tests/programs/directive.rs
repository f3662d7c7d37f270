//! The `test:` comment lines of a program, each of which describes one way to run it.

use std::path::Path;
use table::Abi;

#[derive(Clone, Default)]
pub struct Run {
    /// Each is a number, or `alone` for a run with no launcher.
    pub ranks: Vec<String>,
    pub abis: Vec<String>,
    pub cflags: Vec<String>,
    pub flags: Vec<String>,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub status: String,
    pub expect: Vec<String>,
    pub reject: Vec<String>,
    pub timeout: String,
}

fn words(text: &str) -> Result<Vec<String>, String> {
    shlex::split(text).ok_or_else(|| format!("a quote is not closed in: {text}"))
}

/// The run again, with all its messages forced over one network, on loopback.
fn over(network: &str, run: &Run) -> Result<Run, String> {
    let (transport, strict) = match network {
        "tcp" | "ofi" => (network, "0"),
        "verbs" => ("ofi", "0"),
        "strict" => ("ofi", "1"),
        "encrypted" => ("tcp", "0"),
        "none" => return Ok(run.clone()),
        _ => return Err(format!("there is no network {network:?}; see docs/contributing/testing.md")),
    };
    let settings = [("TRANSPORT", transport), ("OFI_STRICT", strict), ("TCP_INTERFACES", "lo")];
    let mut run = run.clone();
    run.env.extend(settings.map(|(name, value)| (format!("CAMPION_{name}"), value.into())));
    run.env.extend((network == "encrypted").then(|| ("CAMPION_TRUST".into(), "nothing".into())));
    run.env.extend((network == "verbs").then(|| ("CAMPION_OFI_PROVIDER".into(), "verbs;ofi_rxm".into())));
    // Unless told otherwise, ofi_rxm fills 64 MiB of receive buffers in each rank as it starts.
    run.env.push(("FI_OFI_RXM_MSG_RX_SIZE".into(), "32".into()));
    Ok(run)
}

fn parse(line: &str) -> Result<Vec<Run>, String> {
    let mut networks = std::env::var("TEST_NETWORK").ok().filter(|name| !name.is_empty());
    let (abis, status, timeout) = (vec!["mpich".into()], "0".into(), "60".into());
    let mut run = Run { ranks: vec!["2".into()], abis, status, timeout, ..Run::default() };
    for word in words(line)? {
        let bad = || format!("cannot understand {word:?} in a test: line; see docs/contributing/testing.md");
        match word.split_once('=').ok_or_else(bad)? {
            ("ranks", list) => run.ranks = list.split(',').map(String::from).collect(),
            ("abi", "both") => run.abis = vec!["mpich".into(), "standard".into()],
            ("abi", "all") => run.abis = Abi::ALL.map(|abi| abi.name().into()).into(),
            ("abi", abi) if Abi::named(abi).is_some() => run.abis = vec![abi.into()],
            ("cflags", flags) => run.cflags = words(flags)?,
            ("flags", flags) => run.flags = words(flags)?,
            ("args", args) => run.args = words(args)?,
            ("env", pair) => {
                run.env.push(pair.split_once('=').map(|(k, v)| (k.into(), v.into())).ok_or_else(bad)?)
            }
            ("networks", list) => networks = Some(list.to_owned()),
            ("status", status) => run.status = status.into(),
            ("expect", text) => run.expect.push(text.into()),
            ("reject", text) => run.reject.push(text.into()),
            ("timeout", seconds) => run.timeout = seconds.into(),
            _ => return Err(bad()),
        }
    }
    // That machine is slow, so it has each run once, and none that is only about other transports.
    if std::env::var("TEST_NETWORK").is_ok_and(|name| name == "verbs") {
        let is_for_fabric =
            networks.is_some_and(|list| ["verbs", "ofi", "strict"].iter().any(|it| list.contains(it)));
        return is_for_fabric.then(|| over("verbs", &run)).into_iter().collect();
    }
    match networks {
        Some(list) => list.split(',').map(|network| over(network, &run)).collect(),
        None => Ok(vec![run]),
    }
}

/// The one run that puts most ranks on one host's shared memory, up to eight. It is the first of its equals.
pub fn widest(runs: &[Run]) -> Run {
    let merit = |(run, ranks): &(&Run, &String)| {
        let has_network = run.env.iter().any(|(name, _)| name == "CAMPION_TRANSPORT")
            || run.flags.iter().any(|flag| flag == "-hosts");
        let ranks = ranks.parse::<i32>().unwrap_or(0);
        (!has_network, if ranks <= 8 { ranks } else { -ranks })
    };
    let each = runs.iter().flat_map(|run| run.ranks.iter().map(move |ranks| (run, ranks)));
    let (run, ranks) = each.rev().max_by_key(merit).expect("a program has a run");
    let cflags = runs.iter().flat_map(|run| run.cflags.clone()).collect();
    Run { ranks: vec![ranks.clone()], cflags, abis: run.abis[..1].into(), ..run.clone() }
}

pub fn read(source: &Path) -> Result<Vec<Run>, String> {
    let text = std::fs::read_to_string(source).map_err(|error| error.to_string())?;
    let lines = text.lines().filter_map(|line| {
        ["// test:", "! test:", "# test:"].iter().find_map(|mark| line.strip_prefix(mark))
    });
    let lines = lines.map(parse).collect::<Result<Vec<_>, _>>()?;
    if lines.is_empty() {
        Err("it has no `// test:` line; see docs/contributing/testing.md".into())
    } else {
        Ok(lines.concat())
    }
}
