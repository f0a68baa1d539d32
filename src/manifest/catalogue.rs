//! Reads and writes `catalogue.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::files::{self, Folder, IGNORE_FILE};
use super::node::{Case, Node};
use super::read::TreeReader;
use super::read::keys::Keys;
use super::write::Yaml;
use crate::model::{
    ByDesk, CATALOGUE_FILE, CatalogueEntry, CatalogueFile, ColumnKind, ColumnKinds, Diagnostic,
    Name, Place, Product, TenantKey, fold,
};

/// The newest `format` that this program reads, and the one that it writes.
const FORMAT: u64 = 1;
const FILE: Keys<2> = Keys("the catalogue", ["format", "entries"]);
const ENTRY: Keys<3> = Keys("an entry of the catalogue", ["tenants", "desks", "tables"]);
const HEADING: &str = "\
# The desks, apps, tables and columns that each tenant has, so that manifests can be checked with no
# token. `horus-sync catalogue` writes this file from HorusBI. You may edit it, but comments are lost.
";

/// What the file called `catalogue.yaml` turned out to be.
pub(super) enum CatalogueOrManifest {
    Catalogue(CatalogueFile),
    Damaged(Vec<Diagnostic>),
    /// A catalogue in a format that only a later release reads.
    Newer(Box<Diagnostic>),
    Manifest,
}

pub(super) fn read(folder: &Folder) -> CatalogueOrManifest {
    let file = Path::new(CATALOGUE_FILE);
    let label = folder.label(file);
    let text = folder
        .locate(file)
        .and_then(|(real, _)| files::read_text(&real, &label, None));
    let text = match text {
        Ok(text) => text,
        Err(problem) => return damaged(vec![*problem]),
    };
    let top = files::parse(&text, label.clone());
    // The keys are looked for in the text too, since a manifest that does not parse is still one.
    let has = |key: &str| match &top {
        Ok(top) => top.as_ref().is_some_and(|top| top.get(key).is_some()),
        Err(_) => text.text.lines().any(|line| {
            line.strip_prefix(key)
                .is_some_and(|rest| rest.starts_with(':'))
        }),
    };
    if !has("entries") && ["tenants", "blueprints", "settings"].into_iter().any(has) {
        return CatalogueOrManifest::Manifest;
    }
    match top {
        Ok(Some(top)) => read_top(&top),
        Ok(None) => damaged(vec![Diagnostic::new(
            "missing-key",
            format!("{label} is empty"),
        )]),
        Err(problem) => damaged(vec![*problem]),
    }
}

fn damaged(mut problems: Vec<Diagnostic>) -> CatalogueOrManifest {
    for problem in &mut problems {
        let way_on = "write the file again with `horus-sync catalogue`";
        problem.hint = Some(
            problem
                .hint
                .take()
                .map_or(way_on.into(), |hint| format!("{hint} (or {way_on})")),
        );
    }
    CatalogueOrManifest::Damaged(problems)
}

fn read_top(top: &Node) -> CatalogueOrManifest {
    let mut reader = TreeReader::default();
    if let Some(node) = top.get("format")
        && let Some(format) = reader.number(node).filter(|format| *format != FORMAT)
    {
        let message =
            format!("the catalogue has format {format}, and this program reads format {FORMAT}");
        let problem = Diagnostic::new("newer-format", message).at(&node.at);
        return CatalogueOrManifest::Newer(problem.hint("upgrade horus-sync").into());
    }
    reader.report_flaws(top, top);
    let [_, entries] = required(&mut reader, top, &FILE);
    if let Some(none) = entries.filter(|entries| entries.items().is_empty()) {
        reader.reject(
            none,
            "empty-value",
            "the catalogue has no entry",
            "delete the file",
        );
    }
    let mut first_listed = HashMap::default();
    let entries = reader.each(entries, |reader, node| {
        Some(read_entry(reader, node, &mut first_listed))
    });
    if !reader.problems.is_empty() {
        return damaged(reader.problems);
    }
    let mut together = Product::default();
    let mut listed = BTreeMap::new();
    for entry in &entries {
        together.absorb(&entry.product);
        listed.extend(entry.tenants.iter().map(|key| (key.clone(), entry.clone())));
    }
    let together = CatalogueEntry::new(BTreeSet::new(), together, top.at.clone());
    CatalogueOrManifest::Catalogue(CatalogueFile { listed, together })
}

fn required<'a, const N: usize>(
    reader: &mut TreeReader,
    node: &'a Node,
    keys: &Keys<N>,
) -> [Option<&'a Node>; N] {
    let failures = reader.failures;
    let fields = reader.fields(node, keys);
    // A misspelt key is reported once, as unknown.
    if let Some((_, key)) = fields.iter().zip(keys.1).find(|(field, _)| field.is_none())
        && reader.failures == failures
    {
        reader.reject(
            node,
            "missing-key",
            format!("{} has no {key}", keys.0),
            format!("add {key}"),
        );
    }
    fields
}

