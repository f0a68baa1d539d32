//! Whether one person sees one table or row, with each reason and the place where it is written.
//!
//! The answer comes from the two bounds alone. The reasons only explain it.

use itertools::Itertools;
use jiff::civil::Date;

use super::audit::Path;
use super::side::Side;
use super::truth::Truth;
use super::view::{TableView, View, Viewer};
use crate::model::{
    Catalogue, Filter, Grant, GrantSpec, Index, LastLoad, Located, Login, Name, Place, RightsSpec,
    State, TenantSpec, User, like,
};

/// What is asked, in the labels of one tenant.
pub struct Ticket {
    pub login: Login,
    pub table: Name,
    /// The row's values, as one filter for each column. With none, any row will do.
    pub row: Vec<Filter>,
}

pub struct Explanation {
    pub sees: Truth,
    /// Each with its place, unless no manifest says it.
    pub reasons: Vec<(Reason, Option<Place>)>,
}

impl Explanation {
    /// An answer that one reason settles.
    pub fn only(sees: Truth, reason: Reason, at: Option<&Place>) -> Self {
        let reasons = vec![(reason, at.cloned())];
        Self { sees, reasons }
    }
}

#[derive(Clone, Debug)]
pub enum Reason {
    /// It is declared `deleted`, or the platform does not have it.
    NoTenant,
    Inactive,
    /// Its template is not in place.
    NotBuilt,
    /// `hint` names the logins that are close to theirs.
    NoUser {
        hint: Option<String>,
    },
    DeletedUser,
    /// The manifests neither declare them nor remove them.
    UnmanagedUser,
    Admin,
    NoDesk,
    /// `settings.desk_tables` says that this desk does not read the table.
    ClosedDesk(Path),
    /// The desk has no app, or none that is not hidden.
    EmptyDesk(Path),
    OpenDesk(Path),
    /// Their desks or hidden apps are not all known.
    UnknownDesks,
    /// `group` is `None` where they hide it themselves.
    HiddenApp {
        app: Name,
        group: Option<Name>,
    },
    Block(Path),
    /// The grant is the one that `apply` and `upgrade` write to show nothing for the time being.
    Shut(Path),
    /// No value of the column passes all its filters.
    Contradiction(Name),
    Filter(Path, Filter, RowFit),
    Unfiltered,
    HiddenColumn(Path, Name),
    /// The day is the grant's last.
    Expired(Path, Date),
    Expires(Path, Date),
    /// The grants of this group, or with `None` their own, are not known.
    Unreadable(Option<Name>),
    /// The answer depends on whether their own datamart grant replaces their group's.
    Disputed,
    FromReceipt {
        is_confirmed: bool,
    },
    LoadFailed(LastLoad),
    /// The tenant's last load failed, and the API does not say at which table.
    TenantLoadFailed,
    NeverLoaded,
    /// The platform gives one answer, and the manifests the opposite.
    Drift,
}

/// How the row that is asked about stands with one filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFit {
    NoRow,
    /// The row does not name the filter's column.
    Unnamed,
    Passes(Truth),
}

/// Returns `None` if the state does not have the person. `spec` is used only to find places.
pub fn explain<'a>(
    state: &'a State,
    mut viewer: Viewer<'a>,
    spec: Option<&'a TenantSpec>,
    ticket: &'a Ticket,
) -> Option<Explanation> {
    let (side, login) = (Side::new(state), &ticket.login);
    let user = state.users.get(login)?;
    let view = viewer.view(&side, login, user);
    let places = Places {
        spec,
        catalogue: viewer.catalogue,
        ticket,
    };
    if view.admin {
        return Some(Explanation::only(Truth::Yes, Reason::Admin, places.user()));
    }
    let mut inquiry = Inquiry {
        viewer,
        side,
        user,
        view,
        ticket,
        places,
        reasons: Vec::new(),
    };
    let sees = inquiry.answer();
    inquiry.explain_grants(sees);
    let has_dashboard = inquiry.explain_desks();
    let mut reasons = inquiry.reasons;
    // What is on their screen says nothing of why they do not see something.
    reasons.retain(|(reason, _)| match reason {
        Reason::OpenDesk(_) | Reason::HiddenColumn(..) => sees == Truth::Yes,
        Reason::HiddenApp { .. } => sees == Truth::Yes || has_dashboard != Truth::Yes,
        _ => true,
    });
    reasons.sort_by_key(|(reason, _)| reason.bearing());
    Some(Explanation { sees, reasons })
}

impl Reason {
    /// Whether it speaks against their seeing, leaves that in doubt, or does not stand in the way.
    fn bearing(&self) -> Truth {
        match self {
            Self::NoDesk | Self::ClosedDesk(_) | Self::EmptyDesk(_) => Truth::No,
            Self::Block(_) | Self::Shut(_) | Self::Contradiction(_) => Truth::No,
            Self::Filter(.., RowFit::Passes(passes)) => *passes,
            Self::Filter(.., RowFit::Unnamed) => Truth::Maybe,
            Self::UnknownDesks | Self::Unreadable(_) | Self::Disputed => Truth::Maybe,
            _ => Truth::Yes,
        }
    }
}

