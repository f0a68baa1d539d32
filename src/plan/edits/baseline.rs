//! The agreed values in the labels of today's plan, and back into the form that the history stores.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Object;
use crate::model::{
    Agreed, AgreedValue, Catalogue, Filter, Grant, Grants, Holder, Ids, Index, Login, Name, Names,
    State, TenantContents, Write,
};
use crate::plan::input::{Job, Observed, Rules};
use crate::plan::resolve::{Resolved, resolve};
use crate::plan::{TenantPlan, edits::copy};

/// What the live state and the manifests are both compared with.
#[derive(Default)]
pub(super) struct Baseline {
    pub agreed: State,
    /// Those that had console edits at the last `apply`, with those edits.
    pub edited: State,
    pub removed: BTreeSet<Login>,
    /// Each object that a run wrote to and did not read back, as it is after each of those writes.
    /// People who are as declared, with no console edit, are left out.
    pub sent: BTreeMap<Object, Vec<State>>,
}

impl Baseline {
    pub fn new(job: Job, stored: &Agreed, contents: &TenantContents, resolved: &Resolved) -> Self {
        let labels = Labels::new(job, stored, &contents.ids, resolved);
        let [agreed, edited] = [false, true].map(|edited| {
            let mut state = State {
                groups: values(&stored.groups, edited),
                users: values(&stored.users, edited),
                datamarts: values(&stored.datamarts, edited),
            };
            labels.apply(&mut state);
            translate(&mut state, &contents.catalogue);
            state
        });
        let mut baseline = Self {
            agreed,
            edited,
            removed: stored.removed.clone(),
            sent: BTreeMap::new(),
        };
        let mut granted = HashMap::default();
        for write in job.observed.sent_writes {
            // After an apply nearly everyone is as declared, and nothing is asked about them.
            let own = write
                .login()
                .filter(|_| !matches!(write, Write::GrantInDatamart { .. }));
            let is_settled = own.is_some_and(|login| {
                let live = resolved.before.users.get(login);
                live.is_some()
                    && live == resolved.after.users.get(login)
                    && !baseline.edited.users.contains_key(login)
            });
            if !is_settled {
                baseline.replay(&labels.of_write(write), &mut granted);
            }
        }
        let steps = baseline.sent.values_mut().flatten();
        steps.for_each(|state| translate(state, &contents.catalogue));
        baseline
    }

    /// `granted` has the grants that were written in each datamart's last step. Other grants join
    /// that step, so that a datamart is not copied for each of them.
    fn replay(&mut self, write: &Write, granted: &mut Granted) {
        let object = match (write, write.holder()) {
            (Write::SaveDatamart { datamart, .. } | Write::GrantInDatamart { datamart, .. }, _) => {
                Object::Datamart(datamart.clone())
            }
            (_, Some(holder)) => holder.into(),
            (_, None) => return,
        };
        let steps = self.sent.entry(object.clone()).or_default();
        if let Write::GrantInDatamart {
            datamart,
            holder,
            table,
            ..
        } = write
        {
            let (written, key) = (
                granted.entry(datamart.clone()).or_default(),
                (holder.clone(), table.clone()),
            );
            match steps.last_mut() {
                Some(last) if written.insert(key.clone()) => return write.apply_to(last),
                _ => *written = HashSet::from_iter([key]),
            }
        }
        let mut state = State::default();
        let earlier = [steps.last(), Some(&self.edited), Some(&self.agreed)];
        if let Some(start) = earlier
            .into_iter()
            .flatten()
            .find(|state| object.is_in(state))
        {
            copy(&object, start, &mut state);
        }
        write.apply_to(&mut state);
        name_and_functions(write, &mut state);
        steps.push(state);
    }
}

type Granted = HashMap<Name, HashSet<(Holder, Name)>>;

