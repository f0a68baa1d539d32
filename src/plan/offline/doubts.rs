//! What two revisions cannot tell, because HorusBI may hold things that neither declares.
//!
//! Each doubt is a warning, and the people whom it reaches get the verdict `unknown`.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::access::{Comparison, Difference, Verdict, some_of};
use crate::model::{
    DatamartSpec, DeclaredTenant, Diagnostic, Login, Name, PartKeys, Place, Protect, RightsSpec,
    TenantSpec, finder, fold,
};
use crate::plan::{AccessChange, Action, Cause, Change, FieldName, Kind, Person, TenantPlan};

pub const BASE_INVALID: &str = "base-invalid";
const UNDECLARED_MEMBERS: &str = "undeclared-members";
const EDITS_KEPT: &str = "edits-kept";
const NOW_DECLARED: &str = "now-declared";
const NOW_WHOLE: &str = "now-whole";

/// The warnings which say that someone may see more than the access lines show.
pub const MAY_WIDEN: [&str; 5] = [
    EDITS_KEPT,
    BASE_INVALID,
    UNDECLARED_MEMBERS,
    NOW_DECLARED,
    NOW_WHOLE,
];

pub(super) fn broken_base(effect: &str, problem: &Diagnostic) -> Diagnostic {
    let start = format!("the base has a mistake, so {effect}: ");
    Diagnostic::new(BASE_INVALID, (start, problem.message.clone())).at(problem.at.as_ref())
}

/// `old` is `None` for a tenant that the base does not show, and that may still be live.
pub(super) fn add(
    old: Option<&TenantSpec>,
    head: &DeclaredTenant,
    protect: &Protect,
    plan: &mut TenantPlan,
) {
    let (key, new) = (&head.key, &head.spec);
    if new.deleted || !head.problems.is_empty() {
        return;
    }
    plan.warnings.extend(undeclared_members(new, &plan.changes));
    let Some(old) = old.filter(|old| !old.deleted) else {
        let effect = " is live and active, it is deactivated, and its warehouse is wiped overnight";
        let warning = || Diagnostic::new("inactive", ("if ", key, effect)).at(&new.at);
        return plan
            .warnings
            .extend((new.active == Some(false)).then(warning));
    };
    if *old == new.value {
        return;
    }
    if let Some(template) = &new.template
        && old.template != new.template
    {
        let message = ("the template of ", key, format!(" is now {}", **template));
        let warning = Diagnostic::new("template-changed", message).at(&template.at);
        let hint = "`apply` does not install it in a tenant that exists; `upgrade` does";
        plan.warnings.push(warning.hint(hint));
    }
    let kinds = [
        ("users", old.users.whole, new.users.whole),
        ("groups", old.groups.whole, new.groups.whole),
        ("variables", old.variables.whole, new.variables.whole),
    ];
    for (kind, ..) in kinds.iter().filter(|(_, was, is)| !was && *is) {
        let effect = " are now a complete list, so those that are only in HorusBI will be removed";
        let warning = Diagnostic::new(NOW_WHOLE, (format!("the {kind} of "), key, effect));
        plan.warnings
            .push(warning.at(&new.at).hint("only `plan` can list them"));
    }
    plan.warnings.extend(deleted_strangers(old, new, protect));
    plan.warnings.extend(kept_edits(new, &plan.changes));
    plan.warnings.extend(now_declared(old, new));
    plan.warnings.extend(undeclared_owners(old, new));
    let unsure = unsure_people(old, new, plan);
    mark_unknown(&unsure, new, plan);
}

fn changes_access(change: &Change) -> bool {
    change.action != Action::Update || change.fields.iter().any(|f| f.field != FieldName::Name)
}