struct Inquiry<'a> {
    viewer: Viewer<'a>,
    side: Side<'a>,
    user: &'a User,
    view: View<'a>,
    ticket: &'a Ticket,
    places: Places<'a>,
    reasons: Vec<(Reason, Option<Place>)>,
}

impl<'a> Inquiry<'a> {
    fn answer(&mut self) -> Truth {
        let (view, table) = (&self.view, &self.ticket.table);
        let most = self.viewer.at_most(view, table);
        let least = self.viewer.at_least(view, table);
        let has_dashboard = self.viewer.has_dashboard(view, Some(table));
        if has_dashboard == Truth::No || self.shows(most) == Truth::No {
            Truth::No
        } else if self.shows(least) == Truth::Yes {
            Truth::Yes
        } else {
            Truth::Maybe
        }
    }

    fn shows(&mut self, bound: Option<TableView<'a>>) -> Truth {
        bound.map_or(Truth::No, |bound| self.passes(&bound.filters))
    }

    /// Whether the row passes the filters, whatever its other columns hold. With no row, whether
    /// some row does.
    fn passes(&mut self, filters: &[&'a Filter]) -> Truth {
        let Ticket { table, row, .. } = self.ticket;
        let row = row.iter().sorted().collect_vec();
        let together = row.iter().chain(filters).copied().sorted().collect_vec();
        match self.any_row(&together) {
            some if some == Truth::No || row.is_empty() => some,
            _ => (self.viewer.rows_within(table, &row, filters)).max(Truth::Maybe),
        }
    }

    fn any_row(&mut self, filters: &[&'a Filter]) -> Truth {
        let table = self.viewer.catalogue.tables.get(&self.ticket.table);
        table.map_or(Truth::Maybe, |t| self.viewer.solver.any_row(filters, t))
    }

    fn add(&mut self, reason: Reason, at: Option<&Place>) {
        self.reasons.push((reason, at.cloned()));
    }

    fn explain_grants(&mut self, sees: Truth) {
        let (Ticket { login, table, row }, places) = (self.ticket, self.places);
        let (today, held) = (self.viewer.today, self.view.granted_on(table).cloned());
        let seen = held.map(|held| held.view).unwrap_or_default();
        let grants = self.side.grants_on(login, self.user, table, today);
        let shut = self.viewer.catalogue.tables.get(table).map(Grant::deny_all);
        let is_shut = |grant: &Grant| grant.restricts() && Some(grant) == shut.as_ref();
        let any_is_shut = grants.iter().any(|(_, grant, _)| is_shut(grant));
        for filters in seen.filters.chunk_by(|a, b| a.column == b.column) {
            if !any_is_shut && self.any_row(filters) == Truth::No {
                let column = filters[0].column.clone();
                self.add(Reason::Contradiction(column), places.user());
            }
        }
        for (path, grant, allowed) in grants {
            let written = places.grant(&path);
            let at = written.map(|spec| &spec.table.at);
            match grant.expires {
                Some(last) if last < today => {
                    self.add(Reason::Expired(path, last), at);
                    continue;
                }
                Some(last) => self.add(Reason::Expires(path.clone(), last), at),
                None => {}
            }
            if !allowed {
                self.add(Reason::Block(path), at);
                continue;
            } else if is_shut(grant) {
                self.add(Reason::Shut(path), None);
                continue;
            }
            for filter in grant.filters.iter() {
                let fit = match row.iter().any(|value| value.column == filter.column) {
                    true => RowFit::Passes(self.passes(&[filter])),
                    false if row.is_empty() => RowFit::NoRow,
                    false => RowFit::Unnamed,
                };
                let at = written.and_then(|spec| places.filter(spec, filter));
                self.add(Reason::Filter(path.clone(), filter.clone(), fit), at);
            }
            for column in (grant.hide_columns.iter()).filter(|c| seen.hidden.contains(c)) {
                let at = written.and_then(|spec| places.hidden_column(spec, column));
                self.add(Reason::HiddenColumn(path.clone(), column.clone()), at);
            }
        }
        for group in self.view.unknown.clone() {
            self.add(Reason::Unreadable(group.cloned()), places.holder(group));
        }
        let is_replaceable = |path: &Path| matches!(path, Path::Replaceable { .. });
        let paths = (self.viewer).paths(&self.side, login, self.user, table, today);
        if sees == Truth::Maybe && paths.iter().any(is_replaceable) {
            self.add(Reason::Disputed, places.user());
        } else if sees == Truth::Yes && seen.filters.is_empty() {
            self.add(Reason::Unfiltered, places.user());
        }
    }

    /// Returns whether they have a dashboard on the table.
    fn explain_desks(&mut self) -> Truth {
        let (table, places, catalogue) = (&self.ticket.table, self.places, self.viewer.catalogue);
        let has_dashboard = self.viewer.has_dashboard(&self.view, Some(table));
        match has_dashboard {
            Truth::No if !self.view.has_desk() => self.add(Reason::NoDesk, places.user()),
            Truth::Maybe => self.add(Reason::UnknownDesks, places.user()),
            Truth::No | Truth::Yes => {}
        }
        for (group, rights) in self.side.rights_of(self.user).collect_vec() {
            let written = places.rights(group);
            for desk in (rights.desks.iter()).filter(|desk| catalogue.desks.get(desk).is_some()) {
                let opens = self.viewer.opens(desk, table);
                let reason = match has_dashboard {
                    Truth::No if opens => Reason::EmptyDesk,
                    Truth::No => Reason::ClosedDesk,
                    _ if opens && self.viewer.shows_an_app(&self.view, desk) => Reason::OpenDesk,
                    _ => continue,
                };
                let at = written.and_then(|w| place_in(w.desks.as_ref()?, &catalogue.desks, desk));
                let (desk, group) = (desk.clone(), group.cloned());
                self.add(reason(Path::Desk { desk, group }), at);
            }
            for app in rights.hide_apps.iter() {
                let may_show_it = |desk: &&Name| {
                    let found = catalogue.apps.get(app);
                    found.is_some_and(|app| app.desk.as_ref().is_none_or(|on| on == *desk))
                        && self.viewer.opens(desk, table)
                };
                if self.view.desks.iter().any(may_show_it) {
                    let at =
                        written.and_then(|w| place_in(w.hide_apps.as_ref()?, &catalogue.apps, app));
                    let (app, group) = (app.clone(), group.cloned());
                    self.add(Reason::HiddenApp { app, group }, at);
                }
            }
        }
        has_dashboard
    }
}

/// Finds where the manifests write something that a person has. What was set only in the console has
/// no place.
#[derive(Clone, Copy)]
struct Places<'a> {
    spec: Option<&'a TenantSpec>,
    catalogue: &'a Catalogue,
    ticket: &'a Ticket,
}

impl<'a> Places<'a> {
    fn user(self) -> Option<&'a Place> {
        self.spec?.users.place(&self.ticket.login)
    }

