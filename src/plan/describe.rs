//! What differs, as changes with each field's old and new value.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::TenantPlan;
use super::change::{Action, Change, Field, FieldName, Kind, Value};
use super::diff::{Pair, Touched, pairs};
use super::edits::Object;
use super::input::Job;
use super::order::Order;
use super::resolve::Resolved;
use crate::access::GrantKey;
use crate::model::{
    Datamart, DatamartGrant, Functions, Grant, Grants, Group, Holder, Login, Name, Names, Rights,
    State, Tables, User,
};

pub(super) fn describe(
    job: Job,
    resolved: &Resolved,
    touched: &Touched,
    order: &Order,
    plan: &mut TenantPlan,
) {
    let orphans = touched.grants.iter().filter(|pair| pair.new.is_none());
    let mut orphans = orphans.into_group_map_by(|pair| pair.key.holder);
    let mut add = |holder: Holder, action, fields: Vec<Field>| {
        let blind = |field: &Field| field.old == Value::Unknown;
        let resend = action == Action::Update && fields.iter().all(blind) && !job.is_offline();
        let action = if resend { Action::Resend } else { action };
        let mut change = match &holder {
            Holder::Group(label) => Change::new(action, Kind::Group, label, fields),
            Holder::User(login) => Change::new(action, Kind::User, login, fields),
        };
        change.split = order.split.contains(&holder);
        if action == Action::Delete {
            change.removed = held_by(&resolved.before, &holder);
            let functions = change
                .removed
                .extract_if(.., |held| held.field.is_function());
            let grants = orphans.remove(&holder).into_iter().flatten().map(|pair| {
                let name = FieldName::InDatamart(pair.key.datamart.clone());
                Field {
                    table: Some(pair.key.table.clone()),
                    ..Field::new(name, datamart_grant(pair.old), Value::Absent)
                }
            });
            change.also_removed = functions.chain(grants).collect();
        }
        let list = if resend {
            &mut plan.resends
        } else {
            &mut plan.changes
        };
        list.push(change.at(resolved.place(&holder)));
    };
    for pair in &touched.groups {
        let fields = group(pair.old, pair.new);
        add(Holder::Group(pair.key.clone()), pair.action(), fields);
    }
    for pair in touched.written_users(resolved) {
        let mut fields = user(pair.old, pair.new);
        let spec = job.spec.users.get(pair.key).filter(|_| pair.old.is_none());
        if let Some(password) = spec.and_then(|spec| spec.password.clone()) {
            let password = Value::Secret(password);
            fields.push(Field::new(FieldName::Password, Value::Absent, password));
        }
        add(Holder::User(pair.key.clone()), pair.action(), fields);
    }
    for holder in &order.resent {
        let mut fields = Fields::default();
        if let Some(rights) = resolved.before.rights(holder) {
            fields.tables(&Grants::Unknown, &rights.tables);
        }
        add(holder.clone(), Action::Update, fields.0);
    }
    let grants = touched.grants.iter();
    let mut grants = grants.into_group_map_by(|pair| pair.key.datamart);
    for pair in &touched.datamarts {
        // A grant with no new side goes with its group, in that group's change.
        let mut grants = grants.remove(pair.key).unwrap_or_default();
        grants.retain(|grant| grant.new.is_some());
        let fields = datamart(pair, grants);
        if pair.old.is_none() || !fields.is_empty() {
            let mut change = Change::new(pair.action(), Kind::Datamart, pair.key, fields);
            change.split = order.split_datamarts.contains(pair.key);
            plan.changes
                .push(change.at(resolved.datamart_place(pair.key)));
        }
    }
}

