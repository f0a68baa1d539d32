//! The access report: what each person gains and loses, and why.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::civil::Date;
use smallvec::SmallVec;

use super::diff::{Pair, Touched, changes_access, pairs};
use super::input::Job;
use super::resolve::Resolved;
use super::{AccessChange, Cause, Person};
use crate::access::{Comparison, Difference, Peers, Powers, Side, Verdict, View, Viewer};
use crate::model::{Catalogue, Datamart, Holder, Login, Name, Place, User};

#[derive(Default)]
pub(super) struct AccessReport<'a> {
    pub lines: Vec<AccessChange>,
    /// Those who may gain some data today.
    pub gainers: Vec<&'a Login>,
    /// At most one for each person.
    pub unfiltered: Vec<Unfilter<'a>>,
    /// Whether someone arrives with no limit. Whether that is a risk depends on the other people,
    /// so the answer can be different when an apply has stopped half-way.
    pub has_unlimited: bool,
    /// Those who stay in the tenant and are left with nothing to see, staff aside.
    pub emptied: usize,
}

pub(super) struct Unfilter<'a> {
    pub login: &'a Login,
    pub how: How<'a>,
    /// `None` is today.
    pub from: Option<Date>,
}

pub(super) enum How<'a> {
    LosesFilter(Vec<&'a Name>),
    ArrivesUnlimited,
    /// These tables are new to them, and their filters on them expire.
    ArrivesWithExpiry(Vec<&'a Name>),
    /// The groups that they leave, whose grants are unknown.
    LeavesUnreadable(Vec<&'a Name>),
}

impl How<'_> {
    fn is_arrival(&self) -> bool {
        matches!(self, Self::ArrivesUnlimited | Self::ArrivesWithExpiry(_))
    }
}

/// The changes that reach people through something other than their own entry.
struct Sources<'a> {
    groups: HashSet<&'a Name>,
    /// The datamarts in which a holder's grants or ownership change.
    datamarts: HashMap<Holder, Vec<&'a Name>>,
}

impl<'a> Sources<'a> {
    fn new(touched: &Touched<'a>) -> Self {
        let empowered = touched.groups.iter().filter(|pair| {
            pair.old
                .zip(pair.new)
                .is_some_and(|(old, new)| old.functions != new.functions)
        });
        let groups = touched.regranted_groups().chain(empowered);
        let mut datamarts = HashMap::<_, Vec<_>>::default();
        for Pair { key, .. } in &touched.grants {
            datamarts
                .entry(key.holder.clone())
                .or_default()
                .push(key.datamart);
        }
        let changes_owning = |pair: &&Pair<_, Datamart>| {
            pair.old.map(|d| (&d.owners, &d.tables)) != pair.new.map(|d| (&d.owners, &d.tables))
        };
        for Pair { key, old, new } in touched.datamarts.iter().filter(changes_owning) {
            for owner in old.iter().chain(new).flat_map(|datamart| &datamart.owners) {
                datamarts
                    .entry(Holder::User(owner.clone()))
                    .or_default()
                    .push(*key);
            }
        }
        Self {
            groups: groups.map(|pair| pair.key).collect(),
            datamarts,
        }
    }

    fn datamarts(&self, login: &Login, user: &User) -> Vec<&'a Name> {
        if self.datamarts.is_empty() {
            return Vec::new();
        }
        let groups = user.groups.iter().cloned().map(Holder::Group);
        let holders = groups.chain([Holder::User(login.clone())]);
        let changed = holders.filter_map(|holder| self.datamarts.get(&holder));
        changed.flatten().copied().unique().collect()
    }
}

pub(super) fn build<'a>(
    job: Job<'a>,
    resolved: &'a Resolved<'a>,
    touched: &Touched<'a>,
    catalogue: &'a Catalogue,
) -> AccessReport<'a> {
    let sources = Sources::new(touched);
    if !touched.changes_access() && sources.groups.is_empty() && sources.datamarts.is_empty() {
        return AccessReport::default();
    }
    let mut reporter = Reporter {
        job,
        resolved,
        before: Side::new(&resolved.before),
        after: Side::new(&resolved.after),
        viewer: job.viewer(catalogue),
        lines: HashMap::default(),
        report: AccessReport::default(),
    };
    for pair in pairs(&resolved.before.users, &resolved.after.users) {
        let causes = causes(&pair, &sources, resolved);
        if !causes.is_empty() {
            reporter.person(&pair, causes);
        }
    }
    reporter.finish()
}

