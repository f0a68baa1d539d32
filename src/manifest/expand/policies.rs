//! The root file's policies, and each tenant's copies of them with its params and rows filled in.

use std::collections::btree_map::{BTreeMap, Entry};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, chain};
use jiff::civil::Date;
use smallvec::SmallVec;

use super::FleetInputs;
use super::fill::Filler;
use super::generate::{ChosenRows, TakenRows, cost};
use super::layer::Generator;
use super::params::Params;
use super::placeholder::Uses;
use super::role::NodeRole;
use super::unite::unite;
use crate::manifest::node::{Case, Node};
use crate::manifest::read::{
    PolicyParts, TreeReader, Waiver, read_policy, read_tenant_globs, read_waivers,
};
use crate::manifest::schema::{self, FixedMap};
use crate::model::{
    Diagnostic, Directory, Located, Pattern, Patterns, Policy, TenantKey, TenantSpec, WaivedLogin,
    Waivers, WrittenPolicy, did_you_mean_after, fold,
};

#[derive(Default)]
pub struct Policies(Vec<Written>);

struct Written {
    shared: Arc<WrittenPolicy>,
    parts: PolicyParts,
    copies: Copies,
    tenants: Patterns,
    except_tenants: Patterns,
    /// By the folded key of their tenant. Those with a `*` in it are under `None`.
    waivers: HashMap<Option<String>, Vec<Waiver>>,
}

enum Copies {
    /// With no placeholder it is read once, and shared by all tenants.
    Shared(Arc<Policy>),
    /// It holds the policy without its waivers.
    ByTenant(Node, Uses),
    ByRow(Generator),
}

/// The policies that take one tenant, each with its rows if it has `for_each`.
#[derive(Default)]
pub(super) struct TenantPolicies<'a> {
    taken: Vec<(&'a Written, Option<ChosenRows>)>,
    /// How many values they will hold.
    pub cost: u64,
    /// Its problems count only if the tenant is not deleted, which is known later.
    reader: TreeReader,
}

impl Policies {
    /// `today` is `None` at a base revision.
    pub fn read(list: Option<&Node>, today: Option<Date>, problems: &mut TreeReader) -> Self {
        let mut reader = TreeReader::partial();
        let mut names = HashMap::default();
        let policies = reader.each(list, |reader, node| {
            if let Some(name) = node.get("name").filter(|name| name.text().is_some())
                && let Some(first) = names.insert(Case::Ignored.key(name), &name.at)
            {
                reader.twice(name, first);
            }
            Written::read(node, today, reader)
        });
        let sound = reader.problems.is_empty();
        problems.report_all(reader.problems);
        problems.warnings.extend(reader.warnings);
        // Broken policies stop everything, and need not be reported again by each tenant.
        Self(if sound { policies } else { Vec::new() })
    }

    pub fn written(&self) -> Vec<Arc<WrittenPolicy>> {
        self.0.iter().map(|policy| policy.shared.clone()).collect()
    }

    /// Every param that a policy uses.
    pub(super) fn params(&self) -> impl Iterator<Item = &str> {
        let uses = self.0.iter().filter_map(|policy| match &policy.copies {
            Copies::Shared(_) => None,
            Copies::ByTenant(_, uses) | Copies::ByRow(Generator { uses, .. }) => Some(uses),
        });
        let filled = uses.flat_map(|uses| uses.params.keys().map(String::as_str));
        filled.chain(self.sources())
    }

