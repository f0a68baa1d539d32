//! Finds the edits of a folder's files after which its tenants expand to what is wanted.
//!
//! The edited files are loaded in memory, and an edit counts only if that gives the wanted tenant
//! and leaves every other one as it was. A tenant whose rows fail this check gets exceptions instead.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use itertools::{Itertools, chain};
use jiff::civil::Date;
use rayon::prelude::*;

use super::damage::is_garbled;
use super::edit::{EditedFile, PathEdit, RowEdit, Uneditable, edit_rows, edit_tenants};
use super::files::{Encoding, Folder};
use super::fit::{Cells, EntryEdit, EntryName, Fit, Fitter, Manifests, SheetEdit, mismatches};
use super::load_with;
use crate::model::{DeclaredTenant, Desired, Diagnostic, Place, TenantKey, TenantSpec};

#[derive(Default)]
pub struct Revised {
    pub files: Vec<EditedFile>,
    /// The tenants that these files change, and the manifests with these files. `None` with no file.
    pub result: Option<(Vec<TenantKey>, Desired)>,
    /// What is wanted and is not in the files.
    pub problems: Vec<Diagnostic>,
}

/// Writes nothing. `current` is what `path` loads as.
pub fn revise(
    path: &Path,
    current: &Desired,
    wanted: &BTreeMap<TenantKey, TenantSpec>,
    today: Date,
) -> Result<Revised, Box<Diagnostic>> {
    let tenants = wanted
        .iter()
        .filter_map(|(key, spec)| Some((current.tenants.get(key)?, spec)));
    let tenants = tenants.collect_vec();
    if tenants.is_empty() {
        return Ok(Revised::default());
    }
    let folder = Folder::open(path, path, "")?;
    let manifests = Manifests::read(&folder, today)?;
    let reviser = Reviser {
        folder: &folder,
        fitter: manifests.fitter(),
        manifests: folder
            .manifests()?
            .into_iter()
            .map(|file| (folder.label(&file), file))
            .collect(),
        shared: shared_files(current),
        is_unicode: Mutex::default(),
    };
    let fit = |(declared, wanted)| reviser.fit(declared, wanted, true);
    let mut edits: Vec<_> = tenants.into_par_iter().map(fit).collect();
    let mut problems = Vec::new();
    loop {
        let (files, mut failures) = reviser.edited_files(&edits)?;
        if failures.is_empty() {
            let unsaved = files
                .iter()
                .map(|(inside, file)| (inside.clone(), file.new.clone()));
            let result = load_with(path, unsaved.collect(), today);
            failures = check(current, &result, &edits)?;
            if failures.is_empty() {
                problems.extend(edits.iter().flat_map(TenantEdit::unfit));
                edits.retain(|edit| !edit.fit.entry.is_empty() || !edit.fit.sheets.is_empty());
                let keys = edits.iter().map(|edit| edit.declared.key.clone()).collect();
                return Ok(Revised {
                    result: (!files.is_empty()).then_some((keys, result)),
                    files: files.into_values().collect(),
                    problems,
                });
            }
        }
        let again =
            edits
                .into_iter()
                .filter_map(|edit| match failures.remove(&edit.declared.key) {
                    None => Some(edit),
                    Some(_) if edit.has_rows() => {
                        Some(reviser.fit(edit.declared, edit.wanted, false))
                    }
                    Some(problem) => {
                        problems.push(problem);
                        None
                    }
                });
        edits = again.collect();
    }
}

type Failures = BTreeMap<TenantKey, Diagnostic>;

struct TenantEdit<'a> {
    declared: &'a DeclaredTenant,
    wanted: &'a TenantSpec,
    fit: Fit,
}

impl TenantEdit<'_> {
    fn has_rows(&self) -> bool {
        !self.fit.sheets.is_empty()
    }

    fn failure(&self, cause: impl std::fmt::Display) -> (TenantKey, Diagnostic) {
        let DeclaredTenant { key, spec, .. } = self.declared;
        let problem = Diagnostic::new("not-pulled", ("cannot edit ", key, format!(": {cause}")));
        (
            key.clone(),
            problem.at(&spec.at).hint("edit its manifest by hand"),
        )
    }

    fn unfit(&self) -> impl Iterator<Item = Diagnostic> {
        self.fit.unfit.iter().map(|entry| {
            let words = ": no row or exception can say that, over what the blueprints give";
            let message = (
                format!("cannot pull {} of ", called(entry)),
                &self.declared.key,
                words,
            );
            let problem = Diagnostic::new("not-pulled", message).at(&self.declared.spec.at);
            problem.hint("change the blueprint by hand, or undo the edit in HorusBI")
        })
    }
}

