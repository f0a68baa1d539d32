//! Live tenants as manifests that plan clean. What a manifest cannot say is left unmanaged, with a
//! warning, so that applying the result changes nothing and removes nobody.

mod adopt;
mod names;
mod outliers;
mod pattern;
mod speller;
mod staff;
mod tenant;
mod warnings;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use itertools::{Itertools, chain};
use jiff::civil::Date;
use rayon::prelude::*;

use self::adopt::{Adopted, Newcomer};
pub use self::speller::Speller;
use self::staff::Staff;
use super::document::FORMAT;
use super::files::{Folder, ROOT_FILE};
use super::fit::Manifests;
use super::write::{self, Yaml};
use super::{catalogue_text, fleet};
use crate::model::{
    CATALOGUE_FILE, Desired, Diagnostic, LiveTenant, Outlier, Product, TenantContents,
};

/// How many combinations of the blueprints that a folder has are tried on each new tenant.
const MOST_CHOICES: usize = 24;

/// A path from the top of the folder, and the file's text.
type File = (PathBuf, String);

pub struct ExportOptions<'a> {
    pub folder: &'a Path,
    /// What the folder holds, if it has manifests already.
    pub existing: Option<&'a Desired>,
    pub with_values: bool,
    pub with_functions: bool,
    pub today: Date,
}

#[derive(Default)]
pub struct Export {
    /// All are new files.
    pub files: Vec<File>,
    pub tenants: usize,
    /// How many of them extend each blueprint.
    pub blueprints: BTreeMap<String, usize>,
    /// The tenants that no file is written for.
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    pub outliers: Vec<Outlier>,
}

/// Whether the folder is one that `export` would add tenants to.
pub fn has_manifests(folder: &Path) -> bool {
    let files = Folder::open(folder, folder, "").and_then(|folder| folder.manifests());
    folder.is_dir() && !files.is_ok_and(|files| files.iter().all(|file| *file == *CATALOGUE_FILE))
}

/// A tenant whose inside could not be read gets no users or groups, so those stay untouched.
pub fn export(
    tenants: &[(LiveTenant, Option<TenantContents>)],
    options: &ExportOptions,
) -> Result<Export, Box<Diagnostic>> {
    let mut tenants = Vec::from_iter(tenants);
    tenants.sort_by_key(|(live, _)| (&live.external_id, live.id));
    let read = tenants.iter().flat_map(|(_, contents)| contents);
    let protect = options.existing.map(|desired| &desired.protect);
    let staff = Staff::among(&read.collect_vec(), protect);
    let taken = options
        .existing
        .iter()
        .flat_map(|desired| desired.tenants.keys());
    let names = names::choose(&tenants.iter().map(|(live, _)| live).collect_vec(), taken);
    let newcomers = tenants
        .par_iter()
        .zip(names)
        .map(|((live, contents), naming)| {
            Newcomer::new(live, contents.as_ref(), naming, &staff, options)
        });
    let mut newcomers: Vec<_> = newcomers.collect();
    let specs = newcomers.iter_mut().map(|one| &mut one.spec);
    staff::drop_disputed_names(specs.collect(), options.existing);

    let specs = newcomers
        .iter()
        .map(|one| (one.naming.key.as_str(), &one.spec));
    let found = match options.existing {
        Some(_) => pattern::Patterns::default(),
        None => pattern::find(&specs.collect_vec()),
    };
    let blueprints = found.blueprints.iter().map(|(name, tree)| {
        let text = manifest("blueprints", Some(write::map([(name, tree.clone())])));
        let text = format!("# What each tenant gets that says `extends: [{name}]`.\n{text}");
        (name, (format!("blueprints/{name}.yaml").into(), text))
    });
    let blueprints: BTreeMap<_, File> = blueprints.collect();
    let folder = with_files(options.folder, blueprints.values())?;
    let manifests = Manifests::read(&folder, options.today)?;
    let (fitter, choices) = (manifests.fitter(), most_used(manifests.choices()));
    let adopted = newcomers.par_iter().enumerate().map(|(at, newcomer)| {
        let choices = found
            .extends
            .get(at)
            .map_or(&choices[..], std::slice::from_ref);
        newcomer.adopt(&fitter, choices, options)
    });
    let mut adopted: Vec<_> = adopted.collect();

    let mut export = Export::default();
    // A tenant that does not read back as it should is written plainly, and failing that, not at all.
    let loaded = loop {
        export.blueprints = adopted
            .iter()
            .flat_map(|one| one.extends.clone())
            .counts()
            .into_iter()
            .collect();
        let used = blueprints
            .iter()
            .filter(|(name, _)| export.blueprints.contains_key(**name));
        let is_new = options.existing.is_none();
        export.files = chain!(
            is_new.then(|| (ROOT_FILE.into(), root(&staff))),
            catalogue(&adopted).filter(|_| is_new),
            used.map(|(_, file)| file.clone()),
            adopted.iter().flat_map(|one| one.files.iter().cloned()),
        )
        .collect();
        let folder = with_files(options.folder, export.files.iter())?;
        let loaded = fleet::load(&folder, options.today, false);
        check_the_rest(&loaded, options.existing)?;
        let checked = adopted.into_par_iter().map(|one| (one.check(&loaded), one));
        let (checked, mut is_sound): (Vec<_>, _) = (checked.collect(), true);
        adopted = Vec::new();
        for (verdict, one) in checked {
            is_sound &= verdict.is_ok();
            match verdict {
                Ok(()) => adopted.push(one),
                Err(problem) if one.extends.is_empty() => export.problems.push(*problem),
                Err(_) => adopted.push(one.newcomer.adopt(&fitter, &[], options)),
            }
        }
        if is_sound {
            break loaded;
        }
    };
    export.tenants = adopted.len();
    export.outliers = outliers::find(&adopted, options.existing.is_some() && !choices.is_empty());
    export.warnings = chain(staff.warning(), warnings::of(&adopted, &loaded, options)).collect();
    Ok(export)
}

