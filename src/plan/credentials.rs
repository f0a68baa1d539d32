//! A tenant's database credentials. A write replaces the fields, bar a password that is left out.

use itertools::Itertools;

use super::TenantPlan;
use super::change::{Action, Change, Field, FieldName, Kind, Value};
use super::input::Job;
use super::variables::{is_same, sent};
use crate::model::{
    CredentialSpec, CredentialWrite, Diagnostic, LiveCredential, Located, Name, RiskKind, Secret,
    Sent, Slot, TenantContents, ValueSpec, fold,
};

const PASSWORD: &str = "password";

/// Parts of the names of fields that say where the password goes.
const ADDRESS_WORDS: [&str; 7] = [
    "host",
    "server",
    "port",
    "url",
    "address",
    "connection",
    "dsn",
];

/// Parts of the names of fields that choose a database at that address.
const DATABASE_WORDS: [&str; 9] = [
    "base", "db", "banco", "schema", "catalog", "servi", "instanc", "sid", "path",
];

fn has_word(name: &Name, words: &[&str]) -> bool {
    words.iter().any(|word| fold(name.as_str()).contains(word))
}

fn is_address(field: &FieldName) -> bool {
    matches!(field, FieldName::Credential(name) if has_word(name, &ADDRESS_WORDS))
}

/// Whether this field of a credential says whose data is loaded.
pub(super) fn names_the_source(field: &FieldName) -> bool {
    is_address(field)
        || matches!(field, FieldName::Credential(name) if has_word(name, &DATABASE_WORDS))
}

/// The reason for `data-source`, if there is any such field.
pub(super) fn repointed<'a>(
    name: &Name,
    fields: impl Iterator<Item = &'a FieldName>,
) -> Option<String> {
    let fields = fields.map(ToString::to_string).join(", ");
    (!fields.is_empty()).then(|| {
        format!("credential {name} gets another {fields}, so the tenant may load other data")
    })
}

pub(super) fn plan(job: Job, contents: &TenantContents, plan: &mut TenantPlan) {
    let no_token = Secret::new("");
    let token = job.observed.live.map_or(&no_token, |live| &live.token);
    let (credentials, mut reasons) = (&contents.credentials, Vec::new());
    for (name, spec) in &job.spec.credentials {
        let label = match credentials.resolve("credential", name, job.owner(), plan.problems.len())
        {
            Ok(label) => label,
            Err(problem) => {
                plan.problems.push(problem.at(&spec.at));
                continue;
            }
        };
        let Some(live) = credentials.get(label) else {
            continue;
        };
        let write = CredentialWrite {
            name: name.clone(),
            label: label.clone(),
            fields: spec.value.clone(),
        };
        let sent = sent(job, Slot::Credential(name.clone()));
        let (differing, unreadable) = compare(live, spec, &sent, token);
        let change =
            |action, fields| Change::new(action, Kind::Credential, name, fields).at(&spec.at);
        let problem = check_password(job, name, spec, &differing);
        let is_rotation = problem.is_none() && is_rotation(live, &unreadable, &sent);
        plan.problems.extend(problem);
        let moved = differing
            .iter()
            .filter(|field| field.old != Value::Unknown && names_the_source(&field.field));
        let renamed = unreadable.iter().filter(|field| {
            matches!(&field.field, FieldName::Credential(name) if sent.renamed_secrets.contains(name))
        });
        let fields = moved.chain(renamed).map(|field| &field.field);
        reasons.extend(repointed(name, fields).filter(|_| live.filled));
        // A connection whose only field is its password may never show as filled.
        if !differing.is_empty() || (!live.filled && spec.keys().any(|f| f.as_str() != PASSWORD)) {
            plan.changes
                .push(change(Action::Update, [differing, unreadable].concat()));
            plan.steps.credentials.push(write);
        } else if !unreadable.is_empty() && !sent.is_fresh {
            plan.resends.push(change(Action::Resend, unreadable));
            plan.steps.resend_credentials.push(write);
            if is_rotation {
                plan.steps.urgent.credentials.insert(name.clone());
            }
        }
    }
    if !reasons.is_empty() {
        plan.risk(RiskKind::DataSource, None, reasons.join("; "));
    }
}

/// The fields that are known to differ, and those that cannot be compared.
fn compare(
    live: &LiveCredential,
    spec: &CredentialSpec,
    sent: &Sent,
    token: &Secret,
) -> (Vec<Field>, Vec<Field>) {
    let (mut differing, mut unreadable) = (Vec::new(), Vec::new());
    for (name, new) in spec {
        let field = |old| Field::new(FieldName::Credential(name.clone()), old, new.into());
        match (live.fields.get(name), new) {
            (Some(old), _) if is_same(old.as_ref(), new) => {}
            (Some(Some(old)), ValueSpec::Text(_)) => {
                differing.push(field(Value::live(Some(old), token)))
            }
            (Some(None), ValueSpec::Text(_)) if !sent.same_literals => {
                differing.push(field(Value::Unknown))
            }
            (None, ValueSpec::Text(text)) if text.is_empty() => {}
            (None, ValueSpec::Text(_)) => differing.push(field(Value::Absent)),
            (None, ValueSpec::Secret(_)) if !live.filled => unreadable.push(field(Value::Absent)),
            (Some(None), _) | (_, ValueSpec::Secret(_)) => unreadable.push(field(Value::Unknown)),
        }
    }
    for (name, old) in &live.fields {
        let empty = old.as_ref().is_some_and(|old| old.expose().is_empty());
        if !empty && name.as_str() != PASSWORD && !spec.contains_key(name) {
            let old = Value::live(old.as_ref(), token);
            let field = FieldName::Credential(name.clone());
            differing.push(Field::new(field, old, Value::Absent));
        }
    }
    (differing, unreadable)
}

/// Whether to send these `unreadable` fields is surely no more than to give secrets new values. With
/// no receipt of this declaration, a secret may be taking the place of a host or a user's name.
fn is_rotation(live: &LiveCredential, unreadable: &[Field], sent: &Sent) -> bool {
    let may_be_new = |field: &Field| {
        names_the_source(&field.field)
            || matches!(&field.field, FieldName::Credential(name) if live.fields.get(name).is_some_and(Option::is_some))
    };
    sent.renamed_secrets.is_empty() && (sent.same_literals || !unreadable.iter().any(may_be_new))
}

/// The stored password would go to whatever host a pull request names.
fn check_password(
    job: Job,
    name: &Name,
    spec: &Located<CredentialSpec>,
    differing: &[Field],
) -> Option<Diagnostic> {
    let had_value = |field: &Field| matches!(field.old, Value::Hidden(_) | Value::Unknown);
    let is_moved = |field: &&Field| is_address(&field.field) && had_value(field);
    let moved = differing.iter().find(is_moved);
    // A plan has no secrets at hand, so it cannot tell whether such a host moves.
    let mut secrets = spec.iter().filter(|(_, value)| value.secret().is_some());
    let unseen = secrets.find(|(field, _)| has_word(field, &["host", "server"]));
    let what = match (moved, unseen) {
        (Some(moved), _) => format!("changes its {}", moved.field),
        (None, unseen) => format!("takes its {} from a secret", unseen?.0),
    };
    (!spec.contains_key(PASSWORD)).then(|| {
        let words = format!(
            " {what} and declares no password, so the stored one could go to a new address"
        );
        let message = (format!("credential {name} of "), &job.declared.key, words);
        Diagnostic::new("host-without-password", message)
            .at(&spec.at)
            .hint("add `password: { secret: NAME }`")
    })
}
