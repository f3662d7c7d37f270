//! The profile as text.

use crate::Run;
use crate::tables::{self, Table};
use crate::tally::Profile;
use crate::words::{bytes, counted, percent, time};

const MOST_ROWS: usize = 16;

pub fn text(profile: &Profile, run: &Run) -> String {
    let mut text = format!(
        "profile of {} on {}\n\nThe job ran for {}. Its ranks spent {} of their time in MPI, and sent {} in {}.\n",
        counted(run.ranks.len() as u64, "rank"),
        counted(run.host_count() as u64, "host"),
        time(profile.duration()),
        percent(profile.sum(|rank| rank.in_mpi), profile.sum(|rank| rank.lifetime)),
        bytes(profile.sum(|rank| rank.bytes)),
        counted(profile.sum(|rank| rank.messages), "message"),
    );
    if profile.accessed() > 0 {
        text += &format!("Their one-sided operations moved {}.\n", bytes(profile.accessed()));
    }
    text.extend(profile.finding(run).map(|finding| finding + "\n"));
    let all = [
        tables::unfinished(profile, run),
        tables::by_call(profile),
        tables::by_site(profile),
        tables::by_comm(profile, run),
        tables::by_rank(profile, run, MOST_ROWS),
        tables::waits(profile, run),
    ];
    text.extend(all.iter().filter(|table| !table.rows.is_empty()).map(lay_out));
    text.trim_end().to_owned()
}

fn lay_out(table: &Table) -> String {
    let mut lines = vec![table.columns.clone()];
    lines.extend(table.rows.iter().take(MOST_ROWS).map(|row| row.cells.iter().map(String::as_str).collect()));
    let mut text = format!("\n{}\n", table.title);
    for line in &lines {
        for (column, cell) in line.iter().enumerate() {
            let width = lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
            text +=
                &if column < table.wordy { format!("  {cell:<width$}") } else { format!("  {cell:>width$}") };
        }
        text += "\n";
    }
    if table.rows.len() > MOST_ROWS {
        text += &format!("  and {} more, which --report shows\n", table.rows.len() - MOST_ROWS);
    }
    text
}
