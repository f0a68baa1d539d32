//! Keeps names from becoming markup, links or mentions: hosts leave what is in code alone.

use itertools::Itertools;

use crate::model::Place;
use crate::render::words::{clean, only_if};

/// No one name may take the room of a whole comment.
pub const LONGEST: usize = 700;

pub fn shorten(text: &str) -> String {
    let text = clean(text);
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}… (cut)", &text[..end]),
        None => text.into_owned(),
    }
}

/// An inline code span.
pub fn code(text: &str) -> String {
    let text = shorten(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let pad = only_if(longest_run > 0 || text.is_empty(), " ");
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A sentence in which every word that could be more than a word is in code. It must not start a line.
pub fn prose(text: &str) -> String {
    let text = shorten(text);
    // The program's own messages quote keys between backticks.
    let quoted = text.matches('`').count().is_multiple_of(2);
    let parts = text.split(|c| quoted && c == '`').enumerate();
    parts.fold(String::new(), |mut out, (index, part)| {
        let part = match index % 2 {
            0 => part.split(' ').map(word).join(" "),
            _ => code(part),
        };
        if out.ends_with('`') && part.starts_with('`') {
            out.push(' ');
        }
        out + &part
    })
}

fn word(word: &str) -> String {
    let start = word.trim_start_matches(['(', '"']);
    let core = start.trim_end_matches([',', '.', ';', ':', '?', ')', '"']);
    let like_a_commit = core.len() >= 7 && core.chars().all(|c| c.is_ascii_hexdigit());
    let plain = core
        .trim_end_matches('%')
        .chars()
        .all(|c| c.is_alphanumeric() || "'=→…".contains(c));
    match plain && !like_a_commit {
        true => word.to_owned(),
        false => word.replacen(core, &code(core), 1),
    }
}

/// For the inside of an HTML element, where Markdown is not read.
pub fn html_code(text: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() || c == ' ' {
        true => c.to_string(),
        false => format!("&#{};", u32::from(c)),
    };
    let escaped: String = shorten(text).chars().map(escape).collect();
    format!("<code>{escaped}</code>")
}

/// ` (file:line)`, with the CSV row too for what was generated from one.
pub fn place(at: Option<&Place>) -> String {
    let Some(at) = at else {
        return String::new();
    };
    let own = code(&at.to_string());
    match &at.row {
        Some(row) => format!(" ({own}, from {})", code(&row.to_string())),
        None => format!(" ({own})"),
    }
}