    /// The params that policies go through with `for_each`.
    pub(super) fn sources(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|policy| match &policy.copies {
            Copies::ByRow(generator) => Some(generator.source()),
            Copies::Shared(_) | Copies::ByTenant(..) => None,
        })
    }

    /// The `who.tenants` globs that match no tenant. A typo must not switch a policy off.
    pub fn unmatched(&self, keys: &[&TenantKey]) -> Vec<Diagnostic> {
        let globs = self.0.iter().flat_map(|policy| &policy.tenants);
        let known: Directory = keys.iter().map(|key| key.as_str()).collect();
        let unmatched = globs.filter(|glob| !known.has(glob)).enumerate();
        let problem = |(told, glob): (usize, &Located<Pattern>)| {
            let message = format!("no tenant matches {}", glob.value);
            Diagnostic::new("unmatched-selector", message)
                .at(&glob.at)
                .hint("write a tenant's key, or a glob over keys")
                .maybe_hint(did_you_mean_after(told, glob.as_str(), keys))
        };
        unmatched.map(problem).collect()
    }

    /// A warning for each waiver whose tenant is in no manifest.
    pub fn stray_waivers(&self, keys: &[&TenantKey]) -> Vec<Diagnostic> {
        let known: HashSet<String> = keys.iter().map(|key| fold(key.as_str())).collect();
        let by_tenant = self.0.iter().flat_map(|policy| &policy.waivers);
        let stray =
            by_tenant.filter(|(key, _)| key.as_ref().is_some_and(|key| !known.contains(key)));
        let tenants = stray.flat_map(|(_, all)| all).map(|waiver| &waiver.tenant);
        let warning = |tenant: &Located<Pattern>| {
            let key = &tenant.value;
            let message = format!("this waiver is for tenant {key}, which no manifest has");
            Diagnostic::new("unused-waiver", message)
                .at(&tenant.at)
                .hint("correct the key, or remove the line")
        };
        let tenants = tenants.sorted_by_key(|tenant| (tenant.at.line, tenant.at.column));
        tenants.map(warning).collect()
    }
}

