//! Reads and plans the selected tenants, several at a time. It holds only a reader.

mod locate;
mod matching;
mod one;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use jiff::civil::Date;
use tokio::sync::{Mutex, OnceCell};

use self::matching::Fleet;
use crate::api::{Error, Reader};
use crate::model::{
    Catalogue, Consent, DeclaredTenant, Desired, Diagnostic, LiveTenant, Template, TemplateRef,
    TenantKey,
};
use crate::observe::{self, TenantRecords};
use crate::plan::{self, Mode, Plan, Rules};
use crate::receipts::Receipts;

pub use locate::Found;
pub(crate) use one::Subject;

/// Up to so many selected tenants are looked up one by one, whatever the fleet's size.
const FEW: usize = 8;

#[derive(Clone, Debug)]
pub enum Selection {
    All,
    /// Keys of the manifests, from `--tenant` or `--changed`.
    Only(Vec<TenantKey>),
}

pub struct SurveyOptions {
    /// For the plan's digests: the API address, or `sandbox`.
    pub address: String,
    /// From `allow:` and `--allow`.
    pub consents: Vec<Consent>,
    pub today: Date,
    /// Send again what cannot be read back, whatever the receipts say.
    pub resend: bool,
}

pub struct Survey {
    pub plan: Plan,
    /// For the tenants that may be written to.
    pub seen: BTreeMap<TenantKey, Seen>,
}

/// What was read of one tenant.
#[derive(Default)]
pub struct Seen {
    pub live: Option<LiveTenant>,
    pub reading: Option<TenantRecords>,
}

#[derive(Clone)]
pub struct Surveyor(Arc<Shared>);

struct Shared {
    reader: Reader,
    receipts: Receipts,
    desired: Arc<Desired>,
    options: SurveyOptions,
    templates: OnceCell<Result<Arc<[Template]>, Error>>,
    siblings: Mutex<HashMap<TemplateRef, Option<Sibling>>>,
}

type Sibling = Arc<(TenantKey, Catalogue)>;

impl Surveyor {
    pub fn new(
        reader: Reader,
        receipts: Receipts,
        desired: Arc<Desired>,
        options: SurveyOptions,
    ) -> Self {
        Self(Arc::new(Shared {
            reader,
            receipts,
            desired,
            options,
            templates: OnceCell::new(),
            siblings: Mutex::default(),
        }))
    }

    pub fn reader(&self) -> &Reader {
        &self.0.reader
    }

    pub fn receipts(&self) -> &Receipts {
        &self.0.receipts
    }

    pub fn desired(&self) -> &Desired {
        &self.0.desired
    }

    /// It fails only if the tenants cannot be listed; any other problem is one tenant's. With a
    /// problem in the root file, it reads nothing.
    pub async fn survey(
        &self,
        selection: &Selection,
        progress: OnProgress<'_>,
    ) -> Result<Survey, Box<Diagnostic>> {
        let desired = self.desired();
        let selected: Vec<&DeclaredTenant> = match selection {
            _ if !desired.fatal.is_empty() => Vec::new(),
            Selection::All => desired.tenants.values().collect(),
            Selection::Only(keys) => keys.iter().filter_map(|k| desired.tenants.get(k)).collect(),
        };
        let fleet = self.list(selection, &selected).await;
        let fleet = fleet.map_err(|error| error.cannot("list the tenants"))?;

        let survey = async |declared: &DeclaredTenant| match fleet.find(declared) {
            Ok(live) => {
                let subject = Subject {
                    namesake: fleet.namesake(declared, live).cloned(),
                    sibling: self.sibling(declared, live, &fleet).await,
                    ..Subject::new(declared, live.cloned())
                };
                self.tenant(subject).await
            }
            Err(problem) => {
                let plan = plan::failed(declared, vec![*problem], None, &self.rules(false));
                (plan, Seen::default())
            }
        };
        // Twice as many tenants as requests, so that some are read while others are planned.
        let mut surveys = stream::iter(selected.iter().copied().map(survey))
            .buffer_unordered(2 * self.reader().concurrency());
        let (mut tenants, mut seen) = (Vec::new(), BTreeMap::new());
        while let Some((plan, read)) = surveys.next().await {
            if !plan.steps.is_empty() {
                seen.insert(plan.key.clone(), read);
            }
            tenants.push(plan);
            progress(tenants.len(), selected.len());
        }
        let mut plan = Plan::new(desired, tenants, &self.0.options.address);
        plan.unmanaged = fleet.unmanaged();
        Ok(Survey { plan, seen })
    }

    async fn list(
        &self,
        selection: &Selection,
        selected: &[&DeclaredTenant],
    ) -> Result<Fleet<'_>, Error> {
        let (reader, desired) = (self.reader(), self.desired());
        let explicit = matches!(selection, Selection::Only(_)) || !desired.fatal.is_empty();
        if reader.has_tenant_token() && !selected.is_empty() {
            return Ok(Fleet::own(desired, reader.own_tenant().await?));
        }
        if explicit && selected.len() <= FEW && selected.iter().all(|t| t.spec.id.is_none()) {
            let keys = selected.iter().map(|declared| &declared.key);
            let few = Fleet::part(desired, observe::find_tenants(reader, keys).await?);
            if selected.iter().all(|declared| few.suffices_for(declared)) {
                return Ok(few);
            }
        }
        Ok(Fleet::whole(desired, observe::all_tenants(reader).await?))
    }

    fn rules(&self, only_declared: bool) -> Rules<'_> {
        Rules {
            protect: &self.desired().protect,
            consents: &self.0.options.consents,
            today: self.0.options.today,
            mode: match self.reader().has_tenant_token() {
                true => Mode::TenantToken,
                false => Mode::ClientToken,
            },
            only_declared,
        }
    }
}

/// Told how many of how many are done: tenants in a survey, writes in an apply.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize) + Sync);

/// Runs work that only computes on another thread, so that requests keep flowing.
/// There is one such thread for each core, since each has its own heap.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = tokio::sync::oneshot::channel();
    rayon::spawn(move || drop(done.send(work())));
    match result.await {
        Ok(result) => result,
        // Only a panic drops the sender, and one in rayon's pool ends the process.
        Err(_) => std::future::pending().await,
    }
}
