//! What a manager should look at before they keep someone.

use foldhash::HashSet;
use itertools::Itertools;
use jiff::ToSpan;
use jiff::civil::Date;

use super::{Criteria, Sources};
use crate::access::{
    Comparison, Difference, PersonAccess, Rows, Side, Truth, Verdict, View, Viewer,
};
use crate::model::{Declared, LastLogin, Login, Name, TenantSpec, User, day_of};

/// How far ahead an expiry counts.
pub const NOTICE_DAYS: i64 = 30;

/// In the order of a page: first who may see too much, then which seats may be wasted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FindingKind {
    Admin,
    AllRows,
    Changed,
    Expiring,
    Idle,
    NeverSignedIn,
    NoAccess,
}

impl FindingKind {
    /// As reports spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::AllRows => "all-rows",
            Self::Changed => "changed",
            Self::Expiring => "expiring",
            Self::Idle => "idle",
            Self::NeverSignedIn => "never-signed-in",
            Self::NoAccess => "no-access",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Finding {
    Admin,
    /// The tables on which others are filtered.
    AllRows(Vec<Name>),
    Changed(Gain),
    /// In the order of their days.
    Expiring(Vec<Expiry>),
    Idle,
    NeverSignedIn,
    NoAccess {
        has_dashboard: bool,
        /// The tables on which their filters leave no row.
        empty: Vec<Name>,
    },
}

#[derive(Clone, Debug)]
pub enum Gain {
    /// They were not in the tenant.
    Joined,
    Compared(Comparison),
}

#[derive(Clone, Debug)]
pub enum Expiry {
    /// A grant holds until `last_day`, and this differs on the day after.
    Grant { last_day: Date, effect: Comparison },
    /// Their `until`.
    Leaves { last_day: Date },
    /// The manifests remove them, and no apply has done so yet.
    Overdue,
}

impl Finding {
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::Admin => FindingKind::Admin,
            Self::AllRows(_) => FindingKind::AllRows,
            Self::Changed(_) => FindingKind::Changed,
            Self::Expiring(_) => FindingKind::Expiring,
            Self::Idle => FindingKind::Idle,
            Self::NeverSignedIn => FindingKind::NeverSignedIn,
            Self::NoAccess { .. } => FindingKind::NoAccess,
        }
    }
}

pub(super) struct Finder<'a> {
    criteria: Criteria,
    viewer: Viewer<'a>,
    side: &'a Side<'a>,
    earlier: Option<Side<'a>>,
    /// What a template has brought since then.
    new_tables: Vec<&'a Name>,
    new_apps: Vec<&'a Name>,
    spec: Option<&'a TenantSpec>,
    /// The tables on which someone is filtered.
    filtered: HashSet<Name>,
}

impl<'a> Finder<'a> {
    pub fn new(
        sources: &Sources<'a>,
        side: &'a Side<'a>,
        people: &[PersonAccess],
        criteria: Criteria,
    ) -> Self {
        let tables = people.iter().flat_map(|person| &person.tables);
        let filtered = tables.filter(|table| matches!(table.rows, Rows::Where(_) | Rows::None));
        let now = &sources.contents.catalogue;
        let then = sources.earlier.map_or(now, |earlier| &earlier.catalogue);
        Self {
            new_tables: (now.tables.labels().filter(|new| !then.tables.has(new))).collect(),
            new_apps: (now.apps.labels().filter(|new| !then.apps.has(new))).collect(),
            criteria,
            viewer: sources.viewer(criteria),
            side,
            earlier: sources.earlier.map(|then| Side::new(&then.state)),
            spec: sources.spec(),
            filtered: filtered.map(|table| table.table.clone()).collect(),
        }
    }

