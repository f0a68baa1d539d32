//! What a review promises, over random edits of every key: a ✅ hides no gain, and nobody stops
//! being limited without a hold.

use std::collections::{BTreeMap, BTreeSet};

use horus_sync::model::{Desired, State};
use horus_sync::plan::{Plan, Status, offline};
use horus_sync::render::{self, Context, Verb};
use itertools::Itertools;
use jiff::civil::Date;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::TestCaseResult;
use serde_json::Value;

use super::cases::{Counter, check};
use super::every_key::{any_edit, customer, write_sheets};
use super::manifest::{Manifest, TENANT};
use super::simulate::{Bench, after, holdings, read_back};
use super::strategies::{Density, Operators, joined, left_to_the_console, tenant, up_to};
use crate::support::judge::{Gain, Holdings, Judge, Outlook, Sight};
use crate::support::{World, today};

#[derive(Clone, Debug)]
struct PullRequest {
    /// Applied before `base`, which leaves some of it to the console and so does not show it.
    earlier: Option<Manifest>,
    base: Manifest,
    head: Manifest,
    has_catalogue: bool,
}

fn pull_request() -> impl Strategy<Value = PullRequest> {
    let people = option::weighted(0.8, tenant(Operators::All, Density::Usual));
    let people = people.prop_map(Option::unwrap_or_default).boxed();
    let start = joined([people, up_to(5, any_edit())]);
    let let_go = option::weighted(0.25, left_to_the_console(Density::Usual));
    let edits = prop_oneof![2 => vec(any_edit(), 1), 1 => vec(any_edit(), 1..=4)];
    (edits, let_go, start, any::<bool>()).prop_map(|(edits, let_go, start, has_catalogue)| {
        let start = [customer(), start].concat();
        let base = || start.iter().chain(let_go.iter().flatten());
        PullRequest {
            earlier: let_go.is_some().then(|| Manifest::of(&start)),
            base: Manifest::of(base()),
            head: Manifest::of(base().chain(&edits)),
            has_catalogue,
        }
    })
}

/// What `diff` or `plan` said, as Markdown and as JSON.
struct Report {
    verb: Verb,
    comment: String,
    json: Value,
}

impl Report {
    fn of(verb: Verb, plan: &Plan) -> Self {
        let today = today();
        Self {
            verb,
            comment: render::markdown::plan(plan, Context { verb, today }),
            json: serde_json::to_value(render::json::report(plan)).unwrap(),
        }
    }

    fn is_green(&self) -> bool {
        self.comment.starts_with("## ✅")
    }

    fn is_failed(&self) -> bool {
        let tenant = &self.json["tenants"][0];
        tenant.is_null() || tenant["status"] == "failed"
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &Value> {
        self.json["tenants"][0][name]
            .as_array()
            .into_iter()
            .flatten()
    }

    fn shows_a_gain_of(&self, login: &str) -> bool {
        let mut lines = self.list("access");
        lines.any(|line| line["user"] == login && line["verdict"] != "narrower")
    }

    /// Whether the risk holds the tenant, or an entry of `allow` accepts it.
    fn asks_consent(&self, token: &str, head: &Manifest) -> bool {
        let is_held = self.json["tenants"][0]["status"] == "held";
        let mut risks = self.list("risks").filter(|risk| risk["token"] == token);
        risks.any(|risk| match risk["allowed"] == true {
            true => head.0.get("allow").is_some(),
            false => is_held,
        })
    }
}

/// Everyone in a tenant, by login. An inactive tenant has nobody.
type People = BTreeMap<String, Holdings>;

#[derive(Default)]
struct Totals {
    reviews: Counter,
    green: Counter,
    with_a_gain: Counter,
    with_a_lost_limit: Counter,
}

impl PullRequest {
    /// Whether the two revisions alone say all that is live, before and after.
    fn says_everything(&self) -> bool {
        self.earlier.is_none() && !self.base.text().contains("\"ignore\"")
    }