/// How one object differs between two states, if it does.
pub(super) fn object(
    resolved: &Resolved,
    object: &Object,
    old: &State,
    new: &State,
) -> Option<Change> {
    let action = match (object.is_in(old), object.is_in(new)) {
        _ if object.is_same_in(old, new) => return None,
        (false, _) => Action::Create,
        (_, false) => Action::Delete,
        _ => Action::Update,
    };
    let mut change = match object {
        Object::Group(label) => {
            let fields = group(old.groups.get(label), new.groups.get(label));
            Change::new(action, Kind::Group, label, fields)
        }
        Object::User(login) => {
            let fields = user(old.users.get(login), new.users.get(login));
            Change::new(action, Kind::User, login, fields)
        }
        Object::Datamart(key) => {
            let [old, new] = [old, new].map(|state| state.datamarts.get(key));
            let [before, after] = [old, new].map(|side| {
                let grants = side.into_iter().flat_map(|datamart| &datamart.grants);
                grants.map(|((holder, table), held)| {
                    let datamart = key;
                    (
                        GrantKey {
                            datamart,
                            holder,
                            table,
                        },
                        held,
                    )
                })
            });
            let grants = pairs(before, after).filter(Pair::differs).collect_vec();
            let fields = datamart(&Pair { key, old, new }, grants.iter().collect());
            Change::new(action, Kind::Datamart, key, fields).at(resolved.datamart_place(key))
        }
    };
    if let Some(holder) = object.holder() {
        let [old, new] = [old, new].map(|state| state.rights(&holder).map(|r| &r.tables));
        if new == Some(&Grants::Unknown) && old != new {
            (change.fields).push(Field::new(FieldName::Tables, Value::Absent, Value::Unknown));
        }
        change = change.at(resolved.place(&holder));
    }
    Some(change)
}

/// What a holder has in `state`, as the old side of each field.
pub(super) fn held_by(state: &State, holder: &Holder) -> Vec<Field> {
    let mut fields = match holder {
        Holder::Group(label) => group(None, state.groups.get(label)),
        Holder::User(login) => user(None, state.users.get(login)),
    };
    if state.rights(holder).map(|rights| &rights.tables) == Some(&Grants::Unknown) {
        fields.push(Field::new(FieldName::Tables, Value::Absent, Value::Unknown));
    }
    for field in &mut fields {
        field.old = std::mem::replace(&mut field.new, Value::Absent);
    }
    fields
}

pub(super) fn group(old: Option<&Group>, new: Option<&Group>) -> Vec<Field> {
    let mut fields = Fields::default();
    let Some(Group {
        name,
        kind: _,
        rights,
        functions,
    }) = new
    else {
        return fields.0;
    };
    if let Some(old) = old {
        fields.text(FieldName::Name, Some(&old.name), Some(name));
    }
    fields.rights(old.map(|old| &old.rights), rights);
    let old_functions = old.and_then(|old| old.functions.as_ref());
    if let Some(functions) = functions.as_ref().filter(|new| old_functions != Some(new)) {
        fields.functions(old_functions.unwrap_or(&Functions::default()), functions);
    }
    fields.0
}

pub(super) fn user(old: Option<&User>, new: Option<&User>) -> Vec<Field> {
    let mut fields = Fields::default();
    if let Some(User {
        name,
        groups,
        rights,
    }) = new
    {
        let old_name = old.and_then(|old| old.name.as_ref());
        fields.text(FieldName::Name, old_name, name.as_ref());
        fields.names(FieldName::Groups, old.map(|old| &old.groups), groups);
        fields.rights(old.map(|old| &old.rights), rights);
    }
    fields.0
}

pub(super) fn datamart(
    pair: &Pair<&Name, Datamart>,
    grants: Vec<&Pair<GrantKey, DatamartGrant>>,
) -> Vec<Field> {
    let mut fields = Fields::default();
    if let Some(Datamart {
        renamed_to,
        tables,
        owners,
        grants: _,
    }) = pair.new
    {
        let name = |renamed_to: Option<&'_ Name>| renamed_to.unwrap_or(pair.key).clone();
        let old_name = name(pair.old.and_then(|old| old.renamed_to.as_ref()));
        fields.text(
            FieldName::Name,
            Some(&old_name),
            Some(&name(renamed_to.as_ref())),
        );
        let names = |logins: &BTreeSet<Login>| logins.iter().map(|l| l.as_str().into()).collect();
        fields.names(FieldName::Tables, pair.old.map(|old| &old.tables), tables);
        let old_owners = pair.old.map(|old| names(&old.owners));
        fields.names(FieldName::Owners, old_owners.as_ref(), &names(owners));
    }
    for Pair { key, old, new } in grants {
        let from = fields.0.len();
        match (old, new) {
            (Some(old), Some(new)) if old.allowed == new.allowed => {
                fields.grant(key.table, &old.grant, &new.grant)
            }
            _ => fields.on_table(
                key.table,
                Field::new(FieldName::Grant, datamart_grant(*old), datamart_grant(*new)),
            ),
        }
        for field in fields.0.iter_mut().skip(from) {
            field.holder = Some(key.holder.clone());
        }
    }
    fields.0
}

