//! The access report: what each person gains and loses, and why.

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, chain};
use jiff::civil::Date;

use super::diff::{Pair, Touched, changes_access, pairs};
use super::input::Job;
use super::resolve::Resolved;
use super::{AccessChange, Cause, Person};
use crate::access::{
    Comparison, Difference, LostLimit, Peers, Powers, Side, Verdict, View, Viewer,
};
use crate::model::{Catalogue, Holder, Login, Name, Place, User};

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
    pub how: LostLimit<'a>,
    /// `None` is today.
    pub from: Option<Date>,
}

/// The changes that reach people through something other than their own entry.
struct Sources<'a> {
    groups: HashSet<&'a Name>,
    /// The datamarts in which a holder's grants or ownership change.
    datamarts: std::collections::HashMap<Holder, Vec<&'a Name>>,
}

impl<'a> Sources<'a> {
    fn new(touched: &Touched<'a>) -> Self {
        let empowered = touched.groups.iter().filter(|pair| {
            pair.old
                .zip(pair.new)
                .is_some_and(|(old, new)| old.functions != new.functions)
        });
        let groups = touched.regranted_groups().chain(empowered);
        let grants = touched.grants.iter();
        let holders = grants.map(|Pair { key, .. }| (key.holder.clone(), key.datamart));
        let datamarts = touched.datamarts.iter();
        let owners = datamarts.flat_map(|&Pair { key, old, new }| {
            let sides = [old, new].map(|side| side.map(|d| (&d.owners, &d.tables)));
            let changed = sides.into_iter().filter(move |_| sides[0] != sides[1]);
            let owners = changed.flatten().flat_map(|(owners, _)| owners);
            owners.map(move |owner| (Holder::User(owner.clone()), key))
        });
        Self {
            groups: groups.map(|pair| pair.key).collect(),
            datamarts: holders.chain(owners).into_group_map(),
        }
    }

    fn datamarts(&self, login: &Login, user: &User) -> Vec<&'a Name> {
        if self.datamarts.is_empty() {
            return Vec::new();
        }
        let holders = user.holders(login);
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
    let coming = job.coming_tables(catalogue);
    let is_still = sources.groups.is_empty() && sources.datamarts.is_empty() && coming.is_empty();
    let moves_until = |login| !job.until(login).iter().all_equal();
    let any_moves = || job.base_spec().is_some() && resolved.after.users.keys().any(moves_until);
    if is_still && !any_moves() && !touched.changes_access() {
        return AccessReport::default();
    }
    let mut reporter = Reporter {
        job,
        resolved,
        before: Side::new(&resolved.before),
        after: Side::new(&resolved.after),
        viewer: job.viewer(catalogue),
        coming,
        lines: HashMap::default(),
        report: AccessReport::default(),
    };
    for pair in pairs(&resolved.before.users, &resolved.after.users) {
        let mut causes = causes(&pair, &sources, resolved);
        if causes.is_empty() && !reporter.coming.is_empty() {
            causes.push(Cause::NewTable);
        }
        let [_, until] = job.until(pair.key);
        let is_dated_arrival = pair.old.is_none() && until.is_some();
        if is_dated_arrival || (pair.old.and(pair.new).is_some() && moves_until(pair.key)) {
            causes.push(Cause::Until(until));
        }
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
    coming: Vec<&'a Name>,
    lines: HashMap<(Comparison, Vec<Cause>, Option<Date>), Vec<Person>>,
    report: AccessReport<'a>,
}

impl<'a> Reporter<'a> {
    /// Compares one person today, and on the day after each of their grants expires or their
    /// access ends.
    fn person(&mut self, pair: &Pair<'a, &'a Login, User>, causes: Vec<Cause>) {
        let (login, today) = (pair.key, self.job.rules.today);
        let sides = [(&self.before, pair.old), (&self.after, pair.new)];
        let [old_powers, new_powers] =
            sides.map(|(side, user)| user.map_or_default(|user| Powers::of(side, login, user)));
        let untils = self.job.until(login);
        // Someone who is removed loses everything today, and a later day has nothing to add.
        let [old_days, new_days] = sides.map(|(side, user)| {
            let user = user.filter(|_| pair.new.is_some());
            user.map_or_default(|user| side.later_days(login, user, today))
        });

        let now = self.views(pair, today);
        let [old, new] = &now;
        let no_powers = Powers::default();
        let is_emptied = pair.new.is_some() && new.sees_nothing() && !old.sees_nothing();
        self.report.emptied += usize::from(is_emptied && !self.job.rules.protect.user(login));

        let (mut earlier, mut risks) = (Vec::new(), Vec::new());
        let ends = untils.iter().flatten().filter(|_| pair.new.is_some());
        let ends = ends.filter_map(|last| last.tomorrow().ok());
        let days = chain!(old_days, new_days, ends)
            .sorted()
            .dedup()
            .collect_vec();
        for from in chain([None], days.iter().copied().map(Some)) {
            let [had_left, has_left] = untils.map(|last| last.is_some() && last < from);
            let stayer = Pair {
                key: login,
                old: pair.old.filter(|_| !had_left),
                new: pair.new.filter(|_| !has_left),
            };
            let powers = match new.is_admin() {
                true => Vec::new(),
                false => (if had_left { &no_powers } else { &old_powers })
                    .differences(if has_left { &no_powers } else { &new_powers }),
            };
            let later = from.map(|day| self.views(&stayer, day));
            let [before, after] = later.as_ref().unwrap_or(&now);
            let mut found = self.viewer.compare(before, after);
            let mut kept_desk = None;
            if let Some(found) = &found {
                if from.is_none() && found.verdict != Verdict::Narrower {
                    self.report.gainers.push(login);
                }
                // More time with the limits that they had on their last day is no risk.
                let last_day = untils[0].filter(|_| had_left);
                let at_end = last_day.map(|day| self.views(pair, day));
                let before = at_end.as_ref().map_or(before, |[before, _]| before);
                let how = self.viewer.lost_limit(new, before, after);
                if let Some(LostLimit::Filter(tables)) = &how {
                    kept_desk = self.viewer.kept_desk(before, after, tables);
                }
                risks.extend(how.map(|how| Unfilter { login, how, from }));
            }
            // The order of writes and the risks must count on a new table being open already. To the
            // reader it is a gain, even with a filter.
            if !self.coming.is_empty() && pair.old.is_some() {
                found = self.viewer.compare(&before.without(&self.coming), after);
            }
            if let Some(found) = &mut found
                && self.viewer.arrives_unlimited(before, after)
            {
                found.differences.insert(0, Difference::Unlimited);
            }
            let Some(found) = Comparison::with_powers(found, &powers) else {
                earlier.clear();
                continue;
            };
            let is_news = found.differences.iter().any(|each| !earlier.contains(each));
            if !days.is_empty() {
                earlier.clone_from(&found.differences);
            }
            if is_news {
                let kept_desk = kept_desk.cloned().map(Cause::KeepsDesk);
                let causes = causes.iter().cloned().chain(kept_desk).collect_vec();
                let at = place(self.job, self.resolved, login, &causes, &found).cloned();
                let (login, line) = (login.clone(), (found, causes, from));
                let people = self.lines.entry(line).or_default();
                people.push(Person { login, at });
            }
        }
        // An arrival may yet be excused, so any other risk of theirs comes first.
        let risk = risks.into_iter().min_by_key(|risk| risk.how.is_arrival());
        self.report.unfiltered.extend(risk);
    }

