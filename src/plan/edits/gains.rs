//! Compares people's access across the states of a merge.

use std::collections::BTreeSet;

use itertools::{Itertools, chain};
use jiff::civil::Date;

use super::{Object, copy};
use crate::access::{Comparison, Powers, Side, Verdict, View, Viewer};
use crate::model::{Datamart, Holder, Login, Name, State};

/// Whether the person may see or do more in `to` than in `from`, today or on a later day. This is
/// the verdict of a report.
pub(super) fn gains<'a>(viewer: &mut Viewer<'a>, login: &Login, sides: [&Side<'a>; 2]) -> bool {
    gains_power(login, sides)
        || days(viewer, login, sides).into_iter().any(|day| {
            let [from, to] = views(viewer, login, sides, day);
            is_gain(viewer.compare(&from, &to))
        })
}

/// Whether the person surely has nothing in `view` that they lack in `limit`. This is the stricter
/// test that the order of writes uses.
pub(super) fn is_within<'a>(
    viewer: &mut Viewer<'a>,
    login: &Login,
    view: &Side<'a>,
    limit: &Side<'a>,
) -> bool {
    let sides = [limit, view];
    !gains_power(login, sides)
        && days(viewer, login, sides).into_iter().all(|day| {
            let [limit, view] = views(viewer, login, sides, day);
            viewer.within(&view, &limit)
        })
}

fn is_gain(found: Option<Comparison>) -> bool {
    found.is_some_and(|found| found.verdict != Verdict::Narrower)
}

fn gains_power(login: &Login, sides: [&Side; 2]) -> bool {
    let [from, to] = sides.map(|side| {
        let user = side.state.users.get(login);
        user.map_or_default(|user| Powers::of(side, login, user))
    });
    is_gain(Comparison::with_powers(None, &from.differences(&to)))
}

fn days(viewer: &Viewer, login: &Login, sides: [&Side; 2]) -> BTreeSet<Date> {
    let later = sides.into_iter().flat_map(|side| {
        let user = side.state.users.get(login);
        user.map_or_default(|user| side.later_days(login, user, viewer.today))
    });
    chain([viewer.today], later).collect()
}

fn views<'a>(
    viewer: &mut Viewer<'a>,
    login: &Login,
    sides: [&Side<'a>; 2],
    day: Date,
) -> [View<'a>; 2] {
    sides.map(|side| {
        let user = side.state.users.get(login);
        user.map_or_default(|user| viewer.view_on(side, login, user, day))
    })
}

/// Two states cut down to what reaches one person in either, so that trying a variant of them
/// costs the same in a tenant of any size.
pub(super) struct Surroundings {
    pub states: [State; 2],
}

impl Surroundings {
    pub fn of(login: &Login, whole: [&State; 2]) -> Self {
        let users = whole.iter().filter_map(|state| state.users.get(login));
        let groups = users
            .flat_map(|user| &user.groups)
            .cloned()
            .map(Holder::Group);
        let holders: BTreeSet<Holder> = chain([Holder::User(login.clone())], groups).collect();
        let states = whole.map(|state| {
            let mut part = State::default();
            for holder in &holders {
                copy(&holder.clone().into(), state, &mut part);
            }
            for (label, datamart) in &state.datamarts {
                let mut own = Datamart::default();
                for holder in &holders {
                    let held = datamart.grants.range((holder.clone(), Name::new(""))..);
                    let held = held.take_while(|((other, _), _)| other == holder);
                    (own.grants).extend(held.map(|(key, held)| (key.clone(), held.clone())));
                }
                if datamart.owners.contains(login) {
                    own.owners.insert(login.clone());
                    own.tables.clone_from(&datamart.tables);
                }
                if own != Datamart::default() {
                    part.datamarts.insert(label.clone(), own);
                }
            }
            part
        });
        Self { states }
    }

    /// What reaches the person, and differs between the two states.
    pub fn differing(&self) -> Vec<Object> {
        let [one, other] = &self.states;
        let all = chain(Object::all_in(one), Object::all_in(other));
        let differing = all.filter(|object| !object.is_same_in(one, other));
        differing.sorted().dedup().collect()
    }

    /// One of the two states, with `object` as it is in the other.
    pub fn variant(&self, side: usize, object: &Object) -> State {
        let mut state = self.states[side].clone();
        copy(object, &self.states[1 - side], &mut state);
        state
    }
}