/// The folder as it would be with these files in it.
fn with_files<'a>(
    folder: &Path,
    files: impl Iterator<Item = &'a File>,
) -> Result<Folder, Box<Diagnostic>> {
    let files = files.map(|(path, text)| (path.clone(), text.clone().into_bytes()));
    Ok(Folder::open_or_empty(folder)?.with_unsaved(files))
}

fn most_used(choices: impl Iterator<Item = Vec<String>>) -> Vec<Vec<String>> {
    let counts = choices.filter(|extends| !extends.is_empty()).counts();
    let sorted = counts
        .into_iter()
        .sorted_by_key(|(extends, count)| (Reverse(*count), extends.clone()));
    sorted
        .map(|(extends, _)| extends)
        .take(MOST_CHOICES)
        .collect()
}

/// The new files must not stop the folder as a whole, nor a tenant that was sound.
fn check_the_rest(loaded: &Desired, existing: Option<&Desired>) -> Result<(), Box<Diagnostic>> {
    let tenants = existing.iter().flat_map(|desired| desired.tenants.values());
    let sound = tenants.filter(|tenant| tenant.problems.is_empty());
    let sound: BTreeSet<_> = sound.map(|tenant| &tenant.key).collect();
    let others = loaded
        .tenants
        .values()
        .filter(|tenant| sound.contains(&tenant.key));
    let mut problems = chain!(
        &loaded.fatal,
        &loaded.problems,
        others.flat_map(|tenant| &tenant.problems)
    );
    problems.next().map_or(Ok(()), |problem| {
        let mut problem = problem.clone();
        problem.message = (
            "nothing was written, because with the new files ",
            problem.message,
        )
            .into();
        Err(problem.into())
    })
}

fn catalogue(adopted: &[Adopted]) -> Option<File> {
    let products = adopted.par_iter().filter_map(|one| {
        let Newcomer {
            naming, contents, ..
        } = one.newcomer;
        Some((&naming.key, Product::of(&contents.as_ref()?.catalogue)))
    });
    let products: Vec<_> = products.collect();
    let products = products
        .iter()
        .map(|(key, product)| ((*key).clone(), product));
    let products: BTreeMap<_, _> = products.collect();
    (!products.is_empty()).then(|| (CATALOGUE_FILE.into(), catalogue_text(&products)))
}

fn manifest(key: &str, content: Option<Yaml>) -> String {
    Yaml::fields([
        ("format", Some(Yaml::Text(FORMAT.to_string()))),
        (key, content),
    ])
    .document()
}

/// If no staff were found, `protect.users` is left out, so that nobody is removed by omission.
fn root(staff: &Staff) -> String {
    const ABOUT: &str = "# HorusBI lists your own staff among each tenant's users. Those under settings.protect.users\n\
                         # are never changed or removed";
    let users = Yaml::texts(&staff.globs).filled();
    let advice = match users {
        Some(_) => ". The list is a guess: check it.",
        None => {
            ", and nobody is removed until the list is written:\n\
                 #\n\
                 # settings: { protect: { users: [\"*@yourcompany.example\"] } }"
        }
    };
    let settings = users.map(|users| write::map([("protect", write::map([("users", users)]))]));
    format!("{ABOUT}{advice}\n{}", manifest("settings", settings))
}