fn called((part, name): &EntryName) -> String {
    format!("{} {name}", part.key().trim_end_matches('s'))
}

struct Reviser<'a> {
    folder: &'a Folder,
    fitter: Fitter<'a>,
    /// Each manifest's path in the folder, by its label.
    manifests: HashMap<String, PathBuf>,
    shared: BTreeSet<&'a str>,
    /// By label, for the CSV files that an unusual character was meant for.
    is_unicode: Mutex<HashMap<String, bool>>,
}

impl Reviser<'_> {
    fn fit<'t>(
        &self,
        declared: &'t DeclaredTenant,
        wanted: &'t TenantSpec,
        with_rows: bool,
    ) -> TenantEdit<'t> {
        let can_write = |file: &str, cell: &str| {
            with_rows && !self.shared.contains(file) && self.can_hold(file, cell)
        };
        let fit = self
            .fitter
            .refit(&declared.key, &declared.spec, wanted, &can_write);
        TenantEdit {
            declared,
            wanted,
            fit,
        }
    }

    /// Whether the file's encoding has the cell's characters, and the reader will trust them.
    fn can_hold(&self, file: &str, cell: &str) -> bool {
        // Every encoding that is in use has the letters of Portuguese.
        !is_garbled(cell, true) || {
            let read =
                || fs::read(file).is_ok_and(|bytes| Encoding::of(&bytes, None).0.is_unicode());
            let mut known = self
                .is_unicode
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            *known.entry(file.to_owned()).or_insert_with(read)
        }
    }

    /// The files that these edits change, by their path in the folder, and who could not be edited.
    fn edited_files(
        &self,
        edits: &[TenantEdit],
    ) -> Result<(BTreeMap<PathBuf, EditedFile>, Failures), Box<Diagnostic>> {
        let mut by_file = BTreeMap::<_, FileEdits>::new();
        for edit in edits {
            let manifest = self.manifests.get(&edit.declared.spec.at.source.path);
            if let Some(manifest) = manifest.filter(|_| !edit.fit.entry.is_empty()) {
                let (_, inside) = self.folder.locate(manifest)?;
                by_file.entry(inside).or_default().entries.push(edit);
            }
            for sheet in &edit.fit.sheets {
                let (_, inside) = self.folder.locate(&self.fitter.path_of(&sheet.sheet, ""))?;
                by_file
                    .entry(inside)
                    .or_default()
                    .sheets
                    .push((edit, sheet));
            }
        }
        let edited = by_file.into_par_iter().map(|(inside, edits)| {
            let old = self.folder.read_bytes(&inside)?;
            Ok((edits.apply(&old), old, edits, inside))
        });
        let edited: Result<Vec<_>, Box<Diagnostic>> = edited.collect();
        let (mut files, mut failures) = (BTreeMap::new(), Failures::new());
        for (new, old, edits, inside) in edited? {
            let label = self.folder.label(&inside);
            match new {
                Ok(new) if new == old => {}
                Ok(new) => {
                    let (path, _) = self.folder.locate(&inside)?;
                    files.insert(
                        inside,
                        EditedFile {
                            label,
                            path,
                            old,
                            new,
                        },
                    );
                }
                Err(why) => {
                    let tenants = chain(
                        edits.entries,
                        edits.sheets.into_iter().map(|(edit, _)| edit),
                    );
                    failures
                        .extend(tenants.map(|edit| edit.failure(format_args!("{label} {why}"))));
                }
            }
        }
        Ok((files, failures))
    }
}

/// The edits of one file, which is either a manifest or a CSV file.
#[derive(Default)]
struct FileEdits<'a> {
    entries: Vec<&'a TenantEdit<'a>>,
    sheets: Vec<(&'a TenantEdit<'a>, &'a SheetEdit)>,
}

impl FileEdits<'_> {
    fn apply(&self, bytes: &[u8]) -> Result<Vec<u8>, Uneditable> {
        let Some((_, SheetEdit { sheet, columns, .. })) = self.sheets.first() else {
            let entries = self.entries.iter();
            let entries = entries.map(|edit| {
                (
                    &edit.declared.key,
                    edit.fit.entry.iter().map(path_edit).collect(),
                )
            });
            return edit_tenants(bytes, &entries.collect_vec());
        };
        let headings = columns
            .iter()
            .map(|column| sheet.heading(column))
            .collect_vec();
        let rows = self.sheets.iter().flat_map(|(_, sheet)| row_edits(sheet));
        edit_rows(bytes, sheet.encoding, &headings, &rows.collect_vec())
    }
}