fn read_entry(
    reader: &mut TreeReader,
    node: &Node,
    first_listed: &mut HashMap<TenantKey, Place>,
) -> Arc<CatalogueEntry> {
    let [tenants, desks, tables] = required(reader, node, &ENTRY);
    let tenants = reader.each(tenants, |reader, item| {
        let key = TenantKey::new(reader.filled(item)?);
        if let Some(first) = first_listed.insert(key.clone(), item.at.clone()) {
            reader.twice(item, &first);
        }
        Some(key)
    });
    let product = Product {
        apps: by_name(reader, desks, |reader, apps| {
            let apps = reader.names(apps).into_iter();
            apps.map(|app| (app.value, ())).collect()
        }),
        tables: by_name(reader, tables, |reader, tables| {
            by_name(reader, Some(tables), |reader, columns| {
                by_name(reader, Some(columns), read_kind)
            })
        }),
    };
    CatalogueEntry::new(tenants.into_iter().collect(), product, node.at.clone())
}

fn by_name<T>(
    reader: &mut TreeReader,
    node: Option<&Node>,
    read: impl Fn(&mut TreeReader, &Node) -> T,
) -> BTreeMap<Name, T> {
    let entries = reader.entries(node, Case::Matters).into_iter();
    entries
        .map(|(key, value)| (reader.key(key).value, read(reader, value)))
        .collect()
}

fn read_kind(reader: &mut TreeReader, node: &Node) -> ColumnKind {
    let written = reader.text(node).map(|text| fold(text));
    let kind = ColumnKind::ALL
        .into_iter()
        .find(|kind| written.as_deref() == Some(kind.as_str()));
    if written.is_some() && kind.is_none() {
        reader.unknown(
            node,
            "invalid-value",
            "a column has no type",
            &ColumnKind::ALL.map(ColumnKind::as_str),
        );
    }
    kind.unwrap_or_default()
}

/// The text of the file. The same products always give the same bytes.
pub fn catalogue_text(products: &BTreeMap<TenantKey, &Product>) -> String {
    fn by_desk<T>(things: &ByDesk<T>, write: impl Fn(&BTreeMap<Name, T>) -> Yaml) -> Yaml {
        Yaml::Map(
            things
                .iter()
                .map(|(desk, things)| (desk.to_string(), write(things)))
                .collect(),
        )
    }
    fn list(names: impl IntoIterator<Item = impl ToString>) -> Yaml {
        Yaml::List(
            names
                .into_iter()
                .map(|name| Yaml::Text(name.to_string()))
                .collect(),
        )
    }
    let table = |(name, columns): (&Name, &ColumnKinds)| {
        let columns = columns
            .iter()
            .map(|(name, kind)| (name.to_string(), Yaml::Text(kind.as_str().into())));
        (name.to_string(), Yaml::Map(columns.collect()))
    };
    let alike = products
        .iter()
        .map(|(key, product)| (*product, key))
        .into_group_map();
    let entries = alike
        .into_iter()
        .sorted_by_key(|(_, keys)| keys.first().copied());
    let entries = entries.map(|(product, keys)| {
        Yaml::fields([
            ("tenants", Some(list(keys))),
            (
                "desks",
                Some(by_desk(&product.apps, |apps| list(apps.keys()))),
            ),
            (
                "tables",
                Some(by_desk(&product.tables, |tables| {
                    Yaml::Map(tables.iter().map(table).collect())
                })),
            ),
        ])
    });
    let file = Yaml::fields([
        ("format", Some(Yaml::Text(FORMAT.to_string()))),
        ("entries", Some(Yaml::Records(entries.collect()))),
    ]);
    format!("{HEADING}{}", file.document())
}

/// Refuses to let `catalogue.yaml` be replaced if it is anything but a catalogue of this release.
/// A damaged one may be replaced, unless only some tenants are to be written.
pub fn check_catalogue_is_replaceable(
    path: &Path,
    is_partial: bool,
) -> Result<(), Box<Diagnostic>> {
    let folder = Folder::open(path, path, "")?;
    if !folder.has(CATALOGUE_FILE) {
        return Ok(());
    }
    let label = folder.label(Path::new(CATALOGUE_FILE));
    let (why, hint) = match read(&folder) {
        _ if !folder.is_read(CATALOGUE_FILE, &folder.manifests()?) => (
            format!("is listed in {IGNORE_FILE}"),
            "rename it, and take it off that list",
        ),
        CatalogueOrManifest::Manifest => (
            "is a manifest".into(),
            "give it another name, which changes nothing in HorusBI",
        ),
        CatalogueOrManifest::Newer(problem) => return Err(problem),
        CatalogueOrManifest::Damaged(_) if is_partial => (
            "is damaged, and the other tenants in it would be lost".into(),
            "mend what `horus-sync validate` reports, or write it for all tenants",
        ),
        CatalogueOrManifest::Damaged(_) | CatalogueOrManifest::Catalogue(_) => return Ok(()),
    };
    let message = format!("{label} {why}, so it is not replaced");
    Err(Diagnostic::new("file-exists", message).hint(hint).into())
}
