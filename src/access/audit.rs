//! What each person sees now, and through which group or grant.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use jiff::civil::Date;

use super::difference::Rows;
use super::side::Side;
use super::truth::Truth;
use super::view::Viewer;
use crate::model::{
    Catalogue, Confirmed, Grant, GroupKind, Holder, LastLogin, Login, Name, Pattern, State, Table,
    TenantContents, TenantKey, Trust, User,
};

/// One way by which something reaches a person. `group` is `None` for what they hold themselves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Path {
    Admin,
    Desk {
        desk: Name,
        group: Option<Name>,
    },
    Grant {
        group: Option<Name>,
    },
    Datamart {
        datamart: Name,
        group: Option<Name>,
    },
    /// A group's datamart grant, which the person's own may replace.
    Replaceable {
        datamart: Name,
        group: Name,
    },
    Unreadable {
        group: Option<Name>,
    },
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, group) = match self {
            Self::Admin => return f.write_str("being an administrator"),
            Self::Replaceable { datamart, group } => {
                let grant = format!("grant in datamart {datamart} of group {group}");
                return write!(f, "{grant} (which their own may replace)");
            }
            Self::Desk { desk, group } => (format!("desk {desk}"), group),
            Self::Grant { group } => ("grant".to_owned(), group),
            Self::Datamart { datamart, group } => (format!("grant in datamart {datamart}"), group),
            Self::Unreadable { group } => ("unknown grants".to_owned(), group),
        };
        match group {
            Some(group) => write!(f, "{what} of group {group}"),
            None => write!(f, "own {what}"),
        }
    }
}

impl<'a> Side<'a> {
    pub fn desk_paths(&self, user: &'a User) -> impl Iterator<Item = Path> {
        self.rights_of(user).flat_map(|(group, rights)| {
            rights.desks.iter().map(move |desk| Path::Desk {
                desk: desk.clone(),
                group: group.cloned(),
            })
        })
    }

    /// Their known grants on `table`, expired ones too, each with whether it allows or blocks.
    pub(super) fn grants_on(
        &self,
        login: &Login,
        user: &'a User,
        table: &Name,
        day: Date,
    ) -> Vec<(Path, &'a Grant, bool)> {
        let own = self.rights_of(user).filter_map(|(group, rights)| {
            let group = group.cloned();
            let grant = rights.tables.known()?.get(table)?;
            Some((Path::Grant { group }, &**grant, true))
        });
        let in_datamarts = self.grants_of(login, user);
        let held: Vec<_> = in_datamarts.filter(|(key, _)| key.table == table).collect();
        let in_datamarts = held.iter().map(|(key, one)| {
            let datamart = key.datamart.clone();
            let mut in_force = held.iter().filter(|(_, own)| own.grant.holds_on(day));
            let path = match key.holder.group().cloned() {
                Some(group) if in_force.any(|(own, _)| own.may_replace(key)) => {
                    Path::Replaceable { datamart, group }
                }
                group => Path::Datamart { datamart, group },
            };
            (path, &*one.grant, one.allowed)
        });
        own.chain(in_datamarts).collect()
    }
}

impl<'a> Viewer<'a> {
    /// Everything that decides what they see of `table`: grants first, then the desks that open it.
    pub fn paths(
        &self,
        side: &Side<'a>,
        login: &Login,
        user: &'a User,
        table: &Name,
        day: Date,
    ) -> Vec<Path> {
        let known = side.grants_on(login, user, table, day).into_iter();
        let known = known.filter_map(|(path, grant, _)| grant.holds_on(day).then_some(path));
        let unknown = side.rights_of(user).filter_map(|(group, rights)| {
            let group = group.cloned();
            (rights.tables.known().is_none()).then_some(Path::Unreadable { group })
        });
        let opens =
            |path: &Path| matches!(path, Path::Desk { desk, .. } if self.opens(desk, table));
        let desks = side.desk_paths(user).filter(opens);
        unknown.chain(known).chain(desks).collect()
    }
}

/// Each part that is given narrows the answer.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub user: Option<Pattern>,
    pub table: Option<Name>,
    pub column: Option<Name>,
}

impl Question {
    /// The tables asked about: those that fit `table` and have `column`. A name that several
    /// tables share asks about them all, since an audit must miss none.
    pub fn tables<'a>(&self, catalogue: &'a Catalogue) -> Vec<(&'a Name, &'a Table)> {
        let fits = |(label, table): &(&Name, &Table)| {
            let named = |name| catalogue.tables.alike(name).any(|found| found == *label);
            let has = |column| table.columns.has(column);
            self.table.as_ref().is_none_or(named) && self.column.as_ref().is_none_or(has)
        };
        catalogue.tables.iter().filter(fits).collect()
    }

    pub fn asks_about(&self, login: &Login) -> bool {
        let user = self.user.as_ref();
        user.is_none_or(|user| user.matches(login.as_str()))
    }

    pub fn is_about_data(&self) -> bool {
        self.table.is_some() || self.column.is_some()
    }
}

/// The people of one tenant who fit the question.
pub struct TenantAudit {
    pub key: TenantKey,
    pub name: Option<Name>,
    /// Whether the manifests have this tenant.
    pub managed: bool,
    pub people: Vec<PersonAccess>,
    /// It comes from the manifests, and not from the platform.
    pub offline: bool,
    /// For an answer from the history.
    pub confirmed: Option<Confirmed>,
}

