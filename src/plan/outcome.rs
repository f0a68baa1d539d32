//! What became of one tenant's writes.

use std::fmt;

use super::{BringUp, Finish, Repair};
use crate::model::{CredentialWrite, Group, Holder, TemplateId, TenantUpdate, User, Write};

/// The writes in the order in which they ended, then those that were not tried. The reasons for
/// failures are in the tenant's `problems`.
#[derive(Clone, Debug, Default)]
pub struct Outcome(pub Vec<LoggedWrite>);

#[derive(Clone, Debug)]
pub struct LoggedWrite {
    pub step: Step,
    pub result: WriteResult,
    /// For a deletion, what was there.
    pub deleted: Option<Deleted>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteResult {
    Done,
    Failed,
    NotTried,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deleted {
    User(User),
    Group(Group),
}

/// One write, of any kind.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    BringUp(BringUp),
    Update(TenantUpdate),
    Credential(CredentialWrite),
    Write(Write),
    /// A write that only tests whether the server stores filters.
    Trial(Write),
    /// The trial that the server is meant to refuse.
    InvalidGrant(Holder),
    Repair(Repair, Write),
    ResendVariables,
    Finish(Finish),
    ApplyTemplate(TemplateId),
    StartReload,
    /// Stands for the writes that an upgrade which stopped had not planned yet.
    FinishUpgrade,
}

impl Outcome {
    pub fn steps(&self, result: WriteResult) -> impl Iterator<Item = &Step> {
        let writes = self.0.iter().filter(move |write| write.result == result);
        writes.map(|write| &write.step)
    }

    /// Whether every write was done.
    pub fn is_whole(&self) -> bool {
        self.0.iter().all(|write| write.result == WriteResult::Done)
    }
}

impl Step {
    /// The write, if this is one that a wave plans.
    pub fn write(&self) -> Option<&Write> {
        let Self::Write(write) = self else {
            return None;
        };
        Some(write)
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BringUp(BringUp::Create(_)) => f.write_str("create the tenant"),
            Self::BringUp(BringUp::Reactivate) => f.write_str("reactivate the tenant"),
            Self::BringUp(BringUp::Await) => f.write_str("wait for the template"),
            Self::BringUp(BringUp::Repair(id)) => write!(f, "apply template {id} again"),
            Self::Update(_) => f.write_str("update the tenant"),
            Self::Credential(write) => write!(f, "fill credential {}", write.name),
            Self::Write(write) => write.fmt(f),
            Self::Trial(write) => write!(f, "{write} (trial)"),
            Self::InvalidGrant(holder) => write!(f, "send an invalid grant to {holder} (trial)"),
            Self::Repair(_, write) => write!(f, "{write} (repair)"),
            Self::ResendVariables => f.write_str("resend the variables"),
            Self::Finish(Finish::Deactivate) => f.write_str("deactivate the tenant"),
            Self::Finish(Finish::Delete) => f.write_str("delete the tenant"),
            Self::ApplyTemplate(id) => write!(f, "apply template {id}"),
            Self::StartReload => f.write_str("start the reload"),
            Self::FinishUpgrade => f.write_str("finish the upgrade"),
        }
    }
}