/// The parts of a write that [`Write::apply_to`] leaves out.
fn name_and_functions(write: &Write, state: &mut State) -> Option<()> {
    match write {
        Write::CreateUser(sent) | Write::UpdateUser(sent) => {
            state.users.get_mut(&sent.login)?.name = Some(sent.name.clone()?);
        }
        Write::CreateGroup(sent) | Write::UpdateGroup(sent) => {
            state.groups.get_mut(&sent.label)?.name = sent.name.clone()?;
        }
        Write::SetFunctions { group, functions } => {
            state.groups.get_mut(group)?.functions = Some(functions.clone());
        }
        Write::SaveDatamart { datamart, name, .. } => {
            name.as_ref()?;
            state.datamarts.get_mut(datamart)?.renamed_to = None;
        }
        Write::RemoveUser(_) | Write::DeleteGroup(_) | Write::GrantInDatamart { .. } => {}
    }
    Some(())
}

fn values<K: Ord + Clone, T: Clone>(
    stored: &BTreeMap<K, AgreedValue<T>>,
    edited: bool,
) -> BTreeMap<K, T> {
    let value = |(key, entry): (&K, &AgreedValue<T>)| match edited {
        true => Some((key.clone(), entry.edited.clone()?)),
        false => Some((key.clone(), entry.value.clone())),
    };
    stored.iter().filter_map(value).collect()
}

/// Today's label of each stored group and datamart.
#[derive(Default)]
struct Labels {
    groups: BTreeMap<Name, Name>,
    /// By the name that it had in HorusBI, which is how a write names it.
    written_groups: HashMap<Name, Name>,
    written_datamarts: HashMap<Name, Name>,
}

impl Labels {
    fn new(job: Job, stored: &Agreed, ids: &Ids, resolved: &Resolved) -> Self {
        let live = resolved.before.groups.keys();
        let by_id = live.filter_map(|label| Some((group_id(label, ids, resolved)?, label)));
        let by_id: HashMap<u64, &Name> = by_id.collect();
        let (mut labels, declared) = (Self::default(), job.spec.group_finder());
        for (label, entry) in &stored.groups {
            let now = entry.id.and_then(|id| by_id.get(&id).copied());
            // One that was deleted, or deleted and made again, is known only by its name.
            let now = now.or_else(|| resolved.after.groups.get_key_value(label).map(|(l, _)| l));
            let now = now.or_else(|| Some(declared(label)?.0));
            let now = now.unwrap_or(label);
            let name = &entry.edited.as_ref().unwrap_or(&entry.value).name;
            labels.written_groups.insert(name.clone(), now.clone());
            if now != label {
                labels.groups.insert(label.clone(), now.clone());
            }
        }
        for (label, entry) in &stored.datamarts {
            let name = entry.edited.iter().find_map(|d| d.renamed_to.clone());
            (labels.written_datamarts).extend(name.map(|name| (name, label.clone())));
        }
        labels
    }

    fn apply(&self, state: &mut State) {
        state.relabel_groups(&self.groups.iter().collect());
    }

    fn of_write(&self, write: &Write) -> Write {
        let group = |label: &mut Name| {
            let now = self.written_groups.get(label).or(self.groups.get(label));
            *label = now.unwrap_or(label).clone();
        };
        let datamart = |label: &mut Name| {
            *label = self.written_datamarts.get(label).unwrap_or(label).clone();
        };
        let mut write = write.clone();
        match &mut write {
            Write::RemoveUser(_) => {}
            Write::CreateUser(user) | Write::UpdateUser(user) => {
                if let Some(groups) = &mut user.groups {
                    *groups = take(groups).into_iter().update(group).collect();
                }
            }
            Write::CreateGroup(sent) | Write::UpdateGroup(sent) => group(&mut sent.label),
            Write::DeleteGroup(label) | Write::SetFunctions { group: label, .. } => group(label),
            Write::SaveDatamart {
                datamart: label, ..
            } => datamart(label),
            Write::GrantInDatamart {
                datamart: label,
                holder,
                ..
            } => {
                datamart(label);
                if let Holder::Group(label) = holder {
                    group(label);
                }
            }
        }
        write
    }
}

fn group_id(label: &Name, ids: &Ids, resolved: &Resolved) -> Option<u64> {
    resolved.before.groups.get(label)?;
    Some(ids.groups.get(&resolved.live_label(label))?.0)
}