struct Reporter<'a> {
    job: Job<'a>,
    resolved: &'a Resolved<'a>,
    before: Side<'a>,
    after: Side<'a>,
    viewer: Viewer<'a>,
    lines: HashMap<(Comparison, Vec<Cause>, Option<Date>), Vec<Person>>,
    report: AccessReport<'a>,
}

impl<'a> Reporter<'a> {
    /// Compares one person today, and on the day after each of their grants expires.
    fn person(&mut self, pair: &Pair<'a, &'a Login, User>, causes: Vec<Cause>) {
        let (login, today) = (pair.key, self.job.rules.today);
        let sides = [(&self.before, pair.old), (&self.after, pair.new)];
        let [old_powers, new_powers] =
            sides.map(|(side, user)| user.map_or_default(|user| Powers::of(side, login, user)));
        // Someone who is removed loses everything today, and a later day has nothing to add.
        let [old_days, new_days] = sides.map(|(side, user)| {
            let user = user.filter(|_| pair.new.is_some());
            user.map_or_default(|user| side.later_days(login, user, today))
        });

        let [old, new] = self.views(pair, today);
        let powers = if new.is_admin() {
            Vec::new()
        } else {
            old_powers.differences(&new_powers)
        };
        let found = self.viewer.compare(&old, &new);
        if found
            .as_ref()
            .is_some_and(|found| found.verdict != Verdict::Narrower)
        {
            self.report.gainers.push(login);
        }
        let is_emptied = pair.new.is_some() && new.sees_nothing() && !old.sees_nothing();
        self.report.emptied += usize::from(is_emptied && !self.job.rules.protect.user(login));

        let mut days = SmallVec::<_, 1>::new();
        days.push((None, self.judge(found, [&old, &new], None)));
        for day in old_days.into_iter().merge(new_days).dedup() {
            let [then_old, then_new] = self.views(pair, day);
            let found = self.viewer.compare(&then_old, &then_new);
            days.push((
                Some(day),
                self.judge(found, [&then_old, &then_new], Some(&new)),
            ));
        }

        let (mut earlier, mut risks) = (Vec::new(), Vec::new());
        let has_later_days = days.len() > 1;
        for (
            from,
            Day {
                found,
                how,
                kept_desk,
            },
        ) in days
        {
            risks.extend(how.map(|how| Unfilter { login, how, from }));
            let found = Comparison::with_powers(found, &powers);
            let differences = found.as_ref().map_or(&[][..], |found| &found.differences);
            let is_news = differences
                .iter()
                .any(|difference| !earlier.contains(difference));
            if has_later_days {
                earlier = differences.to_vec();
            }
            if let Some(found) = found.filter(|_| is_news) {
                let causes = causes
                    .iter()
                    .cloned()
                    .chain(kept_desk.cloned().map(Cause::KeepsDesk));
                self.add_line(login, found, causes.collect(), from);
            }
        }
        // An arrival may yet be excused, so any other risk of theirs comes first.
        self.report
            .unfiltered
            .extend(risks.into_iter().min_by_key(|risk| risk.how.is_arrival()));
    }

    fn views(&mut self, pair: &Pair<'a, &'a Login, User>, day: Date) -> [View<'a>; 2] {
        [(&self.before, pair.old), (&self.after, pair.new)].map(|(side, user)| {
            user.map_or_default(|user| self.viewer.view_on(side, pair.key, user, day))
        })
    }

    /// Looks for a lost filter in what was `found` on one day. For a later day, `today` is the
    /// person's view right after the change.
    fn judge(
        &mut self,
        found: Option<Comparison>,
        [old, new]: [&View<'a>; 2],
        today: Option<&View<'a>>,
    ) -> Day<'a> {
        let Some(mut found) = found else {
            return Day::default();
        };
        let viewer = &mut self.viewer;
        let is_unlimited = viewer.arrives_unlimited(old, new);
        if is_unlimited {
            found.differences.insert(0, Difference::Unlimited);
        }
        let any = |names: Vec<&'a Name>| (!names.is_empty()).then_some(names);
        let lost = any(viewer.unfiltered(old, new));
        Day {
            found: Some(found),
            kept_desk: lost
                .as_ref()
                .and_then(|tables| viewer.kept_desk(old, new, tables)),
            how: (lost.map(How::LosesFilter))
                .or(is_unlimited.then_some(How::ArrivesUnlimited))
                .or_else(|| any(viewer.unreadable_left(old, new)).map(How::LeavesUnreadable))
                .or_else(|| {
                    any(viewer.arrive_with_expiry(today?, old, new)).map(How::ArrivesWithExpiry)
                }),
        }
    }