fn datamart_grant(held: Option<&DatamartGrant>) -> Value {
    match held {
        Some(held) if held.allowed => Value::Grant(held.grant.clone()),
        Some(_) => Value::Blocked,
        None => Value::Absent,
    }
}

/// Collects the fields that differ.
#[derive(Default)]
struct Fields(Vec<Field>);

impl Fields {
    fn text(&mut self, field: FieldName, old: Option<&Name>, new: Option<&Name>) {
        if old != new {
            self.0.push(Field::text(field, old, new));
        }
    }

    fn names(&mut self, field: FieldName, old: Option<&Names>, new: &Names) {
        if old.map_or(!new.is_empty(), |old| old != new) {
            let old = old.map_or(Value::Absent, list);
            self.0.push(Field::new(field, old, list(new)));
        }
    }

    fn on_table(&mut self, table: &Name, field: Field) {
        let table = Some(table.clone());
        self.0.push(Field { table, ..field });
    }

    fn rights(&mut self, old: Option<&Rights>, new: &Rights) {
        let Rights {
            desks,
            hide_apps,
            tables,
        } = new;
        self.names(FieldName::Desks, old.map(|old| &old.desks), desks);
        let old_apps = old.map(|old| &old.hide_apps);
        self.names(FieldName::HideApps, old_apps, hide_apps);
        self.tables(old.map_or(&Grants::default(), |old| &old.tables), tables);
    }

    fn tables(&mut self, old: &Grants, new: &Grants) {
        let Some(new) = new.known() else { return };
        let (old, missing) = match old {
            Grants::Known(old) => (old, Value::Absent),
            Grants::Unknown => (&Tables::new(), Value::Unknown),
        };
        if missing == Value::Unknown && new.is_empty() {
            let field = Field::new(FieldName::Tables, Value::Unknown, Value::Names(Vec::new()));
            self.0.push(field);
        }
        for Pair { key, old, new } in pairs(old, new).filter(Pair::differs) {
            let value =
                |grant: Option<&Arc<Grant>>| grant.cloned().map_or(missing.clone(), Value::Grant);
            match (old, new) {
                (Some(old), Some(new)) => self.grant(key, old, new),
                _ => self.on_table(key, Field::new(FieldName::Grant, value(old), value(new))),
            }
        }
    }

    fn grant(&mut self, table: &Name, old: &Grant, new: &Grant) {
        let values = |grant: &Grant| {
            let Grant {
                filters,
                hide_columns,
                export,
                show_unlinked,
                expires,
            } = grant;
            [
                (FieldName::Filters, Value::Filters(filters.clone())),
                (FieldName::HideColumns, list(hide_columns)),
                (FieldName::Export, Value::Flag(*export)),
                (FieldName::ShowUnlinked, Value::Flag(*show_unlinked)),
                (FieldName::Expires, Value::text(*expires)),
            ]
        };
        for ((field, old), (_, new)) in values(old).into_iter().zip(values(new)) {
            if old != new {
                self.on_table(table, Field::new(field, old, new));
            }
        }
    }

    fn functions(&mut self, old: &Functions, new: &Functions) {
        let Functions {
            suites,
            allow,
            block,
        } = new;
        self.names(FieldName::Suites, Some(&old.suites), suites);
        for Pair { key, old, new } in pairs(&old.allow, allow) {
            let [old, new] = [old, new].map(|rights| {
                let rights = rights.into_iter().flatten();
                rights.map(|right| right.as_str().into()).collect()
            });
            self.names(FieldName::AllowedFunction(key.clone()), Some(&old), &new);
        }
        self.names(FieldName::BlockedFunctions, Some(&old.block), block);
    }
}

fn list(names: &Names) -> Value {
    Value::Names(names.iter().cloned().collect())
}
