//! Reads a folder into one [`Desired`]. Each problem is kept with the tenants that it stops.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::civil::Date;
use rayon::prelude::*;

use super::catalogue::{self, CatalogueOrManifest};
use super::document::{Document, ROOT_ONLY};
use super::expand::{Blueprints, FleetInputs, Layer, Policies, Sheets, UnbuiltTenant, ancestry};
use super::files::Folder;
use super::limits::SizeBudget;
use super::read::{TreeReader, read_allow, read_settings};
use super::{conflicts, decisions, settings};
use crate::model::{CATALOGUE_FILE, CatalogueFile, Declared, Desired, Diagnostic, Located, Name};

/// A base revision may have no manifests yet, and its consent is not judged by today's date.
pub fn load(folder: &Folder, today: Date, at_base: bool) -> Desired {
    let mut files = match folder.manifests() {
        Ok(files) => files,
        Err(problem) => return stopped(*problem),
    };
    let (catalogue, catalogue_problems) = take_catalogue(folder, &mut files);
    let documents = files.par_iter().map(|file| Document::read(folder, file));
    let documents: Vec<_> = documents.collect();
    if documents.iter().all(|document| document.is_blank) && !at_base {
        let message = format!("there are no manifests in {}", folder.label(Path::new("")));
        let hint = "start with horus-sync init, or with horus-sync import for live tenants";
        return Desired {
            catalogue,
            ..stopped(Diagnostic::new("no-manifests", message).hint(hint))
        };
    }

    let mut desired = Desired {
        catalogue,
        ..Desired::default()
    };
    let mut policies = Policies::default();
    let (mut blueprints, mut tenants) = (Blueprints::new(), BTreeMap::new());
    let has_root = documents.iter().any(|document| document.is_root);
    for mut document in documents {
        let is_bare = document.tenants.is_empty() && document.blueprints.is_empty();
        let is_misplaced = document.problems.iter().any(|p| p.code == ROOT_ONLY);
        if document.is_root {
            let mut reader = TreeReader::default();
            (desired.protect, desired.desk_tables, desired.renames) =
                read_settings(&mut reader, document.settings.as_ref());
            desired.allow = read_allow(&mut reader, document.allow.as_ref(), today, at_base);
            let judged_on = (!at_base).then_some(today);
            policies = Policies::read(document.policies.as_ref(), judged_on, &mut reader);
            desired.policies = policies.written();
            // A file with a mistake may hold anything, even a secret, and a review would print it.
            if document.problems.is_empty() && reader.problems.is_empty() {
                desired.revision.settings = settings::of_root(&document);
            }
            desired.fatal.extend(document.problems);
            desired.fatal.extend(reader.problems);
            desired.warnings = reader.warnings;
        } else if is_misplaced && (is_bare || !has_root) {
            // These settings were meant for every tenant, so no tenant may go ahead without them.
            desired.fatal.extend(document.problems);
        } else if is_bare {
            desired.problems.extend(document.problems);
        } else {
            // A stray key at the top may be a part of a tenant that lost its indentation.
            document.problems.truncate(10);
            for layer in document.tenants.iter_mut().chain(&mut document.blueprints) {
                layer.problems.extend_from_slice(&document.problems);
            }
        }
        define(&mut blueprints, document.blueprints, "blueprint");
        define(&mut tenants, document.tenants, "tenant");
    }
    let ignored = settings::of_ignore_files(folder);
    desired.revision.settings.extend(ignored);
    desired.revision.shared_secrets = settings::shared_secrets(&blueprints);
    let every_tenant_is_known = desired.problems.is_empty() && desired.fatal.is_empty();
    let unused = unused_blueprint_problems(&blueprints, &tenants);
    desired.problems.extend(unused);

    // The change that mends a damaged catalogue is reviewed as one that adds a catalogue.
    if !at_base {
        desired.problems.extend(catalogue_problems);
    }

    let fleet = FleetInputs {
        catalogue: desired.catalogue.as_ref(),
        blueprints: &blueprints,
        policies: &policies,
        desk_tables: desired.desk_tables.clone(),
        renames: desired.renames.clone(),
        sheets: Sheets::new(folder, &files),
        budget: SizeBudget::default(),
        today,
    };
    let mut pending: Vec<_> = tenants
        .into_par_iter()
        .map(|(_, layer)| UnbuiltTenant::new(layer, &fleet))
        .collect();
    if let Some(problem) = fleet.budget.overrun() {
        desired.fatal.push(problem);
        return desired;
    }
    let strays = fleet.sheets.stray_rows();
    for tenant in &mut pending {
        tenant.check_stray_rows(&strays);
    }
    desired.warnings.extend(strays.warnings);
    let finished = pending.into_par_iter().map(|tenant| tenant.finish(&fleet));
    desired.tenants = finished
        .map(|tenant| (tenant.key.clone(), tenant))
        .collect();
    conflicts::check(&mut desired.tenants);
    offboard(&mut desired);
    decisions::load(folder, &mut desired, today);
    // The tenant that a selector names may be in a file that could not be read.
    let keys = desired.tenants.keys().collect_vec();
    let unmatched = policies.unmatched(&keys);
    desired.warnings.extend(policies.stray_waivers(&keys));
    match every_tenant_is_known {
        true => desired.fatal.extend(unmatched),
        false => desired.problems.extend(unmatched),
    }

    let tenants = desired.tenants.values_mut().map(|t| &mut t.problems);
    for problems in tenants.chain([&mut desired.fatal, &mut desired.problems]) {
        problems.sort_by_cached_key(|problem| {
            let place = problem.at.as_ref();
            place.map(|at| (at.source.path.clone(), at.line, at.column))
        });
    }
    desired
}

