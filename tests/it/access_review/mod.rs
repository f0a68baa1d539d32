//! `horus-sync review`: the pages that a customer's manager signs.

mod browser;
mod decisions;
mod findings;
mod pages;

use itertools::Itertools;
use jiff::{Timestamp, ToSpan};

use crate::support::{Run, World};

/// Two stores, a person in each, and a director.
const SHOP: &str = "\
groups:
  Diretoria: { desks: [Comercial] }
  Loja 02: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 02 } } } }
  Loja 12:
    desks: [Comercial]
    tables: { Vendas: { filters: { LOJA: 12 }, hide_columns: [MARGEM], export: true } }
users:
  ana@x.com: { name: Ana Araújo, groups: [Loja 12] }
  bia@x.com: { name: Bia da Silva, groups: [Loja 02] }
  dora@x.com: { name: Dora Reis, groups: [Diretoria] }";

/// Writes the pages into `out`, and prints JSON.
fn review(world: &World, arguments: &[&str]) -> Run {
    world.run(&[&["review", "--out", "out", "--format", "json"], arguments].concat())
}

/// Who has this finding, each by the part of their login before the `@`.
#[track_caller]
fn having(run: &Run, finding: &str) -> Vec<String> {
    let all = run.listed("findings", &["finding", "user"]);
    let found = all
        .iter()
        .filter_map(|one| one.strip_prefix(finding)?.strip_prefix(' '));
    found.map(|login| login.replace("@x.com", "")).collect()
}

fn signed_in(world: &World, login: &str, days_ago: i64) {
    let time = Timestamp::now() - (24 * days_ago).hours();
    world.sandbox.set_last_login("1234", login, time).unwrap();
}

/// The words of a page's body, as someone reads them with no script.
fn words(world: &World, file: &str) -> String {
    let page = world.read(&format!("out/{file}"));
    let (_, body) = page.split_once("<body>").unwrap();
    let texts = body.split('<').map(|part| match part.split_once('>') {
        Some(("/td" | "/th" | "/p" | "/small", text)) => format!(" {text}"),
        Some((_, text)) => text.into(),
        None => String::new(),
    });
    texts.collect::<String>().split_whitespace().join(" ")
}

/// Asserts that the page of tenant 1234 has each of these phrases.
#[track_caller]
fn assert_page_says(world: &World, phrases: &[&str]) {
    let text = words(world, "1234.html");
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {text}");
    }
}