/// Gives tables and columns the names that `settings.renamed` and the product give them today.
fn translate(state: &mut State, catalogue: &Catalogue) {
    fn now<T>(index: &Index<T>, name: &Name) -> Name {
        index.find(name).unwrap_or(name).clone()
    }
    fn all<T>(index: &Index<T>, names: &mut Names) {
        if names.iter().any(|name| index.get(name).is_none()) {
            *names = names.iter().map(|name| now(index, name)).collect();
        }
    }
    let grant = |table: &Name, grant: &mut Arc<Grant>| {
        let label = now(&catalogue.tables, table);
        if let Some(columns) = catalogue.tables.get(&label).map(|table| &table.columns) {
            let filtered = grant.filters.iter().map(|filter| &filter.column);
            if (filtered.chain(&grant.hide_columns)).any(|name| columns.get(name).is_none()) {
                let grant = Arc::make_mut(grant);
                let filters = grant.filters.iter().map(|filter| Filter {
                    column: now(columns, &filter.column),
                    test: filter.test.clone(),
                });
                grant.filters = filters.collect();
                all(columns, &mut grant.hide_columns);
            }
        }
        label
    };
    let groups = state.groups.values_mut().map(|group| &mut group.rights);
    for rights in groups.chain(state.users.values_mut().map(|user| &mut user.rights)) {
        all(&catalogue.desks, &mut rights.desks);
        all(&catalogue.apps, &mut rights.hide_apps);
        if let Grants::Known(tables) = &mut rights.tables {
            let old = take(tables).into_iter();
            *tables = old
                .map(|(t, mut held)| (grant(&t, &mut held), held))
                .collect();
        }
    }
    for datamart in state.datamarts.values_mut() {
        all(&catalogue.tables, &mut datamart.tables);
        for ((holder, table), mut held) in take(&mut datamart.grants) {
            let table = grant(&table, &mut held.grant);
            datamart.grants.insert((holder, table), held);
        }
    }
}

/// The stored form of two states, of which `edited` holds only what has console edits.
pub(super) fn to_store(agreed: State, edited: State, ids: &Ids, resolved: &Resolved) -> Agreed {
    fn entries<K: Ord, T: PartialEq>(
        agreed: BTreeMap<K, T>,
        mut edited: BTreeMap<K, T>,
        id: impl Fn(&K) -> Option<u64>,
    ) -> BTreeMap<K, AgreedValue<T>> {
        let entry = |(key, value)| {
            let (id, edited) = (id(&key), edited.remove(&key).filter(|e| *e != value));
            (key, AgreedValue { id, value, edited })
        };
        agreed.into_iter().map(entry).collect()
    }
    let mut datamarts = agreed.datamarts;
    datamarts.retain(|label, _| resolved.datamart_place(label).is_some());
    let datamart_id = |label: &Name| Some(ids.datamarts.get(&resolved.live_datamart(label))?.0);
    Agreed {
        deleted: BTreeSet::new(),
        users: entries(agreed.users, edited.users, |_| None),
        groups: entries(agreed.groups, edited.groups, |l| group_id(l, ids, resolved)),
        datamarts: entries(datamarts, edited.datamarts, datamart_id),
        removed: BTreeSet::new(),
    }
}

/// With no history, the base is taken to have been applied: what it declares is agreed, and so is
/// whatever it leaves alone.
pub(in crate::plan) fn of_base(job: Job) -> Option<Agreed> {
    let contents = job.observed.contents?;
    let base = job
        .observed
        .base
        .filter(|_| job.observed.agreed.is_none())?;
    let declared = base.tenants.get(&job.declared.key)?;
    if !declared.problems.is_empty() || declared.spec.deleted || job.rules.only_declared {
        return None;
    }
    let observed = Observed {
        live: job.observed.live,
        contents: job.observed.contents,
        ..Observed::default()
    };
    let rules = Rules {
        protect: &base.protect,
        ..*job.rules
    };
    let job = Job::new(declared, &observed, &rules);
    let mut resolved = resolve(job, contents, &mut TenantPlan::default());
    let state = take(&mut resolved.after);
    Some(to_store(state, State::default(), &contents.ids, &resolved))
}
