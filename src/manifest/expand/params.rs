//! A tenant's params: values, lists and CSV files.

use std::collections::BTreeMap;

use super::fill::Filler;
use crate::manifest::files::Encoding;
use crate::manifest::node::{Case, Content, Flaw, Node};
use crate::manifest::read::TreeReader;
use crate::manifest::schema;
use crate::model::{TenantKey, Text, did_you_mean, fold};

pub struct Params(BTreeMap<String, Param>);

pub enum Param {
    Value(Node),
    Sheet(SheetRef),
}

pub struct SheetRef {
    /// The path, relative to the manifest that it is written in.
    pub csv: Node,
    /// By folded column, what separates the values in a cell.
    pub split: BTreeMap<String, Text>,
    pub encoding: Option<Encoding>,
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

    /// The param, or an error at `site`, which names it.
    pub fn get(&self, name: &str, site: &Node, reader: &mut TreeReader) -> Option<&Param> {
        self.0.get(name).or_else(|| {
            let tenant = match self.0.get("tenant") {
                Some(Param::Value(key)) => key.as_str(),
                _ => "",
            };
            let name = if site.withheld { "of that name" } else { name };
            let hint = did_you_mean(name, self.0.keys()).unwrap_or_else(|| {
                "add it to the tenant's params, which themselves can use only ${tenant}".into()
            });
            let message = (&TenantKey::new(tenant), format!(" has no param {name}"));
            reader.fail(site, "unknown-param", message, hint)
        })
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
            true => sheet(node, reader).map(Param::Sheet),
            false => Some(Param::Value(node.clone())),
        };
        let flaw = || Param::Value(Node::new(Content::Flaw(Flaw::Reported), node.at.clone()));
        read.push((name, param.unwrap_or_else(flaw)));
    }
    read
}

fn sheet(node: &Node, reader: &mut TreeReader) -> Option<SheetRef> {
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
    let mut split = BTreeMap::new();
    for (column, separator) in reader.entries(given.split, Case::Ignored) {
        match reader.text(separator) {
            Some(text) if text.is_empty() => {
                let message = "the separator is empty";
                reader.reject(separator, "empty-value", message, "write \",\"");
            }
            text => split.extend(text.map(|text| (fold(column.as_str()), text.clone()))),
        }
    }
    let Some(csv) = given.csv else {
        let hint = "a param is a value, a list, or { csv: FILE }";
        return reader.incomplete(node, "the param names no CSV file", hint);
    };
    reader.filled(csv)?;
    let csv = csv.clone();
    Some(SheetRef {
        csv,
        split,
        encoding,
    })
}