/// Changes that reach whoever is in a group, where the manifests do not say who that is.
fn undeclared_members(new: &TenantSpec, changes: &[Change]) -> Option<Diagnostic> {
    let reaches_members = |change: &&Change| {
        matches!(change.kind, Kind::Group | Kind::Datamart) && changes_access(change)
    };
    let reaching = changes.iter().filter(reaches_members).collect_vec();
    let place = reaching.first()?.at.as_ref();
    if new.users.whole && new.users.present().all(|(_, user)| user.groups.is_some()) {
        return None;
    }
    let names = some_of(reaching.iter().map(|change| change.object()));
    let message =
        format!("the change to {names} may also reach people whose groups no manifest declares");
    let hint = "only `plan` can show what they will see, and whether that needs consent";
    let warning = Diagnostic::new(UNDECLARED_MEMBERS, message);
    Some(warning.at(place).hint(hint))
}

/// Edits that stay can turn any change into a gain: someone whom the console gave a desk sees every
/// row once they leave the group that filtered them. Only removing a person is always a loss.
fn kept_edits(new: &TenantSpec, changes: &[Change]) -> Option<Diagnostic> {
    new.keeps_edits_at.as_ref()?;
    let is_removal = |change: &Change| (change.action, change.kind) == (Action::Delete, Kind::User);
    let may_widen = |c: &&Change| c.target().is_some() && changes_access(c) && !is_removal(c);
    let changes = changes.iter().filter(may_widen).collect_vec();
    let place = changes.first()?.at.as_ref();
    let names = some_of(changes.iter().map(|change| change.object()));
    let message = format!(
        "the change to {names} is combined with the edits made in the console, which this tenant keeps"
    );
    let hint = "only `plan` can show what people will see with both";
    Some(Diagnostic::new(EDITS_KEPT, message).at(place).hint(hint))
}

/// A datamart's owners can grant each of its tables, to themselves too.
fn undeclared_owners(old: &TenantSpec, new: &TenantSpec) -> Option<Diagnostic> {
    let earlier = finder(&old.datamarts);
    let mut ownerless = new.datamarts.iter().filter(|(_, d)| d.owners.is_none());
    let (name, datamart) = ownerless.find(|(name, after)| {
        let had = earlier(name).and_then(|before| before.tables.as_ref());
        let had = had.map(|had| HashSet::from_iter(had.iter().map(|table| &table.value)));
        had.is_some_and(|had| {
            after
                .tables
                .iter()
                .flatten()
                .any(|t| !had.contains(&t.value))
        })
    })?;
    let message = format!("datamart {name} gains a table, and no manifest declares its owners");
    let warning = Diagnostic::new(UNDECLARED_MEMBERS, message).at(&datamart.at);
    Some(warning.hint("they can grant that table to anyone; only `plan` can list them"))
}

/// The logins that are marked `deleted` though the base does not have them.
fn deleted_strangers(old: &TenantSpec, new: &TenantSpec, protect: &Protect) -> Option<Diagnostic> {
    let is_stranger = |login: &&Login| {
        !old.users.entries.contains_key(*login) && protect.offboarded(login).is_none()
    };
    let strangers = new.users.deleted().filter(is_stranger).collect_vec();
    let place = new.users.place(strangers.first()?);
    let logins = some_of(strangers.iter());
    let message =
        format!("the base does not have {logins}, so their removal counts as no change here");
    let hint = "check the spelling; `apply` removes the login if HorusBI has it";
    let warning = Diagnostic::new("deleted-unknown", message);
    Some(warning.at(place).hint(hint))
}

/// The parts that were left to the console `before`, and are not `after`.
fn taken_over(mut before: PartKeys, after: PartKeys) -> PartKeys {
    before.retain(|key| !after.contains(key));
    before
}

