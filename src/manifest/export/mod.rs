//! Live tenants as manifests that plan clean. What a manifest cannot say is left unmanaged, with a
//! warning, so that applying the result changes nothing and removes nobody.

mod blueprint;
mod names;
mod speller;
mod staff;
mod tenant;

use std::path::PathBuf;

use itertools::{Itertools, chain};
use rayon::prelude::*;

pub use self::speller::Speller;
use self::staff::Staff;
use super::catalogue_text;
use super::document::FORMAT;
use super::files::ROOT_FILE;
use super::write::{self, Yaml};
use crate::model::{CATALOGUE_FILE, Diagnostic, LiveTenant, Product, TenantContents};

const BLUEPRINT: &str = "common";

pub struct Export {
    /// Paths relative to the folder, and their contents. The root file is first.
    pub files: Vec<(PathBuf, String)>,
    pub warnings: Vec<Diagnostic>,
}

/// A tenant whose inside could not be read gets no users or groups, so those stay untouched.
pub fn export(tenants: &[(LiveTenant, Option<TenantContents>)], with_values: bool) -> Export {
    let mut tenants = Vec::from_iter(tenants);
    tenants.sort_by_key(|(live, _)| (&live.external_id, live.id));
    let read = tenants.iter().flat_map(|(_, contents)| contents);
    let staff = Staff::among(&read.collect_vec());
    let names = names::choose(&tenants.iter().map(|(live, _)| live).collect_vec());
    let named = || tenants.par_iter().zip(&names);
    let drafts = named().map(|((live, contents), naming)| {
        tenant::draft(live, contents.as_ref(), naming, &staff, with_values)
    });
    let (mut specs, warnings): (Vec<_>, Vec<_>) = drafts.unzip();
    staff::drop_disputed_names(&mut specs);
    let (common, extending) = blueprint::lift(&mut specs);

    let mut files = vec![(ROOT_FILE.into(), root(&staff))];
    let products = named().filter_map(|((_, contents), naming)| {
        Some((&naming.key, Product::of(&contents.as_ref()?.catalogue)))
    });
    let products: Vec<_> = products.collect();
    if !products.is_empty() {
        let products = products
            .iter()
            .map(|(key, product)| ((*key).clone(), product));
        files.push((CATALOGUE_FILE.into(), catalogue_text(&products.collect())));
    }
    if !common.is_empty() {
        let groups = write::map(common.iter().map(|(name, spec)| (name, write::group(spec))));
        let blueprints = write::map([(BLUEPRINT, write::map([("groups", groups)]))]);
        let path = format!("blueprints/{BLUEPRINT}.yaml");
        files.push((path.into(), manifest("blueprints", Some(blueprints))));
    }
    let drafts = specs.par_iter().zip(&names).zip(extending);
    files.par_extend(drafts.map(|((spec, naming), extends)| {
        let tenants = write::tenants(&naming.key, spec, extends.then_some(BLUEPRINT));
        let path = format!("tenants/{}.yaml", naming.stem);
        (path.into(), manifest("tenants", Some(tenants)))
    }));
    let warnings = chain([staff.warning()], warnings.concat()).collect();
    Export { files, warnings }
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
