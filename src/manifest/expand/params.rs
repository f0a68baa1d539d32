//! A tenant's params: values, lists and files of rows.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::fill::Filler;
use super::header::heading;
use super::table::{Column, Request};
use crate::manifest::files::Encoding;
use crate::manifest::node::{Case, Content, Flaw, Node};
use crate::manifest::read::TreeReader;
use crate::manifest::schema;
use crate::model::{Place, TenantKey, Text, did_you_mean_after, fold};

pub struct Params(BTreeMap<String, Param>);

pub enum Param {
    Value(Node),
    Sheet(Box<SheetRef>),
}

/// The keys that name a param's file, one for each kind.
pub const FILE_KEYS: [&str; 3] = ["csv", "xlsx", "json"];
/// The most digits that `pad` takes.
const MOST_DIGITS: u64 = 64;

/// A param that names a file of rows.
#[derive(Clone)]
pub struct SheetRef {
    /// Relative to the manifest that it is written in.
    pub path: Node,
    pub kind: FileKind,
    pub encoding: Option<Encoding>,
    /// By the folded name that the manifests use, the file's heading where it is another.
    pub headings: BTreeMap<String, String>,
    /// By heading, what separates the values in a cell.
    pub split: BTreeMap<String, Text>,
    /// By heading, how many digits a whole number has.
    pub pad: BTreeMap<String, usize>,
    /// The tenant's own rows meet all of these.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FileKind {
    Csv,
    Workbook { sheet: Option<Text> },
    Json { at: Text },
}

/// One entry of a param's `where`.
#[derive(Clone)]
pub struct Condition {
    pub heading: String,
    pub values: Vec<Text>,
    pub at: Place,
}

impl SheetRef {
    /// The file's heading for a name that the manifests use.
    pub fn heading(&self, name: &str) -> String {
        let given = self.headings.get(&fold(name)).cloned();
        given.unwrap_or_else(|| heading(name))
    }

    /// Asks for the columns with these `names`, and for those that the param has a rule for.
    pub fn request<'a>(&self, names: impl Iterator<Item = &'a String>, secret: bool) -> Request {
        let column = |heading: String| Column {
            split: self.split.get(&heading).cloned(),
            pad: self.pad.get(&heading).copied().unwrap_or(0),
            heading,
        };
        let used = names.map(|name| (name.clone(), column(self.heading(name))));
        let mut columns: BTreeMap<_, _> = used.collect();
        let tested = self.conditions.iter().map(|condition| &condition.heading);
        let mut others: BTreeSet<_> = tested
            .chain(self.split.keys())
            .chain(self.pad.keys())
            .collect();
        for column in columns.values() {
            others.remove(&column.heading);
        }
        for heading in others {
            // A heading is asked for under a name that `columns` does not lead elsewhere.
            let name = match self.headings.contains_key(heading) {
                true => format!(" {heading}"),
                false => heading.clone(),
            };
            columns.insert(name, column(heading.clone()));
        }
        Request { columns, secret }
    }
}

impl Params {
    /// `written` is every layer's params, merged. They may use `${tenant}`, and no other param.
    pub fn new(tenant: &Node, written: Option<&Node>, reader: &mut TreeReader) -> Self {
        let key = Param::Value(tenant.with_text(&Case::Matters.key(tenant)));
        let mut params = Self(BTreeMap::from([("tenant".into(), key)]));
        let mut filler = Filler::new(&params, None, reader);
        let written = written.map(|node| filler.fill(node));
        params.0.extend(read(written.as_ref(), reader));
        params
    }

    pub fn tenant(&self) -> &str {
        match self.0.get("tenant") {
            Some(Param::Value(key)) => key.as_str(),
            _ => "",
        }
    }

    /// The param, or an error at `site`, which names it.
    pub fn get(&self, name: &str, site: &Node, reader: &mut TreeReader) -> Option<&Param> {
        self.0.get(name).or_else(|| {
            let name = if site.withheld { "of that name" } else { name };
            let hint =
                did_you_mean_after(reader.told(), name, self.0.keys()).unwrap_or_else(|| {
                    "add it to the tenant's params, which themselves can use only ${tenant}".into()
                });
            let message = (
                &TenantKey::new(self.tenant()),
                format!(" has no param {name}"),
            );
            reader.fail(site, "unknown-param", message, hint)
        })
    }

    pub fn find(&self, name: &str) -> Option<&Param> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Param)> {
        self.0.iter().map(|(name, param)| (name.as_str(), param))
    }

    pub fn weight(&self, name: &str) -> u64 {
        match self.0.get(name) {
            Some(Param::Value(node)) => node.weight.into(),
            Some(Param::Sheet(_)) | None => 0,
        }
    }
}

