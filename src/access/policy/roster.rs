//! Finds the people whom a policy covers, without going through everyone for each policy.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::model::{Directory, Login, Name, Patterns, State, User, Who};

/// A longer list of logins is looked up once, and not matched against each person.
const FEW: usize = 8;

pub struct Roster<'a> {
    /// Everyone whom policies apply to, in the order of their logins.
    pub people: Vec<(&'a Login, &'a User)>,
    state: &'a State,
    logins: Directory<'a>,
    group_names: Directory<'a>,
    /// For each group, in the order of `group_names`, its members' positions in `people`.
    members: Vec<Vec<usize>>,
}

impl<'a> Roster<'a> {
    pub fn new(state: &'a State, is_exempt: impl Fn(&Login) -> bool) -> Self {
        let people = state.users.iter().filter(|(login, _)| !is_exempt(login));
        let people = people.collect_vec();
        let mut members = HashMap::<&Name, Vec<usize>>::default();
        for (at, (_, user)) in people.iter().enumerate() {
            for label in &user.groups {
                members.entry(label).or_default().push(at);
            }
        }
        let of_group = |label| members.remove(label).unwrap_or_default();
        Self {
            logins: people.iter().map(|(login, _)| login.as_str()).collect(),
            group_names: state.groups.values().map(|g| g.name.as_str()).collect(),
            members: state.groups.keys().map(of_group).collect(),
            people,
            state,
        }
    }

    /// The positions in `people` of those whom `who` chooses, in order.
    pub fn chosen(&self, who: &Who) -> Vec<usize> {
        let mut chosen = self.candidates(who);
        chosen.sort_unstable();
        chosen.dedup();
        let (named, excepted) = (self.among(&who.users), self.among(&who.except_users));
        chosen.retain(|&at| {
            (who.users.is_empty() || named(at))
                && !excepted(at)
                && is_chosen_by_groups(who, self.state, self.people[at].1)
        });
        chosen
    }

    /// Those whom `users` may name or the members of `groups`, whichever are fewer.
    fn candidates(&self, who: &Who) -> Vec<usize> {
        let by_login = who.users.iter().map(|glob| self.logins.candidates(glob));
        let count: usize = by_login.clone().map(<[usize]>::len).sum();
        let by_login = || by_login.clone().flatten().copied().collect();
        match (who.users.is_empty(), who.groups.is_empty()) {
            (true, true) => (0..self.people.len()).collect(),
            (false, no_groups) if no_groups || count <= who.users.len() => by_login(),
            (no_users, _) => {
                let groups = who.groups.iter();
                let groups = groups.flat_map(|glob| self.group_names.matching(glob));
                let members = groups.map(|at| &self.members[at]).collect_vec();
                match no_users || members.iter().map(|group| group.len()).sum::<usize>() < count {
                    true => members.into_iter().flatten().copied().collect(),
                    false => by_login(),
                }
            }
        }
    }

    /// A test of whether any of `globs` matches the login at a position in `people`.
    fn among<'s>(&'s self, globs: &'s Patterns) -> impl Fn(usize) -> bool + 's {
        let matching = globs.iter().flat_map(|glob| self.logins.matching(glob));
        let found: Option<HashSet<usize>> = (globs.len() > FEW).then(|| matching.collect());
        move |at| match &found {
            Some(found) => found.contains(&at),
            None => any_match(globs, self.people[at].0.as_str()),
        }
    }
}

pub fn is_chosen_by_groups(who: &Who, state: &State, user: &User) -> bool {
    let is_in = |globs: &Patterns| {
        let mut groups = user
            .groups
            .iter()
            .filter_map(|label| state.groups.get(label));
        !globs.is_empty() && groups.any(|group| any_match(globs, group.name.as_str()))
    };
    (who.groups.is_empty() || is_in(&who.groups)) && !is_in(&who.except_groups)
}

pub fn any_match(globs: &Patterns, text: &str) -> bool {
    globs.iter().any(|glob| glob.matches(text))
}
