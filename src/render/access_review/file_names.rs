//! The name of each tenant's page. A key can be any text, so it cannot be trusted as a path.

use itertools::Itertools;

use crate::model::{LiveTenant, TenantKey, fold};

pub const INDEX_FILE: &str = "index.html";

/// In characters, each of which may take four of the 255 bytes that a name can have.
const LONGEST: usize = 50;

/// `KEY.html` where that is a plain name that no other page has, even on a disk that ignores letter
/// case. Otherwise the key's plain characters, then `~` and the tenant's id.
pub fn file_names(tenants: &[(TenantKey, LiveTenant)]) -> Vec<String> {
    let uses = tenants.iter().map(|(key, _)| fold(key.as_str())).counts();
    let name = |(key, live): &(TenantKey, LiveTenant)| {
        let (key, folded) = (key.as_str(), fold(key.as_str()));
        let is_plain = |c: char| c.is_alphanumeric() || "-_".contains(c);
        let is_usable = key.starts_with(is_plain)
            && key.chars().all(|c| is_plain(c) || c == '.')
            && key.chars().count() <= LONGEST
            && uses.get(&folded) == Some(&1)
            && !is_reserved(&folded);
        if is_usable {
            return format!("{key}.html");
        }
        let plain = key.chars().map(|c| if is_plain(c) { c } else { '_' });
        format!(
            "{}~{}.html",
            String::from_iter(plain.take(LONGEST)),
            live.id
        )
    };
    tenants.iter().map(name).collect()
}

/// The vendor's page, and the devices of Windows.
fn is_reserved(key: &str) -> bool {
    let stem = key.split('.').next().unwrap_or(key);
    let port = stem.strip_suffix(|c: char| c.is_ascii_digit());
    key == "index"
        || ["con", "prn", "aux", "nul"].contains(&stem)
        || matches!(port, Some("com" | "lpt"))
}