/// Marks the people of `settings.offboard` as deleted in every tenant, whatever its files say.
fn offboard(desired: &mut Desired) {
    for tenant in desired.tenants.values_mut() {
        for Located { value: login, at } in desired.protect.offboard.iter().cloned() {
            let value = Declared::Deleted;
            let users = &mut tenant.spec.value.users.entries;
            users.insert(login, Located { value, at });
        }
    }
}

/// Reads the catalogue, if there is one, and takes it off the list of manifests.
fn take_catalogue(
    folder: &Folder,
    files: &mut Vec<PathBuf>,
) -> (Option<CatalogueFile>, Vec<Diagnostic>) {
    let is_read = folder.is_read(CATALOGUE_FILE, files);
    let found = match is_read.then(|| catalogue::read(folder)) {
        None | Some(CatalogueOrManifest::Manifest) => return (None, Vec::new()),
        Some(CatalogueOrManifest::Catalogue(file)) => (Some(file), Vec::new()),
        Some(CatalogueOrManifest::Damaged(problems)) => (None, problems),
        Some(CatalogueOrManifest::Newer(problem)) => (None, vec![*problem]),
    };
    files.retain(|file| file != Path::new(CATALOGUE_FILE));
    found
}

pub fn stopped(problem: Diagnostic) -> Desired {
    Desired {
        fatal: vec![problem],
        ..Desired::default()
    }
}

fn define(known: &mut BTreeMap<Name, Layer>, layers: Vec<Layer>, kind: &str) {
    for layer in layers {
        match known.entry(Name::new(layer.key.as_str())) {
            Entry::Vacant(slot) => drop(slot.insert(layer)),
            Entry::Occupied(mut slot) => {
                let message = format!("{kind} {} is defined twice", slot.key());
                let first = slot.get_mut();
                let hint = "keep one of them; a blueprint can hold what two tenants share";
                let problem = layer.key.problem("duplicate-key", message).hint(hint);
                let problem = problem.also("first defined here", &first.key.at);
                first.problems.push(problem);
                first.problems.extend(layer.problems);
                first.ambiguous = true;
            }
        }
    }
}

/// The problems of blueprints that no tenant extends. Tenants report those of the other blueprints.
fn unused_blueprint_problems(
    blueprints: &Blueprints,
    tenants: &BTreeMap<Name, Layer>,
) -> Vec<Diagnostic> {
    let mut unused: BTreeMap<_, _> = blueprints.iter().collect();
    for tenant in tenants.values() {
        for layer in ancestry(tenant, blueprints, &mut TreeReader::default()).layers {
            unused.remove(&Name::new(layer.key.as_str()));
        }
    }
    let mut reader = TreeReader::default();
    for layer in unused.values() {
        ancestry(layer, blueprints, &mut reader);
        reader.report_all(layer.problems.iter().cloned());
    }
    reader.problems
}
