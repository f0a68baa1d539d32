//! `horus-sync access`.

use std::collections::BTreeSet;

use clap::ValueEnum;
use futures_util::{StreamExt, stream};
use rayon::prelude::*;

use super::exit::Exit;
use super::flags::{Format, Manifests, today};
use super::fleet::keyed;
use super::output;
use super::session::Connection;
use crate::access::{Question, audit, some_of};
use crate::model::{Catalogue, DeclaredTenant, Desired, Diagnostic, Name, Pattern, did_you_mean};
use crate::observe::{self, ReadOptions};
use crate::plan::offline;
use crate::render::audit::{self as render, TenantAudit};

/// Say who sees what, and through which group or grant
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  horus-sync access --user ana.souza@lojaexemplo.com.br
  horus-sync access --live --column SALARIO --format csv > salario.csv")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    /// Only this person; may be a glob
    #[arg(long, value_name = "LOGIN")]
    user: Option<Pattern>,
    /// Only those who can see this table
    #[arg(long, value_name = "NAME")]
    table: Option<Name>,
    /// Only those who can see this column
    #[arg(long, value_name = "NAME")]
    column: Option<Name>,
    /// Read the platform instead of the manifests: admins, staff and unmanaged tenants included
    #[arg(long)]
    live: bool,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = AuditFormat::Text)]
    pub format: AuditFormat,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum AuditFormat {
    Text,
    Json,
    Csv,
}

impl From<AuditFormat> for Format {
    fn from(format: AuditFormat) -> Self {
        match format {
            AuditFormat::Json => Self::Json,
            AuditFormat::Text | AuditFormat::Csv => Self::Text,
        }
    }
}

#[derive(Default)]
struct Answer {
    tenants: Vec<TenantAudit>,
    problems: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

pub async fn run(args: &Args) -> anyhow::Result<Exit> {
    let question = Question {
        user: args.user.clone(),
        table: args.table.clone(),
        column: args.column.clone(),
    };
    let desired = args.manifests.load();
    let mut answer = match args.live {
        true => from_platform(args, &desired, &question).await?,
        false => from_manifests(&desired, &args.manifests.select(&desired)?, &question)?,
    };
    let nobody = answer.tenants.iter().all(|tenant| tenant.people.is_empty());
    if let Some(user) = question
        .user
        .as_ref()
        .filter(|_| nobody && !question.is_about_data())
    {
        let warning = Diagnostic::new(
            "no-such-user",
            format!("no tenant has a user that matches {user}"),
        );
        let logins = desired
            .tenants
            .values()
            .flat_map(|t| t.spec.users.entries.keys())
            .filter(|login| !question.asks_about(login));
        answer
            .warnings
            .push(warning.maybe_hint(did_you_mean(user.as_str(), logins)));
    }
    let Answer {
        tenants,
        problems,
        warnings,
    } = &answer;
    output::print(|out| match args.format {
        AuditFormat::Text => render::text(out, tenants, question.is_about_data()),
        AuditFormat::Json => render::json(out, tenants, problems, warnings),
        AuditFormat::Csv => render::csv(out, tenants),
    })?;
    output::tell_lists(problems, warnings)?;
    Ok(Exit::unless(!problems.is_empty()))
}

/// Every table and column that was seen, so that a typo is an error and not "nobody sees it".
#[derive(Default)]
struct Seen {
    /// The tables that fit the question.
    asked: BTreeSet<Name>,
    names: BTreeSet<Name>,
}

impl Seen {
    fn look(&mut self, catalogue: &Catalogue, question: &Question) {
        self.asked.extend(
            question
                .tables(catalogue)
                .into_iter()
                .map(|(label, _)| label.clone()),
        );
        for (label, table) in catalogue.tables.iter().filter(|_| self.asked.is_empty()) {
            self.names
                .extend(table.columns.labels().chain([label]).cloned());
        }
    }

