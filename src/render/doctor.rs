//! The report of `doctor`: each check, and then what is left to do.

use std::io::{Result, Write};

use itertools::Itertools;
use serde::Serialize;

use super::grid::{BAD, GOOD, WAITING, tally};
use super::json::named_list;
use super::text::{BOLD, DIM, ListRow, table};
use crate::model::Diagnostic;
use crate::model::checks::{Finding, Method, Question, Topic};

fn result(finding: &Finding) -> &'static str {
    match finding.holds {
        Some(true) => "holds",
        Some(false) => "fails",
        None => "untested",
    }
}

/// What was seen and, for a failure, what that means.
fn detail(finding: &Finding) -> Vec<String> {
    let Finding { check, seen, .. } = finding;
    // A vital check that fails in a harmless way says so itself.
    let applies = finding.holds == Some(false) && finding.is_unsafe == check.is_vital;
    let consequence = applies.then(|| check.consequence.to_owned());
    [seen.clone()].into_iter().chain(consequence).collect()
}

fn open_question(finding: &Finding) -> Option<Question> {
    finding.check.question.filter(|_| finding.holds.is_none())
}

pub fn json(
    out: &mut impl Write,
    findings: &[Finding],
    problems: &[Diagnostic],
    warnings: &[Diagnostic],
) -> Result<()> {
    #[derive(Serialize)]
    struct Entry {
        id: &'static str,
        result: &'static str,
        detail: String,
        #[serde(rename = "unsafe")]
        is_unsafe: bool,
        question: Option<Question>,
    }
    let entry = |finding: &Finding| Entry {
        id: finding.check.id,
        result: result(finding),
        detail: detail(finding).join(" "),
        is_unsafe: finding.is_unsafe,
        question: open_question(finding),
    };
    let checks = findings.iter().map(entry).collect_vec();
    named_list(out, "checks", &checks, problems, warnings)
}

/// Without a connection there is nothing to say of the other checks, so they are left out.
pub fn text(out: &mut impl Write, findings: &[Finding], has_written: bool) -> Result<()> {
    let is_known = |finding: &Finding| finding.holds.is_some();
    let is_connected = findings
        .iter()
        .any(|f| f.check.topic != Topic::Connection && is_known(f));
    let topics = [
        (Topic::Connection, "Connection"),
        (
            Topic::Form,
            "Forms of the API (horus-sync works with each form)",
        ),
        (Topic::Assumption, "Assumptions"),
    ];
    for (topic, title) in topics {
        let of_topic = findings
            .iter()
            .filter(|finding| finding.check.topic == topic);
        writeln!(out, "{BOLD}{title}{BOLD:#}")?;
        table(out, &of_topic.map(row).collect_vec())?;
        writeln!(out)?;
        if !is_connected {
            return Ok(());
        }
    }

    // A question that --scratch can answer is not worth the vendor's time yet.
    let is_due = |finding: &&Finding| has_written || finding.check.method != Method::Scratch;
    let questions = findings.iter().filter(is_due).filter_map(open_question);
    writeln!(
        out,
        "{BOLD}Questions for HorusBI (perguntas para a HorusBI){BOLD:#}"
    )?;
    for (number, Question { en, pt }) in (1..).zip(questions) {
        writeln!(out, "  {number:>2}. {en}\n      {DIM}{pt}{DIM:#}")?;
    }

    let counts = tally(findings.iter().map(result), "none");
    let counts = counts.replace("holds", "passed").replace("fails", "failed");
    writeln!(out, "\n{BOLD}Checks:{BOLD:#} {counts}.")?;
    let dangers = findings.iter().filter(|finding| finding.is_unsafe);
    match dangers.map(|finding| finding.check.id).join(", ").as_str() {
        "" => writeln!(out, "Nothing that was tested makes apply unsafe.")?,
        ids => writeln!(
            out,
            "{BAD}Do not apply to real tenants yet. These make it unsafe: {ids}.{BAD:#}"
        )?,
    }
    if !has_written {
        writeln!(
            out,
            "To try the assumptions, run: horus-sync doctor --scratch KEY --login LOGIN"
        )?;
    }
    writeln!(
        out,
        "To check which rows people see, follow the checklist in examples/first-day/README.md, which sets up each case with the manifest beside it."
    )
}

fn row(finding: &Finding) -> ListRow {
    ListRow {
        head: format!("{:8}  {}", result(finding), finding.check.id),
        style: match finding.holds {
            Some(true) => GOOD,
            Some(false) if finding.is_unsafe => BAD,
            Some(false) => WAITING,
            None => DIM,
        },
        lines: detail(finding),
        note: None,
    }
}
