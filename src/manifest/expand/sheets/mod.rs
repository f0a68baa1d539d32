//! Finds the files that params name, and reads each once however many tenants share it.

mod shared;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use itertools::Itertools;

pub use self::shared::StrayRows;
use self::shared::{Claim, select};
use super::params::{FileKind, SheetRef};
use super::rows::RowSet;
use super::table::Request;
use super::{csv, json, workbook};
use crate::manifest::files::{Encoding, Folder, is_csv, is_json, is_workbook, text_of};
use crate::manifest::limits::SizeBudget;
use crate::manifest::read::TreeReader;
use crate::model::{Diagnostic, Text};

/// Tenants that agree on all of this share one reading of a file.
type ReadKey = (PathBuf, FileKind, Option<Encoding>, Request);

struct ParsedFile {
    rows: Arc<RowSet>,
    problems: Vec<Diagnostic>,
}

pub struct Sheets<'a> {
    folder: &'a Folder,
    /// The folder of each manifest, by the manifest's label.
    homes: HashMap<String, &'a Path>,
    read: Mutex<HashMap<ReadKey, Arc<OnceLock<ParsedFile>>>>,
    /// What the tenants ask of each column of each file.
    claims: Mutex<BTreeMap<(PathBuf, FileKind, String), Vec<Claim>>>,
}

impl<'a> Sheets<'a> {
    pub fn new(folder: &'a Folder, manifests: &'a [PathBuf]) -> Self {
        let home = |file: &'a PathBuf| Some((folder.label(file), file.parent()?));
        Self {
            folder,
            homes: manifests.iter().filter_map(home).collect(),
            read: Mutex::default(),
            claims: Mutex::default(),
        }
    }

    /// The path as it is written, from the top of the folder. One that is in no manifest yet starts at `home`.
    pub fn path_of(&self, sheet: &SheetRef, home: &Path) -> PathBuf {
        let home = self.homes.get(&sheet.path.at.source.path).unwrap_or(&home);
        home.join(sheet.path.as_str().trim().replace('\\', "/"))
    }

    /// The path of the file inside the folder.
    pub fn locate(&self, sheet: &SheetRef) -> Result<PathBuf, Box<Diagnostic>> {
        let (path, file) = (&sheet.path, self.path_of(sheet, Path::new("")));
        let (_, inside) = self.folder.locate(&file).map_err(|mut problem| {
            let hint = "the path is relative to this manifest";
            problem.hint.get_or_insert_with(|| hint.into());
            problem
        })?;
        // Errors show what a file holds, so a manifest must not be able to name `.env` or a key file.
        let (is_right, what, hint) = match sheet.kind {
            FileKind::Csv => (
                is_csv(&inside),
                "a CSV file",
                "save it as CSV, with a name that ends in .csv, .tsv or .txt",
            ),
            FileKind::Workbook { .. } => (
                is_workbook(&inside),
                "an .xlsx workbook",
                "save it as an Excel workbook, with a name that ends in .xlsx or .xlsm",
            ),
            FileKind::Json { .. } => (
                is_json(&inside),
                "a JSON file that can be read",
                "its name must end in .json, .jsonl or .ndjson, and no part of its path may start with a dot",
            ),
        };
        let hint = match &inside {
            _ if is_right => return Ok(inside),
            file if is_csv(file) => "write csv: before this path",
            file if is_workbook(file) => "write xlsx: before this path",
            file if is_json(file) => "write json: before this path",
            _ => hint,
        };
        let message = format!("{} is not {what}", path.quoted());
        Err(Diagnostic::new("unreadable-file", message)
            .hint(hint)
            .into())
    }

    /// The rows of `sheet` that are the tenant's own.
    pub fn rows(
        &self,
        tenant: &str,
        sheet: &SheetRef,
        wanted: Request,
        budget: &SizeBudget,
        reader: &mut TreeReader,
    ) -> Option<Arc<RowSet>> {
        let mut report = |problem: Diagnostic| match problem.at {
            Some(_) => reader.report(problem),
            None => reader.report(problem.at(&sheet.path.at)),
        };
        let file = self
            .locate(sheet)
            .map_err(|problem| report(*problem))
            .ok()?;
        let key = (
            file.clone(),
            sheet.kind.clone(),
            sheet.encoding,
            wanted.clone(),
        );
        let slot = {
            let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
            read.entry(key).or_default().clone()
        };
        let parsed = slot.get_or_init(|| {
            let mut reader = TreeReader::default();
            let rows = self.parse(&file, sheet, &wanted, budget, &mut reader);
            let rows = rows.map_err(|problem| reader.report(*problem));
            ParsedFile {
                rows: rows.ok().flatten().unwrap_or_default().into(),
                problems: reader.problems,
            }
        });
        // A problem of a shared file stops every tenant, and each keeps a copy of it.
        let most = if sheet.conditions.is_empty() {
            usize::MAX
        } else {
            20
        };
        parsed
            .problems
            .iter()
            .take(most)
            .cloned()
            .for_each(&mut report);
        if sheet.conditions.is_empty() || parsed.rows.rows.is_empty() {
            return Some(parsed.rows.clone());
        }

        let claims = sheet.conditions.iter().filter_map(|condition| {
            let mut columns = wanted.columns.values();
            let column = columns.position(|column| column.heading == condition.heading)?;
            Some(Claim {
                tenant: Text::from(tenant),
                condition: condition.clone(),
                set: parsed.rows.clone(),
                column,
            })
        });
        let claims = claims.collect_vec();
        let own = select(&parsed.rows, &claims, &sheet.path);
        let mut all = self.claims.lock().unwrap_or_else(PoisonError::into_inner);
        for claim in claims {
            let column = claim.condition.heading.clone();
            let key = (file.clone(), sheet.kind.clone(), column);
            all.entry(key).or_default().push(claim);
        }
        own.map(Arc::new).map_err(|problem| report(*problem)).ok()
    }

    /// `None` where the reason is reported elsewhere.
    fn parse(
        &self,
        file: &Path,
        sheet: &SheetRef,
        wanted: &Request,
        budget: &SizeBudget,
        reader: &mut TreeReader,
    ) -> Result<Option<RowSet>, Box<Diagnostic>> {
        let (label, bytes) = (self.folder.label(file), self.folder.read_bytes(file)?);
        // A workbook is packed, so each of its bytes stands for more.
        let bytes_per_value = if is_workbook(file) { 1 } else { 8 };
        if !budget.spend(bytes.len() as u64 / bytes_per_value) {
            return Ok(None);
        }
        let text = || text_of(&bytes, &self.folder.label(file), sheet.encoding);
        match &sheet.kind {
            FileKind::Csv => Ok(csv::parse(&text()?, label, wanted, reader)),
            FileKind::Json { at } => json::parse(&text()?, label, at, wanted, reader).map(Some),
            FileKind::Workbook { sheet } => {
                workbook::parse(&bytes, label, sheet.as_deref(), wanted, reader)
            }
        }
    }

    /// To be asked once every tenant has taken its rows.
    pub fn stray_rows(&self) -> StrayRows {
        let mut strays = StrayRows::default();
        let mut all = self.claims.lock().unwrap_or_else(PoisonError::into_inner);
        for mut claims in std::mem::take(&mut *all).into_values() {
            claims.sort_by(|a, b| a.tenant.cmp(&b.tenant));
            strays.check(&claims);
        }
        strays
    }
}
