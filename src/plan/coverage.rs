//! What the policies cover over the whole fleet. A typo must not switch one off, so each of its
//! names must match something.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use jiff::civil::Date;

use super::assume;
use super::waivers::all_waivers;
use crate::model::{
    ADMIN_GROUP, Catalogue, Column, DeclaredTenant, Desired, Diagnostic, Directory, Index, Located,
    Login, Name, Pattern, Place, Policy, Spot, State, Table, WrittenPolicy, did_you_mean_after,
};

/// What the policies found in one tenant.
#[derive(Clone, Debug, Default)]
pub(super) struct TenantCoverage {
    /// The parts of policies that match something.
    matched: BTreeSet<Spot>,
    /// For each part that matches nothing, the closest names if any are close.
    hints: BTreeMap<Spot, Option<String>>,
    /// How many people each policy covers.
    pub people: BTreeMap<Spot, usize>,
    /// For each breach, its policy and the entry of `waive` that would accept it.
    pub waivers: Vec<(Spot, (String, Date))>,
}

/// How far one written policy reaches.
#[derive(Clone, Debug)]
pub struct PolicyReach {
    pub written: Arc<WrittenPolicy>,
    pub people: usize,
    /// Those in which it covers someone.
    pub tenants: usize,
}

impl PolicyReach {
    pub(super) fn warning(&self) -> Option<Diagnostic> {
        let name = &self.written.name;
        let message = format!("policy \"{}\" covers nobody in the manifests", **name);
        let hint = "check its who, for_each and where; plan also checks people who are only live";
        let warning = Diagnostic::new("policy-covers-nobody", message).at(&name.at);
        (self.people == 0).then(|| warning.hint(hint))
    }
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Group(&'a Located<Pattern>),
    User(&'a Located<Pattern>),
    Table(&'a Located<Pattern>),
    Column(&'a Located<Name>),
    Desk(&'a Located<Name>),
    App(&'a Located<Name>),
}

/// The columns of every table that `policy` names.
fn columns<'a>(
    policy: &'a Policy,
    tables: &'a Index<Table>,
) -> impl Iterator<Item = &'a Index<Column>> {
    let labels = policy.tables.iter().flat_map(|glob| tables.matching(glob));
    labels.filter_map(|label| Some(&tables.get(label)?.columns))
}

/// `except_users` is not among them: a typo there exempts nobody, and shows as a breach.
fn parts(policies: &[Arc<Policy>]) -> impl Iterator<Item = (&Policy, Part<'_>)> {
    policies.iter().flat_map(|policy| {
        let (who, require) = (&policy.who, &policy.require);
        (who.groups.iter().chain(&who.except_groups).map(Part::Group))
            .chain(who.users.iter().map(Part::User))
            .chain(policy.tables.iter().map(Part::Table))
            .chain(require.columns().map(Part::Column))
            .chain(require.no_desks.iter().map(Part::Desk))
            .chain(require.sees_apps.iter().map(Part::App))
            .map(move |part| (&**policy, part))
    })
}

impl<'a> Part<'a> {
    fn describe(self) -> (&'static str, &'a str, &'a Place) {
        match self {
            Self::Group(glob) => ("group", glob.as_str(), &glob.at),
            Self::User(glob) => ("user", glob.as_str(), &glob.at),
            Self::Table(glob) => ("table", glob.as_str(), &glob.at),
            Self::Column(name) => ("column", name.as_str(), &name.at),
            Self::Desk(name) => ("desk", name.as_str(), &name.at),
            Self::App(name) => ("app", name.as_str(), &name.at),
        }
    }

    fn spot(self) -> Spot {
        let (.., at) = self.describe();
        at.spot()
    }
}

impl TenantCoverage {
    pub fn look_in_live(&mut self, policies: &[Arc<Policy>], state: &State, catalogue: &Catalogue) {
        if !policies.is_empty() {
            let groups = state.groups.values().map(|g| g.name.as_str()).collect();
            let logins = state.users.keys().map(Login::as_str).collect();
            self.look(policies, groups, logins, catalogue);
        }
    }

    fn look_in_manifest(&mut self, declared: &DeclaredTenant) {
        let spec = &declared.spec.value;
        let named = assume::group_names(spec).map(|name| &name.value);
        let groups = spec.groups.present().map(|(name, _)| name).chain(named);
        let groups = groups.map(Name::as_str).chain([ADMIN_GROUP]).unique();
        // A policy that names someone who has left is no typo.
        let logins = spec.users.entries.keys().map(Login::as_str);
        let mut catalogue = match &declared.catalogue {
            Some(entry) => entry.catalogue.clone(),
            None => assume::mentioned([spec]),
        };
        declared.renames.alias(&mut catalogue);
        let (groups, logins) = (groups.collect(), logins.collect());
        self.look(&declared.policies, groups, logins, &catalogue);
    }

    fn look(
        &mut self,
        policies: &[Arc<Policy>],
        group_names: Vec<&str>,
        logins: Directory,
        catalogue: &Catalogue,
    ) {
        let (desks, apps, tables) = (&catalogue.desks, &catalogue.apps, &catalogue.tables);
        let groups: Directory = group_names.iter().copied().collect();
        let exists = |policy, part| match part {
            Part::Group(glob) => groups.has(glob),
            Part::User(glob) => logins.has(glob),
            Part::Table(glob) => tables.matching(glob).next().is_some(),
            Part::Column(name) => columns(policy, tables).any(|c| c.has(name)),
            Part::Desk(name) => desks.has(name),
            Part::App(name) => apps.has(name),
        };
        // Looking for close names is slow, so of all the copies of a part only the first does it.
        let mut missed = BTreeMap::new();
        for (policy, part) in parts(policies) {
            if self.matched.contains(&part.spot()) || exists(policy, part) {
                self.matched.insert(part.spot());
            } else {
                missed.entry(part.spot()).or_insert((policy, part));
            }
        }
        missed.retain(|spot, _| !self.matched.contains(spot));
        for (told, (spot, (policy, part))) in missed.into_iter().enumerate() {
            let (_, written, _) = part.describe();
            let hint = self.hints.entry(spot).or_default();
            *hint = hint.take().or_else(|| match part {
                Part::Group(_) => did_you_mean_after(told, written, &group_names),
                Part::User(_) => None,
                Part::Table(_) => did_you_mean_after(told, written, tables.labels()),
                Part::Column(_) => did_you_mean_after(
                    told,
                    written,
                    columns(policy, tables).flat_map(Index::labels),
                ),
                Part::Desk(_) => did_you_mean_after(told, written, desks.labels()),
                Part::App(_) => did_you_mean_after(told, written, apps.labels()),
            });
        }
    }
}

/// A name must match in some tenant's manifest, or in one of the tenants that were read. Returns
/// the typos, which stop every tenant, the warnings, and how far each policy reaches.
pub(super) fn check(
    desired: &Desired,
    tenants: impl Iterator<Item = TenantCoverage>,
) -> (Vec<Diagnostic>, Vec<Diagnostic>, Vec<PolicyReach>) {
    let mut all = TenantCoverage::default();
    let mut reach = BTreeMap::<Spot, (usize, usize)>::new();
    for tenant in tenants {
        all.matched.extend(tenant.matched);
        for (spot, hint) in tenant.hints {
            let known = all.hints.entry(spot).or_default();
            *known = known.take().or(hint);
        }
        all.waivers.extend(tenant.waivers);
        for (spot, count) in tenant.people {
            let (people, tenants) = reach.entry(spot).or_default();
            (*people, *tenants) = (*people + count, *tenants + usize::from(count > 0));
        }
    }
    let (typos, mut warnings) = unmatched(desired, &mut all);
    let waivers = all.waivers.into_iter().into_group_map();
    let mut policies = Vec::new();
    for written in &desired.policies {
        let (people, tenants) = reach.get(&written.spot()).copied().unwrap_or_default();
        policies.push(PolicyReach {
            written: written.clone(),
            people,
            tenants,
        });
        let waivers = waivers.get(&written.spot()).filter(|_| typos.is_empty());
        let waivers = waivers.into_iter().flatten().unique().collect_vec();
        warnings.extend(all_waivers(written, &waivers));
    }
    (typos, warnings, policies)
}

/// The names that are surely typos, and then those that may be.
fn unmatched(desired: &Desired, all: &mut TenantCoverage) -> (Vec<Diagnostic>, Vec<Diagnostic>) {
    // These are missing from a tenant whose real names were at hand.
    let missed_live: BTreeSet<Spot> = all.hints.keys().copied().collect();
    let mut open = BTreeMap::<Spot, (&Policy, Part)>::new();
    for declared in desired.tenants.values() {
        let mut is_wanted = false;
        for (policy, part) in parts(&declared.policies) {
            if !all.matched.contains(&part.spot()) {
                open.entry(part.spot()).or_insert((policy, part));
                is_wanted = true;
            }
        }
        if is_wanted {
            all.look_in_manifest(declared);
        }
    }
    open.retain(|spot, _| !all.matched.contains(spot));

    // A tenant whose manifest is broken may hold the very name, and its mistake must stop it alone.
    let is_sound =
        desired.problems.is_empty() && desired.tenants.values().all(|t| t.problems.is_empty());
    let (mut typos, mut doubts) = (Vec::new(), Vec::new());
    for (spot, &(policy, part)) in &open {
        let is_open = |table| open.contains_key(&Part::Table(table).spot());
        let hint = all.hints.remove(spot).flatten();
        // Offline, a name that no manifest has may still exist. It is taken for a typo only if it
        // is close to one that they have.
        let was_read = missed_live.contains(spot);
        let is_certain = was_read || hint.is_some();
        let is_typo = match part {
            Part::Column(_) if policy.tables.iter().all(is_open) => continue,
            // Manifests name only the apps that they hide.
            Part::App(_) if !was_read => continue,
            Part::Desk(name) if !is_certain && !name.as_str().contains('*') => continue,
            Part::Table(_) | Part::Column(_) => is_certain,
            Part::Group(_) | Part::User(_) | Part::Desk(_) | Part::App(_) => true,
        };
        let (kind, written, at) = part.describe();
        let scope = if was_read {
            "any tenant"
        } else {
            "the manifests"
        };
        let name = &policy.written.name.value;
        let message = format!("policy \"{name}\": no {kind} in {scope} matches {written}");
        let complaint = Diagnostic::new("policy-unmatched", message)
            .at(at)
            .hint("a policy that matches nothing checks nothing: correct it or remove it")
            .maybe_hint(hint);
        match is_typo && is_sound {
            true => typos.push(complaint),
            false => doubts.push(complaint),
        }
    }
    (typos, doubts)
}
