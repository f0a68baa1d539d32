//! Matches the manifests' tenants to live ones: by `id:`, or else by `external_id`.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::model::{
    DeclaredTenant, Desired, Diagnostic, LiveTenant, TemplateRef, TenantId, TenantKey, fold,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    /// Only the selected keys were looked up.
    Part,
    /// The one tenant behind a tenant token.
    Own,
}

pub(super) struct Matches<'a> {
    desired: &'a Desired,
    extent: Extent,
    live: HashMap<TenantId, LiveTenant>,
    /// Whether the listing has an entry that may be any tenant.
    has_unidentified: bool,
    by_key: HashMap<TenantKey, Vec<TenantId>>,
    by_name: HashMap<String, Vec<TenantId>>,
    /// The manifests' keys that lead to each live tenant, selected or not.
    claims: HashMap<TenantId, Vec<&'a TenantKey>>,
}

impl<'a> Matches<'a> {
    pub fn new(desired: &'a Desired, tenants: Vec<LiveTenant>, extent: Extent) -> Self {
        let mut matches = Self {
            desired,
            extent,
            live: HashMap::default(),
            has_unidentified: tenants.iter().any(LiveTenant::is_unidentified),
            by_key: HashMap::default(),
            by_name: HashMap::default(),
            claims: HashMap::default(),
        };
        for tenant in tenants.into_iter().filter(|live| !live.is_unidentified()) {
            if let Some(key) = &tenant.external_id {
                let ids = matches.by_key.entry(key.clone()).or_default();
                ids.push(tenant.id);
            }
            let name = fold(tenant.name.as_str());
            matches.by_name.entry(name).or_default().push(tenant.id);
            matches.live.insert(tenant.id, tenant);
        }
        for declared in desired.tenants.values() {
            for id in matches.candidates(declared) {
                matches.claims.entry(id).or_default().push(&declared.key);
            }
        }
        matches
    }

    fn candidates(&self, declared: &DeclaredTenant) -> Vec<TenantId> {
        match &declared.spec.id {
            Some(id) => Vec::from_iter(self.live.get(&id.value).map(|live| live.id)),
            None => self.by_key.get(&declared.key).cloned().unwrap_or_default(),
        }
    }

    /// An `id:` may only choose where keys cannot. Otherwise one wrong number would move a
    /// customer's people into another customer's tenant.
    fn check_id(&self, declared: &DeclaredTenant) -> Option<Diagnostic> {
        let (key, id) = (&declared.key, declared.spec.id.as_ref()?);
        let own = self.live.get(id)?.external_id.as_ref();
        let with = |key: &TenantKey| self.by_key.get(key).map_or(&[][..], Vec::as_slice);
        // A key that several tenants share is the key of none, unless a manifest uses it.
        let is_a_key = |own: &&TenantKey| {
            !own.as_str().is_empty()
                && (with(own).len() == 1 || self.desired.tenants.contains_key(*own))
        };
        let (which, hint) = match (own.filter(is_a_key), with(key)) {
            (Some(own), _) if own == key => return None,
            (Some(own), _) => (
                format!("which is the live tenant with the key {own}"),
                format!("remove `id`; to manage that tenant, write its entry under \"{own}\""),
            ),
            (None, [other, ..]) => (
                format!("but the live tenant with that key has id {other}"),
                "remove `id`; to manage the other tenant too, give it an entry with a new key"
                    .into(),
            ),
            (None, []) => return None,
        };
        let message = (key, format!(" has `id: {}`, {which}", **id));
        Some(Diagnostic::new("wrong-id", message).at(&id.at).hint(hint))
    }

