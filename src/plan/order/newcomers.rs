//! New users with datamart grants. The API takes those only once the user exists, so the user is
//! created with nothing but shut grants, and opened when the datamart grants are in place. A
//! datamart's first owner is created in the same way, before the datamart.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use jiff::civil::Date;

use super::Arranger;
use crate::access::{GrantKey, Side};
use crate::model::{DatamartGrant, Grants, Holder, Login, Name, User};
use crate::plan::diff::Pair;
use crate::plan::resolve::Resolved;
use crate::plan::safeguards::with_no_rows;

pub(super) struct OwnGrant<'a> {
    key: GrantKey<'a>,
    held: &'a DatamartGrant,
    /// A block overrides it in the end. Written before that block reaches the person, it would
    /// show them unlinked tables.
    is_overridden: bool,
}

pub(super) struct Newcomers<'a> {
    resolved: &'a Resolved<'a>,
    today: Date,
    grants: HashMap<&'a Login, Vec<OwnGrant<'a>>>,
    /// Who is blocked on which table afterwards.
    blocks: OnceCell<HashSet<(&'a Holder, &'a Name)>>,
}

impl<'a> Newcomers<'a> {
    pub fn new(resolved: &'a Resolved<'a>, today: Date) -> Self {
        Self {
            resolved,
            today,
            grants: HashMap::default(),
            blocks: OnceCell::new(),
        }
    }

    /// Keeps the grant if it is a new user's.
    pub fn take(&mut self, pair: &Pair<'a, GrantKey<'a>, DatamartGrant>) -> bool {
        let key = pair.key;
        let Holder::User(login) = key.holder else {
            return false;
        };
        let is_new = !self.resolved.before.users.contains_key(login);
        if let Some(held) = pair.new.filter(|_| is_new) {
            let grant = OwnGrant {
                key,
                held,
                is_overridden: held.allowed && self.is_blocked(login, key.table),
            };
            self.grants.entry(login).or_default().push(grant);
        }
        is_new
    }

    pub fn grants_of(&self, login: &Login) -> &[OwnGrant<'a>] {
        self.grants.get(login).map_or(&[], Vec::as_slice)
    }

    fn is_blocked(&self, login: &Login, table: &Name) -> bool {
        let after = &self.resolved.after;
        let blocks = self.blocks.get_or_init(|| {
            let blocks = Side::datamart_grants(after)
                .filter(|(_, held)| !held.allowed && held.grant.holds_on(self.today));
            blocks.map(|(key, _)| (key.holder, key.table)).collect()
        });
        let user = after.users.get(login).into_iter();
        let mut holders = user.flat_map(|user| user.holders(login));
        holders.any(|holder| blocks.contains(&(&holder, table)))
    }
}

impl Arranger<'_> {
    /// The user is created in wave 3, gets their datamart grants in wave 4, and is opened in wave 5.
    /// If a grant must follow the opening, it takes wave 5 and those three steps are a wave earlier.
    /// A first owner is created in wave 1, and with no datamart grant is opened in wave 3.
    pub(super) fn newcomer(&mut self, login: &Login, user: &User, grants: &[OwnGrant]) {
        let holder = Holder::User(login.clone());
        let owned = self.first_owners.get(login);
        let tables = grants.iter().map(|grant| grant.key.table);
        let tables = tables.chain(owned.into_iter().flatten());
        // Under `ignore`, a shut grant that an interrupted run leaves would stay for good.
        let shut_on = tables.filter(|_| self.resolved.owns_tables(&holder));
        let shut = with_no_rows(shut_on, self.mixer.catalogue);
        // With no shut grant, a datamart grant would show rows that the person's groups are yet to
        // filter. A grant that goes last has a block in its place until then.
        let goes_last = |grant: &OwnGrant| {
            grant.is_overridden || (grant.held.allowed && !shut.contains_key(grant.key.table))
        };
        let created = if grants.iter().any(goes_last) { 2 } else { 3 };
        // A shut grant cannot stand in for a block, which also overrides what groups show of
        // unlinked tables. So groups and desks wait too.
        let mut first = User {
            name: user.name.clone(),
            ..User::default()
        };
        first.rights.tables = Grants::Known(shut.clone());
        let wave = if owned.is_some() { 1 } else { created };
        self.push(wave, self.writes.create_user(login, &first));
        for grant in grants {
            if goes_last(grant) {
                let block = self.mixer.block(grant.key.table);
                self.push(created + 1, self.writes.grant(grant.key, block));
                let datamart = grant.key.datamart.clone();
                self.order.split_datamarts.insert(datamart);
            }
            let wave = if goes_last(grant) { 5 } else { created + 1 };
            self.push(wave, self.writes.grant(grant.key, grant.held.clone()));
        }
        let opened = if grants.is_empty() { 3 } else { created + 2 };
        self.push(opened, self.writes.update_user(login, &first, user));
        self.order.split.insert(holder);
    }
}
