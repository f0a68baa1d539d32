//! Whether one group or datamart grant is written before the users, after them, or both.

use std::cell::OnceCell;

use foldhash::HashMap;
use jiff::civil::Date;

use super::mix::Shape;
use crate::access::{Side, Swap, Viewer};
use crate::model::{Catalogue, Holder, Login, Name, User};
use crate::plan::diff::pairs;
use crate::plan::resolve::Resolved;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timing {
    Early,
    Late,
    /// The mix early, and the final value late.
    Split,
}

impl Timing {
    /// The wave of the final value.
    pub fn wave(self) -> usize {
        match self {
            Self::Early => 2,
            Self::Late | Self::Split => 4,
        }
    }
}

/// Someone who is in the tenant afterwards.
#[derive(Clone, Copy)]
struct Member<'a> {
    login: &'a Login,
    old: Option<&'a User>,
    new: &'a User,
}

/// By group, those in it until wave 3, and those in it from then on.
type Rosters<'a> = HashMap<&'a Name, [Vec<Member<'a>>; 2]>;

#[derive(Clone, Copy)]
enum Phase {
    Early = 0,
    Late = 1,
}

/// A try looks at all that reaches a person. After this many, their other writes are split, which
/// is always safe.
const TRIES: u8 = 16;

pub(super) struct Scheduler<'a> {
    resolved: &'a Resolved<'a>,
    before: Side<'a>,
    after: Side<'a>,
    viewer: Viewer<'a>,
    rosters: OnceCell<Rosters<'a>>,
    /// For early writes and for late ones, how many were tried on each person. Each proof covers
    /// one write alone, so a write that fits uses up all their tries.
    tried: [HashMap<&'a Login, u8>; 2],
}

impl<'a> Scheduler<'a> {
    pub fn new(resolved: &'a Resolved<'a>, catalogue: &'a Catalogue, today: Date) -> Self {
        Self {
            resolved,
            before: Side::new(&resolved.before),
            after: Side::new(&resolved.after),
            viewer: Viewer::new(catalogue, today),
            rosters: OnceCell::new(),
            tried: Default::default(),
        }
    }

    /// `swaps` are the object's old and new values. A deletion is never early.
    pub fn decide(
        &mut self,
        holder: &Holder,
        shape: Shape,
        swaps: (Swap<'a>, Swap<'a>),
        deletion: bool,
    ) -> Timing {
        let (old, new) = swaps;
        match shape {
            Shape::Loosens => Timing::Late,
            Shape::Tightens if !deletion => Timing::Early,
            Shape::Blind => Timing::Split,
            _ if !deletion && self.fits(Phase::Early, holder, new) => Timing::Early,
            _ if self.fits(Phase::Late, holder, old) => Timing::Late,
            _ => Timing::Split,
        }
    }

    /// Whether "before, with only this write done" (early) or "after, with only this write
    /// undone" (late) is safe for everyone whom it reaches. If so, they are taken for that phase.
    fn fits(&mut self, phase: Phase, holder: &Holder, swap: Swap<'a>) -> bool {
        let members = self.members(phase, holder);
        let (before, after, viewer) = (&self.before, &self.after, &mut self.viewer);
        let tried = &mut self.tried[phase as usize];
        if members
            .iter()
            .any(|member| tried.get(member.login) == Some(&TRIES))
        {
            return false;
        }
        let is_safe = |&Member { login, old, new }: &Member<'a>| {
            *tried.entry(login).or_default() += 1;
            let between = match (phase, old) {
                (Phase::Early, Some(old)) => viewer.view_with(before, login, old, swap),
                _ => viewer.view_with(after, login, new, swap),
            };
            let sides = [(after, Some(new)), (before, old)];
            sides.into_iter().any(|(side, user)| {
                let limit = user.map(|user| viewer.view(side, login, user));
                viewer.within(&between, &limit.unwrap_or_default())
            })
        };
        let fits = members.iter().all(is_safe);
        if fits {
            tried.extend(members.iter().map(|member| (member.login, TRIES)));
        }
        fits
    }

    fn members(&self, phase: Phase, holder: &Holder) -> Vec<Member<'a>> {
        let (before, after) = (self.before.state, self.after.state);
        match holder {
            Holder::Group(label) => {
                let roster = self.rosters.get_or_init(|| self.rosters()).get(label);
                roster.map_or_default(|roster| roster[phase as usize].clone())
            }
            Holder::User(login) => {
                let found = after.users.get_key_value(login);
                let old = before.users.get(login);
                Vec::from_iter(found.map(|(login, new)| Member { login, old, new }))
            }
        }
    }

    fn rosters(&self) -> Rosters<'a> {
        let mut rosters = Rosters::default();
        for pair in pairs(&self.before.state.users, &self.after.state.users) {
            let (login, old, Some(new)) = (pair.key, pair.old, pair.new) else {
                continue;
            };
            let member = Member { login, old, new };
            let mut enrol = |phase: Phase, user: &'a User| {
                for label in &user.groups {
                    rosters.entry(label).or_default()[phase as usize].push(member);
                }
            };
            old.into_iter().for_each(|old| enrol(Phase::Early, old));
            // Someone whose groups are not written stays in a deleted group until it goes.
            let unwritten =
                |old: &&User| old.groups != new.groups && !self.resolved.owns_membership(login);
            enrol(Phase::Late, old.filter(unwritten).unwrap_or(new));
        }
        rosters
    }
}
