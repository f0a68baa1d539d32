//! The vendor's page, with a row for each tenant.

use std::collections::BTreeMap;

use askama::Template;
use itertools::Itertools;
use url::form_urlencoded::byte_serialize;

use super::remarks::Topic;
use super::{ASSETS, Assets, Edition, Language, Total, html};
use crate::access::access_review::{Progress, Summary};
use crate::model::{Diagnostic, Name, TenantKey};

pub struct Entry {
    pub key: TenantKey,
    pub name: Name,
    pub file: String,
    /// The reason, where the tenant has no page.
    pub summary: Result<Summary, Diagnostic>,
}

#[derive(Template)]
#[template(path = "index.html", config = "src/render/access_review/askama.toml")]
struct Page<'a> {
    assets: &'a Assets,
    edition: Edition,
    lang: Language,
    totals: Vec<Total>,
    entries: Vec<&'a Entry>,
}

pub fn index_page(entries: &[Entry], edition: Edition) -> askama::Result<String> {
    let lang = edition.lang;
    let read = entries
        .iter()
        .flat_map(|entry| &entry.summary)
        .collect_vec();
    let total = |n: usize, pt, en| Total {
        figure: lang.number(n),
        label: lang.agree(n, pt, en).into(),
    };
    let complete = read.iter().filter(|one| one.progress == Progress::Complete);
    let mut idle = total(
        read.iter().filter_map(|one| one.idle_seats).sum(),
        ["licença sem uso", "licenças sem uso"],
        ["idle seat", "idle seats"],
    );
    if read.iter().any(|one| one.idle_seats.is_none()) {
        idle.label += lang.pick(", ou mais", ", or more");
    }
    let mut totals = vec![
        total(entries.len(), ["tenant", "tenants"], ["tenant", "tenants"]),
        total(
            read.iter().map(|one| one.seats).sum(),
            ["licença ocupada", "licenças ocupadas"],
            ["seat taken", "seats taken"],
        ),
        idle,
        total(
            complete.count(),
            ["revisão concluída", "revisões concluídas"],
            ["review complete", "reviews complete"],
        ),
    ];
    if read.len() < entries.len() {
        totals.push(total(
            entries.len() - read.len(),
            [
                "tenant não lido, fora destes totais",
                "tenants não lidos, fora destes totais",
            ],
            [
                "tenant not read, and not in these totals",
                "tenants not read, and not in these totals",
            ],
        ));
    }
    html(&Page {
        assets: &ASSETS,
        edition,
        lang,
        totals,
        entries: (entries.iter().sorted_by_key(|entry| entry.summary.is_ok())).collect(),
    })
}

impl Page<'_> {
    /// A file's name has no space, which this would turn into `+`.
    fn link(&self, entry: &Entry) -> String {
        byte_serialize(entry.file.as_bytes()).collect()
    }

    fn topics(&self, summary: &Summary) -> BTreeMap<Topic, usize> {
        let mut topics = BTreeMap::new();
        let found = summary.findings.iter().map(|(_, kind)| Topic::Found(*kind));
        for topic in found.chain(summary.uncertain.iter().map(|_| Topic::Uncertain)) {
            *topics.entry(topic).or_default() += 1;
        }
        topics
    }

    /// Its place in the order of urgency, its words, and the class that colours them.
    fn progress(&self, summary: &Summary) -> (usize, String, &'static str) {
        let lang = self.lang;
        match summary.progress {
            Progress::RemovalsPending(n) => {
                let pt = ["remoção pendente", "remoções pendentes"];
                let words = lang.count(n, pt, ["removal pending", "removals pending"]);
                (1, words, "urgent")
            }
            Progress::Outdated => (
                2,
                say!(lang, "Há mais de um ano", "Over a year old"),
                "wide",
            ),
            Progress::NotStarted => (3, say!(lang, "Não iniciada", "Not started"), "unused"),
            Progress::Undecided(n) => {
                let people = lang.people(n);
                (
                    4,
                    say!(lang, "{people} sem decisão", "{people} undecided"),
                    "wide",
                )
            }
            Progress::Complete => (5, say!(lang, "Concluída", "Complete"), "done"),
        }
    }
}
