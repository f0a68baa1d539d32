//! What the manifests ask for, expanded, with the place of each thing and names not yet resolved.
//!
//! Lists are sorted by name, so two tenants are equal when their expanded manifests mean the same.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use jiff::civil::Date;

use super::{
    ADMIN_GROUP, AgentId, CatalogueEntry, CatalogueFile, Consent, Decisions, Diagnostic,
    FunctionRight, Located, Login, Name, Patterns, Place, Policy, Renames, Revision, SecretRef,
    TemplateId, TenantId, TenantKey, Test, Text, WrittenPolicy, fold,
};

#[derive(Clone, Debug, Default)]
pub struct Desired {
    pub protect: Protect,
    pub desk_tables: DeskTables,
    pub renames: Arc<Renames>,
    pub allow: Vec<Located<Consent>>,
    pub policies: Vec<Arc<WrittenPolicy>>,
    pub revision: Revision,
    pub tenants: BTreeMap<TenantKey, DeclaredTenant>,
    /// `catalogue.yaml`, if there is one and it is sound.
    pub catalogue: Option<CatalogueFile>,
    /// What the files under `reviews/` say.
    pub decisions: Decisions,
    /// Problems of the root file or of the folder itself. They stop every tenant.
    pub fatal: Vec<Diagnostic>,
    /// Problems that belong to no known tenant, such as a file that is not YAML. They stop no other.
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// `settings.desk_tables`: each listed desk with the tables that its apps read, as they are written.
pub type DeskTables = Arc<[(Located<Name>, Vec<Located<Name>>)]>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Protect {
    /// `None` until it is written, and until then nobody is removed by omission.
    pub users: Option<Patterns>,
    pub groups: Patterns,
    /// `settings.offboard`, sorted. Nothing protects them, and every tenant has them as deleted.
    pub offboard: Vec<Located<Login>>,
}

impl Protect {
    pub fn user(&self, login: &Login) -> bool {
        self.is_staff(login) && self.offboarded(login).is_none()
    }

    /// Whether `settings.protect.users` lists them, even if they are offboarded.
    pub fn is_staff(&self, login: &Login) -> bool {
        (self.users.as_ref()).is_some_and(|staff| staff.matches(login.as_str()))
    }

    pub fn offboarded(&self, login: &Login) -> Option<&Located<Login>> {
        let found = self.offboard.binary_search_by(|each| each.value.cmp(login));
        self.offboard.get(found.ok()?)
    }

    pub fn group(&self, name: &Name) -> bool {
        is_admin_group(name) || self.groups.matches(name.as_str())
    }
}

pub fn is_admin_group(name: &Name) -> bool {
    fold(name.as_str()) == fold(ADMIN_GROUP)
}

#[derive(Clone, Debug)]
pub struct DeclaredTenant {
    pub key: TenantKey,
    /// With `problems`, only `id` and the users that are `Declared::Deleted` can be trusted; where
    /// even the tenant's identity is in doubt, there are no such users.
    pub spec: Located<TenantSpec>,
    /// The policies whose `tenants` selector takes this tenant.
    pub policies: Vec<Arc<Policy>>,
    pub desk_tables: DeskTables,
    pub renames: Arc<Renames>,
    /// Its entry in `catalogue.yaml`, or all entries together. Only offline checks rely on it.
    pub catalogue: Option<Arc<CatalogueEntry>>,
    /// The people who count as deleted because their `until` is past.
    pub past_until: BTreeSet<Login>,
    pub problems: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
}

/// An entry of `users`, `groups` or `variables`.
#[derive(Clone, Debug, PartialEq)]
pub enum Declared<T> {
    Present(T),
    Deleted,
}

impl<T> Declared<T> {
    pub fn present(&self) -> Option<&T> {
        match self {
            Self::Present(spec) => Some(spec),
            Self::Deleted => None,
        }
    }
}

/// `users`, `groups` or `variables`.
#[derive(Clone, Debug, PartialEq)]
pub struct Section<K, T> {
    pub entries: BTreeMap<K, Located<Declared<T>>>,
    /// Written and not in `keep`: what is live and undeclared is removed.
    pub whole: bool,
}

impl<K, T> Default for Section<K, T> {
    fn default() -> Self {
        Self {
            entries: BTreeMap::new(),
            whole: false,
        }
    }
}

impl<K: Ord, T> Section<K, T> {
    /// Whether the manifest says anything about this kind.
    pub fn is_written(&self) -> bool {
        self.whole || !self.entries.is_empty()
    }

    pub fn get(&self, key: &K) -> Option<&T> {
        self.entries.get(key)?.present()
    }

    pub fn place(&self, key: &K) -> Option<&Place> {
        self.entries.get(key).map(|entry| &entry.at)
    }

    pub fn present(&self) -> impl Iterator<Item = (&K, &T)> {
        let entries = self.entries.iter();
        entries.filter_map(|(key, entry)| Some((key, entry.present()?)))
    }

