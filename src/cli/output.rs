//! Where output goes: results to stdout, diagnostics to stderr, and a closed pipe ends nothing.

use std::fs;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use itertools::{Itertools, chain};

use super::exit::Exit;
use super::flags::{Format, today};
use crate::model::{DeclaredTenant, Desired, Diagnostic};
use crate::plan::{Plan, TenantPlan};
use crate::render::diagnostics::{self, GroupedDiagnostic, Severity};
use crate::render::{self, Context, Verb};

/// Drops what nobody reads any more: `apply | head` must still finish its writes.
pub struct Tolerant<W>(W);

fn tolerate(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

impl<W: Write> Write for Tolerant<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        tolerate(self.0.write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        tolerate(self.0.flush())
    }
}

/// With colour only on a terminal.
pub fn stderr() -> Tolerant<anstream::Stderr> {
    Tolerant(anstream::stderr())
}

/// Runs `write` on stdout, buffered, with colour only on a terminal.
pub fn print(
    write: impl FnOnce(&mut BufWriter<Box<dyn Write>>) -> io::Result<()>,
) -> io::Result<()> {
    // Colour is stripped piece by piece, and each piece would otherwise be a system call.
    let choice = anstream::AutoStream::choice(&io::stdout());
    let sink: Box<dyn Write> = Box::new(BufWriter::with_capacity(1 << 16, Tolerant(io::stdout())));
    let stream: Box<dyn Write> = Box::new(anstream::AutoStream::new(sink, choice));
    let mut out = BufWriter::new(stream);
    write(&mut out)?;
    out.flush()
}

pub fn context(verb: Verb) -> Context {
    Context {
        verb,
        today: today(),
    }
}

/// A plan's warnings and problems on stderr, then the plan in `format` on stdout.
pub fn report(plan: &Plan, format: Format, verb: Verb) -> io::Result<()> {
    tell(&diagnostics::of_plan(plan))?;
    print_plan(plan, format, verb)
}

pub fn print_plan(plan: &Plan, format: Format, verb: Verb) -> io::Result<()> {
    print(|out| match format {
        Format::Text => render::text::plan(out, plan, context(verb)),
        Format::Json => render::json::plan(out, plan),
        Format::Markdown => out.write_all(render::markdown::plan(plan, context(verb)).as_bytes()),
    })
}

pub fn tell(all: &[GroupedDiagnostic]) -> io::Result<()> {
    let mut text = Vec::new();
    diagnostics::text(&mut text, all)?;
    if std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true") {
        diagnostics::github(&mut text, all, in_workspace)?;
    }
    stderr().write_all(&text)
}

pub fn tell_lists(problems: &[Diagnostic], warnings: &[Diagnostic]) -> io::Result<()> {
    let as_warning = |each| GroupedDiagnostic::alone(Severity::Warning, each);
    let as_error = |each| GroupedDiagnostic::alone(Severity::Error, each);
    let all = chain(
        warnings.iter().map(as_warning),
        problems.iter().map(as_error),
    );
    tell(&all.collect_vec())
}

/// Ends a command that makes no plan: it tells what went wrong, and fails if there is a problem.
pub fn finish(problems: &[Diagnostic], warnings: &[Diagnostic]) -> anyhow::Result<Exit> {
    tell_lists(problems, warnings)?;
    Ok(Exit::unless(!problems.is_empty()))
}

/// A path as messages show it, without a leading `./`.
pub fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string()
}

/// An annotation needs the path from the top of the repository, wherever the step runs.
fn in_workspace(shown: &str) -> String {
    let contents = || {
        let top = fs::canonicalize(std::env::var_os("GITHUB_WORKSPACE")?).ok()?;
        let file = fs::canonicalize(shown).ok()?;
        Some(file.strip_prefix(top).ok()?.display().to_string())
    };
    contents().unwrap_or_else(|| shown.to_owned())
}

/// Several problems that end a command before it reads or writes anything.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.problems.iter().format("\n"))]
pub struct Stopped(Box<Plan>);

impl Stopped {
    /// `problems`, with all else that is wrong in the manifests, so that one run shows it all.
    pub fn new<'a>(
        desired: &Desired,
        selected: impl IntoIterator<Item = &'a DeclaredTenant>,
        problems: Vec<Diagnostic>,
    ) -> Self {
        let tenants = selected.into_iter().map(|declared| {
            let mut tenant = TenantPlan::new(declared.key.clone());
            tenant.problems = declared.problems.clone();
            tenant.is_blocked = true;
            tenant
        });
        Self(Box::new(Plan {
            tenants: tenants.collect(),
            problems: [&desired.fatal[..], &desired.problems, &problems].concat(),
            warnings: desired.warnings.clone(),
            ..Plan::default()
        }))
    }
}

/// The report of a command that could not get as far as a plan.
pub fn plan_of(error: anyhow::Error) -> Plan {
    let problem = match error.downcast::<Stopped>() {
        Ok(Stopped(plan)) => return *plan,
        Err(error) => (error.downcast::<Diagnostic>())
            .or_else(|error| error.downcast::<Box<Diagnostic>>().map(|boxed| *boxed)),
    };
    let problem = problem.unwrap_or_else(|error| Diagnostic::new("error", format!("{error:#}")));
    Plan {
        problems: vec![problem],
        ..Plan::default()
    }
}

/// As text there is no plan to show, only the errors.
pub fn report_failure(plan: &Plan, format: Format, verb: Verb) -> io::Result<()> {
    match format {
        Format::Text => tell(&diagnostics::of_plan(plan)),
        Format::Json | Format::Markdown => report(plan, format, verb),
    }
}

pub fn failure(error: anyhow::Error, format: Format, verb: Verb) -> Exit {
    // If even this cannot be written, the exit code is all that is left to say it with.
    let _ = report_failure(&plan_of(error), format, verb);
    Exit::Error
}
