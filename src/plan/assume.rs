//! What manifests imply about a tenant that cannot be read: that the things they name are there.

use std::ops::Deref;

use itertools::Itertools;

use super::input::{Job, Stage};
use crate::access::Question;
use crate::model::{
    Catalogue, DeclaredTenant, GrantSpec, Group, GroupKind, Holder, Index, LiveCredential, Located,
    Login, Name, Names, Protect, Renames, Rights, RightsSpec, State, TenantContents, TenantSpec,
    User, is_admin_group,
};

/// Stands, offline, for the groups that a manifest leaves to `ignore`.
pub(super) const UNDECLARED: &str = "(not in the manifests)";

/// The contents of a tenant that is yet to be brought up.
pub(super) fn preview(job: Job) -> TenantContents {
    let mut contents = TenantContents {
        catalogue: match job.observed.sibling {
            Some((_, catalogue)) => catalogue.clone(),
            None if job.is_offline() => offline_catalogue(&[job.declared]),
            None => catalogue(&[job.declared]),
        },
        has_datamarts: true,
        ..TenantContents::default()
    };
    credentials(&mut contents.credentials, job.spec);
    named(&mut contents.state, job.spec, job.rules.protect, None);
    if job.stage == Stage::Unready {
        deleted(&mut contents.state, job.spec, None);
    }
    contents
}

pub(super) fn rights_specs(spec: &TenantSpec) -> impl Iterator<Item = &RightsSpec> {
    let groups = spec.groups.present().map(|(_, group)| &group.rights);
    groups.chain(spec.users.present().map(|(_, user)| &user.rights))
}

pub(super) fn grant_specs(spec: &TenantSpec) -> impl Iterator<Item = &GrantSpec> {
    let in_datamarts = spec.datamarts.values().flat_map(|datamart| {
        let groups = datamart.groups.iter().flatten().map(|(_, grants)| grants);
        let users = datamart.users.iter().flatten().map(|(_, grants)| grants);
        groups.chain(users).flatten().map(|held| &held.grant)
    });
    let own = rights_specs(spec).flat_map(|rights| rights.tables.iter().flatten());
    own.chain(in_datamarts)
}

/// Every group that a user or a datamart names.
pub(super) fn group_names(spec: &TenantSpec) -> impl Iterator<Item = &Located<Name>> {
    let (users, datamarts) = (spec.users.present(), spec.datamarts.values());
    let of_users = users.flat_map(|(_, user)| user.groups.iter().flatten());
    let of_datamarts = datamarts.flat_map(|datamart| datamart.groups.iter().flatten());
    of_users.chain(of_datamarts.map(|(group, _)| group))
}

/// Adds a name unless it is another spelling of one that is there. `Name` and `Desk/Name` are one
/// thing: the short form is valid only where it is unique.
fn add<'i, T: Clone + Default>(index: &'i mut Index<T>, name: &Name) -> Option<&'i mut T> {
    if index.find(name).is_err() {
        let parts = name.as_str().split_once('/');
        let short = parts.map(|(_, short)| Name::new(short));
        match short.as_ref().filter(|short| index.get(short).is_some()) {
            Some(short) => index.alias(short, name),
            None => index.insert(name.clone(), short, T::default()),
        }
    }
    let label = index.find(name).ok()?.clone();
    index.get_mut(&label)
}

fn add_table<'n>(catalogue: &mut Catalogue, name: &Name, columns: impl Iterator<Item = &'n Name>) {
    if let Some(table) = add(&mut catalogue.tables, name) {
        columns.for_each(|column| table.columns.ensure(column));
    }
}

/// The desks, apps, tables and columns that these manifests name, policies aside.
pub(super) fn mentioned<'s>(specs: impl IntoIterator<Item = &'s TenantSpec>) -> Catalogue {
    let nothing = Catalogue {
        assumed: true,
        ..Catalogue::default()
    };
    with_mentioned(nothing, specs)
}