impl Written {
    fn read(node: &Node, today: Option<Date>, reader: &mut TreeReader) -> Option<Self> {
        let given = reader.fields::<schema::Policy>(node);
        let (name, require, who) = (given.name, given.require, given.who);
        let (for_each, conditions) = (given.for_each, given.r#where);
        if name.is_none() && node.is_map() {
            let hint = "add name: reports cite it";
            reader.reject(node, "missing-key", "the policy has no name", hint);
        }
        if node.is_map() && require.is_none_or(|rules| rules.is_map() && rules.entries().is_empty())
        {
            let (site, rules) = (require.unwrap_or(node), schema::Require::KEYS.join(", "));
            let hint = format!("add require, with any of {rules}");
            reader.reject(site, "missing-key", "the policy requires nothing", hint);
        }
        if let (Some(conditions), None) = (conditions, for_each) {
            let hint = "add for_each, or choose people with who";
            let message = "where chooses among the rows of for_each";
            reader.reject(conditions, "missing-key", message, hint);
        }
        let [tenants, except_tenants] = read_tenant_globs(reader, who);
        let mut waivers = HashMap::<_, Vec<_>>::default();
        let entries = read_waivers(reader, given.waive, today);
        let name = name?;
        let shared = Arc::new(WrittenPolicy {
            name: name.locate(name.as_str().trim().to_owned()),
            waive: given
                .waive
                .map(|_| entries.iter().map(|w| (w.key.clone(), w.until)).collect()),
        });
        for waiver in entries {
            let key = (!waiver.tenant.is_glob()).then(|| waiver.tenant.folded().to_owned());
            waivers.entry(key).or_default().push(waiver);
        }

        let parts = PolicyParts {
            name: name.clone(),
            who: who.cloned(),
            table: given.table.cloned(),
            require: require?.clone(),
        };
        let unfilled = read_policy(reader, &shared, &parts);
        let body = node.without(&["for_each", "where", "waive"]);
        let copies = match for_each {
            Some(for_each) => {
                Copies::ByRow(Generator::over(Some(for_each), conditions, body, reader)?)
            }
            None if body.dynamic => {
                let uses = Uses::of(&body, false, reader);
                Copies::ByTenant(body, uses)
            }
            None => Copies::Shared(Arc::new(unfilled?)),
        };
        Some(Self {
            shared,
            parts,
            copies,
            tenants,
            except_tenants,
            waivers,
        })
    }

    fn takes(&self, key: &str) -> bool {
        (self.tenants.is_empty() || self.tenants.matches(key)) && !self.except_tenants.matches(key)
    }

    fn waivers_in(&self, key: &TenantKey) -> Option<Arc<Waivers>> {
        let lists = [Some(fold(key.as_str())), None];
        let all = lists.iter().flat_map(|key| self.waivers.get(key)).flatten();
        let own = all.filter(|waiver| waiver.tenant.matches(key.as_str()));
        let own = own.map(|Waiver { login, until, .. }| WaivedLogin {
            login: login.clone(),
            until: *until,
        });
        // Sorted, so that the same waivers in another order are no change.
        let own = own.sorted_by(|a, b| a.login.folded().cmp(b.login.folded()));
        Some(Waivers(own.collect()))
            .filter(|own| !own.0.is_empty())
            .map(Arc::new)
    }

    /// One copy for each choice of people and tables, with its placeholders filled in. Rows that make
    /// the same choice unite.
    fn filled(
        &self,
        chosen: Option<&ChosenRows>,
        params: &Params,
        spec: &TenantSpec,
        reader: &mut TreeReader,
    ) -> Vec<PolicyParts> {
        let rows = chosen.into_iter().flat_map(ChosenRows::rows).map(Some);
        // Sorted, so that the same rows in another order are no change.
        let mut copies = BTreeMap::<_, (PolicyParts, SmallVec<Node, 1>)>::new();
        for row in rows.chain(chosen.is_none().then_some(None)) {
            let mut filler = Filler::new(params, row, reader);
            let who = self.parts.who.as_ref().map(|node| filler.fill(node));
            // The other cells of someone who has left are often cleared.
            if row.is_some() && who.as_ref().is_some_and(|who| has_left(who, spec)) {
                continue;
            }
            let parts = PolicyParts {
                who,
                name: filler.fill(&self.parts.name),
                table: self.parts.table.as_ref().map(|node| filler.fill(node)),
                require: filler.fill(&self.parts.require),
            };
            match copies.entry(choice(&parts)) {
                Entry::Occupied(first) => first.into_mut().1.push(parts.require),
                Entry::Vacant(slot) => drop(slot.insert((parts, SmallVec::new()))),
            }
        }
        let united = copies.into_values().map(|(mut parts, others)| {
            if !others.is_empty() {
                let all = chain([&parts.require], &others).flat_map(Node::entries);
                let united = unite(all, NodeRole::Require, reader);
                parts.require = parts.require.with_entries(united);
            }
            parts
        });
        united.collect()
    }
}

/// Whether `who` names one login, and the tenant deletes that person.
fn has_left(who: &Node, spec: &TenantSpec) -> bool {
    let Some([login]) = who.get("users").map(Node::items) else {
        return false;
    };
    let user = spec.users.entries.get(&*Case::Login.key(login));
    user.is_some_and(|user| user.present().is_none())
}

/// A text that is the same for two copies exactly when they choose the same people and tables.
fn choice(parts: &PolicyParts) -> String {
    let who = parts.who.iter().flat_map(Node::entries);
    let lists = who.map(|(key, list)| match key.as_str().ends_with("users") {
        true => (Case::Login, list),
        false => (Case::Ignored, list),
    });
    let mut choice = String::new();
    for (case, list) in lists.chain(parts.table.iter().map(|list| (Case::Ignored, list))) {
        for item in list.items() {
            choice.extend([&*case.key(item), "\n"]);
        }
        choice.push('\0');
    }
    choice
}

impl<'a> TenantPolicies<'a> {
    pub fn new(
        key: &str,
        params: &Params,
        taken_rows: &TakenRows,
        fleet: &FleetInputs<'a>,
    ) -> Self {
        let mut all = Self::default();
        for policy in fleet.policies.0.iter().filter(|p| p.takes(key.trim())) {
            let (cost, chosen) = match &policy.copies {
                Copies::Shared(_) => (0, None),
                Copies::ByTenant(body, uses) => (cost(body, uses, params), None),
                Copies::ByRow(generator) => {
                    let rows = taken_rows.rows_for(generator, params, fleet, &mut all.reader);
                    let Some(rows) = rows else { continue };
                    let chosen = ChosenRows::new(generator, rows, params, &mut all.reader);
                    (chosen.cost, Some(chosen))
                }
            };
            all.cost = all.cost.saturating_add(cost);
            all.taken.push((policy, chosen));
        }
        all
    }

    pub fn finish(
        self,
        key: &TenantKey,
        params: &Params,
        spec: &TenantSpec,
        reader: &mut TreeReader,
    ) -> Vec<Arc<Policy>> {
        reader.report_all(self.reader.problems);
        let mut policies = Vec::new();
        for (written, chosen) in self.taken {
            let waivers = written.waivers_in(key);
            if let (Copies::Shared(policy), None) = (&written.copies, &waivers) {
                policies.push(policy.clone());
                continue;
            }
            let copies = written.filled(chosen.as_ref(), params, spec, reader);
            policies.extend(copies.into_iter().filter_map(|parts| {
                let waivers = waivers.clone();
                Some(Arc::new(Policy {
                    waivers,
                    ..read_policy(reader, &written.shared, &parts)?
                }))
            }));
        }
        policies
    }
}
