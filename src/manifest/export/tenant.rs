//! One live tenant as a spec. A part that a manifest cannot say whole is left unmanaged, and so is
//! any value that looks like a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::sync::Arc;

use super::names::Naming;
use super::speller::Speller;
use super::staff::Staff;
use crate::manifest::files::redact;
use crate::manifest::read::{MASK, datamarts_can_express};
use crate::model::{
    Catalogue, CredentialSpec, Datamart, DatamartGrantSpec, DatamartSpec, Declared, Functions,
    Grant, GroupKind, GroupSpec, Holder, LiveTenant, LiveVariable, Located, Login, Name, Place,
    Rights, RightsSpec, Secret, Section, State, TenantContents, TenantSpec, User, UserSpec,
    ValueSpec, VariableSpec, fold, is_admin_group,
};

/// The domain of a tenant that was given none.
const DEFAULT_DOMAIN: &str = "dataviz.horusbi.com.br";

/// Why something is left unmanaged, and what the manifest says instead.
type Omission = (&'static str, &'static str);

/// The things that are left unmanaged for each reason.
pub type Gaps = BTreeMap<Omission, Vec<String>>;

const UNKNOWN_GRANTS: Omission = ("the API does not show their grants", "ignore: [tables]");
const ODD_GRANTS: Omission = (
    "a grant names something that is gone, or has a filter that cannot be written in a manifest",
    "ignore: [tables]",
);
const GONE_DESK: Omission = ("they hold a desk that is gone", "ignore: [desks]");
const GONE_APP: Omission = ("they hide an app that is gone", "ignore: [hide_apps]");
const SHARED_NAME: Omission = (
    "their name is empty or another group has it too",
    "keep: [groups]",
);
const IN_SUCH_GROUP: Omission = (
    "they are in a group that has no name of its own",
    "ignore: [groups]",
);
const NO_LOGIN: Omission = (
    "the login is empty, or a manifest would read it as another login",
    "keep: [users]",
);
const ODD_FUNCTIONS: Omission = (
    "they have a function right without read",
    "nothing on functions",
);
const UNREAD: Omission = (
    "it is inactive, and could not be read",
    "nothing on users or groups",
);
const SHARED_KEY: Omission = ("its external_id is another tenant's too", "id");
const SHARED_DATAMART_NAME: Omission = (
    "its name is empty or another datamart has it too",
    "nothing on it",
);
const ODD_PART: Omission = (
    "it names someone or something that the manifests do not, or has a filter that cannot be written in a manifest",
    "nothing on that part of the datamart",
);

type Holders<K> = Vec<(Located<K>, Vec<DatamartGrantSpec>)>;

pub const SECRET_VARIABLE: Omission = (
    "protected, or like a secret",
    "keep: [variables]; declare each as { secret: NAME } to manage it",
);
pub const SECRET_CREDENTIAL: Omission = (
    "a field is masked, or like a secret",
    "nothing on that credential; declare the field as { secret: NAME } to manage it",
);

struct Draft<'a> {
    speller: Speller,
    staff: &'a Staff,
    gaps: Gaps,
}

pub fn draft(
    live: &LiveTenant,
    contents: Option<&TenantContents>,
    naming: &Naming,
    staff: &Staff,
    with_values: bool,
) -> (TenantSpec, Gaps) {
    let mut draft = Draft {
        speller: Speller::new(Place::start_of(String::new())),
        staff,
        gaps: BTreeMap::new(),
    };
    let mut spec = TenantSpec {
        id: naming.is_local.then(|| draft.put(live.id)),
        name: written(Some(&live.name)).map(|name| draft.put(name)),
        domain: written(live.domain.as_ref()).filter(|domain| domain.as_str() != DEFAULT_DOMAIN),
        active: (!live.active).then_some(false),
        ..TenantSpec::default()
    };
    if naming.is_local && live.external_id.is_some() {
        draft.leave(SHARED_KEY, &live.name);
    }
    if with_values {
        spec.variables = draft.variables(live);
    }
    match contents {
        None => draft.leave(UNREAD, &live.name),
        Some(contents) => {
            draft.people(contents, &mut spec);
            spec.datamarts = draft.datamarts(contents);
            if with_values {
                spec.credentials = draft.credentials(contents);
            }
        }
    }
    (spec, draft.gaps)
}

fn written(name: Option<&Name>) -> Option<Name> {
    name.filter(|name| !name.as_str().is_empty()).cloned()
}

/// Whether a manifest may declare the group under this label.
fn is_declarable(state: &State, label: &Name) -> bool {
    state.groups.get(label).is_some_and(|group| {
        written(Some(&group.name)).as_ref() == Some(label) && !is_outside(state, label)
    })
}