    /// The key of the one manifest that leads to a live tenant.
    pub fn key_of(&self, id: TenantId) -> Option<&'a TenantKey> {
        let key = self.claims.get(&id)?.iter().copied().exactly_one().ok()?;
        self.check_id(self.desired.tenants.get(key)?)
            .is_none()
            .then_some(key)
    }

    /// `None` if there is no such tenant yet.
    pub fn find(&self, declared: &DeclaredTenant) -> Result<Option<&LiveTenant>, Box<Diagnostic>> {
        let key = &declared.key;
        let problem = match self.candidates(declared)[..] {
            [] if self.extent == Extent::Own => self.not_own(key),
            [] if self.has_unidentified => {
                let why =
                    " may be the entry of GET /tenants whose `id` or `external_id` cannot be read";
                Diagnostic::new("api-unreadable", (key, why))
                    .hint("tell HorusBI support of that entry")
            }
            [] => return Ok(None),
            [id] => match self.claims.get(&id).filter(|keys| keys.len() > 1) {
                None if let Some(problem) = self.check_id(declared) => return Err(problem.into()),
                None => return Ok(self.live.get(&id)),
                Some(keys) => {
                    let keys = keys.iter().format(" and ");
                    let message = format!("tenants {keys} are one live tenant, with id {id}");
                    Diagnostic::new("duplicate-tenant", message).hint("keep one of the keys")
                }
            },
            ref several => {
                let ids = several.iter().format(" and ");
                let message =
                    format!("the live tenants with ids {ids} share the external_id {key}");
                Diagnostic::new("ambiguous-tenant", message).hint("say which is meant, with `id:`")
            }
        };
        Err(Box::new(problem.at(&declared.spec.at)))
    }

    fn not_own(&self, key: &TenantKey) -> Diagnostic {
        let own = self.live.values().map(|live| match &live.external_id {
            Some(key) => format!("tenant {key} (id {})", live.id),
            None => format!("the tenant with id {}", live.id),
        });
        let words = format!("HORUS_TENANT_TOKEN belongs to {}, not to ", own.format(""));
        Diagnostic::new("wrong-tenant", (words, key))
            .hint("select the token's tenant with --tenant, or use HORUS_CLIENT_TOKEN")
    }

    /// Whether it can be planned without the whole list. The list is needed to check a new name
    /// against the others, and to find a sibling for a new tenant.
    pub fn suffices_for(&self, declared: &DeclaredTenant) -> bool {
        let name = declared.spec.name.as_deref();
        match self.find(declared) {
            Ok(Some(live)) => name.is_none_or(|name| *name == live.name),
            Ok(None) => declared.spec.deleted,
            Err(_) => true,
        }
    }

    /// The key of a live tenant whose manifest renames or deletes it.
    pub fn gives_up_name(&self, live: &LiveTenant) -> Option<&'a TenantKey> {
        let key = self.key_of(live.id)?;
        let spec = &self.desired.tenants.get(key)?.spec;
        let is_renamed = spec.name.as_ref().is_some_and(|n| !n.is_like(&live.name));
        (spec.deleted || is_renamed).then_some(key)
    }

    /// Another live tenant with the name that this one is to get.
    pub fn namesake(
        &self,
        declared: &DeclaredTenant,
        own: Option<&LiveTenant>,
    ) -> Option<&LiveTenant> {
        let name = declared.spec.name.as_deref()?;
        if declared.spec.deleted || own.is_some_and(|own| own.name == *name) {
            return None;
        }
        let ids = self.by_name.get(&fold(name.as_str()))?;
        let other = |id: &&TenantId| own.is_none_or(|own| own.id != **id);
        self.live.get(ids.iter().find(other)?)
    }

    /// The built, active tenants that declare `template`.
    pub fn built_from(
        &self,
        template: &TemplateRef,
    ) -> impl Iterator<Item = (&TenantKey, &LiveTenant)> {
        let alike = self.desired.tenants.values();
        alike
            .filter(move |declared| declared.spec.template.as_deref() == Some(template))
            .filter_map(|declared| Some((&declared.key, self.find(declared).ok()??)))
            .filter(|(_, live)| live.active && live.status.is_built())
    }

    /// The live tenants that no manifest leads to, or that one leads to in vain. Each has a key that
    /// no other tenant has.
    pub fn strays(&self) -> Vec<(TenantKey, &LiveTenant)> {
        let declared = &self.desired.tenants;
        let found = declared.values().filter_map(|d| self.find(d).ok()?);
        let found: HashSet<_> = found.map(|live| live.id).collect();
        let strays = self.live.values().filter(|live| !found.contains(&live.id));
        let keyed = strays.map(|live| {
            let key = live.key();
            let is_shared = self.by_key.get(&key).is_some_and(|ids| ids.len() > 1);
            match is_shared || declared.contains_key(&key) || key.as_str().is_empty() {
                true => (format!("id-{}", live.id).into(), live),
                false => (key, live),
            }
        });
        keyed.collect()
    }

    pub fn unmanaged(&self) -> Option<usize> {
        (self.extent == Extent::Whole).then(|| self.live.len() - self.claims.len())
    }
}