fn with_mentioned<'s>(
    mut catalogue: Catalogue,
    specs: impl IntoIterator<Item = &'s TenantSpec>,
) -> Catalogue {
    for spec in specs {
        for rights in rights_specs(spec) {
            for desk in rights.desks.iter().flatten() {
                catalogue.desks.ensure(desk);
            }
            for app in rights.hide_apps.iter().flatten() {
                add(&mut catalogue.apps, app);
            }
        }
        for grant in grant_specs(spec) {
            let filtered = grant.filters.iter().map(|(column, _)| column);
            let columns = filtered.chain(&grant.hide_columns).map(Deref::deref);
            add_table(&mut catalogue, &grant.table, columns);
        }
        let in_datamarts = spec.datamarts.values().flat_map(|d| &d.tables);
        for table in in_datamarts.flatten() {
            add_table(&mut catalogue, table, [].iter());
        }
    }
    catalogue
}

/// One catalogue for all these versions of a tenant. It has the root file's tables too, since a
/// desk shows a table that no grant names.
pub(super) fn catalogue(versions: &[&DeclaredTenant]) -> Catalogue {
    // Two names that one version uses side by side are two things, whatever `renamed` says.
    let is_credible = |renames: &&Renames| {
        let others = versions.iter().skip(1);
        let mut others = others.filter(|other| *other.renames != **renames);
        others.all(|other| renames.clashes(&mentioned([&other.spec.value])).is_empty())
    };
    let renames = versions.iter().map(|declared| &*declared.renames);
    let renames = renames.filter(is_credible).collect_vec();
    let alias = |catalogue: &mut Catalogue| renames.iter().for_each(|r| r.alias(catalogue));
    let mut catalogue = mentioned([]);
    for declared in versions {
        catalogue = with_mentioned(catalogue, [&declared.spec.value]);
        alias(&mut catalogue);
    }
    let listed = versions
        .iter()
        .flat_map(|declared| declared.desk_tables.iter());
    for table in listed.flat_map(|(_, tables)| tables) {
        add_table(&mut catalogue, table, [].iter());
        alias(&mut catalogue);
    }
    let policies = versions.iter().flat_map(|declared| &declared.policies);
    let policies = policies
        .dedup_by(|a, b| a.tables == b.tables && a.require.columns().eq(b.require.columns()));
    for policy in policies {
        for table in &policy.tables {
            let tables = match table.is_glob() {
                true => catalogue.tables.matching(table).cloned().collect(),
                false => vec![Name::new(table.as_str())],
            };
            for table in tables {
                let columns = policy.require.columns().map(Deref::deref);
                add_table(&mut catalogue, &table, columns);
                alias(&mut catalogue);
            }
        }
    }
    catalogue
}

/// What `catalogue.yaml` says of the first version or, with no such file, what all of them imply.
pub(super) fn offline_catalogue(versions: &[&DeclaredTenant]) -> Catalogue {
    let listed = versions.first().and_then(|head| {
        let mut catalogue = head.catalogue.as_ref()?.catalogue.clone();
        head.renames.alias(&mut catalogue);
        Some(catalogue)
    });
    listed.unwrap_or_else(|| catalogue(versions))
}

/// The catalogue for reading an earlier revision. Names mean what that revision's own catalogue
/// says, under the labels of `head`, and a name that is gone since then is not a mistake.
pub(super) fn for_base(head: &Catalogue, base: &DeclaredTenant) -> Catalogue {
    let mut catalogue = head.clone();
    base.renames.alias(&mut catalogue);
    if let Some(own) = &base.catalogue {
        catalogue.apps.settle_as_in(&own.catalogue.apps);
        catalogue.tables.settle_as_in(&own.catalogue.tables);
    }
    with_mentioned(catalogue, [&base.spec.value])
}

/// Adds what an audit asks about, which a desk shows whether or not this manifest names it.
/// `known` are the tables that fit the question in any manifest; with none, any table might.
pub fn suppose(catalogue: &mut Catalogue, question: &Question, known: &Names) {
    let tables: Vec<Name> = match &question.table {
        _ if !catalogue.assumed => Vec::new(),
        _ if !known.is_empty() => known.iter().cloned().collect(),
        Some(table) => vec![table.clone()],
        None if question.column.is_none() => Vec::new(),
        None => {
            let named = catalogue.tables.labels().cloned();
            named.chain(["any other table".into()]).collect()
        }
    };
    for table in &tables {
        add_table(catalogue, table, question.column.iter());
    }
}

