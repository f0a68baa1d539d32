//! Reads and writes `catalogue.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use itertools::Itertools;

use super::files::{self, Folder, IGNORE_FILE};
use super::node::{Case, Node};
use super::read::TreeReader;
use super::schema::{FixedMap, List, Map, Text, map};
use super::write::Yaml;
use crate::model::{
    CATALOGUE_FILE, CatalogueEntry, CatalogueFile, ColumnKind, ColumnKinds, Diagnostic, Name,
    Place, Product, TenantKey, fold,
};

/// The newest `format` that this program reads, and the one that it writes.
const FORMAT: u64 = 1;
const HEADING: &str = "\
# The desks, apps, tables and columns that each tenant has, so that manifests can be checked with no
# token. `horus-sync catalogue` writes this file from HorusBI. You may edit it, but comments are lost.
";

map! {
    #[allow(dead_code, reason = "only its keys are used")]
    required struct File as "the catalogue" {
        format: u64,
        entries: Vec<FileEntry>,
    }
}

map! {
    #[allow(dead_code, reason = "only its keys are used")]
    required struct FileEntry as "an entry of the catalogue" {
        tenants: List<Text>,
        desks: Map<List<Text>>,
        tables: Map<Map<Map<Text>>>,
    }
}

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
    let text = match folder.read(file) {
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
        Ok(None) => {
            let message = format!("{label} is empty");
            damaged(vec![Diagnostic::new("missing-key", message)])
        }
        Err(problem) => damaged(vec![*problem]),
    }
}

fn damaged(mut problems: Vec<Diagnostic>) -> CatalogueOrManifest {
    for problem in &mut problems {
        let way_on = "write the file again with `horus-sync catalogue`";
        problem.hint = Some(match &problem.hint {
            Some(hint) => format!("{hint} (or {way_on})"),
            None => way_on.into(),
        });
    }
    CatalogueOrManifest::Damaged(problems)
}

fn read_top(top: &Node) -> CatalogueOrManifest {
    let mut reader = TreeReader::default();
    if let Some(problem) = reader.newer_format(top, "the catalogue", FORMAT) {
        return CatalogueOrManifest::Newer(problem.into());
    }
    reader.report_flaws(top, top);
    let entries = required::<File>(&mut reader, top).entries;
    if let Some(none) = entries.filter(|entries| entries.items().is_empty()) {
        let message = "the catalogue has no entry";
        reader.reject(none, "empty-value", message, "delete the file");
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

fn required<'a, M: FixedMap>(reader: &mut TreeReader, node: &'a Node) -> M::Given<'a> {
    let failures = reader.failures;
    let given = reader.fields::<M>(node);
    // A misspelt key is reported once, as unknown.
    if let Some(key) = M::KEYS.iter().find(|key| node.get(key).is_none())
        && reader.failures == failures
    {
        let message = format!("{} has no {key}", M::CALLED);
        reader.reject(node, "missing-key", message, format!("add {key}"));
    }
    given
}

fn read_entry(
    reader: &mut TreeReader,
    node: &Node,
    first_listed: &mut HashMap<TenantKey, Place>,
) -> Arc<CatalogueEntry> {
    let given = required::<FileEntry>(reader, node);
    let tenants = reader.each(given.tenants, |reader, item| {
        let key = TenantKey::new(reader.filled(item)?);
        if let Some(first) = first_listed.insert(key.clone(), item.at.clone()) {
            reader.twice(item, &first);
        }
        Some(key)
    });
    let product = Product {
        apps: by_name(reader, given.desks, |reader, apps| {
            let apps = reader.names(apps).into_iter();
            apps.map(|app| (app.value, ())).collect()
        }),
        tables: by_name(reader, given.tables, |reader, tables| {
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
    let known = ColumnKind::ALL.map(ColumnKind::as_str);
    let written = reader.text(node).map(|text| fold(text));
    let mut kinds = ColumnKind::ALL.into_iter();
    let kind = kinds.find(|kind| written.as_deref() == Some(kind.as_str()));
    if written.is_some() && kind.is_none() {
        reader.unknown(node, "invalid-value", "a column has no type", &known);
    }
    kind.unwrap_or_default()
}

/// The text of the file. The same products always give the same bytes.
pub fn catalogue_text(products: &BTreeMap<TenantKey, &Product>) -> String {
    fn by_name<T>(things: &BTreeMap<Name, T>, write: impl Fn(&T) -> Yaml) -> Yaml {
        let each = things
            .iter()
            .map(|(name, thing)| (name.to_string(), write(thing)));
        Yaml::Map(each.collect())
    }
    let columns = |columns: &ColumnKinds| by_name(columns, |kind| Yaml::Text(kind.as_str().into()));
    let alike = products.keys().into_group_map_by(|key| products[*key]);
    let entries = alike.into_iter().sorted_by_key(|(_, keys)| keys[0]);
    let entries = entries.map(|(product, keys)| {
        let desks = by_name(&product.apps, |apps| Yaml::texts(apps.keys()));
        let tables = by_name(&product.tables, |tables| by_name(tables, columns));
        Yaml::fields([
            ("tenants", Some(Yaml::texts(keys))),
            ("desks", Some(desks)),
            ("tables", Some(tables)),
        ])
    });
    let file = Yaml::fields([
        ("format", Some(Yaml::Text(FORMAT.to_string()))),
        ("entries", Some(Yaml::List(entries.collect()))),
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
            "fix what `horus-sync validate` reports, or write it for all tenants",
        ),
        CatalogueOrManifest::Damaged(_) | CatalogueOrManifest::Catalogue(_) => return Ok(()),
    };
    let message = format!("{label} {why}, so it is not replaced");
    Err(Diagnostic::new("file-exists", message).hint(hint).into())
}
