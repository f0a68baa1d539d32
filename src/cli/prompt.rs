//! Questions on the terminal.

use std::io::{self, IsTerminal, Write};

use itertools::Itertools;

use super::output::stderr;
use crate::model::Diagnostic;
use crate::plan::{Plan, Status};
use crate::render::{clean, count};

/// A command that writes must be able to ask, unless it was told not to.
pub fn require_terminal(command: &str) -> Result<(), Diagnostic> {
    if io::stdin().is_terminal() && io::stderr().is_terminal() {
        return Ok(());
    }
    let message = format!("{command} asks before it writes, and there is no terminal to ask on");
    Err(Diagnostic::new("usage", message).hint("pass --yes"))
}

/// Anything but a yes is a no.
pub fn ask(question: &str) -> io::Result<bool> {
    write!(stderr(), "{} [y/N] ", clean(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes", "s", "sim"].contains(&answer.trim().to_lowercase().as_str()))
}

/// Asks about each kind of risk that holds each tenant.
pub fn ask_risks(plan: &mut Plan) -> io::Result<()> {
    let tenants = plan.tenants.iter_mut();
    for tenant in tenants.filter(|tenant| tenant.status() == Status::Held) {
        let held = tenant.risks.iter_mut().filter(|risk| !risk.allowed);
        let by_kind = held.into_group_map_by(|risk| risk.kind).into_iter();
        for (kind, risks) in by_kind.sorted_by_key(|(kind, _)| *kind) {
            let several = count(risks.len(), "risk", "risks");
            let what = match &risks[..] {
                [risk] => risk.token(),
                _ => format!("{several} of kind {kind} in tenant {}", tenant.key),
            };
            if !ask(&format!("Accept {what}?"))? {
                break;
            }
            risks.into_iter().for_each(|risk| risk.allowed = true);
        }
    }
    Ok(())
}
