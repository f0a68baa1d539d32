//! Plans with no API: one revision of the manifests stands in for the live state of another.

mod doubts;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;
use rayon::prelude::*;

use self::doubts::broken_base;
pub use self::doubts::{BASE_INVALID, MAY_WIDEN};
pub use super::assume::suppose;
use super::input::{Job, Mode, Observed, Rules};
use super::planner::failed;
use super::resolve::resolve;
use super::{Plan, PolicyReach, Steps, TenantPlan, assume};
use crate::model::{
    Catalogue, Consent, Decision, DeclaredTenant, Desired, Diagnostic, LiveCredential, LiveTenant,
    LiveVariable, Login, Name, Protect, Secret, State, TenantContents, TenantId, TenantKey,
    TenantSpec, ValueSpec, fold,
};

fn rules(protect: &Protect, today: Date) -> Rules<'_> {
    Rules {
        protect,
        consents: &[],
        today,
        mode: Mode::Offline,
        only_declared: false,
    }
}

/// Every check that needs no API. The plan's problems and warnings are the result.
pub fn validate(desired: &Desired, selected: &[&DeclaredTenant], today: Date) -> Plan {
    let rules = rules(&desired.protect, today);
    let check = |declared: &&DeclaredTenant| {
        between(Some((declared, &desired.protect)), declared, None, &rules)
    };
    let mut plan = Plan::new(desired, selected.par_iter().map(check).collect(), "");
    plan.show_old_values();
    if selected.len() == desired.tenants.len() && !plan.has_problems() {
        plan.warnings
            .extend(plan.policies.iter().filter_map(PolicyReach::warning));
    }
    for tenant in &mut plan.tenants {
        // Nothing is known here of what is live.
        tenant.problems.append(&mut tenant.live_breaches);
    }
    plan
}

/// What would change if `base` were live and `head` were applied. `keys` may be of either.
pub fn diff(
    base: &Desired,
    head: &Desired,
    keys: &[&TenantKey],
    consents: &[Consent],
    today: Date,
) -> Plan {
    // A `*` would otherwise accept the risks of every change that is reviewed while it lasts.
    let standing: HashMap<_, _> = base.allow.iter().map(|c| (c.key(), c.until)).collect();
    let is_spent = |consent: &Consent| {
        let is_old = standing.get(&consent.key()) >= Some(&consent.until);
        consent.subject.is_glob() && consent.until.is_some() && is_old
    };
    let consents: Vec<_> = consents.iter().filter(|c| !is_spent(c)).cloned().collect();

    let declared = keys.par_iter().filter_map(|key| head.tenants.get(*key));
    let changed = ChangedTenants::new(base, head);
    let tenants = declared.map(|new| {
        let mut plan = tenant(base, head, new, today);
        // The rest of the fleet's standing warnings would bury those of this change.
        if let Some(old) = base.tenants.get(&new.key).filter(|_| !changed.has(new)) {
            let said: HashSet<_> = old
                .warnings
                .iter()
                .map(|warning| &warning.message)
                .collect();
            plan.warnings.clone_from(&new.warnings);
            plan.warnings
                .retain(|warning| !said.contains(&warning.message));
        }
        plan
    });
    let mut plan = Plan::new(head, tenants.collect(), "");
    let selected: HashSet<_> = keys.iter().copied().collect();
    plan.add_dropped(base, head, |key| selected.contains(key));
    plan.compare(Some(base), head, &consents, today);
    plan.show_old_values();
    let unread = base.fatal.iter().chain(&base.problems).next();
    plan.warnings
        .extend(unread.map(|problem| broken_base("its tenants may show as new", problem)));
    plan
}

/// One tenant of a [`diff`], with no risk accepted.
fn tenant(base: &Desired, head: &Desired, new: &DeclaredTenant, today: Date) -> TenantPlan {
    let old = base.tenants.get(&new.key);
    let rules = rules(&head.protect, today);
    let decisions = head.decisions.get(&new.key);
    between(old.map(|old| (old, &base.protect)), new, decisions, &rules)
}

/// Tells which tenants differ from the base, in their expanded manifest or in what governs it.
pub struct ChangedTenants<'a> {
    base: &'a Desired,
    has_other_settings: bool,
    /// The subjects of the new consents, each with a last `:`. A subject starts with a tenant's key.
    consented: BTreeSet<String>,
    /// What those subjects have before a star, which may stand for any part of a key.
    starred: HashSet<String>,
}

impl<'a> ChangedTenants<'a> {
    pub fn new(base: &'a Desired, head: &Desired) -> Self {
        // The change that a new consent releases may have been merged, and held, earlier.
        let known: HashSet<_> = base.allow.iter().map(|c| (c.key(), c.until)).collect();
        let new = (head.allow.iter()).filter(|c| !known.contains(&(c.key(), c.until)));
        let consented: BTreeSet<_> = new.map(|c| format!("{}:", c.subject.folded())).collect();
        let starred = consented
            .iter()
            .filter_map(|subject| subject.split_once('*'));
        Self {
            base,
            has_other_settings: base.protect != head.protect
                || base.desk_tables != head.desk_tables
                || base.renames != head.renames,
            starred: starred.map(|(start, _)| start.to_owned()).collect(),
            consented,
        }
    }

    pub fn has(&self, declared: &DeclaredTenant) -> bool {
        let key = format!("{}:", fold(declared.key.as_str()));
        let next = self.consented.range(key.clone()..).next();
        let mut starts = (0..=key.len()).filter_map(|end| key.get(..end));
        self.has_other_settings
            || next.is_some_and(|subject| subject.starts_with(&key))
            || starts.any(|start| self.starred.contains(start))
            || self.base.tenants.get(&declared.key).is_none_or(|old| {
                !(old.problems.is_empty() && declared.problems.is_empty())
                    || old.spec != declared.spec
                    || old.policies != declared.policies
            })
    }
}

