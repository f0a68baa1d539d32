//! A tenant's spec as a manifest, defaults left out. Reading it gives the same spec.

mod rights;
mod yaml;

use std::fmt::Display;

pub use self::rights::{datamart, datamart_grants, group, user};
pub use self::yaml::Yaml;
use super::expand::escape;
use crate::model::{
    Agent, CredentialSpec, Declared, DeclaredTenant, SecretRef, Section, TemplateRef, TenantSpec,
    ValueSpec, VariableSpec,
};

/// One tenant's expanded manifest.
pub fn show(tenant: &DeclaredTenant) -> String {
    // A tenant's key is the one text in which nothing is a placeholder.
    let tenants = Yaml::Map(vec![(tenant.key.to_string(), entry(&tenant.spec))]);
    Yaml::fields([("tenants", Some(tenants))]).document()
}

fn entry(spec: &TenantSpec) -> Yaml {
    let TenantSpec {
        variables,
        credentials,
        groups,
        users,
        datamarts,
        ..
    } = spec;
    let kept = [
        ("users", is_kept(users)),
        ("groups", is_kept(groups)),
        ("variables", is_kept(variables)),
    ];
    let credentials = map_with(credentials, |fields| credential(fields));
    let datamarts = map_with(datamarts, |spec| datamart(spec));
    let parts = [
        ("keep", flagged(kept)),
        ("variables", section(variables, variable)),
        ("credentials", credentials.filled()),
        ("groups", section(groups, group)),
        ("users", section(users, user)),
        ("datamarts", datamarts.filled()),
    ];
    Yaml::fields(head(spec).into_iter().chain(parts))
}

/// The keys of a tenant that hold no entries.
pub fn head(spec: &TenantSpec) -> [(&'static str, Option<Yaml>); 9] {
    let TenantSpec {
        id,
        name,
        domain,
        active,
        deleted,
        template,
        agent,
        admins,
        keeps_edits_at,
        variables: _,
        credentials: _,
        groups: _,
        users: _,
        datamarts: _,
    } = spec;
    [
        ("id", id.as_deref().map(text)),
        ("name", name.as_deref().map(text)),
        ("domain", domain.as_ref().map(text)),
        ("active", active.map(Yaml::Bool)),
        ("deleted", deleted.then_some(Yaml::Bool(true))),
        ("template", template.as_deref().map(template_ref)),
        ("agent", agent.as_ref().map(agent_ref)),
        ("admins", admins.as_deref().map(list)),
        (
            "console_edits",
            keeps_edits_at.as_ref().map(|_| text("keep")),
        ),
    ]
}

fn text(value: impl Display) -> Yaml {
    Yaml::Text(escape(&value.to_string()))
}

fn list(items: impl IntoIterator<Item = impl Display>) -> Yaml {
    Yaml::List(items.into_iter().map(text).collect())
}

pub fn map(entries: impl IntoIterator<Item = (impl Display, Yaml)>) -> Yaml {
    let escaped = entries
        .into_iter()
        .map(|(key, value)| (escape(&key.to_string()), value));
    Yaml::Map(escaped.collect())
}

/// A map whose values are written with `write`.
pub fn map_with<K: Display, T>(
    entries: impl IntoIterator<Item = (K, T)>,
    write: impl Fn(T) -> Yaml,
) -> Yaml {
    map(entries.into_iter().map(|(key, value)| (key, write(value))))
}

/// The words that apply, if any does.
fn flagged<const N: usize>(words: [(&str, bool); N]) -> Option<Yaml> {
    let applying = words.into_iter().filter(|(_, applies)| *applies);
    list(applying.map(|(word, _)| word)).filled()
}

fn is_kept<K, T>(section: &Section<K, T>) -> bool {
    !section.whole && !section.entries.is_empty()
}

fn section<K: Display, T>(section: &Section<K, T>, write: fn(&T) -> Yaml) -> Option<Yaml> {
    let entries = map_with(&section.entries, |entry| match &entry.value {
        Declared::Present(spec) => write(spec),
        Declared::Deleted => deleted(),
    });
    (section.whole || is_kept(section)).then_some(entries)
}

fn template_ref(template: &TemplateRef) -> Yaml {
    match template {
        TemplateRef::Default => text("default"),
        TemplateRef::Id(id) => map([("id", text(id))]).inline(),
        TemplateRef::Line { line, version } => {
            Yaml::fields([("line", Some(text(line))), ("version", version.map(text))]).inline()
        }
    }
}

fn agent_ref(agent: &Agent) -> Yaml {
    match agent {
        Agent::Dedicated => text("dedicated"),
        Agent::Shared(token) => secret(token),
    }
}

fn secret(secret: &SecretRef) -> Yaml {
    map([("secret", text(secret))]).inline()
}

fn value(value: &ValueSpec) -> Yaml {
    match value {
        ValueSpec::Text(literal) => text(literal),
        ValueSpec::Secret(name) => secret(name),
    }
}

pub fn deleted() -> Yaml {
    map([("deleted", Yaml::Bool(true))]).inline()
}

pub fn credential(fields: &CredentialSpec) -> Yaml {
    map_with(fields, value)
}

pub fn variable(spec: &VariableSpec) -> Yaml {
    match map_with(&spec.overrides, value).filled() {
        Some(overrides) => map([("value", value(&spec.value)), ("overrides", overrides)]).inline(),
        None => value(&spec.value),
    }
}