#[derive(Clone, Debug)]
pub struct PersonAccess {
    pub login: Login,
    pub name: Option<Name>,
    pub admin: bool,
    /// Only a read of the platform knows it.
    pub last_login: LastLogin,
    /// `false` where unreadable grants reach them: they may see more, or less.
    pub is_known: bool,
    /// Their own datamart grant may replace a group's: what is listed is the most that they see.
    pub is_disputed: bool,
    /// Some grants that reach them are as they were last sent, and were not read.
    pub from_receipt: bool,
    pub groups: Vec<Name>,
    pub desks: Vec<Path>,
    /// Whether one of their desks shows them an app.
    pub has_dashboard: Truth,
    /// Empty for manifests, which do not list a desk's apps.
    pub apps: Vec<Name>,
    pub hidden_apps: Vec<Name>,
    pub tables: Vec<TableAccess>,
    pub expired: Vec<ExpiredGrant>,
    /// Whether `settings.desk_tables` lists any table of their tenant.
    pub has_listed_tables: bool,
    /// With no catalogue, a desk also shows tables that the manifests never name.
    pub has_unnamed_tables: bool,
}

impl PersonAccess {
    /// Takes into account that the grants of `holders` come from receipts.
    pub fn doubt(&mut self, holders: &BTreeMap<Holder, Trust>) {
        let groups = self.groups.iter().cloned().map(Holder::Group);
        let mut own = groups.chain([Holder::User(self.login.clone())]);
        self.from_receipt = !self.admin && own.any(|holder| holders.contains_key(&holder));
    }

    pub fn desk_names(&self) -> Vec<&Name> {
        let desks = self.desks.iter().filter_map(|path| match path {
            Path::Desk { desk, .. } => Some(desk),
            _ => None,
        });
        desks.sorted().dedup().collect()
    }

    pub fn is_certain(&self) -> bool {
        self.is_known && !self.is_disputed && !self.from_receipt
    }
}

#[derive(Clone, Debug)]
pub struct TableAccess {
    pub table: Name,
    pub rows: Rows,
    pub hidden: Vec<Name>,
    pub export: bool,
    pub unlinked: bool,
    /// Whether `settings.desk_tables` lists it.
    pub is_listed: bool,
    pub paths: Vec<Path>,
}

#[derive(Clone, Debug)]
pub struct ExpiredGrant {
    pub table: Name,
    pub path: Path,
    pub last_day: Date,
}

/// The people who fit the question. With a table or column, only those who can, or may, see it.
pub fn audit<'a>(
    state: &'a State,
    mut viewer: Viewer<'a>,
    question: &Question,
) -> Vec<PersonAccess> {
    let (side, catalogue) = (Side::new(state), viewer.catalogue);
    let tables = question.tables(catalogue);
    let people = state.users.iter();
    let people = people.filter(|(login, _)| question.asks_about(login));
    let answers = people.map(|(login, user)| {
        let view = viewer.view(&side, login, user);
        let admin = view.admin;
        let has_expiries = !side.later_days(login, user, Date::MIN).is_empty();
        let mut expired = Vec::new();
        for &(label, _) in tables.iter().filter(|_| has_expiries) {
            for (path, grant, _) in side.grants_on(login, user, label, viewer.today) {
                if let Some(last_day) = grant.expires.filter(|last| *last < viewer.today) {
                    expired.push(ExpiredGrant {
                        table: label.clone(),
                        path,
                        last_day,
                    });
                }
            }
        }
        let tables = tables.iter().filter_map(|&(label, table)| {
            let seen = viewer.at_most(&view, label)?;
            let is_shown = |column| !seen.hidden.contains(&column);
            let shows = |name| table.columns.alike(name).any(is_shown);
            let visible = seen.any_row != Truth::No && question.column.as_ref().is_none_or(shows);
            (visible || !question.is_about_data()).then(|| TableAccess {
                table: label.clone(),
                rows: Rows::of(Some(&seen)),
                hidden: seen.hidden.iter().copied().cloned().collect(),
                export: seen.export,
                unlinked: seen.unlinked,
                is_listed: viewer.desks.listed_tables.contains(label),
                paths: match admin {
                    true => vec![Path::Admin],
                    false => viewer.paths(&side, login, user, label, viewer.today),
                },
            })
        });
        let hidden_apps = view.hidden_apps.iter().filter(|_| !admin);
        let listed = side.groups_of(user);
        let listed = listed.filter(|(_, group)| group.kind != GroupKind::Provider);
        PersonAccess {
            login: login.clone(),
            name: user.name.clone(),
            admin,
            last_login: LastLogin::Unknown,
            is_known: admin || view.is_certain(),
            is_disputed: !admin && view.is_disputed(),
            from_receipt: false,
            groups: listed.map(|(label, _)| label.clone()).collect(),
            desks: side.desk_paths(user).collect(),
            has_dashboard: viewer.has_dashboard(&view, None),
            apps: match admin {
                _ if catalogue.assumed => Vec::new(),
                true => catalogue.apps.labels().cloned().collect(),
                false => viewer.apps(&view).cloned().collect(),
            },
            hidden_apps: hidden_apps.copied().cloned().collect(),
            tables: tables.collect(),
            expired,
            has_unnamed_tables: catalogue.assumed,
            has_listed_tables: !viewer.desks.listed_tables.is_empty(),
        }
    });
    let concerned = |one: &PersonAccess| !question.is_about_data() || !one.tables.is_empty();
    answers.filter(concerned).collect()
}

/// The same for what was read of a tenant, which also tells last logins and what comes from receipts.
pub fn audit_live<'a>(
    contents: &'a TenantContents,
    viewer: Viewer<'a>,
    question: &Question,
) -> Vec<PersonAccess> {
    let mut people = audit(&contents.state, viewer, question);
    for person in &mut people {
        person.doubt(&contents.from_receipt);
        let account = contents.ids.users.get(&person.login);
        person.last_login = account.map_or_default(|account| account.last_login);
    }
    people
}
