//! Live users or datamarts that share one name. A manifest that writes that name could mean any of
//! them, and taking the wrong one would leave the other as it is.

use itertools::Itertools;

use super::names::Resolver;
use crate::model::{Login, Place, TenantSpec, Twins, ambiguous};

pub(super) fn check(names: &mut Resolver, twins: &Twins) {
    let job = names.job;
    for login in twins.logins.values().unique() {
        if let Some(at) = place_of(job.spec, login) {
            let words = format!(" has several users whose login is {login}");
            let hint = "they differ in letter case or spaces: remove all but one in HorusBI";
            names.problem(job.diagnostic("ambiguous-name", words).at(at).hint(hint));
        }
    }
    for (name, spec) in &job.spec.datamarts {
        let alike = twins.datamarts.iter();
        let alike = alike.filter_map(|(label, live)| live.is_like(name).then_some(label));
        if alike.clone().next().is_some() {
            names.problem(ambiguous("datamart", name, &job.declared.key, alike).at(&spec.at));
        }
    }
}

/// Where the manifest gives something to `login`. A removal is not in doubt: it removes them all.
fn place_of<'a>(spec: &'a TenantSpec, login: &Login) -> Option<&'a Place> {
    let mut in_datamarts = spec.datamarts.values().flat_map(|d| d.logins());
    let declared = spec.users.get(login).and(spec.users.place(login));
    declared.or_else(|| Some(&in_datamarts.find(|named| named.value == *login)?.at))
}
