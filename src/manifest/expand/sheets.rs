//! Finds the CSV files that params name, and reads each once however many tenants share it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use foldhash::HashMap;

use super::csv::{self, CsvRequest};
use super::rows::RowSet;
use crate::manifest::files::{Folder, is_sheet, read_text};
use crate::manifest::limits::SizeBudget;
use crate::manifest::node::Node;
use crate::manifest::read::TreeReader;
use crate::model::Diagnostic;

type ParsedSheet = (Arc<RowSet>, Vec<Diagnostic>);
type ParsedOnce = Arc<OnceLock<ParsedSheet>>;

pub struct Sheets<'a> {
    folder: &'a Folder,
    /// The folder of each manifest, by the manifest's label.
    homes: HashMap<String, &'a Path>,
    read: Mutex<HashMap<(PathBuf, CsvRequest), ParsedOnce>>,
}

impl<'a> Sheets<'a> {
    pub fn new(folder: &'a Folder, manifests: &'a [PathBuf]) -> Self {
        let home = |file: &'a PathBuf| Some((folder.label(file), file.parent()?));
        Self {
            folder,
            homes: manifests.iter().filter_map(home).collect(),
            read: Mutex::default(),
        }
    }

    pub fn rows(
        &self,
        path: &Node,
        wanted: CsvRequest,
        budget: &SizeBudget,
        reader: &mut TreeReader,
    ) -> Option<Arc<RowSet>> {
        let home = self.homes.get(&path.at.source.path).copied();
        let written = path.as_str().trim().replace('\\', "/");
        let file = home.unwrap_or(Path::new("")).join(written);
        let (real, inside) = match self.folder.locate(&file) {
            Ok(found) => found,
            Err(mut problem) => {
                problem
                    .hint
                    .get_or_insert_with(|| "the path is relative to this manifest".into());
                reader.report(problem.at(&path.at));
                return None;
            }
        };
        // Errors show a file's lines, so a manifest must not be able to name `.env` or a key file.
        if !is_sheet(&inside) {
            let hint = "save it as CSV, with a name that ends in .csv, .tsv or .txt";
            let message = format!("{} is not a CSV file", path.quoted());
            return reader.fail(path, "unreadable-file", message, hint);
        }
        let slot = {
            let mut read = self.read.lock().unwrap_or_else(PoisonError::into_inner);
            read.entry((inside.clone(), wanted.clone()))
                .or_default()
                .clone()
        };
        let (rows, problems) = slot.get_or_init(|| {
            let (label, mut reader) = (self.folder.label(&inside), TreeReader::default());
            let rows = match read_text(&real, &label, wanted.encoding) {
                Ok(file) if budget.spend(file.text.len() as u64 / 8) => {
                    csv::parse(&file, label, &wanted, &mut reader)
                }
                Ok(_) => RowSet::default(),
                Err(problem) => return (Arc::default(), vec![*problem]),
            };
            (Arc::new(rows), reader.problems)
        });
        for problem in problems.iter().cloned() {
            reader.report(match problem.at {
                Some(_) => problem,
                None => problem.at(&path.at),
            });
        }
        Some(rows.clone())
    }
}
