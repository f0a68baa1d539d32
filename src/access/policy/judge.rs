//! How one person falls short of one rule on one day. Whatever cannot be proved is a shortfall.

use jiff::civil::Date;
use smallvec::SmallVec;

use super::Unknowns;
use super::rule::{Rule, TableRule};
use crate::access::rows::on_column;
use crate::access::view::has;
use crate::access::{Side, TableView, Truth, View, Viewer};
use crate::model::{
    Catalogue, ColumnKind, Filter, GroupKind, Index, Login, Misfit, Name, Require, Table, Test,
    User,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Shortfall<'a> {
    Login,
    Desk(&'a Name),
    /// They are in this group, whose desks cannot be read.
    UnreadableDesks(&'a Name),
    /// They may see too much of this table.
    Excess(&'a Name, Excess<'a>),
    /// They may not see all that they must of this table.
    MissingRows(&'a Name),
    MissingApp(&'a Name),
    /// They must see a table or an app that the tenant lacks. It holds the kind and the name.
    NotInTenant(&'static str, &'a str),
}

/// Columns are as the policy writes them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Excess<'a> {
    Unfiltered(&'a Name),
    RowsOutside,
    Shown(&'a Name),
    Export,
}

/// One person in one state, on one day.
pub struct PersonOnDay<'a, 's> {
    pub side: &'s Side<'a>,
    pub login: &'a Login,
    pub user: &'a User,
    pub day: Date,
    pub view: View<'a>,
}

pub struct Judge<'a> {
    pub viewer: Viewer<'a>,
    pub unknowns: Unknowns,
}

pub fn is_named<T>(index: &Index<T>, written: &Name, label: &Name) -> bool {
    index.alike(written).any(|found| found == label)
}

impl<'a> Judge<'a> {
    pub fn case<'s>(
        &mut self,
        side: &'s Side<'a>,
        (login, user): (&'a Login, &'a User),
        day: Date,
    ) -> PersonOnDay<'a, 's> {
        PersonOnDay {
            view: self.viewer.view_on(side, login, user, day),
            side,
            login,
            user,
            day,
        }
    }

    pub fn shortfalls(
        &mut self,
        rule: &'a Rule<'a>,
        case: &PersonOnDay<'a, '_>,
    ) -> Vec<Shortfall<'a>> {
        let require = &rule.policy.require;
        let mut found = Vec::new();
        if !require.login.is_empty() && !require.login.matches(case.login.as_str()) {
            found.push(Shortfall::Login);
        }
        self.desks(require, case, &mut found);

        let view = &case.view;
        let is_strict = self.unknowns == Unknowns::Fail;
        if !is_strict && !view.is_certain() {
            return found;
        }
        for table in &rule.tables {
            self.excess(require, table, view, &mut found);
        }
        let desks = &self.viewer.catalogue.desks;
        // Offline, a desk that the catalogue lacks stands for those under `ignore`.
        if is_strict || view.desks.iter().all(|desk| desks.get(desk).is_some()) {
            self.missing_rows(rule, view, &mut found);
        }
        self.missing_apps(require, view, &mut found);
        found
    }

    fn desks(
        &self,
        require: &'a Require,
        case: &PersonOnDay<'a, '_>,
        found: &mut Vec<Shortfall<'a>>,
    ) {
        if require.no_desks.is_empty() {
            return;
        }
        let desks = &self.viewer.catalogue.desks;
        let banned = require.no_desks.iter().flat_map(|name| desks.alike(name));
        let held = banned.filter(|desk| case.view.admin || has(&case.view.desks, desk));
        found.extend(held.map(Shortfall::Desk));
        if self.unknowns == Unknowns::Fail {
            let groups = case.side.groups_of(case.user);
            let unreadable = groups.filter(|(_, group)| group.kind == GroupKind::Provider);
            found.extend(unreadable.map(|(label, _)| Shortfall::UnreadableDesks(label)));
        }
    }

    fn excess(
        &mut self,
        require: &'a Require,
        rule: &'a TableRule<'a>,
        view: &View<'a>,
        found: &mut Vec<Shortfall<'a>>,
    ) {
        let Some(most) = self.most(view, rule.label) else {
            return;
        };
        let mut add = |excess| found.push(Shortfall::Excess(rule.label, excess));
        let columns = &rule.table.columns;
        for name in &require.filter_on {
            let mut filters = columns
                .alike(name)
                .flat_map(|column| on_column(&most.filters, column));
            if !filters.any(|filter| narrows(filter, rule.table)) {
                add(Excess::Unfiltered(name));
            }
        }
        let allowed: SmallVec<_, 2> = rule.rows_within.iter().collect();
        if !allowed.is_empty()
            && self.viewer.rows_within(rule.label, &most.filters, &allowed) != Truth::Yes
        {
            add(Excess::RowsOutside);
        }
        for name in &require.hidden {
            if columns.alike(name).any(|c| !has(&most.hidden, c)) {
                add(Excess::Shown(name));
            }
        }
        if require.no_export && most.export {
            add(Excess::Export);
        }
    }

    /// The most that they may see of a table; `None` where that is surely no row.
    pub fn most(&self, view: &View<'a>, label: &Name) -> Option<TableView<'a>> {
        let most = self.viewer.at_most(view, label);
        most.filter(|most| most.any_row != Truth::No)
    }

    fn missing_rows(
        &mut self,
        rule: &'a Rule<'a>,
        view: &View<'a>,
        found: &mut Vec<Shortfall<'a>>,
    ) {
        if rule.policy.require.sees_rows.is_some() {
            let missing = rule.missing.iter();
            found.extend(missing.map(|name| Shortfall::NotInTenant("table", name.as_str())));
        }
        for table in &rule.tables {
            let Some(needed) = &table.sees_rows else {
                continue;
            };
            let (label, needed) = (table.label, SmallVec::<_, 2>::from_iter(needed.iter()));
            let least = self.viewer.at_least(view, label);
            let within = least.map(|least| self.viewer.rows_within(label, &needed, &least.filters));
            if within != Some(Truth::Yes) {
                found.push(Shortfall::MissingRows(label));
            }
        }
    }

    fn missing_apps(&self, require: &'a Require, view: &View<'a>, found: &mut Vec<Shortfall<'a>>) {
        let Catalogue { apps, assumed, .. } = self.viewer.catalogue;
        for name in &require.sees_apps {
            let mut labels = apps.alike(name).peekable();
            if labels.peek().is_none() && !assumed {
                found.push(Shortfall::NotInTenant("app", name.as_str()));
            } else if labels.peek().is_none() && !view.admin && !view.has_desk() {
                // Manifests name only the apps that they hide, but any app takes a desk.
                found.push(Shortfall::MissingApp(name));
            }
            let missing = labels.filter(|label| match self.viewer.sees_app(view, label) {
                Truth::Yes => false,
                Truth::Maybe => self.unknowns == Unknowns::Fail,
                Truth::No => true,
            });
            found.extend(missing.map(Shortfall::MissingApp));
        }
    }
}

/// Whether a filter meets `filter_on`. One such as `!= zz` or `LIKE %` leaves nearly every row.
fn narrows(filter: &Filter, table: &Table) -> bool {
    match &filter.test {
        Test::Eq(_) | Test::In(_) | Test::Between(..) => true,
        Test::Like(pattern) => pattern.contains(|c| c != '%' && c != '_'),
        Test::Gt(bound) | Test::Gte(bound) | Test::Lt(bound) | Test::Lte(bound) => {
            match table.kind_of(&filter.column) {
                ColumnKind::Date => true,
                ColumnKind::Unknown => ColumnKind::Date.read(bound) != Err(Misfit::OtherType),
                ColumnKind::Text | ColumnKind::Number => false,
            }
        }
        Test::Ne(_) | Test::NotIn(_) | Test::NotLike(_) | Test::NotBetween(..) => false,
        Test::IsNull | Test::IsNotNull | Test::Other(_) => false,
    }
}
