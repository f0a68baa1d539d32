//! The pages of an access review, and what `review` prints. Each page is one file with no request.

#[macro_use]
mod language;

mod file_names;
mod grid;
mod index;
mod remarks;
pub mod report;
mod sight;
mod tenant;

use std::sync::LazyLock;

use askama::Template;
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use sha2::{Digest, Sha256};

pub use self::file_names::{INDEX_FILE, file_names};
pub use self::index::{Entry, index_page};
pub use self::language::Language;
pub use self::tenant::tenant_page;
use super::clean;
use crate::access::access_review::Criteria;

/// What every page of one run has in common.
#[derive(Clone, Copy)]
pub struct Edition {
    pub lang: Language,
    pub criteria: Criteria,
    /// The data is the built-in sandbox's, whose last logins are made up.
    pub is_sample: bool,
}

/// The style and script of every page, and the policy that lets only these two work.
struct Assets {
    style: String,
    script: String,
    policy: String,
}

static ASSETS: LazyLock<Assets> = LazyLock::new(|| {
    let style = plain(include_str!("templates/page.css"));
    let script = plain(concat!(
        include_str!("templates/listing.js"),
        include_str!("templates/decisions.js")
    ));
    let [style_hash, script_hash] =
        [&style, &script].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; \
         base-uri 'none'; form-action 'none'"
    );
    Assets {
        style,
        script,
        policy,
    }
});

/// The template escapes markup. This also keeps a name from reordering the text around it.
fn html(page: &impl Template) -> askama::Result<String> {
    Ok(plain(&page.render()?))
}

fn plain(text: &str) -> String {
    text.lines().map(clean).join("\n")
}

/// One figure under a page's heading.
struct Total {
    figure: String,
    label: String,
}
