//! Manifests in which one list or map has any size. `axes.txt` describes them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

pub struct Axis {
    pub name: String,
    pub size: usize,
    /// The manifests have mistakes.
    pub is_wrong: bool,
    /// The size is a number of runs.
    pub is_repeated: bool,
    parts: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Base,
    /// After the change.
    Head,
    /// That, on the template's next version.
    Next,
}

/// The person whom every axis has, in the tenant `t0`.
pub const LOGIN: &str = "pessoa0@x.com";

pub fn all() -> Vec<Axis> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/speed/axes.txt");
    let text = fs::read_to_string(file).unwrap();
    text.split("\n== ").skip(1).map(Axis::parse).collect()
}

impl Axis {
    fn parse(block: &str) -> Self {
        let mut parts = block.split("\n-- ");
        let (name, about) = parts.next().unwrap().split_once(": ").unwrap();
        let (size, flag) = about.split_once(", ").unwrap_or((about, ""));
        let parts = parts.map(|part| part.split_once('\n').unwrap_or((part, "")));
        Self {
            name: name.into(),
            size: size.parse().unwrap(),
            is_wrong: flag == "wrong",
            is_repeated: flag == "repeated",
            parts: parts
                .map(|(name, text)| (name.into(), text.into()))
                .collect(),
        }
    }

    pub fn write(&self, folder: &Path, size: usize, version: Version) {
        let mut files = self.parts.clone();
        if let Some(product) = files.remove("product") {
            let added = |key| product.strip_prefix(key).unwrap_or_default().trim();
            let (desks, tables) = (added("desks:"), added("tables:"));
            let catalogue = format!(
                "format: 1
entries:
  - tenants: [t0]
    desks: {{ Comercial: [Margens], {desks} }}
    tables: {{ DW: {{ Vendas: {{ LOJA: text }}, {tables} }} }}"
            );
            files.insert("catalogue.yaml".into(), catalogue);
        }
        let mut take = |part| files.remove(part).unwrap_or_default().trim().to_owned();
        let protect = Some(take("protect")).filter(|protect| !protect.is_empty());
        let protect = protect.unwrap_or("users: ['*@suaempresa.com.br']".into());
        let (settings, root, extends) = (take("settings"), take("root"), take("extends"));
        let tenant = take("tenant").replace('\n', "\n    ");
        let template = if version == Version::Next { 4 } else { 3 };
        let root = format!(
            "settings:
  protect: {{ {protect} }}
  {settings}
{root}
blueprints:
  customer:
    template: {{ line: Produto BI, version: {template} }}
    agent: {{ secret: AGENT_TOKEN }}
    credentials: {{ ERP: {{ hostname: db, database: erp }} }}
    users: {{ {LOGIN}: {{ desks: [Comercial], $sales($v) }} }}
tenants:
  t0:
    name: Cliente
    extends: [customer, {extends}]
    {tenant}"
        );
        files.insert("horus.yaml".into(), root);
        fs::create_dir_all(folder).unwrap();
        for (name, text) in files {
            let text = fill(&text, size, usize::from(version != Version::Base));
            fs::write(folder.join(name), text + "\n").unwrap();
        }
    }
}

pub fn today() -> Date {
    TimeZone::UTC.to_datetime(Timestamp::now()).date()
}

fn fill(text: &str, size: usize, change: usize) -> String {
    let today = today();
    let mut text = text
        .replace("$n", &size.to_string())
        .replace("$v", &change.to_string())
        .replace("$w", &(1 - change).to_string())
        .replace("$op", ["eq", "ne"][change])
        .replace("$until", &(today + 7.days()).to_string());
    while let Some((before, rest)) = text.split_once("$sales(") {
        let (value, after) = rest.split_once(')').unwrap();
        text = format!("{before}tables: {{ Vendas: {{ filters: {{ LOJA: {value} }} }} }}{after}");
    }
    let mut filled = String::new();
    for piece in text.split(">>") {
        let (once, repeated) = piece.split_once("<<").unwrap_or((piece, ""));
        filled += once;
        for number in 0..size {
            let day = today + (7 + (number + change) as i64).days();
            filled += &repeated
                .replace("$i", &number.to_string())
                .replace("$j", &(number + change).to_string())
                .replace("$day", &day.to_string());
        }
    }
    filled
}