    fn judge(
        &self,
        judge: &Judge,
        [before, after]: [&People; 2],
        reports: &[Report],
        totals: &Totals,
    ) -> TestCaseResult {
        let weaker = self.weaker_guard_or_other_source();
        totals.reviews.add(1usize);
        for report in reports {
            let (verb, comment) = (report.verb, &report.comment);
            // HorusBI keeps no `until`, so a plan with no base cannot see one move.
            let is_diff = verb == Verb::Diff;
            let earlier = if is_diff { &self.base } else { &self.head };
            let [gains, lost_limits] = self.effects(judge, [before, after], earlier);
            totals.with_a_gain.add(is_diff && !gains.is_empty());
            totals
                .with_a_lost_limit
                .add(is_diff && !lost_limits.is_empty());
            totals.green.add(verb == Verb::Diff && report.is_green());
            if report.is_green() {
                prop_assert!(gains.is_empty(), "{verb:?} hides {gains:?}:\n{comment}");
                let is_hidden = verb == Verb::Diff && weaker.is_some();
                prop_assert!(!is_hidden, "{verb:?} hides {weaker:?}:\n{comment}");
            }
            let knows_everyone = verb == Verb::Plan || self.says_everything();
            let was_active = self.base.tenant()["active"] != false;
            if report.is_failed() || !knows_everyone || !was_active {
                continue;
            }
            for (login, gain) in &gains {
                let is_shown = report.shows_a_gain_of(login);
                prop_assert!(is_shown, "{verb:?} omits {login}, {gain}:\n{comment}");
            }
            for (login, loss) in &lost_limits {
                let is_held =
                    report.asks_consent(&format!("unfilter:{TENANT}:{login}"), &self.head);
                prop_assert!(
                    is_held,
                    "{verb:?} does not hold {login}, {loss}:\n{comment}"
                );
            }
        }
        Ok(())
    }

    /// By login, something that they gain, and how they stop being limited. Each is looked for
    /// under both readings, today and on the day after each expiry. `earlier` has the last days
    /// that people had before.
    fn effects(
        &self,
        judge: &Judge,
        [before, after]: [&People; 2],
        earlier: &Manifest,
    ) -> [BTreeMap<String, String>; 2] {
        let desk_tables = self.head.desk_tables();
        let is_limited = |sight: Sight| {
            sight
                .tables
                .values()
                .any(|t| t.is_limited && !t.rows.is_empty())
        };
        let was_limited = |holdings: &Holdings| {
            let outlooks = Outlook::both_readings(today(), &desk_tables);
            outlooks
                .iter()
                .all(|o| is_limited(judge.sight(holdings, o)))
        };
        let someone_was_limited = before.values().any(was_limited);
        let (mut gains, mut lost_limits) = (BTreeMap::new(), BTreeMap::new());
        let outside = Holdings::default();
        for (login, new) in after {
            let old = before.get(login).unwrap_or(&outside);
            // A desk of their own, or of a group that is no group of directors, calls for a filter.
            let mut groups = new.groups.iter().zip(&new.rights[1..]);
            let needs_a_filter = !new.rights[0].desks.is_empty()
                || groups.any(|(group, rights)| {
                    let former = group.trim_end_matches(" novo");
                    let is_member =
                        |old: &&Holdings| old.groups.iter().any(|g| g.starts_with(former));
                    let members = before.values().filter(is_member).collect_vec();
                    !rights.desks.is_empty()
                        && (members.is_empty() || members.into_iter().any(was_limited))
                });
            let [old_end, new_end] = [earlier, &self.head].map(|manifest| {
                let until = manifest.tenant()["users"][login]["until"].as_str();
                until.map_or(Date::MAX, |day| day.parse().unwrap())
            });
            let days = old.days().chain(new.days()).chain(old_end.tomorrow());
            let days: BTreeSet<_> = days.filter(|day| *day <= new_end).collect();
            for outlook in days
                .iter()
                .flat_map(|day| Outlook::both_readings(*day, &desk_tables))
            {
                let when = format!("{:?} on {}", outlook.reading, outlook.day);
                if outlook.day > old_end {
                    let [nothing, new] = [&outside, new].map(|held| judge.sight(held, &outlook));
                    let gain = new.gains_over(&nothing).into_iter().next();
                    gains.extend(gain.map(|gain| (login.clone(), format!("{gain:?}, {when}"))));
                    continue;
                }
                let [old, new] = [old, new].map(|holdings| judge.sight(holdings, &outlook));
                for gain in new.gains_over(&old) {
                    gains
                        .entry(login.clone())
                        .or_insert_with(|| format!("{gain:?}, {when}"));
                    let Gain::Rows(table) = gain else { continue };
                    let is_unlimited = match old.tables.get(table) {
                        Some(old) => old.is_limited && !new.tables[table].is_limited,
                        None => {
                            let is_limited_nowhere = new.tables.values().all(|t| !t.is_limited);
                            let is_newcomer = old.tables.is_empty() && needs_a_filter;
                            is_newcomer && is_limited_nowhere && someone_was_limited
                        }
                    };
                    if is_unlimited {
                        lost_limits.insert(login.clone(), format!("{table}, {when}"));
                    }
                }
            }
        }
        [gains, lost_limits]
    }

