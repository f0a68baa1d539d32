//! Settles names and ownership, giving two states that differ only where `apply` must write.

mod claim;
mod datamarts;
mod follow;
mod groups;
mod names;
mod resolved;
mod twins;
mod users;

use std::borrow::Cow;
use std::collections::BTreeMap;

pub(super) use self::claim::{claim, left_for_next_run};
pub(super) use self::resolved::Resolved;
pub use self::users::USERS_LEFT;
pub(super) use self::users::protected;
use super::TenantPlan;
use super::input::Job;
use crate::model::{Names, State, TenantContents};

pub(super) fn resolve<'a>(
    job: Job<'a>,
    contents: &'a TenantContents,
    plan: &mut TenantPlan,
) -> Resolved<'a> {
    let mut resolved = Resolved {
        before: Cow::Borrowed(&contents.state),
        after: State::default(),
        spec: job.spec,
        declared_as: BTreeMap::new(),
        renamed: BTreeMap::new(),
        renamed_datamarts: follow::datamarts(job, contents),
        protected: Names::new(),
        revoked: BTreeMap::new(),
        from_receipt: &contents.from_receipt,
    };
    let mut names = names::Resolver::new(job, &contents.catalogue, plan);
    names.check_renames();
    twins::check(&mut names, &contents.twins);
    let groups = groups::resolve(&mut names, contents, &mut resolved);
    users::resolve(&mut names, &groups, &contents.twins, &mut resolved);
    datamarts::resolve(&mut names, &groups, &mut resolved);
    groups::suggest_renames(&mut names, &groups, &resolved);
    resolved.protected = groups.protected;
    resolved
}
