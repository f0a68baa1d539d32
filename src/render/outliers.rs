//! The outliers that `import` ends with.

use std::io::{Result, Write};

use super::words::clean;
use crate::access::some_of;
use crate::model::{Deviation, Feature, Outlier, Population};

/// The commonest are left out past this many. They are the least likely to be mistakes.
const MOST: usize = 50;

pub fn text(out: &mut impl Write, outliers: &[Outlier]) -> Result<()> {
    if !outliers.is_empty() {
        writeln!(
            out,
            "\nThese differ from the others of their kind, and may be mistakes. The rarest come first."
        )?;
    }
    for outlier in outliers.iter().take(MOST) {
        let cases = outlier.cases.iter().map(|(tenant, name)| match name {
            Some(name) => format!("{name} in {tenant}"),
            None => format!("tenant {tenant}"),
        });
        writeln!(
            out,
            "  {}: {}",
            clean(&sentence(outlier)),
            clean(&some_of(cases))
        )?;
    }
    match outliers.len().saturating_sub(MOST) {
        0 => Ok(()),
        more => writeln!(
            out,
            "  and {more} more, which are exceptions or rows in the tenants' files"
        ),
    }
}

fn sentence(outlier: &Outlier) -> String {
    let (count, total) = (outlier.cases.len(), outlier.total);
    let (one, many, pattern) = match &outlier.among {
        Population::Tenants => ("tenant", "tenants", &None),
        Population::Groups(pattern) => ("group", "groups", pattern),
        Population::People(pattern) => ("person", "people", pattern),
        Population::Variables(pattern) => ("variable", "variables", pattern),
        Population::Credentials(pattern) => ("credential", "credentials", pattern),
        Population::Datamarts(pattern) => ("datamart", "datamarts", pattern),
    };
    let noun = if total == 1 { one } else { many };
    let subject = match pattern.as_deref() {
        None | Some("") => noun.to_owned(),
        Some(pattern) => format!("\"{pattern}\" {noun}"),
    };
    let form = |singular, plural| if count == 1 { singular } else { plural };
    let (does, is, has) = (form("does", "do"), form("is", "are"), form("has", "have"));
    let predicate = match &outlier.deviation {
        Deviation::IsMissing => format!("{is} missing"),
        Deviation::FitsNothing => format!("{} no pattern", form("follows", "follow")),
        Deviation::Lacks(Feature::Group(name)) => format!("{is} not in \"{name}\""),
        Deviation::Adds(Feature::Group(name)) => format!("{is} also in \"{name}\""),
        Deviation::Lacks(feature) => {
            let (verb, _, object) = words(feature);
            format!("{does} not {verb} {object}")
        }
        Deviation::Adds(feature) => {
            let (plural, singular, object) = words(feature);
            format!("also {} {object}", form(singular, plural))
        }
        Deviation::Changes(Feature::Filter(table, column)) => {
            format!("{has} another filter on {column} in {table}")
        }
        Deviation::Changes(feature) => {
            format!("{} in {}", form("differs", "differ"), words(feature).2)
        }
    };
    format!("{count} of {total} {subject} {predicate}")
}

/// A verb, its form for one subject, and what follows it.
fn words(feature: &Feature) -> (&'static str, &'static str, String) {
    match feature {
        Feature::Filter(table, column) => ("filter", "filters", format!("{table} by {column}")),
        Feature::HiddenColumn(table, column) => ("hide", "hides", format!("{column} in {table}")),
        Feature::HiddenApp(app) => ("hide", "hides", format!("the app {app}")),
        Feature::Export(table) => ("export", "exports", table.clone()),
        Feature::Grant(table) => ("have", "has", format!("a grant on {table}")),
        Feature::GrantKey(table, key) => ("have", "has", format!("`{key}` on {table}")),
        Feature::Group(name) => ("have", "has", format!("the group {name}")),
        Feature::Desk(name) => ("have", "has", format!("the desk {name}")),
        Feature::Key(key) => ("have", "has", format!("`{key}`")),
    }
}