    /// The plainest cases of the rest of the promise, read from the two files.
    fn weaker_guard_or_other_source(&self) -> Option<String> {
        let [old, new] = [&self.base, &self.head].map(Manifest::tenant);
        let is_live = |tenant: &Value| tenant["active"] != false && tenant["deleted"] != true;
        if !is_live(old) || !is_live(new) {
            return None;
        }
        let grows = |old: &Value, new: &Value| {
            let mut items = new.as_array().into_iter().flatten();
            items.any(|item| !old.as_array().is_some_and(|old| old.contains(item)))
        };
        let lists = [&self.base, &self.head].map(|manifest| &manifest.0["settings"]["offboard"]);
        let offboarded = lists.iter().filter_map(|list| list.as_array()).flatten();
        let offboarded = offboarded.filter_map(Value::as_str).collect_vec();
        let holders = ["groups", "users"].into_iter().flat_map(|kind| {
            let entries = new[kind].as_object().unwrap().iter();
            let entries = entries.filter(|(name, _)| !offboarded.contains(&name.as_str()));
            entries.map(move |(name, entry)| (&old[kind][name], entry))
        });
        let mut holders = holders.filter(|(old, new)| {
            let yesterday = today().yesterday().unwrap().to_string();
            let is_gone = |entry: &Value| entry["deleted"] == true || entry["until"] == yesterday;
            !old.is_null() && !is_gone(old) && !is_gone(new)
        });
        let sources = [old, new].map(|tenant| &tenant["credentials"]["ERP"]);
        let is_filled = sources
            .iter()
            .all(|s| s["hostname"].is_string() && s["deleted"] != true);
        let moves = |field| is_filled && sources[0][field] != sources[1][field];
        let [base, head] = [&self.base.0, &self.head.0];
        let found = [
            (
                "ignore",
                holders.any(|(old, new)| grows(&old["ignore"], &new["ignore"])),
            ),
            ("keep", grows(&old["keep"], &new["keep"])),
            ("admins", grows(&old["admins"], &new["admins"])),
            ("offboard", grows(lists[1], lists[0])),
            ("id", old["id"] != new["id"]),
            (
                "policies",
                !base["policies"].is_null() && head["policies"].is_null(),
            ),
            (
                "waive",
                base["policies"][0]["waive"].is_null()
                    && !head["policies"][0]["waive"].is_null()
                    && !base["policies"].is_null(),
            ),
            ("allow", base["allow"].is_null() && !head["allow"].is_null()),
            (
                "source",
                ["hostname", "port", "database"].into_iter().any(moves),
            ),
        ];
        let mut found = found.into_iter().filter(|(_, is_found)| *is_found);
        found.next().map(|(name, _)| name.to_owned())
    }
}

fn everyone(state: &State, is_active: bool) -> People {
    let logins = state.users.keys().filter(|_| is_active);
    let people = logins.map(|login| (login.to_string(), holdings(state, login)));
    people.collect()
}

/// The tenant once `desired` is applied with every risk accepted, unless it has an error.
fn applied(bench: &Bench, state: &State, desired: &Desired) -> Option<State> {
    let plan = bench.try_plan(state, true, desired);
    let tenant = plan.tenants.first().filter(|_| desired.fatal.is_empty())?;
    let writes = tenant.steps.waves.iter().flatten();
    (tenant.status() != Status::Failed).then(|| read_back(&after(state, writes)))
}

#[test]
fn a_green_comment_hides_no_gain_and_a_lost_limit_is_held() {
    let (bench, totals) = (Bench::new(), Totals::default());
    let cases = check(300, pull_request(), |request| {
        if request.base == request.head || request.base.tenant()["deleted"] == true {
            return Ok(());
        }
        bench.keep_catalogue(request.has_catalogue);
        let mut live = State::default();
        if let Some(earlier) = &request.earlier {
            live = applied(&bench, &live, &bench.load(earlier)).unwrap_or(live);
        }
        let base = bench.load(&request.base);
        let Some(live) = applied(&bench, &live, &base) else {
            return Ok(());
        };
        let head = bench.load(&request.head);
        let was_active = request.base.tenant()["active"] != false;
        let is_active = request.head.tenant()["active"]
            .as_bool()
            .unwrap_or(was_active)
            && request.head.tenant()["deleted"] != true;

        let keys = base.tenants.keys().collect_vec();
        let consents = head
            .allow
            .iter()
            .map(|entry| entry.value.clone())
            .collect_vec();
        let diff = offline::diff(&base, &head, &keys, &consents, today());
        let plan = bench.try_plan(&live, was_active, &head);
        let reports = [Report::of(Verb::Diff, &diff), Report::of(Verb::Plan, &plan)];
        let before = everyone(&live, was_active);
        let after = applied(&bench, &live, &head).map(|state| everyone(&state, is_active));
        let after = after.as_ref().unwrap_or(&before);
        request.judge(&bench.judge, [&before, after], &reports, &totals)
    });
    let Totals {
        reviews,
        green,
        with_a_gain,
        with_a_lost_limit,
    } = &totals;
    println!(
        "{reviews} reviews: {green} green, {with_a_gain} with a gain, \
         {with_a_lost_limit} with a lost limit"
    );
    let enough = [
        (reviews, 2),
        (green, 50),
        (with_a_gain, 10),
        (with_a_lost_limit, 100),
    ];
    assert!(
        enough
            .iter()
            .all(|(count, one_in)| count.get() * one_in >= cases)
    );
}

/// The same promise through the binary, with the sandbox as the truth.
#[test]
fn the_binary_keeps_the_same_promise_over_http() {
    let totals = Totals::default();
    check(6, pull_request(), |request| {
        let mut world = World::new();
        world.set_env("HORUS_SECRET_ERP", "the-erp-password");
        world.set_env("HORUS_SECRET_OTHER", "another-secret");
        let write = |folder: &str, manifest: &Manifest| {
            world.write(&format!("{folder}/horus.yaml"), manifest.text());
            write_sheets(&world, folder);
        };
        let apply = |manifest: &Manifest| {
            write("head", manifest);
            let risks = world.plan(&["head"]).risks().into_iter();
            let allow = risks.map(|token| format!("--allow={token}"));
            let mut apply = world.command(&["apply", "head", "--yes"]);
            apply.args(allow).output().unwrap().status.success()
        };
        let earlier = request.earlier.iter();
        let is_applied = earlier.chain([&request.base]).all(&apply);
        let Some(before) = world.sandbox.snapshot(TENANT).filter(|_| is_applied) else {
            return Ok(());
        };
        write("base", &request.base);
        write("head", &request.head);
        if request.has_catalogue && before.active {
            world.run(&["catalogue", "base"]).code(0);
            world.write("head/catalogue.yaml", world.read("base/catalogue.yaml"));
        }
        let commands = [
            (Verb::Diff, &["diff", "head", "--base", "base"][..]),
            (Verb::Plan, &["plan", "head"]),
        ];
        let reports = commands.map(|(verb, command)| {
            let run = |format| world.run(&[command, &["--format", format]].concat());
            Report {
                verb,
                comment: run("markdown").stdout,
                json: run("json").json(),
            }
        });
        apply(&request.head);
        let Some(after) = world.sandbox.snapshot(TENANT) else {
            return Ok(());
        };
        let people = [&before, &after].map(|tenant| {
            let logins = tenant.users.keys().filter(|_| tenant.active);
            People::from_iter(logins.map(|login| (login.clone(), Holdings::of(tenant, login))))
        });
        let judge = Judge::over(&[&before, &after]);
        request.judge(&judge, people.each_ref(), &reports, &totals)
    });
    println!("{} reviews", totals.reviews);
    assert!(totals.reviews.get() > 0);
}
