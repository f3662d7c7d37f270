//! The report: one page that needs no other file. Its script draws from numbers alone, and all
//! that users have named is escaped here.

use html_escape::encode_text;
use serde_json::json;

use crate::Run;
use crate::tables::{self, Row, Table};
use crate::tally::{Profile, RankTotals};
use crate::words::{bytes, counted, percent, time, visible};

const MOST_ROWS: usize = 4096;
/// Among more ranks, nobody would scroll to the one that matters.
const RANKS_IN_ORDER: usize = 64;

fn text(words: &str) -> String {
    encode_text(&words.lines().map(visible).collect::<Vec<_>>().join("\n")).into_owned()
}

pub fn html(profile: &Profile, run: &Run) -> String {
    let of_all = |part: fn(&RankTotals) -> u64| percent(profile.sum(part), profile.sum(|rank| rank.lifetime));
    let figures = [
        (run.ranks.len().to_string(), format!("on {}", counted(run.host_count() as u64, "host")), "Ranks"),
        (time(profile.duration()), "of the longest rank".to_owned(), "Run time"),
        (of_all(|rank| rank.in_mpi), "of the ranks' time".to_owned(), "In MPI"),
        (of_all(|rank| rank.waited.min(rank.in_mpi)), "for another rank".to_owned(), "Waiting"),
        (
            bytes(profile.sum(|rank| rank.bytes)),
            format!("in {}", counted(profile.sum(|rank| rank.messages), "message")),
            "Sent",
        ),
    ];
    let one_sided = (bytes(profile.accessed()), "put, got or accumulated".to_owned(), "One-sided");
    let figures = figures.into_iter().chain((profile.accessed() > 0).then_some(one_sided));
    let figure = |(value, note, name)| format!("<div><dt>{name}</dt><dd><b>{value}</b> {note}</dd></div>");
    let notice = |class: &str, words: Option<String>| {
        words.map(|words| format!("<p class=\"notice {class}\">{}</p>", text(&words))).unwrap_or_default()
    };
    let deaths = run.ranks.iter().filter_map(|rank| Some(format!("{} {}", rank.name, rank.death.as_ref()?)));
    let deaths = Some(deaths.take(10).collect::<Vec<_>>().join("\n")).filter(|all| !all.is_empty());
    format!(
        include_str!("page.html"),
        command = text(&run.command),
        style = include_str!("style.css"),
        script = include_str!("charts.js"),
        figures = String::from_iter(figures.map(figure)),
        failure =
            notice("bad", run.cause.as_ref().map(|cause| format!("The job failed: {cause}")).or(deaths)),
        gap = notice("bad", profile.gap().map(|gap| format!("There is {gap}."))),
        finding = notice("", profile.finding(run)),
        unfinished = section(&tables::unfinished(profile, run)),
        calls = section(&tables::by_call(profile)),
        sites = section(&tables::by_site(profile)),
        one_sided = if profile.accessed() > 0 { "" } else { " hidden" },
        waits = section(&tables::waits(profile, run)),
        comms = section(&tables::by_comm(profile, run)),
        ranks = section(&tables::by_rank(profile, run, RANKS_IN_ORDER)),
        data = data(profile, run),
    )
}

fn section(table: &Table) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let cell = |tag: &str, (column, cell): (usize, &str)| {
        let class = if column < table.wordy { " class=\"words\"" } else { "" };
        format!("<{tag}{class}>{}</{tag}>", encode_text(cell))
    };
    let line = |row: &Row| {
        let cells =
            String::from_iter(row.cells.iter().map(String::as_str).enumerate().map(|it| cell("td", it)));
        let bar =
            row.bar.map(|length| format!("<td class=\"bar\"><i style=\"width:{length:.1}%\"></i></td>"));
        format!("<tr>{cells}{}</tr>\n", bar.unwrap_or_default())
    };
    let mut head = String::from_iter(table.columns.iter().copied().enumerate().map(|it| cell("th", it)));
    head.extend(table.rows[0].bar.map(|_| "<td class=\"bar\"></td>"));
    let more =
        table.rows.len().checked_sub(MOST_ROWS + 1).map(|more| format!("<p>And {} more.</p>", more + 1));
    format!(
        "<section><h2>{}</h2><div class=\"rows\" tabindex=\"0\"><table><thead><tr>{head}</tr></thead><tbody>\n{}</tbody></table></div>{}</section>",
        table.title,
        String::from_iter(table.rows.iter().take(MOST_ROWS).map(line)),
        more.unwrap_or_default(),
    )
}

/// For the charts: a group is the ranks that share a row and a column, most often one.
fn data(profile: &Profile, run: &Run) -> String {
    let size = profile.ranks_per_cell;
    let groups = run.ranks.chunks(size).zip(profile.ranks.chunks(size)).map(|(ranks, totals)| {
        let mean = |of: fn(&RankTotals) -> u64| totals.iter().map(of).sum::<u64>() / totals.len() as u64;
        json!({
            "first": ranks[0].short_name,
            "last": ranks[ranks.len() - 1].short_name,
            "host": ranks[0].host,
            "times": [
                mean(|it| it.lifetime.saturating_sub(it.in_mpi)),
                mean(|it| it.in_mpi.saturating_sub(it.waited)),
                mean(|it| it.waited.min(it.in_mpi)),
            ],
        })
    });
    let cells =
        profile.cells.iter().map(|(&(row, column), &[a, b, c, d])| [row as u64, column as u64, a, b, c, d]);
    json!({ "groups": Vec::from_iter(groups), "cells": Vec::from_iter(cells) }).to_string()
}