    fn miss(&self, question: &Question, scope: &str) -> Option<Diagnostic> {
        let asked = [("table", &question.table), ("column", &question.column)];
        let asked = asked
            .into_iter()
            .filter_map(|(kind, name)| Some((kind, name.as_ref()?)));
        let what: Vec<String> = asked
            .clone()
            .map(|(kind, name)| format!("{kind} {name}"))
            .collect();
        let mut unknown =
            asked.filter(|(_, name)| !self.names.iter().any(|seen| seen.is_like(name)));
        let hint = unknown.find_map(|(_, name)| did_you_mean(name.as_str(), &self.names));
        let message = format!("no {} in {scope}", what.join(" with "));
        (self.asked.is_empty() && !what.is_empty())
            .then(|| Diagnostic::new("unknown-name", message).maybe_hint(hint))
    }
}

fn from_manifests(
    desired: &Desired,
    selected: &[&DeclaredTenant],
    question: &Question,
) -> Result<Answer, Diagnostic> {
    let mut answer = Answer {
        problems: desired.problems.clone(),
        ..Answer::default()
    };
    answer.problems.extend(
        selected
            .iter()
            .flat_map(|declared| declared.problems.clone()),
    );
    let sound = selected
        .par_iter()
        .filter(|declared| declared.problems.is_empty() && !declared.spec.deleted);
    let states: Vec<_> = sound
        .map(|declared| {
            (
                declared,
                offline::state(declared, &desired.protect, today()),
            )
        })
        .collect();
    let mut seen = Seen::default();
    for (_, (_, catalogue, _)) in &states {
        seen.look(catalogue, question);
    }
    match seen.miss(question, "the manifests") {
        Some(Diagnostic {
            code,
            message,
            hint: Some(close),
            ..
        }) => {
            return Err(
                Diagnostic::new(code, message).hint(format!("{close} If not, ask with --live"))
            );
        }
        miss => answer
            .warnings
            .extend(miss.map(|miss| miss.hint("this answer assumes that it exists; --live knows"))),
    }
    let audits = states
        .into_par_iter()
        .map(|(declared, (state, mut catalogue, problems))| {
            offline::suppose(&mut catalogue, question, &seen.asked);
            let audit = TenantAudit {
                key: declared.key.clone(),
                name: declared.spec.name.as_deref().cloned(),
                managed: true,
                people: audit(&state, &catalogue, question, today()),
                offline: true,
            };
            (audit, problems)
        });
    let problems: Vec<Vec<Diagnostic>>;
    (answer.tenants, problems) = audits.unzip();
    answer.problems.extend(problems.concat());
    Ok(answer)
}

/// The manifests only lend their keys, so none are needed.
async fn from_platform(
    args: &Args,
    desired: &Desired,
    question: &Question,
) -> anyhow::Result<Answer> {
    let session = args.connection.open(args.manifests.folder())?;
    let reader = session.api.reader();
    let listed = observe::all_tenants(&reader)
        .await
        .map_err(|e| e.cannot("list the tenants"))?;
    let keyed = keyed(desired, &listed);
    let selection = &args.manifests.selection;
    let mut answer = Answer {
        problems: selection.unmatched(keyed.iter().map(|(key, _)| key)),
        warnings: session.warnings.clone(),
        ..Answer::default()
    };
    let extras = ReadOptions {
        datamarts: true,
        ..ReadOptions::default()
    };
    let reads = keyed
        .iter()
        .filter(|(key, _)| selection.takes(key))
        .map(async |(key, live)| {
            (
                key,
                live,
                observe::contents(&reader, &session.receipts, live, &extras).await,
            )
        });
    let mut reads = stream::iter(reads).buffer_unordered(reader.concurrency());
    let mut seen = Seen::default();
    let mut unread = BTreeSet::new();
    while let Some((key, live, read)) = reads.next().await {
        match read {
            Err(error) => answer.problems.push(error.cannot(format!(
                "read tenant {key}, so it is missing from this answer"
            ))),
            Ok(contents) => {
                seen.look(&contents.catalogue, question);
                let mut people = audit(&contents.state, &contents.catalogue, question, today());
                let recalled = &contents.from_receipt;
                if !recalled.is_empty() {
                    people.iter_mut().for_each(|person| person.doubt(recalled));
                    unread.insert(key);
                }
                answer.tenants.push(TenantAudit {
                    key: key.clone(),
                    name: Some(live.name.clone()),
                    managed: desired.tenants.contains_key(key),
                    people,
                    offline: false,
                });
            }
        }
    }
    drop(reads);
    if !unread.is_empty() {
        let tenants = some_of(unread.iter());
        let message = format!(
            "in tenant {tenants}, grants that the API does not show are taken from receipts"
        );
        let hint = "an edit by hand may be missing from this answer; `apply --resend` undoes any";
        answer
            .warnings
            .push(Diagnostic::new("from-receipts", message).hint(hint));
    }
    answer.tenants.sort_by(|a, b| a.key.cmp(&b.key));
    answer
        .problems
        .extend(seen.miss(question, "any tenant that was read"));
    session.close()?;
    Ok(answer)
}
