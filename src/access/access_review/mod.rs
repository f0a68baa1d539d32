//! The periodic review that a customer's manager signs: every person of one tenant, what deserves a
//! look, and what became of earlier decisions. The review of a pull request is `plan::review`.

mod findings;
mod progress;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::Date;

use self::findings::Finder;
pub use self::findings::{Expiry, Finding, FindingKind, Gain, NOTICE_DAYS};
pub use self::progress::{Outcome, PastDecision, Progress, Summary};
use super::{PersonAccess, Question, Rows, Side, Truth, Viewer, audit_live};
use crate::model::{
    Catalogue, ColumnTitles, Desired, GrantForm, GroupKind, Holder, LiveTenant, Login, Name,
    TenantContents, TenantId, TenantKey, TenantSpec, Test, User, day_of, is_dangling,
};

/// What is the same for every tenant of one run.
#[derive(Clone, Copy)]
pub struct Criteria {
    pub now: Timestamp,
    pub idle_days: u16,
    /// `--since`.
    pub since: Option<Timestamp>,
}

impl Criteria {
    pub fn today(self) -> Date {
        day_of(self.now)
    }

    /// By the calendar, as a reader counts them from the date on the page.
    pub fn days_since(self, time: Timestamp) -> i64 {
        (self.today().duration_since(day_of(time)).as_hours() / 24).max(0)
    }
}

/// All that is known of one tenant.
pub struct Sources<'a> {
    pub key: &'a TenantKey,
    pub live: &'a LiveTenant,
    pub contents: &'a TenantContents,
    pub column_titles: &'a ColumnTitles,
    /// The tenant at [`Criteria::since`], if the history goes back that far.
    pub earlier: Option<&'a TenantContents>,
    pub desired: &'a Desired,
}

/// It holds nothing of the vendor's staff but their number, so no page can show more.
pub struct AccessReview<'a> {
    pub key: &'a TenantKey,
    pub id: TenantId,
    pub name: &'a Name,
    pub active: bool,
    pub catalogue: &'a Catalogue,
    pub column_titles: &'a ColumnTitles,
    pub criteria: Criteria,
    /// Whether [`Criteria::since`] was given and the history does not go back that far.
    pub lacks_history: bool,
    /// Whether the manifests say which tables some desk of this tenant opens.
    pub knows_desk_tables: bool,
    /// The API shows grants as SQL text, which never tells export, hidden columns or expiry.
    pub shows_only_filters: bool,
    pub staff: usize,
    pub people: Vec<ReviewedPerson>,
    pub groups: Vec<GroupAccess>,
    pub decisions: Vec<PastDecision>,
}

pub struct ReviewedPerson {
    pub access: PersonAccess,
    pub doubts: Vec<Doubt>,
    /// The datamarts whose grants they manage.
    pub owns: Vec<Name>,
    pub findings: Vec<Finding>,
}

/// Why what is listed for someone may not be what they see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    HiddenGrants,
    FromReceipt,
    /// The vendor's two accounts of datamart grants disagree.
    Disputed,
    UnreadableFilter,
}

/// What someone would see who was in this group and had nothing else.
pub struct GroupAccess {
    pub label: Name,
    pub members: usize,
    pub is_known: bool,
    pub from_receipt: bool,
    /// One for each table of the catalogue, in its order.
    pub tables: Vec<GroupTable>,
}

pub struct GroupTable {
    pub rows: Rows,
    pub hidden: Vec<Name>,
    pub export: bool,
    /// How many of the group's members are filtered on it, by this group or otherwise.
    pub filtered_members: usize,
}

impl<'a> AccessReview<'a> {
    pub fn new(sources: &Sources<'a>, criteria: Criteria) -> Self {
        let Sources {
            contents, desired, ..
        } = *sources;
        let side = Side::new(&contents.state);
        let staff = sources.staff();
        let mut everyone = audit_live(contents, sources.viewer(criteria), &Question::default());
        everyone.retain(|person| !staff.contains(&person.login));
        let mut finder = Finder::new(sources, &side, &everyone, criteria);
        let people = everyone.into_iter().map(|access| ReviewedPerson {
            doubts: doubts(&access),
            owns: (side.owned_by(&access.login).map(|(name, _)| name.clone())).collect(),
            findings: finder.findings(&access),
            access,
        });
        let people = people.collect_vec();
        let formats = &contents.grant_formats;
        let mut listed_desks = desired.desk_tables.iter();
        Self {
            key: sources.key,
            id: sources.live.id,
            name: &sources.live.name,
            active: sources.live.active,
            catalogue: &contents.catalogue,
            column_titles: sources.column_titles,
            criteria,
            lacks_history: criteria.since.is_some() && sources.earlier.is_none(),
            knows_desk_tables: listed_desks.any(|(desk, _)| contents.catalogue.desks.has(desk)),
            shows_only_filters: [formats.groups, formats.users].contains(&Some(GrantForm::Text)),
            staff: staff.len(),
            groups: sources.groups(&people, &staff, criteria),
            decisions: progress::past_decisions(sources, &staff),
            people,
        }
    }
}