fn path_edit(edit: &EntryEdit) -> PathEdit<'_> {
    match edit {
        EntryEdit::Set(path, value) => (path, Some(value)),
        EntryEdit::Remove(path) => (path, None),
    }
}

fn row_edits(edit: &SheetEdit) -> impl Iterator<Item = RowEdit> {
    let SheetEdit {
        sheet,
        add,
        add_under,
        change,
        remove,
        ..
    } = edit;
    let by_heading = |cells: &Cells| {
        cells
            .iter()
            .map(|(column, cell)| (sheet.heading(column), cell.clone()))
            .collect_vec()
    };
    // In a file that serves the fleet, these cells say whose row it is.
    let owner = sheet.conditions.iter();
    let owner =
        owner.filter_map(|test| Some((test.heading.clone(), test.values.first()?.to_string())));
    let add = add
        .iter()
        .zip(add_under)
        .map(move |(cells, row)| RowEdit::Add {
            under: row.line,
            cells: owner.clone().chain(by_heading(cells)).collect(),
        });
    let change = change.iter().map(move |(row, cells)| RowEdit::Change {
        line: row.line,
        cells: by_heading(cells),
    });
    chain!(
        add,
        change,
        remove.iter().map(|row| RowEdit::Remove { line: row.line })
    )
}

/// The labels of the files in which one row serves several tenants.
fn shared_files(desired: &Desired) -> BTreeSet<&str> {
    let (mut owners, mut shared) = (HashMap::default(), BTreeSet::new());
    for (key, tenant) in &desired.tenants {
        let users = tenant.spec.users.entries.values().map(|entry| &entry.at);
        let groups = tenant.spec.groups.entries.values().map(|entry| &entry.at);
        for row in chain(users, groups).filter_map(|at| at.row.as_deref()) {
            let Place { source, line, .. } = row;
            if *owners.entry((source.path.as_str(), *line)).or_insert(key) != key {
                shared.insert(source.path.as_str());
            }
        }
    }
    shared
}

/// The edits that did not have the right effect. It fails where no edit can be blamed.
fn check(
    current: &Desired,
    result: &Desired,
    edits: &[TenantEdit],
) -> Result<Failures, Box<Diagnostic>> {
    let failure = |edit: &TenantEdit| {
        let Some(new) = result.tenants.get(&edit.declared.key) else {
            return Some(edit.failure("its file would no longer be valid"));
        };
        if let Some(problem) = new.problems.first() {
            let (key, failure) = edit.failure(format_args!("after the edit, {}", problem.message));
            return Some((key, failure.maybe_hint(problem.hint.clone())));
        }
        let unfit: BTreeSet<_> = edit.fit.unfit.iter().collect();
        let changed = mismatches(&new.spec, &edit.declared.spec).into_iter();
        let missed = mismatches(&new.spec, edit.wanted).into_iter();
        let mut wrong = chain(
            missed.filter(|entry| !unfit.contains(entry)),
            changed.filter(|entry| unfit.contains(entry)),
        );
        let owns = |spec: &TenantSpec| [spec.users.whole, spec.groups.whole, spec.variables.whole];
        match wrong.next() {
            Some(entry) => Some(edit.failure(format_args!(
                "{} would not get the right value",
                called(&entry)
            ))),
            None => (owns(&new.spec) != owns(edit.wanted))
                .then(|| edit.failure("the edit would change what its manifest owns")),
        }
    };
    let failures: Failures = edits.par_iter().filter_map(failure).collect();
    let edited: BTreeSet<_> = edits.iter().map(|edit| &edit.declared.key).collect();
    let is_disturbed = |(key, old): &(&TenantKey, &DeclaredTenant)| {
        let is_same =
            |new: &DeclaredTenant| new.spec == old.spec && new.problems.len() <= old.problems.len();
        !edited.contains(key) && !result.tenants.get(*key).is_some_and(is_same)
    };
    let is_broken = !result.fatal.is_empty() || result.problems.len() > current.problems.len();
    if !failures.is_empty()
        || !(is_broken
            || current
                .tenants
                .par_iter()
                .any(|tenant| is_disturbed(&tenant)))
    {
        return Ok(failures);
    }
    // A tenant's own entry is its alone, but others may read its rows.
    let suspects = edits.iter().filter(|edit| edit.has_rows());
    let failures: Failures = suspects
        .map(|edit| edit.failure("others use its rows"))
        .collect();
    if failures.is_empty() {
        let message = "the edits would change other tenants too, so no file was changed";
        let hint = "if the manifests were changed meanwhile, run it again";
        return Err(Diagnostic::new("not-pulled", message).hint(hint).into());
    }
    Ok(failures)
}
