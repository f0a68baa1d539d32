//! Finds the people whom a policy covers, without going through everyone for each policy.

use foldhash::HashMap;
use itertools::Itertools;
use smallvec::SmallVec;

use crate::model::{Directory, Login, State, User, Who};

pub struct Roster<'a> {
    /// Everyone whom policies apply to. A person is known by their position here.
    pub people: Vec<(&'a Login, &'a User)>,
    logins: Directory<'a>,
    /// A group is known by its position here.
    groups: Directory<'a>,
    members: Vec<Vec<usize>>,
    groups_of: Vec<SmallVec<usize, 2>>,
}

impl<'a> Roster<'a> {
    pub fn new(state: &'a State, is_exempt: impl Fn(&Login) -> bool) -> Self {
        let people = state.users.iter().filter(|(login, _)| !is_exempt(login));
        let people = people.collect_vec();
        let positions: HashMap<_, usize> = state.groups.keys().zip(0..).collect();
        let mut members = vec![Vec::new(); positions.len()];
        let groups_of = people.iter().enumerate().map(|(person, (_, user))| {
            let groups = user
                .groups
                .iter()
                .filter_map(|label| positions.get(label).copied());
            groups
                .inspect(|&group| members[group].push(person))
                .collect()
        });
        Self {
            groups_of: groups_of.collect(),
            logins: people.iter().map(|(login, _)| login.as_str()).collect(),
            groups: state.groups.values().map(|g| g.name.as_str()).collect(),
            members,
            people,
        }
    }

    /// Those whom `who` chooses, in order.
    pub fn chosen(&self, who: &Who) -> Vec<usize> {
        let mut chosen = self.candidates(who);
        chosen.sort_unstable();
        chosen.dedup();
        let [is_named, is_excepted] =
            [&who.users, &who.except_users].map(|globs| self.logins.test(globs));
        let [is_in, is_out] =
            [&who.groups, &who.except_groups].map(|globs| self.groups.test(globs));
        chosen.retain(|&person| {
            let groups = || self.groups_of[person].iter().copied();
            (who.users.is_empty() || is_named(person))
                && (who.groups.is_empty() || groups().any(&is_in))
                && !is_excepted(person)
                && !groups().any(&is_out)
        });
        chosen
    }

    /// Those whom `users` may name, or the members of what `groups` may name, whichever is less work.
    fn candidates(&self, who: &Who) -> Vec<usize> {
        let people = who.users.iter().map(|glob| self.logins.candidates(glob));
        let groups = who.groups.iter().map(|glob| self.groups.candidates(glob));
        let named: usize = people.clone().map(<[usize]>::len).sum();
        let members = groups.flatten().flat_map(|&group| &self.members[group]);
        match (who.users.is_empty(), who.groups.is_empty()) {
            (true, true) => (0..self.people.len()).collect(),
            (true, false) => members.copied().collect(),
            (false, false) if members.clone().nth(named).is_none() => members.copied().collect(),
            (false, _) => people.flatten().copied().collect(),
        }
    }
}
