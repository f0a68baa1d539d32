//! The writes that `apply` may add, and what became of all its writes, in words.

use itertools::Itertools;

use crate::access::some_of;
use crate::plan::{Outcome, Plan, Repair, Step, TenantPlan, WriteResult};

/// `to` names the holders.
pub fn trials(to: &str) -> String {
    format!("Trial writes, which test that filters are stored, may go first to {to}.")
}

pub fn repair(repair: Repair) -> &'static str {
    match repair {
        Repair::Undo => "undo a write that is stored only in part",
        Repair::TakeDesks => "take the desks from whoever such a write leaves unfiltered",
        Repair::CancelOldGrant => "cancel an old datamart grant that comes back with a new user",
        Repair::RemoveAgain => "remove a new user who comes back with other old rights",
        Repair::DeleteDuplicate => "delete a second copy of a new group",
    }
}

/// What a stopped tenant is sent all the same, as in "removes ana@x.com".
pub fn despite_stop(tenant: &TenantPlan, quote: impl Fn(&str) -> String) -> Option<String> {
    let (people, rotations) = (tenant.leavers(), tenant.rotations());
    let secrets = rotations.iter().map(|step| match step {
        Step::Credential(write) => format!("credential {}", write.name),
        _ => "the variables".into(),
    });
    let parts = [
        ("removes", some_of(people.iter())),
        ("sends the secrets of", some_of(secrets)),
    ];
    let parts = parts.iter().filter(|(_, names)| !names.is_empty());
    let mut parts = parts.map(|(verb, names)| format!("{verb} {}", quote(names)));
    Some(parts.join(", and ")).filter(|sent| tenant.is_stopped() && !sent.is_empty())
}

pub const RESENDS: &str = "Sent again, since they cannot be read back";
pub const REPAIRS: &str = "Repairs that apply may make if a write goes wrong";

/// Each kind of repair that some tenant of the plan may get.
pub fn repairs(plan: &Plan) -> impl Iterator<Item = Repair> {
    let all = plan.tenants.iter().map(|t| &t.steps.safeguards.repairs);
    all.flat_map(|all| all.keys()).copied().sorted().dedup()
}

/// The writes that were done, those that failed and those that were not tried.
pub fn writes(outcome: &Outcome) -> [(&'static str, Vec<String>); 3] {
    let list = |result| outcome.steps(result).map(ToString::to_string).collect();
    [
        ("done", list(WriteResult::Done)),
        ("failed", list(WriteResult::Failed)),
        ("not tried", list(WriteResult::NotTried)),
    ]
}