    pub fn findings(&mut self, person: &PersonAccess) -> Vec<Finding> {
        let Some(user) = self.side.state.users.get(&person.login) else {
            return Vec::new();
        };
        let all = [
            person.admin.then_some(Finding::Admin),
            self.all_rows(person),
            self.gain(&person.login, user).map(Finding::Changed),
            self.expiring(&person.login, user),
            self.unused_seat(person.last_login),
            no_access(person),
        ];
        all.into_iter().flatten().collect()
    }

    /// Someone whose grants are unknown has a doubt instead, since they may well be filtered.
    fn all_rows(&self, person: &PersonAccess) -> Option<Finding> {
        let mut tables = tables_with(person, &Rows::All);
        tables.retain(|table| self.filtered.contains(table));
        (person.is_known && !tables.is_empty()).then_some(Finding::AllRows(tables))
    }

    fn unused_seat(&self, last_login: LastLogin) -> Option<Finding> {
        match last_login {
            LastLogin::Unknown => None,
            LastLogin::Never => Some(Finding::NeverSignedIn),
            LastLogin::At(time) => {
                let days = self.criteria.days_since(time);
                (days >= self.criteria.idle_days.into()).then_some(Finding::Idle)
            }
        }
    }

    fn gain(&mut self, login: &Login, user: &'a User) -> Option<Gain> {
        let (earlier, since) = self.earlier.as_ref().zip(self.criteria.since)?;
        let now = self.viewer.view(self.side, login, user);
        let Some(was) = earlier.state.users.get(login) else {
            return (!now.sees_nothing()).then_some(Gain::Joined);
        };
        let then = self.viewer.view_on(earlier, login, was, day_of(since));
        let then = then.without(&self.new_tables);
        let new_apps = self.new_apps.iter().copied();
        let sees = |app: &&Name| [&then, &now].map(|view| self.viewer.sees_app(view, app));
        // An app that they would not have seen then is already among the differences.
        let apps = new_apps.filter(|app| sees(app) == [Truth::Yes; 2]).cloned();
        let apps = apps.collect_vec();
        let mut found = self.viewer.compare(&then, &now);
        if !apps.is_empty() && !now.is_admin() {
            found = Comparison::with_powers(found, &[Difference::Apps { apps, on: true }]);
        }
        let found = found?;
        (found.verdict != Verdict::Narrower).then_some(Gain::Compared(found))
    }

    fn expiring(&mut self, login: &Login, user: &'a User) -> Option<Finding> {
        let today = self.criteria.today();
        let horizon = today.saturating_add(NOTICE_DAYS.days());
        let until = match self.spec.and_then(|spec| spec.users.entries.get(login)) {
            Some(entry) => match &entry.value {
                Declared::Deleted => return Some(Finding::Expiring(vec![Expiry::Overdue])),
                Declared::Present(spec) => spec.until.filter(|day| *day <= horizon),
            },
            None => None,
        };
        let mut expiries = Vec::new();
        for day in self.side.later_days(login, user, today) {
            let last_day = day.saturating_sub(1.day());
            if last_day > horizon || until.is_some_and(|until| until < day) {
                break;
            }
            let [before, after]: [View; 2] =
                [last_day, day].map(|day| self.viewer.view_on(self.side, login, user, day));
            let effect = self.viewer.compare(&before, &after);
            expiries.extend(effect.map(|effect| Expiry::Grant { last_day, effect }));
        }
        expiries.extend(until.map(|last_day| Expiry::Leaves { last_day }));
        (!expiries.is_empty()).then_some(Finding::Expiring(expiries))
    }
}

fn tables_with(person: &PersonAccess, rows: &Rows) -> Vec<Name> {
    let tables = person.tables.iter().filter(|table| table.rows == *rows);
    tables.map(|table| table.table.clone()).collect_vec()
}

fn no_access(person: &PersonAccess) -> Option<Finding> {
    let (has_dashboard, empty) = (
        person.has_dashboard != Truth::No,
        tables_with(person, &Rows::None),
    );
    (!has_dashboard || !empty.is_empty()).then_some(Finding::NoAccess {
        has_dashboard,
        empty,
    })
}
