//! Reads the tenants that `import` writes manifests for.

use std::cell::Cell;

use super::{NO_PROGRESS, Surveyor, TenantPatterns};
use crate::access::some_of;
use crate::model::{Desired, Diagnostic, LiveTenant, TenantContents};
use crate::observe::ReadOptions;

#[derive(Default)]
pub struct Imported {
    /// The contents are `None` for an inactive tenant whose token is refused.
    pub tenants: Vec<(LiveTenant, Option<TenantContents>)>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// How many tenants run a version that has no endpoint for credentials.
    pub without_credentials: usize,
    /// How many of the selected tenants the manifests have already. They are not read.
    pub managed: usize,
}

/// A tenant that is left out gets no file, and so stays unmanaged.
pub async fn read(
    surveyor: &Surveyor,
    existing: &Desired,
    patterns: &TenantPatterns,
    options: &ReadOptions,
) -> Result<Imported, Box<Diagnostic>> {
    let fleet = surveyor.live_fleet(patterns).await?;
    let mut imported = Imported {
        problems: fleet.problems,
        ..Imported::default()
    };
    if !imported.problems.is_empty() {
        return Ok(imported);
    }
    let (managed, new): (Vec<_>, Vec<_>) =
        (fleet.tenants.into_iter()).partition(|(key, _)| existing.tenants.contains_key(key));
    imported.managed = managed.len();
    let (built, unbuilt): (Vec<_>, Vec<_>) = new
        .into_iter()
        .partition(|(_, live)| live.status.is_built());
    let keys = some_of(unbuilt.iter().map(|(key, _)| key));
    let message = match unbuilt.len() {
        0 => None,
        1 => Some(format!(
            "tenant {keys} is not imported: its template is not in place"
        )),
        _ => Some(format!(
            "tenants {keys} are not imported: their template is not in place"
        )),
    };
    let hint = "import it later, or declare it with a template to repair it";
    let warning = message.map(|message| Diagnostic::new("import-gap", message).hint(hint));
    imported.warnings.extend(warning);

    let without_credentials = Cell::new(0);
    let read = async |(key, listed)| {
        let live = match surveyor.reader().complete(&listed).await {
            Ok(live) => live,
            Err(error) => return (key, listed, Err(error)),
        };
        let read = match surveyor.observe(&live, options).await {
            Err(error) if error.is_not_found("GET /tenant/credentials") => {
                without_credentials.update(|tenants| tenants + 1);
                let mut options = options.clone();
                options.credentials = false;
                surveyor.observe(&live, &options).await
            }
            read => read,
        };
        (key, live, read.map(|read| read.contents))
    };
    for (key, live, contents) in surveyor.each(built, NO_PROGRESS, read).await {
        match contents {
            Err(error) if live.active => {
                let what = ("read ", &key, ", so it is not imported");
                imported.problems.push(error.cannot(what));
            }
            Ok(ref contents) if let Some(login) = contents.twins.logins.values().next() => {
                let why = format!(" is not imported: it has several users whose login is {login}");
                let problem = Diagnostic::new("ambiguous-name", (&key, why));
                imported
                    .problems
                    .push(problem.hint("remove all but one in HorusBI"));
            }
            contents => imported.tenants.push((live, contents.ok())),
        }
    }
    imported.without_credentials = without_credentials.get();
    Ok(imported)
}