    fn views(&mut self, pair: &Pair<'a, &'a Login, User>, day: Date) -> [View<'a>; 2] {
        [(&self.before, pair.old), (&self.after, pair.new)].map(|(side, user)| {
            user.map_or_default(|user| self.viewer.view_on(side, pair.key, user, day))
        })
    }

    /// Arriving with no limit is a risk only where the other people show that one was to be expected.
    fn excuse_arrivals(&mut self) {
        let (users, risks) = (&self.resolved.after.users, &mut self.report.unfiltered);
        let mut arrivals = risks.iter().filter(|risk| risk.how.is_arrival()).peekable();
        if arrivals.peek().is_none() {
            return;
        }
        self.report.has_unlimited = true;
        let people = arrivals.filter_map(|risk| users.get(risk.login));
        let groups = people.flat_map(|user| &user.groups).collect();
        let sides = [&self.before, &self.after];
        let peers = Peers::new(&mut self.viewer, sides, self.job.rules.protect, &groups);
        risks.retain(|Unfilter { login, how, .. }| {
            let expects = |user| peers.expect_a_limit(&self.after, login, user);
            !how.is_arrival() || users.get(*login).is_some_and(expects)
        });
    }

    fn finish(mut self) -> AccessReport<'a> {
        self.excuse_arrivals();
        let mut report = self.report;
        for ((comparison, causes, from), people) in self.lines {
            report.lines.push(AccessChange {
                people,
                comparison,
                causes,
                from,
                held: false,
            });
        }
        report.lines.sort_by_cached_key(|line| {
            let first = line.people.first().map(|person| person.login.clone());
            (line.comparison.verdict, line.is_routine(), first, line.from)
        });
        report
    }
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
        let joined = new.groups.difference(&old.groups);
        causes.extend(old.groups.difference(&new.groups).map(leaves));
        causes.extend(joined.cloned().map(Cause::Joins));
        causes.extend((old.rights != new.rights).then_some(Cause::OwnRights));
    }
    let kept = new.groups.intersection(&old.groups);
    let changed = kept.filter(|label| sources.groups.contains(label));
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
        Cause::NewTable => return Some(tenant),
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