/// The admin group and the provider's are never declared, and their membership is never compared.
fn is_outside(state: &State, label: &Name) -> bool {
    let group = state.groups.get(label);
    group.is_some_and(|group| group.kind != GroupKind::Ordinary || is_admin_group(&group.name))
}

impl Draft<'_> {
    fn put<T>(&self, value: T) -> Located<T> {
        self.speller.put(value)
    }

    fn declare<K: Ord + Clone, T>(&self, section: &mut Section<K, T>, key: &K, spec: T) {
        let entry = self.put(Declared::Present(spec));
        section.entries.insert(key.clone(), entry);
    }

    fn leave(&mut self, gap: Omission, thing: impl Display) {
        self.gaps.entry(gap).or_default().push(thing.to_string());
    }

    /// Passes `value` on, and notes the gap where there is none.
    fn or_leave<T>(&mut self, value: Option<T>, gap: Omission, thing: impl Display) -> Option<T> {
        if value.is_none() {
            self.leave(gap, thing);
        }
        value
    }

    fn people(&mut self, contents: &TenantContents, spec: &mut TenantSpec) {
        let (state, catalogue) = (&contents.state, &contents.catalogue);
        (spec.groups.whole, spec.users.whole) = (true, true);
        for (label, group) in state.groups.iter().filter(|(l, _)| !is_outside(state, l)) {
            if !is_declarable(state, label) {
                self.leave(SHARED_NAME, label);
                spec.groups.whole = false;
                continue;
            }
            let functions = group.functions.as_ref();
            let functions = functions.filter(|f| **f != Functions::default());
            let group = GroupSpec {
                previously: Vec::new(),
                rights: self.rights(&group.rights, catalogue, label.as_str()),
                functions: functions
                    .and_then(|f| self.or_leave(self.speller.functions(f), ODD_FUNCTIONS, label)),
            };
            self.declare(&mut spec.groups, label, group);
        }
        let (staff, mut admins) = (self.staff, BTreeSet::new());
        for (login, user) in &state.users {
            if !Speller::can_write(login) {
                self.leave(NO_LOGIN, format_args!("user {login:?}"));
                spec.users.whole = false;
            } else if !staff.has(login) {
                admins.extend(state.is_admin(user).then(|| login.clone()));
                let user = self.user(login.as_str(), user, contents);
                self.declare(&mut spec.users, login, user);
            }
        }
        spec.admins = (!admins.is_empty()).then(|| self.put(admins));
    }

    fn user(&mut self, login: &str, user: &User, contents: &TenantContents) -> UserSpec {
        let state = &contents.state;
        let groups = user.groups.iter().filter(|label| !is_outside(state, label));
        let groups =
            groups.map(|label| is_declarable(state, label).then(|| self.put(label.clone())));
        let groups = groups.collect();
        UserSpec {
            name: written(user.name.as_ref()).filter(|name| fold(name.as_str()) != login),
            password: None,
            until: None,
            groups: self.or_leave(groups, IN_SUCH_GROUP, login),
            rights: self.rights(&user.rights, &contents.catalogue, login),
        }
    }

    fn rights(&mut self, rights: &Rights, catalogue: &Catalogue, holder: &str) -> RightsSpec {
        let Rights {
            desks,
            hide_apps,
            tables,
        } = rights;
        let known = self.or_leave(tables.known(), UNKNOWN_GRANTS, holder);
        let tables = known.and_then(|tables| {
            let grant =
                |(table, grant): (_, &Arc<Grant>)| self.speller.grant(table, grant, catalogue);
            let grants = tables.iter().map(grant).collect();
            self.or_leave(grants, ODD_GRANTS, holder)
        });
        RightsSpec {
            desks: self.or_leave(
                self.speller.labels(desks, &catalogue.desks),
                GONE_DESK,
                holder,
            ),
            hide_apps: self.or_leave(
                self.speller.labels(hide_apps, &catalogue.apps),
                GONE_APP,
                holder,
            ),
            tables,
        }
    }

    fn datamarts(&mut self, contents: &TenantContents) -> BTreeMap<Name, Located<DatamartSpec>> {
        let mut specs = BTreeMap::new();
        for (label, datamart) in &contents.state.datamarts {
            let id = contents.ids.datamarts.get(label);
            let by_id = id.is_some_and(|id| label.as_str().ends_with(&format!("(id {id})")));
            if by_id || label.as_str().is_empty() {
                self.leave(SHARED_DATAMART_NAME, label);
            } else {
                let spec = self.datamart(label, datamart, contents);
                specs.insert(label.clone(), self.put(spec));
            }
        }
        specs
    }

    fn datamart(
        &mut self,
        label: &Name,
        datamart: &Datamart,
        contents: &TenantContents,
    ) -> DatamartSpec {
        let state = &contents.state;
        let person = |login: &Login| {
            (state.users.contains_key(login) && !self.staff.has(login) && Speller::can_write(login))
                .then(|| login.clone())
        };
        let tables = self
            .speller
            .labels(&datamart.tables, &contents.catalogue.tables);
        let owner = |login| Some(self.put(person(login)?));
        let owners = datamart.owners.iter().map(owner).collect();
        let groups = self.holders(datamart, contents, |holder| match holder {
            Holder::Group(name) => Some(is_declarable(state, name).then(|| name.clone())),
            Holder::User(_) => None,
        });
        let users = self.holders(datamart, contents, |holder| match holder {
            Holder::User(login) => Some(person(login)),
            Holder::Group(_) => None,
        });
        DatamartSpec {
            tables: self.or_leave(tables, ODD_PART, format_args!("{label}'s tables")),
            owners: self.or_leave(owners, ODD_PART, format_args!("{label}'s owners")),
            groups: self.or_leave(groups, ODD_PART, format_args!("{label}'s groups")),
            users: self.or_leave(users, ODD_PART, format_args!("{label}'s users")),
        }
    }

    /// `name` returns `None` for a holder to skip, and `Some(None)` for one that no manifest can name.
    fn holders<K: Ord>(
        &self,
        datamart: &Datamart,
        contents: &TenantContents,
        name: impl Fn(&Holder) -> Option<Option<K>>,
    ) -> Option<Holders<K>> {
        let mut holders = BTreeMap::<K, Vec<_>>::new();
        for ((holder, table), held) in &datamart.grants {
            let Some(name) = name(holder) else { continue };
            let mut filters = held.grant.filters.iter();
            let expressible = filters.all(|filter| datamarts_can_express(&filter.test));
            let grant = self.speller.grant(table, &held.grant, &contents.catalogue);
            let grant = grant.filter(|_| expressible && datamart.tables.contains(table))?;
            let allowed = held.allowed;
            let grants = holders.entry(name?).or_default();
            grants.push(DatamartGrantSpec { allowed, grant });
        }
        let located = |(name, grants)| (self.put(name), grants);
        Some(holders.into_iter().map(located).collect())
    }

    fn variables(&mut self, live: &LiveTenant) -> Section<Name, VariableSpec> {
        let mut section = Section {
            entries: BTreeMap::new(),
            whole: true,
        };
        for (name, variable) in live.variables.iter().flatten() {
            match self.or_leave(variable_spec(name, variable), SECRET_VARIABLE, name) {
                Some(spec) => self.declare(&mut section, name, spec),
                None => section.whole = false,
            }
        }
        section.whole &= live.variables.is_some();
        section
    }

    /// A declared credential's fields are replaced together, so it is written whole or not at all.
    fn credentials(
        &mut self,
        contents: &TenantContents,
    ) -> BTreeMap<Name, Located<CredentialSpec>> {
        let filled = contents.credentials.iter().filter(|(_, live)| live.filled);
        let specs = filled.filter_map(|(label, credential)| {
            let fields = credential.fields.iter();
            let fields =
                fields.map(|(field, value)| Some((field.clone(), literal(field, value.as_ref())?)));
            let fields = self.or_leave(fields.collect(), SECRET_CREDENTIAL, label)?;
            Some((label.clone(), self.put(fields)))
        });
        specs.collect()
    }
}

fn variable_spec(name: &Name, variable: &LiveVariable) -> Option<VariableSpec> {
    let overrides = variable.overrides.iter();
    let overrides = overrides.map(|(agent, value)| Some((*agent, literal(name, value.as_ref())?)));
    Some(VariableSpec {
        value: literal(name, variable.value.as_ref())?,
        overrides: overrides.collect::<Option<_>>()?,
    })
}

fn literal(name: &Name, value: Option<&Secret>) -> Option<ValueSpec> {
    let (name, value) = (name.as_str(), value?.expose());
    let doubtful = name.is_empty()
        || redact::is_secret_name(name)
        || redact::embeds_secret(value)
        || value.contains(MASK)
        || looks_random(value);
    (!doubtful).then(|| ValueSpec::Text(value.into()))
}

/// Holds a long run of letters mixed with digits, as a key or token does under any name.
fn looks_random(value: &str) -> bool {
    let is_uuid = value.len() == 36 && value.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    is_uuid
        || runs.any(|run| {
            run.len() >= 16 && run.contains(char::is_numeric) && run.contains(char::is_alphabetic)
        })
}
