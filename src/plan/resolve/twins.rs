//! Live users or datamarts that share one name. A manifest that writes that name could mean any of
//! them, and taking the wrong one would leave the other as it is.

use itertools::Itertools;

use super::names::Resolver;
use crate::model::{Diagnostic, Login, Place, TenantSpec, Twins};

pub(super) fn check(names: &mut Resolver, twins: &Twins) {
    let job = names.job;
    let key = &job.declared.key;
    for login in twins.logins.values().unique() {
        if let Some(at) = place_of(job.spec, login) {
            let message = (key, format!(" has several users whose login is {login}"));
            let hint = "they differ in letter case or spaces: remove all but one in HorusBI";
            names.problem(Diagnostic::new("ambiguous-name", message).at(at).hint(hint));
        }
    }
    for (name, spec) in &job.spec.datamarts {
        let alike = twins
            .datamarts
            .iter()
            .filter(|(_, live)| live.is_like(name));
        let labels = alike.map(|(label, _)| label).join(" or ");
        if !labels.is_empty() {
            let message = (
                format!("datamart {name} in "),
                key,
                format!(" could be {labels}"),
            );
            let problem = Diagnostic::new("ambiguous-name", message).at(&spec.at);
            names
                .problem(problem.hint("write the one you mean as shown, or rename one in HorusBI"));
        }
    }
}

/// Where the manifest gives something to `login`. A removal is not in doubt: it removes them all.
fn place_of<'a>(spec: &'a TenantSpec, login: &Login) -> Option<&'a Place> {
    let mut in_datamarts = spec.datamarts.values().flat_map(|datamart| {
        let users = datamart.users.iter().flatten().map(|(login, _)| login);
        users.chain(datamart.owners.iter().flatten())
    });
    let declared = spec.users.get(login).and(spec.users.place(login));
    declared.or_else(|| Some(&in_datamarts.find(|named| named.value == *login)?.at))
}