impl<'a> Sources<'a> {
    fn viewer(&self, criteria: Criteria) -> Viewer<'a> {
        Viewer::new(&self.contents.catalogue, criteria.today())
            .with_desk_tables(&self.desired.desk_tables)
    }

    fn spec(&self) -> Option<&'a TenantSpec> {
        Some(&self.desired.tenants.get(self.key)?.spec)
    }

    /// Protected users, and the members of the provider's own groups whom no manifest declares.
    fn staff(&self) -> HashSet<&'a Login> {
        let TenantContents { state, twins, .. } = self.contents;
        let is_staff = |(label, user): &(&Login, &User)| {
            let login = twins.logins.get(*label).unwrap_or(label);
            let mut groups = user.groups.iter().filter_map(|g| state.groups.get(g));
            let is_declared = |spec: &TenantSpec| spec.users.get(login).is_some();
            self.desired.protect.is_staff(login)
                || (groups.any(|group| group.kind == GroupKind::Provider)
                    && !self.spec().is_some_and(is_declared))
        };
        let staff = state.users.iter().filter(is_staff);
        staff.map(|(login, _)| login).collect()
    }

    /// The customer's groups: not those that hold only staff, nor protected ones that are empty.
    fn groups(
        &self,
        people: &[ReviewedPerson],
        staff: &HashSet<&Login>,
        criteria: Criteria,
    ) -> Vec<GroupAccess> {
        let (state, catalogue) = (&self.contents.state, &self.contents.catalogue);
        let mut members = HashMap::<_, usize>::default();
        let mut filtered = HashMap::<_, usize>::default();
        for ReviewedPerson { access, .. } in people {
            for group in &access.groups {
                *members.entry(group).or_default() += 1;
                for seen in access.tables.iter().filter(|seen| seen.rows != Rows::All) {
                    *filtered.entry((group, &seen.table)).or_default() += 1;
                }
            }
        }
        let staff = staff.iter().filter_map(|login| state.users.get(*login));
        let of_staff: HashSet<_> = staff.flat_map(|user| &user.groups).collect();
        let shown = state.groups.iter().filter(|(label, group)| {
            let is_vendors = of_staff.contains(label) || self.desired.protect.group(&group.name);
            members.contains_key(label) || (group.kind == GroupKind::Ordinary && !is_vendors)
        });
        let lone_member = |label: &Name| User {
            groups: [label.clone()].into(),
            ..User::default()
        };
        let shown = shown.map(|(label, _)| (label, lone_member(label)));
        let shown = shown.collect_vec();
        let (side, mut viewer) = (Side::new(state), self.viewer(criteria));
        let nobody = Login::new("");
        let groups = shown.iter().map(|(label, member)| {
            let view = viewer.view(&side, &nobody, member);
            let tables = catalogue.tables.labels().map(|table| {
                let seen = viewer.at_most(&view, table);
                let shown = seen.as_ref().filter(|seen| seen.any_row != Truth::No);
                let hidden = shown.iter().flat_map(|seen| &seen.hidden);
                GroupTable {
                    rows: Rows::of(seen.as_ref()),
                    hidden: hidden.copied().cloned().collect(),
                    export: shown.is_some_and(|seen| seen.export),
                    filtered_members: filtered.get(&(*label, table)).copied().unwrap_or(0),
                }
            });
            let holder = Holder::Group((*label).clone());
            GroupAccess {
                label: (*label).clone(),
                members: members.get(label).copied().unwrap_or(0),
                is_known: view.is_admin() || view.is_certain(),
                from_receipt: !view.is_admin() && self.contents.from_receipt.contains_key(&holder),
                tables: tables.collect(),
            }
        });
        groups.collect()
    }
}

fn doubts(person: &PersonAccess) -> Vec<Doubt> {
    let mut filters = person.tables.iter().flat_map(|table| match &table.rows {
        Rows::Where(filters) => filters.as_slice(),
        Rows::NoAccess | Rows::None | Rows::All => &[],
    });
    let is_unreadable = filters.any(|f| matches!(f.test, Test::Other(_)) || is_dangling(&f.column));
    let all = [
        (!person.is_known, Doubt::HiddenGrants),
        (person.from_receipt, Doubt::FromReceipt),
        (person.is_disputed, Doubt::Disputed),
        (is_unreadable, Doubt::UnreadableFilter),
    ];
    let held = all.into_iter().filter(|(holds, _)| *holds);
    held.map(|(_, doubt)| doubt).collect()
}