    fn holder(self, group: Option<&Name>) -> Option<&'a Place> {
        match group {
            Some(label) => self.spec?.groups.place(self.spec?.group_finder()(label)?.0),
            None => self.user(),
        }
    }

    fn rights(self, group: Option<&Name>) -> Option<&'a RightsSpec> {
        Some(match group {
            Some(label) => &self.spec?.group_finder()(label)?.1.rights,
            None => &self.spec?.users.get(&self.ticket.login)?.rights,
        })
    }

    fn grant(self, path: &Path) -> Option<&'a GrantSpec> {
        let Ticket { login, table, .. } = self.ticket;
        let is_it = |spec: &&GrantSpec| self.catalogue.tables.find(&spec.table) == Ok(table);
        let (datamart, group) = match path {
            Path::Grant { group } => {
                let grants = self.rights(group.as_ref())?.tables.as_ref()?;
                return grants.iter().find(is_it);
            }
            Path::Datamart { datamart, group } => (datamart, group.as_ref()),
            Path::Replaceable { datamart, group } => (datamart, Some(group)),
            Path::Admin | Path::Desk { .. } | Path::Unreadable { .. } => return None,
        };
        let datamart = like(&self.spec?.datamarts, datamart)?;
        let (groups, users) = (datamart.groups.as_ref(), datamart.users.as_ref());
        let grants = match group {
            Some(group) => &groups?.iter().find(|(name, _)| name.is_like(group))?.1,
            None => &users?.iter().find(|(user, _)| **user == *login)?.1,
        };
        grants.iter().map(|held| &held.grant).find(is_it)
    }

    fn filter(self, spec: &'a GrantSpec, filter: &Filter) -> Option<&'a Place> {
        let table = self.catalogue.tables.get(&self.ticket.table)?;
        let as_sent = |test| {
            let kind = table.kind_of(&filter.column);
            let test = kind.respelled(test, |kind, value| kind.read(value)).ok()?;
            let column = filter.column.clone();
            Some(table.canonical(&vec![Filter { column, test }].into()))
        };
        let (column, _) = spec.filters.iter().find(|(column, test)| {
            table.columns.find(column) == Ok(&filter.column)
                && (*test == filter.test || as_sent(test) == as_sent(&filter.test))
        })?;
        Some(&column.at)
    }

    fn hidden_column(self, spec: &'a GrantSpec, column: &Name) -> Option<&'a Place> {
        let table = self.catalogue.tables.get(&self.ticket.table)?;
        place_in(&spec.hide_columns, &table.columns, column)
    }
}

fn place_in<'p, T>(list: &'p [Located<Name>], index: &Index<T>, label: &Name) -> Option<&'p Place> {
    let written = list.iter().find(|name| index.find(name) == Ok(label))?;
    Some(&written.at)
}
