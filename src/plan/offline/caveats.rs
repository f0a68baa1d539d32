//! What a revision changes that no list of changes shows, as warnings for its reviewer.

use std::collections::BTreeSet;

use itertools::Itertools;
use jiff::civil::Date;

use crate::access::some_of;
use crate::model::{DeclaredTenant, Desired, Diagnostic, Pattern, TenantKey, TenantSpec};
use crate::plan::{Action, Change, Field, FieldName, Kind, Plan};

pub const NO_LONGER_MANAGED: &str = "no-longer-managed";

pub(super) fn broken_base(effect: &str, problem: &Diagnostic) -> Diagnostic {
    let message = (
        format!("the base has a mistake, so {effect}: "),
        problem.message.clone(),
    );
    Diagnostic::new("base-invalid", message).at(problem.at.as_ref())
}

/// For a tenant of the base that `head` lacks.
pub fn no_longer_managed(old: &DeclaredTenant, head: &Desired) -> Option<Diagnostic> {
    let key = &old.key;
    // A file that cannot be read may still hold the tenant, and is reported as such.
    let dropped = head.problems.is_empty() && !head.tenants.contains_key(key) && !old.spec.deleted;
    dropped.then(|| {
        let message =
            format!("tenant {key} is no longer managed: it stays as it is, with all its people");
        Diagnostic::new(NO_LONGER_MANAGED, message)
            .hint("to remove it, restore its entry with `deleted: true`")
    })
}

/// For a tenant that the base does not know, and that may still be live.
pub(super) fn maybe_deactivated(head: &DeclaredTenant) -> Option<Diagnostic> {
    (!head.spec.deleted && head.spec.active == Some(false)).then(|| {
        let message = format!(
            "if tenant {} is live and active, it is deactivated, and its warehouse is wiped overnight",
            head.key
        );
        Diagnostic::new("inactive", message).at(&head.spec.at)
    })
}

/// Edits to what a live tenant is, as opposed to what it holds.
pub(super) fn identity(old: &TenantSpec, head: &DeclaredTenant) -> Vec<Diagnostic> {
    let (new, key) = (&head.spec, &head.key);
    let stays = !old.deleted && !new.deleted && head.problems.is_empty();
    let repointed = (stays && old.id != new.id).then(|| {
        let message =
            format!("the `id` of tenant {key} changes, so this may be another live tenant");
        Diagnostic::new("id-changed", message)
            .at(new.id.as_ref().map_or(&new.at, |id| &id.at))
            .hint("only `plan` can show what changes there")
    });
    let template = new.template.as_ref();
    let template = template.filter(|_| stays && old.template != new.template);
    let template = template.map(|template| {
        let message = format!("the template of tenant {key} is now {}", **template);
        Diagnostic::new("template-changed", message)
            .at(&template.at)
            .hint("`apply` does not install it in a tenant that exists; `upgrade` does")
    });
    repointed.into_iter().chain(template).collect()
}

/// Changes that reach whoever is in a group, where the manifests do not say who that is.
pub(super) fn undeclared_members(head: &DeclaredTenant, changes: &[Change]) -> Option<Diagnostic> {
    let users = &head.spec.users;
    let is_known = users.whole && users.present().all(|(_, user)| user.groups.is_some());
    let is_access = |field: &Field| field.field != FieldName::Name && !field.field.is_function();
    let reaching = changes
        .iter()
        .filter(|change| match (change.kind, change.action) {
            (Kind::Group, Action::Update) => change.fields.iter().any(is_access),
            (Kind::Group, Action::Delete) | (Kind::Datamart, _) => true,
            _ => false,
        });
    let reaching = reaching.filter(|_| !is_known).collect_vec();
    let place = reaching.first()?.at.as_ref();
    let names = reaching
        .iter()
        .map(|c| format!("{} {}", c.kind.as_str(), c.name));
    let message = format!(
        "the change to {} may also reach people whose groups no manifest declares",
        some_of(names)
    );
    let hint = "only `plan` can show what they will see, and whether that needs consent";
    Some(
        Diagnostic::new("undeclared-members", message)
            .at(place)
            .hint(hint),
    )
}

