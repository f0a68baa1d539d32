//! Makes sure that a typo cannot switch a policy off: each of its names must match something.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::assume;
use crate::model::{
    Catalogue, Desired, Diagnostic, Located, Name, Pattern, Place, Policy, State, did_you_mean,
};

/// Policies stand in the root file alone, so a line and column identify one of their parts.
type Spot = (u32, u32);

/// What the policies found in one live tenant.
#[derive(Clone, Debug, Default)]
pub(super) struct Matched {
    read: bool,
    spots: BTreeSet<Spot>,
    /// For each part that found nothing, the closest live names.
    hints: BTreeMap<Spot, String>,
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Group(&'a Located<Pattern>),
    User(&'a Located<Pattern>),
    Table(&'a Located<Name>),
    Column(&'a Located<Name>, &'a Located<Name>),
    Desk(&'a Located<Name>),
}

/// The names that a tenant has, live or in its manifest.
struct KnownNames<'a> {
    groups: Vec<&'a str>,
    users: Vec<&'a str>,
    catalogue: &'a Catalogue,
}

fn parts(policy: &Policy) -> impl Iterator<Item = Part<'_>> {
    let Policy {
        name: _,
        who,
        table,
        require,
    } = policy;
    let columns = require.filter_on.iter().chain(&require.hidden);
    let columns = columns.filter_map(|column| Some(Part::Column(table.as_ref()?, column)));
    (who.groups.iter().chain(&who.except_groups).map(Part::Group))
        .chain(who.users.iter().map(Part::User))
        .chain(table.iter().map(Part::Table))
        .chain(columns)
        .chain(require.no_desks.iter().map(Part::Desk))
}

impl<'a> Part<'a> {
    fn describe(self) -> (&'static str, &'a str, &'a Place) {
        match self {
            Self::Group(glob) => ("group", glob.as_str(), &glob.at),
            Self::User(glob) => ("user", glob.as_str(), &glob.at),
            Self::Table(name) => ("table", name.as_str(), &name.at),
            Self::Column(_, name) => ("column", name.as_str(), &name.at),
            Self::Desk(name) => ("desk", name.as_str(), &name.at),
        }
    }

    fn spot(self) -> Spot {
        let (.., at) = self.describe();
        (at.line, at.column)
    }

    /// `Err` holds the closest names, if any are close.
    fn find(self, names: &KnownNames) -> Result<(), Option<String>> {
        let Catalogue { desks, tables, .. } = names.catalogue;
        let columns = |table| {
            tables
                .alike(table)
                .filter_map(|label| Some(&tables.get(label)?.columns))
        };
        let found = match self {
            Self::Group(glob) => names.groups.iter().any(|name| glob.matches(name)),
            Self::User(glob) => names.users.iter().any(|login| glob.matches(login)),
            Self::Table(name) => tables.alike(name).next().is_some(),
            Self::Column(table, name) => columns(table).any(|c| c.alike(name).next().is_some()),
            Self::Desk(name) => desks.alike(name).next().is_some(),
        };
        let (_, written, _) = self.describe();
        match self {
            _ if found => Ok(()),
            Self::Group(_) => Err(did_you_mean(written, &names.groups)),
            Self::User(_) => Err(None),
            Self::Table(_) => Err(did_you_mean(written, tables.labels())),
            Self::Column(table, _) => Err(did_you_mean(
                written,
                columns(table).flat_map(|c| c.labels()),
            )),
            Self::Desk(_) => Err(did_you_mean(written, desks.labels())),
        }
    }
}

impl Matched {
    fn look(&mut self, policies: &[Arc<Policy>], names: &KnownNames) {
        for part in policies.iter().flat_map(|policy| parts(policy)) {
            if !self.spots.contains(&part.spot()) {
                match part.find(names) {
                    Ok(()) => drop(self.spots.insert(part.spot())),
                    Err(hint) => self.hints.extend(hint.map(|hint| (part.spot(), hint))),
                }
            }
        }
    }
}

pub(super) fn in_live(policies: &[Arc<Policy>], state: &State, catalogue: &Catalogue) -> Matched {
    let mut matched = Matched {
        read: true,
        ..Matched::default()
    };
    if !policies.is_empty() {
        let names = KnownNames {
            groups: state
                .groups
                .values()
                .map(|group| group.name.as_str())
                .collect(),
            users: state.users.keys().map(|login| login.as_str()).collect(),
            catalogue,
        };
        matched.look(policies, &names);
    }
    matched
}

/// "Anywhere" is every tenant's manifest, and the live tenants that were read. Returns the names
/// that are surely typos, and then those that may be.
pub(super) fn check(
    desired: &Desired,
    live: impl Iterator<Item = Matched>,
) -> (Vec<Diagnostic>, Vec<Diagnostic>) {
    let mut all = Matched::default();
    for Matched { read, spots, hints } in live {
        all.read |= read;
        all.spots.extend(spots);
        all.hints.extend(hints);
    }
    let mut open = BTreeMap::<Spot, (&Policy, Part)>::new();
    for declared in desired.tenants.values() {
        let wanted = declared
            .policies
            .iter()
            .flat_map(|p| parts(p).map(move |part| (&**p, part)));
        let wanted: Vec<_> = wanted
            .filter(|(_, part)| !all.spots.contains(&part.spot()))
            .collect();
        if wanted.is_empty() {
            continue;
        }
        open.extend(wanted.into_iter().map(|entry| (entry.1.spot(), entry)));
        let spec = &declared.spec.value;
        let named = assume::group_names(spec).map(|name| &name.value);
        let groups: BTreeSet<&Name> = spec
            .groups
            .present()
            .map(|(name, _)| name)
            .chain(named)
            .collect();
        let names = KnownNames {
            groups: groups
                .into_iter()
                .map(Name::as_str)
                .chain([crate::model::ADMIN_GROUP])
                .collect(),
            users: spec
                .users
                .present()
                .map(|(login, _)| login.as_str())
                .collect(),
            catalogue: &assume::mentioned([spec]),
        };
        all.look(&declared.policies, &names);
    }
    open.retain(|spot, _| !all.spots.contains(spot));

    // A tenant whose manifest is broken may hold the very name, and its mistake must stop it alone.
    let sound =
        desired.problems.is_empty() && desired.tenants.values().all(|t| t.problems.is_empty());
    let (mut typos, mut doubts) = (Vec::new(), Vec::new());
    for (spot, (policy, part)) in &open {
        let table_is_open = |table| open.contains_key(&Part::Table(table).spot());
        let hint = all.hints.get(spot).cloned();
        // A manifest that keeps to `no_desks`, or to `export: false` alone, has no need of the name.
        let needs_a_grant =
            !policy.require.filter_on.is_empty() || !policy.require.hidden.is_empty();
        let certain = match *part {
            Part::Column(table, _) if table_is_open(table) => continue,
            Part::Desk(name) if !all.read && hint.is_none() && !name.as_str().contains('*') => {
                continue;
            }
            Part::Table(_) if !all.read => needs_a_grant || hint.is_some(),
            _ => true,
        };
        let (kind, written, at) = part.describe();
        let scope = if all.read {
            "any tenant"
        } else {
            "the manifests"
        };
        let message = format!(
            "policy \"{}\": no {kind} in {scope} matches {written}",
            *policy.name
        );
        let hint = hint.unwrap_or_else(|| {
            "a policy that matches nothing checks nothing: correct it or remove it".into()
        });
        let complaint = Diagnostic::new("policy-unmatched", message)
            .at(at)
            .hint(hint);
        match certain && sound {
            true => typos.push(complaint),
            false => doubts.push(complaint),
        }
    }
    (typos, doubts)
}