/// The entries that come to declare what the base left to the console.
fn now_declared(old: &TenantSpec, new: &TenantSpec) -> Vec<Diagnostic> {
    let (successor, earlier) = (new.group_finder(), finder(&old.datamarts));
    let groups = old.groups.present().filter_map(|(name, before)| {
        let (name, after) = successor(name)?;
        let keys = taken_over(before.left_out(), after.left_out());
        Some((Kind::Group, keys, name.as_str(), new.groups.place(name)?))
    });
    let users = old.users.present().filter_map(|(login, before)| {
        let keys = taken_over(before.ignored(), new.users.get(login)?.ignored());
        Some((Kind::User, keys, login.as_str(), new.users.place(login)?))
    });
    // The manifests never list all datamarts, so one that is new to them may be live.
    let datamarts = new.datamarts.iter().map(|(name, after)| {
        let before = earlier(name).map(|before| before.left_out());
        let before = before.unwrap_or_else(|| DatamartSpec::default().left_out());
        let keys = taken_over(before, after.left_out());
        (Kind::Datamart, keys, name.as_str(), &after.at)
    });
    let mut all = BTreeMap::<(Kind, PartKeys), (Vec<&str>, &Place)>::new();
    for (kind, keys, name, at) in groups.chain(users).chain(datamarts) {
        if !keys.is_empty() {
            let (names, _) = all.entry((kind, keys)).or_insert((Vec::new(), at));
            names.push(name);
        }
    }
    let warnings = all.into_iter().map(|((kind, keys), (names, at))| {
        let (kind, names) = (kind.as_str(), some_of(names.iter()));
        let keys = keys.iter().map(|key| format!("`{key}`")).join(", ");
        let message = format!(
            "{kind} {names} now declares {keys}, which replaces whatever HorusBI has there"
        );
        Diagnostic::new(NOW_DECLARED, message)
            .at(at)
            .hint("only `plan` can show who gains by it")
    });
    warnings.collect()
}

/// How much of a person's access comes from things that the base leaves to the console.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Blind {
    /// Hidden apps, or a group's grants in a datamart: it matters when the person changes groups.
    OnMoving,
    /// Desks, without which a filter opens a table instead of narrowing it.
    OnAnyChange,
    /// The live value is being replaced.
    Always,
}

/// Groups and grants that are ignored need no care here: the access model has them as unknown.
fn blindness(
    before: &RightsSpec,
    after: Option<&RightsSpec>,
    replaces_more: bool,
) -> Option<Blind> {
    let replaces =
        after.is_some_and(|after| !taken_over(before.ignored(), after.ignored()).is_empty());
    let sides = || [before].into_iter().chain(after);
    if replaces || replaces_more {
        Some(Blind::Always)
    } else if sides().any(|rights| rights.desks.is_none()) {
        Some(Blind::OnAnyChange)
    } else if sides().any(|rights| rights.hide_apps.is_none()) {
        Some(Blind::OnMoving)
    } else {
        None
    }
}