/// The entries added to `allow:` that accept no risk of `plan`, and so wait for some other.
pub(super) fn spare_consents(
    base: &Desired,
    head: &Desired,
    plan: &Plan,
    today: Date,
) -> Vec<Diagnostic> {
    let added = head.allow.iter().filter(|new| !base.allow.contains(new));
    let spare = added.filter(|consent| {
        let mut risks = plan.tenants.iter().flat_map(|tenant| &tenant.risks);
        !risks.any(|risk| consent.covers(risk, today))
    });
    let warnings = spare.map(|consent| {
        let message = format!(
            "{}:{} is now allowed, and no change shown here needs it",
            consent.kind, consent.subject
        );
        Diagnostic::new("spare-consent", message)
            .at(&consent.at)
            .hint("it accepts whatever fits at the next `apply`; `plan` shows what that is")
    });
    warnings.collect()
}

/// The kinds whose live members come to be removed by omission, or stop being.
pub(super) fn ownership(old: &TenantSpec, head: &DeclaredTenant) -> Vec<Diagnostic> {
    let (new, key) = (&head.spec, &head.key);
    let kinds = [
        ("users", old.users.whole, new.users.whole),
        ("groups", old.groups.whole, new.groups.whole),
        ("variables", old.variables.whole, new.variables.whole),
    ];
    let caveat = |(kind, was_whole, is_whole)| {
        match (was_whole, is_whole) {
        (false, true) => Some(
            Diagnostic::new(
                "now-whole",
                format!("the {kind} of tenant {key} are now declared whole, so undeclared live ones will be removed"),
            )
            .hint("only `plan` can list them"),
        ),
        (true, false) if !new.deleted && head.problems.is_empty() => Some(
            Diagnostic::new(
                "no-longer-whole",
                format!("the {kind} of tenant {key} are no longer declared whole, so undeclared live ones will stay"),
            )
            .hint("to remove one, write it with `deleted: true`"),
        ),
        _ => None,
    }
    };
    let caveats = kinds.into_iter().filter_map(caveat);
    caveats.map(|caveat| caveat.at(&new.at)).collect()
}

/// The protections and policies that the root file drops or rewrites, for the tenants of `keys`.
pub(super) fn guards(base: &Desired, head: &Desired, keys: &[&TenantKey]) -> Vec<Diagnostic> {
    fn patterns(desired: &Desired) -> impl Iterator<Item = (&'static str, &Pattern)> {
        let users = desired.protect.users.iter().flatten();
        let groups = desired.protect.groups.iter().map(|glob| ("groups", glob));
        users.map(|glob| ("users", glob)).chain(groups)
    }
    let unprotected = patterns(base).filter(|old| !patterns(head).contains(old));
    let unprotected = unprotected.map(|(kind, glob)| {
        let message = format!("{glob} is no longer in `settings.protect.{kind}`");
        Diagnostic::new("unprotected", message).hint(format!(
            "only `plan` can list the live {kind} that this removes"
        ))
    });

    let mut rewritten = BTreeSet::new();
    for key in keys {
        if let (Some(old), Some(new)) = (base.tenants.get(*key), head.tenants.get(*key))
            && new.problems.is_empty()
            && !new.spec.deleted
        {
            let gone = old
                .policies
                .iter()
                .filter(|old| !new.policies.contains(old));
            rewritten.extend(gone.map(|old| {
                let stays = new.policies.iter().any(|new| new.name == old.name);
                (old.name.as_str(), stays)
            }));
        }
    }
    let rewritten = rewritten.into_iter().map(|(name, stays)| {
        let fate = match stays {
            true => "asks something else than before",
            false => "no longer applies where it did",
        };
        Diagnostic::new("policy-changed", format!("policy \"{name}\" {fate}"))
    });
    unprotected.chain(rewritten).collect()
}