    fn add_line(
        &mut self,
        login: &Login,
        found: Comparison,
        causes: Vec<Cause>,
        from: Option<Date>,
    ) {
        let person = Person {
            login: login.clone(),
            at: place(self.job, self.resolved, login, &causes, &found).cloned(),
        };
        self.lines
            .entry((found, causes, from))
            .or_default()
            .push(person);
    }

    /// Arriving with no limit is a risk only where the other people show that one was to be expected.
    fn excuse_arrivals(&mut self) {
        let users = &self.resolved.after.users;
        let arrivals = || {
            self.report
                .unfiltered
                .iter()
                .filter(|risk| risk.how.is_arrival())
        };
        if arrivals().next().is_none() {
            return;
        }
        let groups = arrivals()
            .filter_map(|risk| users.get(risk.login))
            .flat_map(|user| &user.groups)
            .collect();
        let peers = Peers::new(
            &mut self.viewer,
            [&self.before, &self.after],
            self.job.rules.protect,
            &groups,
        );
        self.report.has_unlimited = true;
        self.report
            .unfiltered
            .retain(|Unfilter { login, how, .. }| {
                let expects = |user| peers.expect_a_limit(&self.after, login, user);
                !how.is_arrival() || users.get(*login).is_some_and(expects)
            });
    }

    fn finish(mut self) -> AccessReport<'a> {
        self.excuse_arrivals();
        let lines = self
            .lines
            .into_iter()
            .map(|((comparison, causes, from), people)| AccessChange {
                people,
                comparison,
                causes,
                from,
            });
        let mut report = AccessReport {
            lines: lines.collect(),
            ..self.report
        };
        report.lines.sort_by_cached_key(|line| {
            let first = line.people.first().map(|person| person.login.clone());
            (line.comparison.verdict, line.is_routine(), first, line.from)
        });
        report
    }
}

/// What the change does to one person on one day.
#[derive(Default)]
struct Day<'a> {
    found: Option<Comparison>,
    how: Option<How<'a>>,
    /// Why losing a filter shows them more rather than less.
    kept_desk: Option<&'a Name>,
}

/// Empty if nothing that reaches this person changes.
fn causes(pair: &Pair<&Login, User>, sources: &Sources, resolved: &Resolved) -> Vec<Cause> {
    let Some(new) = pair.new else {
        return vec![Cause::Removed];
    };
    let Some(old) = pair.old else {
        let joins = new.groups.iter().cloned().map(Cause::Joins);
        return [Cause::Added].into_iter().chain(joins).collect();
    };
    let mut causes = Vec::new();
    if changes_access(pair) {
        let leaves = |label: &Name| match resolved.after.groups.contains_key(label) {
            true => Cause::Leaves(label.clone()),
            false => Cause::GroupDeleted(label.clone()),
        };
        causes.extend(old.groups.difference(&new.groups).map(leaves));
        causes.extend(
            new.groups
                .difference(&old.groups)
                .cloned()
                .map(Cause::Joins),
        );
        causes.extend((old.rights != new.rights).then_some(Cause::OwnRights));
    }
    let changed = new
        .groups
        .iter()
        .filter(|label| sources.groups.contains(label));
    let changed = changed.filter(|label| old.groups.contains(*label));
    causes.extend(changed.cloned().map(Cause::GroupChanges));
    let datamarts = sources.datamarts(pair.key, new).into_iter();
    causes.extend(datamarts.cloned().map(Cause::DatamartChanges));
    causes
}

/// The line to read: the grant that changes if there is one, else its holder's entry.
fn place<'a>(
    job: Job<'a>,
    resolved: &'a Resolved,
    login: &Login,
    causes: &[Cause],
    comparison: &Comparison,
) -> Option<&'a Place> {
    let tenant = &job.declared.spec.at;
    let (holder, edited) = match causes.first()? {
        Cause::DatamartChanges(label) => return resolved.datamart_place(label).or(Some(tenant)),
        Cause::GroupChanges(label) | Cause::GroupDeleted(label) => {
            (Holder::Group(label.clone()), true)
        }
        cause => (Holder::User(login.clone()), *cause == Cause::OwnRights),
    };
    let table = comparison.differences.iter().find_map(Difference::table);
    let grant = table.filter(|_| edited).and_then(|table| {
        let grants = resolved.owned(&holder)?.tables.as_ref()?;
        grants.iter().find(|grant| grant.table.is_like(table))
    });
    let grant = grant.map(|grant| &grant.table.at);
    grant.or_else(|| resolved.place(&holder)).or(Some(tenant))
}