/// The access that one tenant's manifest gives, as far as it says, and what is wrong with it.
pub fn state(
    declared: &DeclaredTenant,
    protect: &Protect,
    today: Date,
) -> (State, Catalogue, Vec<Diagnostic>) {
    let catalogue = assume::offline_catalogue(&[declared]);
    let (contents, problems) = contents(declared, catalogue, &rules(protect, today));
    (contents.state, contents.catalogue, problems)
}

fn between(
    base: Option<(&DeclaredTenant, &Protect)>,
    head: &DeclaredTenant,
    decisions: Option<&BTreeMap<Login, Decision>>,
    rules: &Rules,
) -> TenantPlan {
    let broken = base.and_then(|(base, _)| base.problems.first());
    let base = base.filter(|_| broken.is_none());
    let old = base.map(|(base, _)| &base.spec.value);
    // A tenant that the base does not know may well be live, so its deletion must show.
    let exists = old.map_or(head.spec.deleted || head.spec.id.is_some(), |old| {
        !old.deleted
    });
    let live = exists.then(|| live_tenant(old.unwrap_or(&TenantSpec::default()), head));
    let mut unresolved = Vec::new();
    let contents = base
        .filter(|_| exists && head.problems.is_empty())
        .map(|(base, protect)| {
            let catalogue = assume::offline_catalogue(&[head, base]);
            let of_base = match catalogue.assumed || std::ptr::eq(head, base) {
                true => catalogue.clone(),
                false => assume::for_base(&catalogue, base),
            };
            let (mut contents, problems) = contents(base, of_base, &Rules { protect, ..*rules });
            contents.catalogue = catalogue;
            unresolved = problems;
            assume::named(&mut contents.state, &head.spec, rules.protect, old);
            assume::deleted(&mut contents.state, &head.spec, old);
            assume::credentials(&mut contents.credentials, &head.spec);
            contents
        });
    let observed = Observed {
        live: live
            .as_ref()
            .filter(|_| contents.is_some() || head.spec.deleted),
        contents: contents.as_ref(),
        decisions,
        base_catalogue: base
            .and_then(|(base, _)| base.catalogue.as_ref().zip(head.catalogue.as_ref()))
            .filter(|(_, new)| new.tenants.contains(&head.key))
            .map(|(old, _)| &old.catalogue),
        base_spec: old,
        ..Observed::default()
    };
    let mut plan = super::tenant(head, &observed, rules)
        .unwrap_or_else(|_| failed(head, Vec::new(), None, rules.protect));
    doubts::add(old, head, rules.protect, &mut plan);
    if head.problems.is_empty() {
        let as_new = broken.map(|problem| broken_base("this tenant shows as new", problem));
        let in_part = unresolved.first().filter(|_| plan.problems.is_empty());
        let in_part = in_part.map(|problem| broken_base("this tenant shows only in part", problem));
        plan.warnings.extend(as_new.or(in_part));
    }
    plan.steps = Steps {
        urgent: std::mem::take(&mut plan.steps.urgent),
        ..Steps::default()
    };
    plan
}

/// The tenant as it is once `declared` is applied.
fn contents(
    declared: &DeclaredTenant,
    catalogue: Catalogue,
    rules: &Rules,
) -> (TenantContents, Vec<Diagnostic>) {
    let mut contents = TenantContents {
        catalogue,
        has_datamarts: true,
        ..TenantContents::default()
    };
    assume::ignored(&mut contents.state, &declared.spec);
    assume::named(&mut contents.state, &declared.spec, rules.protect, None);
    let observed = Observed::default();
    let job = Job::new(declared, &observed, rules);
    let mut plan = TenantPlan::new(declared.key.clone());
    contents.state = resolve(job, &contents, &mut plan).after;
    for (name, spec) in &declared.spec.credentials {
        let fields = spec.iter().filter(|(_, value)| value.secret().is_none());
        let credential = LiveCredential {
            filled: true,
            fields: fields
                .map(|(field, value)| (field.clone(), as_read(value)))
                .collect(),
            ..LiveCredential::default()
        };
        contents.credentials.insert(name.clone(), [], credential);
    }
    (contents, plan.problems)
}

fn as_read(value: &ValueSpec) -> Option<Secret> {
    match value {
        ValueSpec::Text(text) => Some(Secret::new(&**text)),
        ValueSpec::Secret(_) => None,
    }
}

fn live_tenant(old: &TenantSpec, head: &DeclaredTenant) -> LiveTenant {
    let variables = old.variables.present().map(|(name, spec)| {
        let readable = |value| as_read(value).filter(|_| spec.secrets().next().is_none());
        let overrides = spec.overrides.iter();
        let variable = LiveVariable {
            value: readable(&spec.value),
            overrides: overrides.map(|(agent, v)| (*agent, readable(v))).collect(),
            ..LiveVariable::default()
        };
        (name.clone(), variable)
    });
    let mut variables: BTreeMap<Name, LiveVariable> = variables.collect();
    for name in head.spec.variables.deleted() {
        if !old.variables.whole && !old.variables.entries.contains_key(name) {
            let variable = LiveVariable {
                value: Some(Secret::new(assume::UNDECLARED)),
                ..LiveVariable::default()
            };
            variables.insert(name.clone(), variable);
        }
    }
    let name = old.name.as_deref().or(head.spec.name.as_deref());
    let name = name.cloned().unwrap_or_else(|| head.key.as_str().into());
    LiveTenant {
        domain: old.domain.clone(),
        active: old.active.unwrap_or(true),
        variables: Some(variables),
        ..LiveTenant::bare(TenantId::default(), Some(head.key.clone()), name)
    }
}