/// The people who may gain unseen, each with the group through which, if it is not their own entry.
fn unsure_people<'a>(
    old: &'a TenantSpec,
    new: &'a TenantSpec,
    plan: &TenantPlan,
) -> BTreeMap<&'a Login, Option<&'a Name>> {
    let (successor, earlier) = (new.group_finder(), finder(&old.datamarts));
    let mut groups = HashMap::<String, (Blind, &Name)>::default();
    for (name, before) in old.groups.present() {
        let after = successor(name);
        let gains_functions =
            before.functions.is_none() && after.is_some_and(|(_, g)| g.functions.is_some());
        let rights = after.map(|(_, group)| &group.rights);
        if let Some(blind) = blindness(&before.rights, rights, gains_functions) {
            let names = [name].into_iter().chain(after.map(|(name, _)| name));
            groups.extend(names.map(|name| (fold(name.as_str()), (blind, name))));
        }
    }
    let mut own = HashSet::default();
    let mut has_unseen_grants = false;
    for (name, after) in &new.datamarts {
        let Some(before) = earlier(name) else {
            continue;
        };
        if before.groups.is_none() {
            has_unseen_grants = true;
            for (group, _) in after.groups.iter().flatten() {
                groups.insert(fold(group.as_str()), (Blind::Always, group));
            }
        }
        if before.users.is_none() {
            own.extend(after.users.iter().flatten().map(|(login, _)| &login.value));
        }
    }

    let changes = plan.changes.iter().filter(|change| changes_access(change));
    let object = |change: &Change| (change.kind, fold(change.name.as_str()));
    let changed: HashSet<_> = changes.clone().map(object).collect();
    let moves = changes.filter(|c| c.fields.iter().any(|f| f.field == FieldName::Groups));
    let moved: HashSet<_> = moves.map(object).collect();
    let any_datamart = changed.iter().any(|(kind, _)| *kind == Kind::Datamart);

    let unsure = new.users.present().filter_map(|(login, after)| {
        // A newcomer may be live already, unless the base lists every user.
        let newcomer = (!old.users.whole).then_some(after);
        let before = old.users.get(login).or(newcomer)?;
        let member_of = before.groups.iter().chain(&after.groups).flatten();
        let member_of = member_of.map(|name| fold(name.as_str()));
        let blind = blindness(&before.rights, Some(&after.rights), own.contains(login));
        let blind = blind.or(has_unseen_grants.then_some(Blind::OnMoving));
        if blind.is_none() && groups.is_empty() {
            return None;
        }
        let user = (Kind::User, fold(login.as_str()));
        let is_changed = |group| changed.contains(&(Kind::Group, group));
        let least = if moved.contains(&user) {
            Blind::OnMoving
        } else if any_datamart || changed.contains(&user) || member_of.clone().any(is_changed) {
            Blind::OnAnyChange
        } else {
            Blind::Always
        };
        if blind >= Some(least) {
            return Some((login, None));
        }
        let mut theirs = member_of.filter_map(|name| groups.get(&name));
        let (_, group) = theirs.find(|(blind, _)| *blind >= least)?;
        Some((login, Some(*group)))
    });
    unsure.collect()
}

/// Gives the verdict `unknown` to those of `unsure` who have no line, or only narrowing ones.
fn mark_unknown(unsure: &BTreeMap<&Login, Option<&Name>>, new: &TenantSpec, plan: &mut TenantPlan) {
    if unsure.is_empty() {
        return;
    }
    let mut told = HashSet::default();
    let mut lines = Vec::new();
    let unknown = |mut line: AccessChange, group: Option<&Name>, people| {
        line.comparison.verdict = Verdict::Unknown;
        let group = group.cloned();
        line.comparison
            .differences
            .push(Difference::Unreadable { group });
        AccessChange { people, ..line }
    };
    for line in &mut plan.access {
        told.extend(line.people.iter().map(|person| person.login.clone()));
        if line.comparison.verdict == Verdict::Narrower {
            let is_unsure = |person: &mut Person| unsure.contains_key(&person.login);
            let people = line.people.extract_if(.., is_unsure);
            let by_group = people.into_group_map_by(|p| unsure.get(&p.login).copied().flatten());
            let bare = AccessChange {
                people: Vec::new(),
                ..line.clone()
            };
            for (group, people) in by_group {
                lines.push(unknown(bare.clone(), group, people));
            }
        }
    }
    let silent = unsure.iter().filter(|(login, _)| !told.contains(**login));
    let silent = silent.map(|(login, group)| {
        let (login, at) = ((*login).clone(), new.users.place(login).cloned());
        (*group, Person { login, at })
    });
    for (group, people) in silent.into_group_map() {
        let bare = AccessChange {
            from: None,
            held: false,
            people: Vec::new(),
            comparison: Comparison {
                verdict: Verdict::Unknown,
                differences: Vec::new(),
            },
            causes: vec![group.cloned().map_or(Cause::OwnRights, Cause::GroupChanges)],
        };
        lines.push(unknown(bare, group, people));
    }
    lines.sort_by_cached_key(|line| line.people.first().map(|person| person.login.clone()));
    plan.access.retain(|line| !line.people.is_empty());
    plan.access.extend(lines);
    plan.access.sort_by_key(|line| line.comparison.verdict);
}
