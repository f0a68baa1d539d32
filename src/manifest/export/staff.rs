//! Who looks like the vendor's own staff, whom HorusBI lists among each tenant's users.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::model::{
    Declared, Desired, Diagnostic, Group, GroupKind, Login, Protect, TenantContents, TenantSpec,
    User,
};

/// A glob over one of these would protect strangers.
const PUBLIC_MAIL: [&str; 9] = [
    "gmail", "hotmail", "outlook", "live", "yahoo", "icloud", "uol", "bol", "terra",
];

pub struct Staff {
    logins: HashSet<Login>,
    /// Globs that match `logins`, and no other imported login.
    pub globs: BTreeSet<String>,
    is_a_guess: bool,
}

impl Staff {
    /// Staff are the people who are in most tenants, and the members of the provider's own groups.
    /// Where the root file lists its staff, that list takes the place of the first guess.
    pub fn among(tenants: &[&TenantContents], protect: Option<&Protect>) -> Self {
        let mut links = HashMap::<&Login, usize>::default();
        let mut logins = HashSet::default();
        for contents in tenants {
            let is_provider = |user: &User| {
                let is_theirs = |group: &Group| group.kind == GroupKind::Provider;
                let mut labels = user.groups.iter();
                labels.any(|label| contents.state.groups.get(label).is_some_and(is_theirs))
            };
            for (login, user) in &contents.state.users {
                *links.entry(login).or_default() += 1;
                logins.extend(is_provider(user).then(|| login.clone()));
            }
        }
        let many = (tenants.len() / 2 + 1).clamp(2, 10);
        let listed = protect.filter(|protect| protect.users.is_some());
        let common = links
            .iter()
            .filter(|(login, n)| listed.map_or(**n >= many, |list| list.user(login)));
        logins.extend(common.map(|(login, _)| (*login).clone()));

        let domain = |login: &Login| Some(login.as_str().rsplit_once('@')?.1.to_owned());
        let others = links.keys().filter(|login| !logins.contains(**login));
        let of_others: HashSet<_> = others.filter_map(|login| domain(login)).collect();
        let sizes = logins.iter().filter_map(domain).counts();
        let is_ours = |domain: &String| {
            let name = domain.split('.').next();
            let public = name.is_some_and(|name| PUBLIC_MAIL.contains(&name));
            sizes.get(domain) > Some(&1) && !public && !of_others.contains(domain)
        };
        let glob = |login: &Login| match domain(login).filter(is_ours) {
            Some(domain) => format!("*@{}", globset::escape(&domain)),
            None => globset::escape(login.as_str()),
        };
        let globs = logins.iter().map(glob).filter(|g| !g.is_empty()).collect();
        Self {
            logins,
            globs,
            is_a_guess: listed.is_none(),
        }
    }

    pub fn has(&self, login: &Login) -> bool {
        self.logins.contains(login)
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        let message = match self.logins.len() {
            0 => "no login looks like your own staff, so any staff were written as users".into(),
            _ => format!(
                "these look like your own staff, and are left out of the tenants: {}",
                self.globs.iter().join(", ")
            ),
        };
        let hint = "check settings.protect.users in horus.yaml";
        (self.is_a_guess).then(|| Diagnostic::new("import-staff", message).hint(hint))
    }
}

/// A name is platform-wide. Where reads disagree, as when it changed meanwhile, or where the
/// manifests give the person another, it is left alone.
pub fn drop_disputed_names(mut specs: Vec<&mut TenantSpec>, existing: Option<&Desired>) {
    let mut first = HashMap::default();
    let declared = existing.iter().flat_map(|desired| desired.tenants.values());
    let all = (declared.map(|tenant| &*tenant.spec)).chain(specs.iter().map(|spec| &**spec));
    let users = all.flat_map(|spec| spec.users.present());
    let named = users.filter_map(|(login, user)| Some((login, user.name.as_ref()?)));
    let disputed = named.filter(|(login, name)| first.entry(*login).or_insert(*name) != name);
    let disputed: HashSet<_> = disputed.map(|(login, _)| login.clone()).collect();
    for (login, user) in specs.iter_mut().flat_map(|spec| &mut spec.users.entries) {
        if let (Declared::Present(user), true) = (&mut user.value, disputed.contains(login)) {
            user.name = None;
        }
    }
}
