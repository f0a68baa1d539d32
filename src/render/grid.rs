//! A table of any number of columns, for the terminal.

use std::io::{Result, Write};

use anstyle::{AnsiColor, Style};
use itertools::{Itertools, chain};

use super::text::BOLD;
use super::words::clean;

pub(super) const GOOD: Style = Style::new();
pub(super) const WAITING: Style = AnsiColor::Yellow.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();

/// Writes nothing if there is no row.
pub(super) fn grid<const N: usize>(
    out: &mut impl Write,
    heads: [&str; N],
    rows: impl Iterator<Item = (Style, [String; N])>,
) -> Result<()> {
    let rows = rows.map(|(style, cells)| (style, cells.map(|cell| clean(&cell).into_owned())));
    let rows = chain([(BOLD, heads.map(String::from))], rows).collect_vec();
    if rows.len() == 1 {
        return Ok(());
    }
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows.iter().map(|(_, cells)| cells[column].chars().count());
        widths.max().unwrap_or(0)
    });
    for (style, cells) in &rows {
        let pad = |(cell, width): (&String, usize)| {
            cell.clone() + &" ".repeat(width - cell.chars().count())
        };
        let line = cells.iter().zip(widths).map(pad).join("   ");
        writeln!(out, "{style}{}{style:#}", line.trim_end())?;
    }
    writeln!(out)
}

/// "2 ready, 1 loading": each word that occurs, the commonest first; or `none`.
pub(super) fn tally<'a>(words: impl Iterator<Item = &'a str>, none: &str) -> String {
    let counts = words.counts().into_iter();
    let counts = counts.sorted_by_key(|&(word, n)| (std::cmp::Reverse(n), word));
    let text = counts
        .map(|(word, n)| format!("{n} {}", clean(word)))
        .join(", ");
    if text.is_empty() { none.into() } else { text }
}
