//! Problems and warnings with the line that they are about, and as GitHub Actions annotations.

use std::io::{Result, Write};

use annotate_snippets::{AnnotationKind, Element, Group, Level, Origin, Renderer, Snippet};
use foldhash::HashMap;
use itertools::chain;

use super::words::clean;
use crate::access::some_of;
use crate::model::{Diagnostic, Place, TenantKey};
use crate::plan::Plan;

/// Finding a line is a walk through its file, so past this many only the position is given.
const MOST_EXCERPTS: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
}

/// A diagnostic, told once for all the tenants that have it.
pub struct GroupedDiagnostic<'a> {
    pub severity: Severity,
    pub diagnostic: &'a Diagnostic,
    pub tenants: Vec<&'a TenantKey>,
}

impl<'a> GroupedDiagnostic<'a> {
    pub fn alone(severity: Severity, diagnostic: &'a Diagnostic) -> Self {
        Self {
            severity,
            diagnostic,
            tenants: Vec::new(),
        }
    }

    /// The message, naming its tenants.
    pub fn message(&self) -> String {
        let message = &self.diagnostic.message;
        let Some((&first, others)) = self.tenants.split_first() else {
            return message.to_string();
        };
        let named = match message.tenant() == Some(first) {
            true => message.to_string(),
            false => format!("tenant {first}: {message}"),
        };
        match others {
            [] => named,
            _ => format!("{named} (the same in {})", some_of(others.iter())),
        }
    }
}

/// Warnings, then errors. One mistake in a blueprint is one entry, however many tenants extend it.
pub fn of_plan(plan: &Plan) -> Vec<GroupedDiagnostic<'_>> {
    let mut told = Vec::<GroupedDiagnostic>::new();
    let mut seen = HashMap::default();
    for severity in [Severity::Warning, Severity::Error] {
        let general = match severity {
            Severity::Error => &plan.problems,
            Severity::Warning => &plan.warnings,
        };
        let alone = |diagnostic| GroupedDiagnostic::alone(severity, diagnostic);
        told.extend(general.iter().map(alone));
        for tenant in &plan.tenants {
            let all: Vec<_> = match severity {
                Severity::Error => tenant.errors().collect(),
                Severity::Warning => tenant.warnings.iter().collect(),
            };
            for diagnostic in all {
                let at = diagnostic.at.as_ref();
                let places = [at, at.and_then(|at| at.row.as_deref())];
                let wording = diagnostic.message.wording();
                let same = (severity, wording, format!("{places:?}"));
                let index = *seen.entry(same).or_insert_with(|| {
                    told.push(alone(diagnostic));
                    told.len() - 1
                });
                let tenants = &mut told[index].tenants;
                if tenants.last() != Some(&&tenant.key) {
                    tenants.push(&tenant.key);
                }
            }
        }
    }
    told
}

/// The places that matter besides the diagnostic's own, each with its label.
pub(super) fn other_places(diagnostic: &Diagnostic) -> impl Iterator<Item = (&str, &Place)> {
    let row = diagnostic.at.as_ref().and_then(|at| at.row.as_deref());
    let also = diagnostic.also.iter().map(|(label, at)| (*label, at));
    chain(row.map(|row| ("generated from this", row)), also)
}

pub fn text(out: &mut impl Write, all: &[GroupedDiagnostic]) -> Result<()> {
    let renderer = Renderer::styled();
    let mut shown = HashMap::<Severity, usize>::default();
    for told in all {
        let Diagnostic { code, hint, at, .. } = told.diagnostic;
        let level = match told.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let shown = shown.entry(told.severity).or_default();
        *shown += 1;
        let others = other_places(told.diagnostic).map(|(label, at)| (Some(label), at));
        let places = at.iter().map(|at| (None, at)).chain(others);
        let title = level
            .primary_title(clean(&told.message()).into_owned())
            .id(*code);
        let group = Group::with_title(title)
            .elements(places.map(|(label, place)| excerpt(place, label, *shown <= MOST_EXCERPTS)))
            .elements(hint.iter().map(|hint| Level::HELP.message(clean(hint))));
        writeln!(out, "{}\n", renderer.render(&[group]))?;
    }
    Ok(())
}

fn excerpt<'a>(place: &'a Place, label: Option<&'a str>, with_line: bool) -> Element<'a> {
    if place.source.layout.names_cells() {
        return Origin::path(clean(&place.to_string()).into_owned()).into();
    }
    let path = clean(&place.source.path);
    let (line_number, column) = (place.line as usize, place.column as usize);
    let Some(line) = with_line.then(|| place.excerpt()).flatten() else {
        let origin = Origin::path(path).line(line_number);
        return origin.char_column(column).into();
    };
    let start = line.char_indices().nth(column.saturating_sub(1));
    let (before, rest) = line.split_at(start.map_or(line.len(), |(index, _)| index));
    let word = rest.split([',', ':', ';', ']', '}', '#', '\t']).next();

    let [before, word, rest] = [before, word.unwrap_or(rest).trim_end(), rest]
        .map(|part| clean(&part.replace('\t', " ")).into_owned());
    let kind = label.map_or(AnnotationKind::Primary, |_| AnnotationKind::Context);
    let annotation = kind
        .span(before.len()..before.len() + word.len())
        .label(label);
    Snippet::source(before + &rest)
        .line_start(line_number)
        .path(path)
        .annotation(annotation)
        .into()
}

/// Workflow commands that put each diagnostic on its line. `locate` gives a path in the repository.
pub fn github(
    out: &mut impl Write,
    all: &[GroupedDiagnostic],
    locate: impl Fn(&str) -> String,
) -> Result<()> {
    let data = |text: &str| clean(text).replace('%', "%25");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    for told in all {
        let Diagnostic { code, hint, at, .. } = told.diagnostic;
        match told.severity {
            Severity::Error => write!(out, "::error ")?,
            Severity::Warning => write!(out, "::warning ")?,
        }
        if let Some(at) = at {
            let file = property(&locate(&at.source.path));
            write!(out, "file={file},")?;
            if !at.source.layout.names_cells() {
                write!(out, "line={},col={},", at.line, at.column)?;
            }
        }
        write!(out, "title=horus-sync {code}::{}", data(&told.message()))?;
        if let Some(cell) = at.as_ref().and_then(Place::cell_name) {
            write!(out, "%0AAt {}", data(&cell))?;
        }
        if let Some(row) = at.as_ref().and_then(|at| at.row.as_ref()) {
            write!(out, "%0AGenerated from {}", data(&row.to_string()))?;
        }
        hint.iter()
            .try_for_each(|hint| write!(out, "%0A{}", data(hint)))?;
        writeln!(out)?;
    }
    Ok(())
}