    pub fn deleted(&self) -> impl Iterator<Item = &K> {
        let entries = self.entries.iter();
        entries.filter_map(|(key, entry)| entry.present().is_none().then_some(key))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TenantSpec {
    pub id: Option<Located<TenantId>>,
    pub name: Option<Located<Name>>,
    pub domain: Option<Name>,
    pub active: Option<bool>,
    pub deleted: bool,
    pub template: Option<Located<TemplateRef>>,
    pub agent: Option<Agent>,
    /// Who is expected in the admin group.
    pub admins: Option<Located<BTreeSet<Login>>>,
    /// The place of `console_edits: keep`. Without it, edits made in the console are undone.
    pub keeps_edits_at: Option<Located<()>>,
    pub variables: Section<Name, VariableSpec>,
    pub credentials: BTreeMap<Name, Located<CredentialSpec>>,
    pub groups: Section<Name, GroupSpec>,
    pub users: Section<Login, UserSpec>,
    pub datamarts: BTreeMap<Name, Located<DatamartSpec>>,
}

impl TenantSpec {
    pub fn keeps_console_edits(&self) -> bool {
        self.keeps_edits_at.is_some()
    }

    /// The last day of this person's access, if they have one.
    pub fn until(&self, login: &Login) -> Option<Date> {
        self.users.get(login)?.until
    }

    /// Every secret that it names.
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let agent = self.agent.iter().filter_map(|agent| match agent {
            Agent::Shared(token) => Some(token),
            Agent::Dedicated => None,
        });
        let fields = self.credentials.values().flat_map(|fields| fields.values());
        let variables = self.variables.present().map(|(_, spec)| spec);
        agent
            .chain(variables.flat_map(VariableSpec::secrets))
            .chain(fields.filter_map(ValueSpec::secret))
            .chain(self.users.present().flat_map(|(_, user)| &user.password))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TemplateRef {
    Default,
    Id(TemplateId),
    Line { line: Name, version: Option<u64> },
}

impl fmt::Display for TemplateRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Id(id) => write!(f, "with id {id}"),
            Self::Line { line, version } => match version {
                Some(version) => write!(f, "{line} version {version}"),
                None => write!(f, "{line}"),
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Agent {
    Dedicated,
    Shared(SecretRef),
}

/// A variable's, override's or credential field's value.
#[derive(Clone, Debug, PartialEq)]
pub enum ValueSpec {
    Text(Text),
    Secret(SecretRef),
}

impl ValueSpec {
    pub fn secret(&self) -> Option<&SecretRef> {
        match self {
            Self::Text(_) => None,
            Self::Secret(secret) => Some(secret),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct VariableSpec {
    pub value: ValueSpec,
    pub overrides: BTreeMap<AgentId, ValueSpec>,
}

impl VariableSpec {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let values = [&self.value].into_iter().chain(self.overrides.values());
        values.filter_map(ValueSpec::secret)
    }
}

/// Field names are free-form and case-sensitive.
pub type CredentialSpec = BTreeMap<Name, ValueSpec>;

/// A list that is `None` is under `ignore`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RightsSpec {
    pub desks: Option<Vec<Located<Name>>>,
    pub hide_apps: Option<Vec<Located<Name>>>,
    pub tables: Option<Vec<GrantSpec>>,
}

/// Defaults are already filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct GrantSpec {
    pub table: Located<Name>,
    /// A column and one test of it.
    pub filters: Vec<(Located<Name>, Test)>,
    pub hide_columns: Vec<Located<Name>>,
    pub export: bool,
    pub show_unlinked: bool,
    pub expires: Option<Date>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GroupSpec {
    pub previously: Vec<Located<Name>>,
    pub rights: RightsSpec,
    pub functions: Option<FunctionsSpec>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FunctionsSpec {
    pub suites: Vec<Name>,
    pub allow: Vec<(Located<Name>, Vec<FunctionRight>)>,
    pub block: Vec<Located<Name>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserSpec {
    pub name: Option<Name>,
    pub password: Option<SecretRef>,
    /// The last day of their access. It is never past: from then on the entry is `Deleted`.
    pub until: Option<Date>,
    /// `None` is under `ignore`.
    pub groups: Option<Vec<Located<Name>>>,
    pub rights: RightsSpec,
}

/// A part that is `None` is not written, and so not managed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DatamartSpec {
    pub tables: Option<Vec<Located<Name>>>,
    pub owners: Option<Vec<Located<Login>>>,
    pub groups: Option<Vec<(Located<Name>, Vec<DatamartGrantSpec>)>>,
    pub users: Option<Vec<(Located<Login>, Vec<DatamartGrantSpec>)>>,
}

impl DatamartSpec {
    /// Everyone whom it names: those with a grant, and then its owners.
    pub fn logins(&self) -> impl Iterator<Item = &Located<Login>> {
        let holders = self.users.iter().flatten().map(|(login, _)| login);
        holders.chain(self.owners.iter().flatten())
    }
}

/// `show_unlinked` is always on here.
#[derive(Clone, Debug, PartialEq)]
pub struct DatamartGrantSpec {
    pub allowed: bool,
    pub grant: GrantSpec,
}
