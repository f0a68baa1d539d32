//! Each imported tenant's key, and a file name that is safe on every system.

use foldhash::HashSet;
use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::model::{LiveTenant, TenantKey};

pub struct Naming {
    pub key: TenantKey,
    /// The key is a local name, and the tenant is found by `id`.
    pub is_local: bool,
    pub stem: String,
}

impl Naming {
    /// Whether the key itself is as safe and as unique a name for a file as the stem is.
    pub fn is_a_file_name(&self) -> bool {
        let key = self.key.as_str().to_ascii_lowercase();
        key.replace(['_', '.'], "-") == self.stem
    }
}

/// `taken` has the keys that the manifests use already.
pub fn choose<'a>(
    tenants: &[&LiveTenant],
    taken: impl Iterator<Item = &'a TenantKey>,
) -> Vec<Naming> {
    let external = tenants
        .iter()
        .filter_map(|live| live.external_id.as_ref())
        .counts();
    let mut keys: HashSet<_> = external.keys().map(|key| key.to_string()).collect();
    keys.extend(taken.map(TenantKey::to_string));
    let mut stems = HashSet::default();
    let name = |live: &&LiveTenant| {
        let usable = |key: &TenantKey| external.get(key) == Some(&1) && !key.as_str().is_empty();
        let own = live.external_id.clone().filter(usable);
        let is_local = own.is_none();
        let key = own.unwrap_or_else(|| unique(slug(live.name.as_str()), live, &mut keys).into());
        let stem = unique(slug(key.as_str()), live, &mut stems);
        Naming {
            key,
            is_local,
            stem,
        }
    };
    tenants.iter().map(name).collect()
}

fn unique(mut name: String, live: &LiveTenant, taken: &mut HashSet<String>) -> String {
    while !taken.insert(name.clone()) {
        name = format!("{name}-{}", live.id);
    }
    name
}

pub fn without_accents(text: &str) -> String {
    text.nfkd().filter(|c| !is_combining_mark(*c)).collect()
}

/// Lower-case ASCII words joined by dashes, and never a name that Windows keeps for a device.
pub fn slug(text: &str) -> String {
    let bare: String = without_accents(text).chars().take(60).collect();
    let words = bare.split(|c: char| !c.is_ascii_alphanumeric());
    let slug = words
        .filter(|word| !word.is_empty())
        .join("-")
        .to_ascii_lowercase();
    let is_device = ["con", "prn", "aux", "nul"].contains(&slug.as_str())
        || (slug.len() == 4 && (slug.starts_with("com") || slug.starts_with("lpt")));
    match slug.as_str() {
        "" => "tenant".into(),
        _ if is_device => format!("tenant-{slug}"),
        _ => slug,
    }
}
