//! The report's text. Its length does not grow with the cluster.

use std::collections::BTreeSet;

use bootstrap::control::RELEASE;

use super::findings::{self, Port, name_some};
use super::pairs::ROUNDS;
use super::record::{Host, Results};

const MOST_ROWS: usize = 40;
const MOST_VALUES: usize = 5;

pub fn heading(hosts: usize, origin: &str) -> String {
    format!("Campion {RELEASE} doctor, on {}. Hosts: {hosts}, from {origin}\n", bootstrap::host_name())
}

/// The text, and whether nothing is wrong. Slowness may be another job's doing, so it does not count.
pub fn write(results: &Results) -> (String, bool) {
    let (ports, problems) = (Port::all(results), findings::problems(results));
    let mut text = section("Hosts", facts(&results.hosts), usize::MAX) + &links(results, &ports);
    text += &section("Other messages", results.remarks.clone(), MOST_ROWS);
    text += &section("Slow", findings::outliers(results, &ports), MOST_ROWS);
    let is_sound = problems.is_empty();
    text +=
        &if is_sound { "\nNo problem found.\n".to_owned() } else { section("Problems", problems, MOST_ROWS) };
    // Other hosts' words must not steer a terminal.
    (text.replace(|letter: char| letter.is_control() && letter != '\n', " "), is_sound)
}

fn section(title: &str, mut lines: Vec<String>, most: usize) -> String {
    if lines.len() > most {
        let cut = lines.drain(most..).count();
        lines.push(format!("and {cut} more"));
    }
    let body = String::from_iter(lines.iter().map(|line| format!("  {}\n", line.trim_end())));
    if lines.is_empty() { body } else { format!("\n{title}\n{body}") }
}

/// Each subject has its commonest value, and under it the others with their hosts.
fn facts(hosts: &[Host]) -> Vec<String> {
    let (mut seen, mut lines) = (BTreeSet::new(), Vec::new());
    let finished = hosts.iter().filter(|host| host.has_finished).count();
    lines.push(format!("{:<15}{finished} of {}", "finished", hosts.len()));
    for (subject, _) in hosts.iter().flat_map(|host| &host.facts).filter(|it| seen.insert(&it.0)) {
        let values = findings::values(hosts, subject);
        lines.push(format!("{subject:<15}{}", values[0].0));
        let odd = values.iter().skip(1).take(MOST_VALUES);
        lines.extend(odd.map(|(value, names)| format!("{:<15}but on {}: {value}", "", name_some(names))));
        let more = values.len().checked_sub(MOST_VALUES + 1).filter(|&count| count > 0);
        lines.extend(more.map(|count| format!("{:<15}and {count} other values", "")));
    }
    lines
}

fn links(Results { hosts, links, .. }: &Results, ports: &[Port<'_>]) -> String {
    if hosts.len() == 1 {
        return "\nThere is one host, so no link is tried. Run it in an allocation, or give -f or -hosts.\n"
            .into();
    }
    let pairs =
        if hosts.len() > ROUNDS { format!("each host with {ROUNDS} others") } else { "all pairs".into() };
    let working = links.iter().filter(|link| link.outcome.is_ok()).count();
    let mut title = format!("Links: {working} of {} work ({pairs}, both ways)", links.len());
    let Some([latency, bandwidth]) = findings::typical(ports) else { return format!("\n{title}\n") };
    title += &format!(". Typical: {latency:.1} us, {bandwidth:.1} MB/s");

    let mut ports = Vec::from_iter(ports);
    if ports.len() > MOST_ROWS {
        ports.sort_by(|a, b| a.bandwidth()[0].total_cmp(&b.bandwidth()[0]));
        title += ". Slowest first";
    }
    let row = |port: &&Port<'_>| {
        let kinds = |of: fn(&super::record::Measure) -> &str| {
            Vec::from_iter(BTreeSet::from_iter(port.measures.iter().map(|it| of(it)))).join(" and ")
        };
        let ([least, most], [best, worst]) = (port.latency(), port.bandwidth());
        [
            port.host.to_owned(),
            port.adapter.to_owned(),
            kinds(|it| &it.transport),
            kinds(|it| if it.is_encrypted { "yes" } else { "no" }),
            port.measures.len().to_string(),
            format!("{least:.1} to {most:.1}"),
            format!("{worst:.1} to {best:.1}"),
        ]
    };
    let head = ["host", "adapter", "transport", "encrypted", "links", "latency (us)", "bandwidth (MB/s)"];
    let rows: Vec<_> = [head.map(String::from)].into_iter().chain(ports.iter().map(row)).collect();
    let widths: Vec<_> =
        (0..head.len()).map(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0)).collect();
    let line =
        |row: &[String; 7]| row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
    section(&title, rows.iter().map(line).collect(), MOST_ROWS + 1)
}

#[cfg(test)]
mod tests {
    use super::super::pairs::partners;
    use super::super::record::{Measure, Record};
    use super::*;

    /// The report on a cluster whose links are as `link` says.
    fn report(hosts: usize, link: impl Fn([usize; 2]) -> Option<[f64; 2]>) -> (String, bool) {
        let measure = |[latency, bandwidth]: [f64; 2]| {
            let adapters = ["mlx5_0", "mlx5_1"].map(String::from);
            Measure { transport: "ofi".into(), is_encrypted: false, adapters, latency, bandwidth }
        };
        let lines = (0..hosts).flat_map(|host| {
            let outcome = |to| link([host, to]).map(measure).ok_or("refused".to_owned());
            let links: Vec<_> =
                partners(host, hosts).into_iter().map(|to| Record::Link(to, outcome(to))).collect();
            links.into_iter().chain([Record::Finished]).map(move |record| record.line(host))
        });
        let names: Vec<_> = (0..hosts).map(|host| format!("n{host}")).collect();
        write(&Results::read(&names, &String::from_iter(lines)))
    }

    fn part<'a>(text: &'a str, title: &str) -> Vec<&'a str> {
        let lines = text.lines().skip_while(|&line| line != title).skip(1);
        lines
            .take_while(|line| !line.is_empty())
            .map(|line| line.trim().split([':', ';']).next().unwrap())
            .collect()
    }

    #[test]
    fn a_slow_adapter_or_link_is_named_and_not_its_partners() {
        let (text, is_sound) = report(1000, |ends| match ends {
            [700, _] => Some([2.0, 12_000.0]),
            [_, 31] => Some([9.0, 24_000.0]),
            [1, 0] => Some([2.0, 3_000.0]),
            [from, to] => Some([2.0 + (from % 3) as f64, 24_000.0 - (to % 7 * 1000) as f64]),
        });
        assert_eq!(part(&text, "Slow"), ["n31, mlx5_1", "n700, mlx5_0", "n1 to n0"]);
        assert!(is_sound && text.lines().count() < 60, "{text}");
    }

    #[test]
    fn failures_are_laid_at_the_host_that_explains_them() {
        let fails = |ends: [usize; 2]| matches!(ends, [_, 2] | [4, _] | [6, _] | [_, 6] | [0, 1]);
        let (text, is_sound) = report(8, |ends| (!fails(ends)).then_some([2.0, 100.0]));
        for finding in
            ["n2: it takes no calls", "n4: its calls fail", "n6: none of its", "n0 to n1: the link fails"]
        {
            assert!(text.contains(&format!("\n  {finding}")), "{finding} in {text}");
        }
        assert!(!is_sound && part(&text, "Problems").len() == 8, "{text}");
    }
}