/// A param that is wrong stays, as a flaw, so that its uses are not reported as well.
pub fn read(params: Option<&Node>, reader: &mut TreeReader) -> Vec<(String, Param)> {
    let mut read = Vec::new();
    for (key, node) in reader.entries(params, Case::Matters) {
        let name = Case::Matters.key(key).into_owned();
        if name == "tenant" || name == "each" || name.starts_with("each.") {
            let message = format!("{name} cannot be a param's name");
            let hint = "${tenant} and ${each} are built in";
            reader.reject(key, "invalid-value", message, hint);
            continue;
        }
        let param = match node.is_map() {
            true => sheet(node, reader).map(Box::new).map(Param::Sheet),
            false => Some(Param::Value(node.clone())),
        };
        let flaw = || Param::Value(Node::new(Content::Flaw(Flaw::Reported), node.at.clone()));
        read.push((name, param.unwrap_or_else(flaw)));
    }
    read
}

fn sheet(node: &Node, reader: &mut TreeReader) -> Option<SheetRef> {
    let failures = reader.failures;
    let given = reader.fields::<schema::Sheet>(node);
    let encoding = match given.encoding {
        Some(node) => Some(Encoding::named(reader.text(node)?).or_else(|| {
            let message = format!("there is no encoding {}", node.quoted());
            let hint =
                "write utf-8, windows-1252, macintosh, utf-16le, or cp850 for \"CSV (MS-DOS)\"";
            reader.fail(node, "invalid-value", message, hint)
        })?),
        None => None,
    };
    let named = FILE_KEYS
        .into_iter()
        .zip([given.csv, given.xlsx, given.json]);
    let named = named
        .filter_map(|(key, path)| Some((key, path?)))
        .collect_vec();
    let mut text = |node: Option<&Node>| node.and_then(|node| reader.filled(node)).cloned();
    let (kind, foreign) = match named.first() {
        Some(("xlsx", _)) => {
            let sheet = text(given.sheet);
            (
                FileKind::Workbook { sheet },
                vec!["csv", "json", "at", "encoding"],
            )
        }
        Some(("json", _)) => {
            let at = text(given.at).unwrap_or_default();
            (FileKind::Json { at }, vec!["sheet"])
        }
        _ => (FileKind::Csv, vec!["xlsx", "json", "sheet", "at"]),
    };
    let mut sheet = SheetRef {
        path: named.first().map_or(node, |(_, path)| path).clone(),
        kind,
        encoding,
        headings: BTreeMap::new(),
        split: BTreeMap::new(),
        pad: BTreeMap::new(),
        conditions: Vec::new(),
    };
    for (name, written) in reader.entries(given.columns, Case::Ignored) {
        let written = reader.filled(written).map(|text| heading(text));
        sheet
            .headings
            .extend(written.map(|text| (fold(name.as_str()), text)));
    }
    for (name, separator) in reader.entries(given.split, Case::Ignored) {
        match reader.text(separator) {
            Some(text) if text.is_empty() => {
                let message = "the separator is empty";
                reader.reject(separator, "empty-value", message, "write \",\"");
            }
            Some(text) => drop(
                sheet
                    .split
                    .insert(sheet.heading(name.as_str()), text.clone()),
            ),
            None => {}
        }
    }
    for (name, width) in reader.entries(given.pad, Case::Ignored) {
        // `pad: { codigo: 000 }` looks like a format, and would pad nothing.
        match reader.number(width) {
            Some(digits @ 1..=MOST_DIGITS) => {
                sheet
                    .pad
                    .insert(sheet.heading(name.as_str()), digits as usize);
            }
            Some(_) => {
                let message = format!("pad takes a number of digits from 1 to {MOST_DIGITS}");
                reader.reject(
                    width,
                    "invalid-value",
                    message,
                    "for codes like 007, write 3",
                );
            }
            None => {}
        }
    }
    for (name, values) in reader.entries(given.r#where, Case::Ignored) {
        sheet.conditions.push(Condition {
            heading: sheet.heading(name.as_str()),
            values: reader.each(values, |reader, value| reader.text(value).cloned()),
            at: name.at.clone(),
        });
    }
    let Some((key, path)) = named.first() else {
        let hint = "a param is a value, a list, { csv: FILE }, { xlsx: FILE } or { json: FILE }";
        return reader.incomplete(node, "the param names no file", hint);
    };
    for (other, _) in node.entries() {
        if foreign.contains(&other.as_str()) {
            let message = format!("{} cannot be used together with {key}", other.as_str());
            reader.reject(other, "invalid-value", message, "remove one of them");
        }
    }
    reader.filled(path)?;
    // With a rule missing, the tenant could be given the rows of another.
    (reader.failures == failures && !node.flawed).then_some(sheet)
}
