//! Reads that lag behind writes, as when they are served from a replica.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Instant;

use super::api::{Reply, Request, World};
use super::state::{Id, Tenant, Tenants};

/// For each tenant, the writes that reads do not show yet, oldest first.
#[derive(Default)]
pub struct Replica(BTreeMap<Id, VecDeque<Unseen>>);

struct Unseen {
    written: Instant,
    /// `None` for the write that created the tenant.
    before: Option<Tenant>,
}

impl Replica {
    /// Answers a read from the tenants as they were, and a write from the tenants as they are.
    pub fn answer(&mut self, world: &mut World, request: &Request, key: Option<&str>) -> Reply {
        let lag = world.env.options.read_lag;
        self.0.retain(|_, writes| {
            writes.retain(|write| write.written.elapsed() < lag);
            !writes.is_empty()
        });
        if request.is_write() && !lag.is_zero() {
            self.write(world, request, key)
        } else if self.0.is_empty() {
            world.answer(request)
        } else {
            let past = self.past(&world.platform.tenants, request);
            let present = mem::replace(&mut world.platform.tenants, past);
            let reply = world.answer(request);
            world.platform.tenants = present;
            reply
        }
    }

    fn write(&mut self, world: &mut World, request: &Request, key: Option<&str>) -> Reply {
        let id = |world: &World| world.platform.tenants.with_key(key?);
        let old_id = id(world);
        let before = old_id.and_then(|id| world.platform.tenants.get(id).cloned());
        let reply = world.answer(request);
        if let Some(id) = old_id.or_else(|| id(world)) {
            let written = Instant::now();
            let writes = self.0.entry(id).or_default();
            writes.push_back(Unseen { written, before });
        }
        reply
    }

    /// The tenants that `request` can reach, each as it was before its unseen writes.
    fn past(&self, present: &Tenants, request: &Request) -> Tenants {
        let before = |id: &Id| match self.0.get(id).and_then(VecDeque::front) {
            Some(write) => write.before.clone(),
            None => present.get(*id).cloned(),
        };
        let tenants: Vec<Tenant> = match present.with_token(request.token) {
            // A new tenant's token works at once, though the list does not have the tenant yet.
            Some(id) => Vec::from_iter(before(&id).or_else(|| present.get(id).cloned())),
            None => {
                let deleted = self.0.keys().filter(|&&id| present.get(id).is_none());
                let ids = present.ids().iter().chain(deleted);
                ids.filter_map(before).collect()
            }
        };
        tenants.into()
    }
}