pub(super) fn credentials(index: &mut Index<LiveCredential>, spec: &TenantSpec) {
    spec.credentials.keys().for_each(|name| index.ensure(name));
}

fn unknown_group(name: &Name) -> Group {
    Group {
        name: name.clone(),
        kind: match is_admin_group(name) {
            true => GroupKind::Admin,
            false => GroupKind::Ordinary,
        },
        rights: Rights::unknown(),
        functions: None,
    }
}

/// Adds a group of which only the name is known, unless the state has it.
fn add_group(state: &mut State, name: &Name) {
    let group = state.groups.entry(name.clone());
    group.or_insert_with(|| unknown_group(name));
}

/// Adds a user of whom only the login is known, unless the state has them.
fn add_user(state: &mut State, login: &Login) {
    state.users.entry(login.clone()).or_insert_with(|| User {
        rights: Rights::unknown(),
        ..User::default()
    });
}

/// Adds the groups and users that `spec` names without declaring, where they can exist: a kind
/// that it, or `base` before it, declares whole has no others but the protected ones.
pub(super) fn named(
    state: &mut State,
    spec: &TenantSpec,
    protect: &Protect,
    base: Option<&TenantSpec>,
) {
    let specs = || [spec].into_iter().chain(base);
    let declared = spec.groups.entries.keys().chain(state.groups.keys());
    let mut known: Index<()> = declared.map(|name| (name.clone(), ())).collect();
    let open = !specs().any(|spec| spec.groups.whole);
    for name in group_names(spec) {
        if known.find(name).is_err() && (open || protect.group(name)) {
            known.insert(name.value.clone(), [], ());
            state.groups.insert(name.value.clone(), unknown_group(name));
        }
    }
    let open = !specs().any(|spec| spec.users.whole);
    for login in spec.datamarts.values().flat_map(|d| d.logins()) {
        if !spec.users.entries.contains_key(&login.value) && (open || protect.user(login)) {
            add_user(state, login);
        }
    }
}

/// Adds what `spec` deletes and may be live, so that the deletion shows. With a `base`, that is
/// only groups: a login that the base never had counts as no removal.
pub(super) fn deleted(state: &mut State, spec: &TenantSpec, base: Option<&TenantSpec>) {
    for login in spec.users.deleted().filter(|_| base.is_none()) {
        add_user(state, login);
    }
    for name in spec.groups.deleted() {
        if base.is_none_or(|base| !base.groups.whole && !base.groups.entries.contains_key(name)) {
            add_group(state, name);
        }
    }
}

/// Adds the declared holders that leave something to `ignore`, with that something unknown.
pub(super) fn ignored(state: &mut State, spec: &TenantSpec) {
    let stand_in = Name::new(UNDECLARED);
    // Each holder's list has a name of its own, since two of them need not hold the same.
    let unknown = |spec: &RightsSpec, holder: Holder| {
        let list = |written: &Option<_>| {
            let name = written
                .is_none()
                .then(|| format!("(those of {holder}, not in the manifests)"));
            name.into_iter().map(Name::from).collect()
        };
        Rights {
            desks: list(&spec.desks),
            hide_apps: list(&spec.hide_apps),
            ..Rights::unknown()
        }
    };
    for (name, group) in spec.groups.present() {
        if !group.rights.ignored().is_empty() {
            let rights = unknown(&group.rights, Holder::Group(name.clone()));
            let group = Group {
                rights,
                ..unknown_group(name)
            };
            state.groups.insert(name.clone(), group);
        }
    }
    for (login, user) in spec.users.present() {
        let groups = user.groups.is_none().then(|| stand_in.clone());
        if groups.is_some() {
            add_group(state, &stand_in);
        } else if user.rights.ignored().is_empty() {
            continue;
        }
        let user = User {
            name: None,
            groups: groups.into_iter().collect(),
            rights: unknown(&user.rights, Holder::User(login.clone())),
        };
        state.users.insert(login.clone(), user);
    }
}
