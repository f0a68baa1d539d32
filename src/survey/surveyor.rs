//! Finds the selected tenants, reads what each one's plan needs, and plans it.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use futures_util::{StreamExt, join, stream};
use itertools::Either;
use jiff::civil::Date;
use tokio::sync::{Mutex, OnceCell};

use super::matching::{Extent, Matches};
use super::{Leavers, LiveFleet, TenantPatterns, recording};
use crate::api::{Error, Reader};
use crate::history::{Baseline, History};
use crate::model::{
    Catalogue, Consent, DeclaredTenant, Desired, Diagnostic, Gap, GroupId, Ids, LiveTenant, Risk,
    RiskKind, Template, TemplateRef, TenantKey, TenantStatus, Upgrading,
};
use crate::observe::{self, Evidence, Observation, ReadOptions, TenantRecords, only_if};
use crate::plan::{
    self, Action, Change, Kind, Mode, NeedsDatamarts, Observed, Plan, Rules, Stage, TenantPlan,
};
use crate::receipts::{Receipts, Signer};

/// Up to so many selected tenants are looked up one by one, whatever the fleet's size.
const FEW: usize = 8;

/// With this many people, a second round of reading and planning costs more than one request that
/// may turn out to be needless. So an apply of a few such tenants reads their datamarts at once.
const MANY_PEOPLE: usize = 100;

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
    /// Whether the plan is made in order to be applied.
    pub will_write: bool,
    /// The manifests of `--base`.
    pub base: Option<Arc<Desired>>,
    /// Whether each plan keeps the states of its merge.
    pub keeps_states: bool,
}

pub struct Survey {
    pub plan: Plan,
    /// What was read of the live tenants that may be written to, or whose plan keeps its states.
    pub observations: BTreeMap<TenantKey, Observation>,
}

/// A declared tenant, and the live one if there is any.
pub struct Found<'a> {
    pub declared: &'a DeclaredTenant,
    /// A manifest with problems leads to no tenant, since the mistake may be in its identity.
    pub live: Result<Option<LiveTenant>, Vec<Diagnostic>>,
}

/// It is called with how many are done, and how many there are in all.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize) + Sync);

pub const NO_PROGRESS: OnProgress<'static> = &|_, _| {};

#[derive(Clone)]
pub struct Surveyor(Arc<Inner>);

struct Inner {
    reader: Reader,
    receipts: Receipts,
    history: History,
    desired: Arc<Desired>,
    options: SurveyOptions,
    /// The consents, with those that a person gave at the prompt.
    all_consents: OnceLock<Vec<Consent>>,
    templates: OnceCell<Result<Arc<[Template]>, Error>>,
    siblings: Mutex<HashMap<TemplateRef, Option<Sibling>>>,
}

type Sibling = Arc<(TenantKey, Catalogue)>;

/// What a tenant's plan needs besides its [`Observation`]. [`Observed`] explains each field.
#[derive(Clone, Default)]
struct Background {
    namesake: Option<LiveTenant>,
    sibling: Option<Sibling>,
    templates: Arc<[Template]>,
    never_loaded: bool,
    unread: Option<Diagnostic>,
    only_declared: bool,
    /// The datamarts are then read with the people, which saves a round trip if access changes.
    expects_changes: bool,
    /// It stands in for what the receipts say.
    upgrading: Option<Upgrading>,
    is_upgrade: bool,
    baseline: Arc<Baseline>,
}

impl Surveyor {
    pub fn new(
        reader: Reader,
        receipts: Receipts,
        history: History,
        desired: Arc<Desired>,
        options: SurveyOptions,
    ) -> Self {
        Self(Arc::new(Inner {
            reader,
            receipts,
            history,
            desired,
            options,
            all_consents: OnceLock::new(),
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

    pub fn history(&self) -> &History {
        &self.0.history
    }

    pub fn desired(&self) -> &Desired {
        &self.0.desired
    }

    pub fn options(&self) -> &SurveyOptions {
        &self.0.options
    }

    pub fn evidence(&self, live: &LiveTenant) -> Evidence {
        Evidence {
            renames: self.desired().renames.clone(),
            ..Evidence::new(self.receipts(), live, self.options().resend)
        }
    }

    pub fn signer<'a>(&'a self, declared: &'a DeclaredTenant, live: &'a LiveTenant) -> Signer<'a> {
        Signer {
            spec: &declared.spec,
            live,
            secrets: self.reader().secrets(),
        }
    }

    /// The vendor's templates, read once a run.
    pub async fn templates(&self) -> Result<Arc<[Template]>, Error> {
        let read = async || self.reader().templates().await.map(Arc::from);
        self.0.templates.get_or_init(read).await.clone()
    }

    /// The loop over the fleet. It does `work` for several tenants at a time, and returns the
    /// results in the order of `tenants`.
    pub async fn each<T, R>(
        &self,
        tenants: impl IntoIterator<Item = T>,
        progress: OnProgress<'_>,
        work: impl AsyncFn(T) -> R,
    ) -> Vec<R> {
        let tenants = Vec::from_iter(tenants);
        let (done, total) = (Cell::new(0), tenants.len());
        let job = async |(place, tenant)| {
            let result = work(tenant).await;
            done.update(|done| done + 1);
            progress(done.get(), total);
            (place, result)
        };
        let jobs = tenants.into_iter().enumerate().map(job);
        // Twice as many tenants as requests, so that some are read while others are planned.
        let jobs = stream::iter(jobs).buffer_unordered(2 * self.reader().concurrency());
        let mut results: Vec<_> = jobs.collect().await;
        results.sort_unstable_by_key(|(place, _)| *place);
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// The live tenants that `patterns` select, whether or not the manifests declare them.
    pub async fn live_fleet(
        &self,
        patterns: &TenantPatterns,
    ) -> Result<LiveFleet<'_>, Box<Diagnostic>> {
        let listed = observe::all_tenants(self.reader()).await;
        let listed = listed.map_err(|error| error.cannot("list the tenants"))?;
        // A tenant token shows no other tenant, which does not make the others missing.
        let is_whole = !self.reader().has_tenant_token();
        Ok(LiveFleet::new(self.desired(), listed, is_whole, patterns))
    }

    /// Reads a listed tenant's people, groups and tables, and what `options` add.
    pub async fn observe(
        &self,
        listed: &LiveTenant,
        options: &ReadOptions,
    ) -> Result<Observation, Error> {
        let live = self.reader().complete(listed).await?;
        let records = TenantRecords::take(self.reader(), &live, options).await?;
        let evidence = self.evidence(&live);
        Ok(Observation::new(live, records, &evidence))
    }

    /// Finds the declared tenants, for the commands that do not start from a plan. Those declared
    /// `deleted` are left out.
    pub async fn locate(&self, selection: &Selection) -> Result<Vec<Found<'_>>, Box<Diagnostic>> {
        let mut selected = self.selected(selection);
        selected.retain(|declared| !declared.spec.deleted);
        let matches = self.matches(selection, &selected).await?;
        let find = async |declared| Found {
            declared,
            live: match matches.find(declared) {
                _ if !declared.problems.is_empty() => Err(declared.problems.clone()),
                Ok(None) => Ok(None),
                Ok(Some(live)) => match self.reader().complete(live).await {
                    Ok(live) => Ok(Some(live)),
                    Err(error) => Err(vec![unread(declared, &error)]),
                },
                Err(problem) => Err(vec![*problem]),
            },
        };
        Ok(self.each(selected, NO_PROGRESS, find).await)
    }

    /// Plans the selected tenants. It fails only if the tenants cannot be listed; any other problem
    /// is one tenant's. With a problem in the root file, it reads nothing.
    pub async fn survey(
        &self,
        selection: &Selection,
        leavers: &Leavers,
        progress: OnProgress<'_>,
    ) -> Result<Survey, Box<Diagnostic>> {
        let selected = self.selected(selection);
        let listed = (leavers.unmanaged.as_ref()).map_or(selection, |_| &Selection::All);
        let matches = self.matches(listed, &selected).await?;
        let unmanaged = match &leavers.unmanaged {
            Some(chosen) => chosen.choose(&matches, self.desired())?,
            None => Vec::new(),
        };
        let keys: BTreeSet<_> = selected.iter().map(|declared| &declared.key).collect();
        let may_read_ahead = self.options().will_write && keys.len() <= FEW;
        let survey = async |declared: &DeclaredTenant| {
            let live = match matches.find(declared) {
                Ok(live) => live,
                Err(problem) => return (self.failed(declared, *problem, None), None),
            };
            if leavers.removals_only {
                return self.plan_removals(declared, live).await;
            }
            let namesake = matches.namesake(declared, live);
            let giver = namesake.and_then(|other| matches.gives_up_name(other));
            let giver = giver.filter(|key| keys.contains(key));
            let background = Background {
                namesake: namesake.filter(|_| giver.is_none()).cloned(),
                sibling: self.sibling(declared, live, &matches).await,
                expects_changes: may_read_ahead && declared.spec.users.entries.len() >= MANY_PEOPLE,
                ..Background::default()
            };
            let (mut plan, observation) = match live {
                None => (self.plan_absent(declared, background).await, None),
                Some(live) => {
                    let unread = Observation::unread(live.clone());
                    let (plan, read) = self.plan_live(declared, unread, background).await;
                    (plan, Some(read))
                }
            };
            if let Some((giver, live)) = giver.zip(namesake) {
                plan.take_name_from(giver, live);
            }
            (plan, observation)
        };
        let job = async |tenant: Either<&DeclaredTenant, (TenantKey, &LiveTenant)>| {
            let is_declared = tenant.is_left();
            let (mut plan, mut observation) = match tenant {
                Either::Left(declared) => survey(declared).await,
                Either::Right((key, live)) => self.plan_unmanaged(key, live).await?,
            };
            if let Some(observation) = observation.as_mut().filter(|_| is_declared) {
                self.offboard(&mut plan, observation).await;
            }
            if let Some(read) = observation.as_ref().filter(|_| self.options().will_write) {
                let record = Self::record_of(&mut plan, read);
                self.record(&mut plan, read.live.id, record).await;
            }
            let kept = observation.filter(|_| !plan.steps.is_empty() || plan.merge.is_some());
            let kept = kept.map(|read| (plan.key.clone(), read));
            Some((plan, kept))
        };
        let declared = selected.into_iter().map(Either::Left);
        let all = declared.chain(unmanaged.into_iter().map(Either::Right));
        let surveyed = self.each(all, progress, job).await;
        let (tenants, observations): (_, Vec<_>) = surveyed.into_iter().flatten().unzip();
        let mut plan = Plan::new(self.desired(), tenants, &self.options().address);
        plan.unmanaged = matches.unmanaged();
        self.save_reads(&mut plan);
        let observations = observations.into_iter().flatten().collect();
        Ok(Survey { plan, observations })
    }

    /// Reads and plans again the tenants that `survey` would write to, after a wait for a person.
    /// What was shown then counts as a saved plan.
    pub async fn refresh(
        &self,
        survey: &mut Survey,
        progress: OnProgress<'_>,
    ) -> Result<(), Box<Diagnostic>> {
        // Which console edits are undone depends on the consents.
        let risks = survey.plan.tenants.iter().flat_map(|tenant| &tenant.risks);
        let given = risks.filter(|risk| risk.allowed && risk.holds_only_edits);
        let all = self.options().consents.iter().cloned();
        let all = all.chain(given.map(Risk::consent));
        self.0.all_consents.get_or_init(|| all.collect());
        let due = survey.plan.tenants.iter();
        let due = due.filter(|tenant| tenant.is_due() && !tenant.is_urgent_only());
        let keys: Vec<TenantKey> = due.map(|tenant| tenant.key.clone()).collect();
        for key in &keys {
            survey.observations.remove(key);
        }
        if !keys.is_empty() {
            let fresh = self
                .survey(&Selection::Only(keys), &Leavers::default(), progress)
                .await?;
            survey.plan.refresh(fresh.plan);
            survey.observations.extend(fresh.observations);
        }
        Ok(())
    }

    /// Plans one tenant that is already found, and reads its records if the observation has none.
    /// [`Rules::only_declared`] explains the flag.
    pub async fn plan_tenant(
        &self,
        declared: &DeclaredTenant,
        observation: Observation,
        only_declared: bool,
    ) -> (TenantPlan, Observation) {
        let background = Background {
            only_declared,
            // After a bring-up the people are still to come.
            expects_changes: only_declared,
            ..Background::default()
        };
        self.plan_live(declared, observation, background).await
    }

    /// The same, for a tenant that may not have begun its upgrade yet.
    pub async fn plan_upgraded(
        &self,
        declared: &DeclaredTenant,
        observation: Observation,
        upgrading: Option<Upgrading>,
    ) -> (TenantPlan, Observation) {
        let background = Background {
            upgrading,
            is_upgrade: true,
            ..Background::default()
        };
        self.plan_live(declared, observation, background).await
    }

    fn selected(&self, selection: &Selection) -> Vec<&DeclaredTenant> {
        let Desired { tenants, fatal, .. } = self.desired();
        match selection {
            _ if !fatal.is_empty() => Vec::new(),
            Selection::All => tenants.values().collect(),
            Selection::Only(keys) => keys.iter().filter_map(|key| tenants.get(key)).collect(),
        }
    }

    /// Lists as few live tenants as the selected ones need.
    async fn matches(
        &self,
        selection: &Selection,
        selected: &[&DeclaredTenant],
    ) -> Result<Matches<'_>, Box<Diagnostic>> {
        let (reader, desired) = (self.reader(), self.desired());
        let unlisted = |error: Error| error.cannot("list the tenants");
        if reader.has_tenant_token() && !selected.is_empty() {
            let own = reader.own_tenant().await.map_err(unlisted)?;
            return Ok(Matches::new(desired, vec![own], Extent::Own));
        }
        let explicit = matches!(selection, Selection::Only(_)) || !desired.fatal.is_empty();
        if explicit && selected.len() <= FEW && selected.iter().all(|t| t.spec.id.is_none()) {
            let keys = selected.iter().map(|declared| &declared.key);
            let found = observe::find_tenants(reader, keys).await;
            let few = Matches::new(desired, found.map_err(unlisted)?, Extent::Part);
            if selected.iter().all(|declared| few.suffices_for(declared)) {
                return Ok(few);
            }
        }
        let all = observe::all_tenants(reader).await.map_err(unlisted)?;
        Ok(Matches::new(desired, all, Extent::Whole))
    }

    async fn plan_absent(&self, declared: &DeclaredTenant, mut more: Background) -> TenantPlan {
        if let Err(error) = self.read_templates(declared, None, &mut more).await {
            return self.failed(declared, unread(declared, &error), None);
        }
        let (surveyor, key) = (self.clone(), declared.key.clone());
        let planned = compute(move || surveyor.plan(&key, None, &more)).await;
        planned.unwrap_or_else(|_| self.failed(declared, no_datamarts(declared), None))
    }

    async fn plan_live(
        &self,
        declared: &DeclaredTenant,
        observation: Observation,
        mut more: Background,
    ) -> (TenantPlan, Observation) {
        let (history, id) = (self.history().clone(), observation.live.id);
        let baseline = compute(move || history.baseline(id)).await;
        let unusable = baseline.map(|found| more.baseline = found.into()).err();
        let (mut plan, observation) = self.read_and_plan(declared, observation, more).await;
        if let Some(problem) = unusable {
            recording::stop(&mut plan, *problem);
            // Only the history tells someone whom the console added from someone who was dropped.
            if declared.spec.keeps_console_edits() {
                plan.steps.urgent.omitted.clear();
            }
        }
        (plan, observation)
    }

    async fn read_and_plan(
        &self,
        declared: &DeclaredTenant,
        mut observation: Observation,
        mut more: Background,
    ) -> (TenantPlan, Observation) {
        let mut read = self.read(declared, &mut observation, &mut more).await;
        // A plan may need the datamarts, and the function rights of the groups that it deletes. Each
        // is read once, so there are three rounds at most.
        let problem = loop {
            if let Err(error) = read {
                let problem = unread(declared, &error);
                // Without the users, a second try is worth it only for someone named for removal.
                if error.is_of_users() && declared.spec.users.deleted().next().is_none() {
                    return (self.failed(declared, problem, None), observation);
                }
                break problem;
            }
            let (surveyor, key, more) = (self.clone(), declared.key.clone(), more.clone());
            let planned;
            (planned, observation) = compute(move || {
                observation.update_contents(&surveyor.evidence(&observation.live));
                (surveyor.plan(&key, Some(&observation), &more), observation)
            })
            .await;
            let (live, records) = (&observation.live, &mut observation.records);
            read = match planned {
                Ok(plan) => {
                    let groups = unread_functions(&plan, records, &observation.contents.ids);
                    if groups.is_empty() {
                        return (plan, observation);
                    }
                    let listings = TenantRecords::functions(self.reader(), live, groups).await;
                    listings.map(|listings| records.functions.extend(listings))
                }
                Err(_) if records.datamarts.is_some() => break no_datamarts(declared),
                Err(NeedsDatamarts) => {
                    let all = records.read_datamarts(self.reader(), live).await;
                    all.map(|all| records.datamarts = Some(all))
                }
            };
        };
        self.plan_unreadable(declared, observation, more, problem)
            .await
    }

    /// Removals do not wait for the rest of a tenant to be readable. Those by name need its users,
    /// and those by omission its groups too, since a protected group shelters its members.
    async fn plan_unreadable(
        &self,
        declared: &DeclaredTenant,
        mut observation: Observation,
        mut more: Background,
        problem: Diagnostic,
    ) -> (TenantPlan, Observation) {
        let (live, users) = (&observation.live.clone(), &declared.spec.users);
        let may_omit = users.whole
            && declared.problems.is_empty()
            && Stage::of(declared, Some(live)) == Stage::Ready;
        let mut has_groups = observation.has_records;
        if !has_groups && (may_omit || users.deleted().next().is_some()) {
            let groups = only_if(may_omit, self.reader().groups(live));
            let (records, groups) = join!(TenantRecords::of_users(self.reader(), live), groups);
            observation.set_records(records.ok());
            if let Ok(Some(groups)) = groups {
                (observation.records.groups, has_groups) = (groups, observation.has_records);
            }
        }
        observation.update_contents(&self.evidence(live));
        more.unread = Some(problem.clone());
        let plan =
            (may_omit && has_groups).then(|| self.plan(&declared.key, Some(&observation), &more));
        let plan = plan.and_then(Result::ok);
        let plan = plan.unwrap_or_else(|| self.failed(declared, problem, Some(&observation)));
        (plan, observation)
    }

    async fn read(
        &self,
        declared: &DeclaredTenant,
        observation: &mut Observation,
        more: &mut Background,
    ) -> Result<(), Error> {
        let (reader, listed) = (self.reader(), &observation.live);
        if listed.gap != Some(Gap::Desks) || Stage::needs_contents(declared, Some(listed)) {
            observation.live = reader.complete(listed).await?;
        }
        let live = &observation.live;
        self.read_templates(declared, Some(live), more).await?;
        if matches!(live.status, TenantStatus::BuildFailed(_)) {
            // Tables that cannot be read may hold data.
            let tables = reader.tables(live).await;
            more.never_loaded = tables.is_ok_and(|all| all.iter().all(|t| t.was_never_loaded()));
        }
        let mut options = ReadOptions::of(&declared.spec);
        if Stage::is_reactivated(declared, live) {
            // Its token may be refused until it is active. Its plan is then a preview.
            options.datamarts = true;
            let records = TenantRecords::take(reader, live, &options).await;
            observation.set_records(records.ok());
        } else if !observation.has_records && Stage::needs_contents(declared, Some(live)) {
            let has_people = declared.spec.users.present().next().is_some();
            options.datamarts |= more.expects_changes && has_people;
            let only_offboards = declared.spec.deleted || !declared.problems.is_empty();
            let mut records = match only_offboards {
                true => TenantRecords::of_users(reader, live).await?,
                false => TenantRecords::take(reader, live, &options).await?,
            };
            // A list that is empty by mistake would lead to a second copy, which cannot be deleted.
            let may_create = !declared.spec.datamarts.is_empty() && !more.only_declared;
            if may_create && records.datamarts.as_ref().is_some_and(Vec::is_empty) {
                records.datamarts = Some(records.read_datamarts(reader, live).await?);
            }
            observation.set_records(Some(records));
        }
        Ok(())
    }

    async fn read_templates(
        &self,
        declared: &DeclaredTenant,
        live: Option<&LiveTenant>,
        more: &mut Background,
    ) -> Result<(), Error> {
        if Stage::needs_templates(declared, live) && !self.reader().has_tenant_token() {
            more.templates = self.templates().await?;
        }
        Ok(())
    }

    /// A tenant that has no names yet borrows those of the newest tenant of the same template. One
    /// that is known to have another version is passed over: it would reject names that are right.
    async fn sibling(
        &self,
        declared: &DeclaredTenant,
        live: Option<&LiveTenant>,
        matches: &Matches<'_>,
    ) -> Option<Sibling> {
        let template = declared.spec.template.as_ref()?;
        if !declared.problems.is_empty() || !Stage::of(declared, live).is_preview() {
            return None;
        }
        let read = async {
            matches.built_from(template).next()?;
            let templates = self.templates().await.ok()?;
            let wanted = plan::resolve_template(template, &templates).ok()?;
            let same_version = |(_, live): &(_, &LiveTenant)| {
                let built = self.receipts().of(live.id).template;
                built.zip(wanted).is_none_or(|(id, wanted)| id == wanted.id)
            };
            let siblings = matches.built_from(template).filter(same_version);
            let (key, live) = siblings.max_by_key(|(_, live)| live.id)?;
            let live = &self.reader().complete(live).await.ok()?;
            let tables = self.reader().tables(live).await.ok()?;
            let mut catalogue = TenantRecords::catalogue(live, tables);
            declared.renames.alias(&mut catalogue);
            Some(Arc::new((key.clone(), catalogue)))
        };
        let mut siblings = self.0.siblings.lock().await;
        if !siblings.contains_key(&template.value) {
            siblings.insert(template.value.clone(), read.await);
        }
        siblings.get(&template.value)?.clone()
    }

    fn plan(
        &self,
        key: &TenantKey,
        observation: Option<&Observation>,
        more: &Background,
    ) -> Result<TenantPlan, NeedsDatamarts> {
        let Some(declared) = self.desired().tenants.get(key) else {
            return Ok(TenantPlan::new(key.clone()));
        };
        let live = observation.map(|observation| &observation.live);
        let evidence = live.map(|live| self.evidence(live));
        let sent = live.zip(evidence.as_ref()).map(|(live, evidence)| {
            let signer = self.signer(declared, live);
            signer.sent(&evidence.receipts, evidence.now, evidence.resend)
        });
        let observed = Observed {
            live,
            contents: observation.and_then(Observation::contents_if_read),
            templates: &more.templates,
            sibling: more.sibling.as_deref().map(|(key, names)| (key, names)),
            namesake: more.namesake.as_ref(),
            never_loaded: more.never_loaded,
            unread: more.unread.as_ref(),
            overridden_domain: evidence
                .as_ref()
                .and_then(|e| e.receipts.domain.as_ref().filter(|_| !e.resend)),
            sent: sent.as_ref(),
            server: self.receipts().server(),
            unfinished: evidence.as_ref().and_then(|e| e.receipts.unfinished(e.now)),
            upgrading: (more.upgrading.as_ref())
                .or_else(|| evidence.as_ref()?.receipts.upgrading.as_ref()),
            base: self.options().base.as_deref(),
            decisions: self.desired().decisions.get(key),
            keeps_states: self.options().keeps_states,
            is_upgrade: more.is_upgrade,
            agreed: more.baseline.agreed.as_ref(),
            sent_writes: &more.baseline.sent_writes,
            remembers: self.options().will_write,
            ..Observed::default()
        };
        let mut plan = plan::tenant(declared, &observed, &self.rules(more.only_declared))?;
        if let Some((evidence, contents)) = evidence.as_ref().zip(observed.contents) {
            plan.check_for_old_rights(&evidence.receipts.unchecked, &declared.spec, contents)?;
        }
        if more.only_declared {
            // Either the plan before the bring-up had consent for this, or there was no data to lose.
            plan.risks
                .retain(|risk| risk.kind != RiskKind::DeactivateTenant);
        }
        Ok(plan)
    }

    fn failed(
        &self,
        declared: &DeclaredTenant,
        problem: Diagnostic,
        observation: Option<&Observation>,
    ) -> TenantPlan {
        let contents = observation.and_then(Observation::contents_if_read);
        plan::failed(declared, vec![problem], contents, &self.desired().protect)
    }

    fn rules(&self, only_declared: bool) -> Rules<'_> {
        Rules {
            protect: &self.desired().protect,
            consents: self
                .0
                .all_consents
                .get()
                .unwrap_or(&self.options().consents),
            today: self.options().today,
            mode: match self.reader().has_tenant_token() {
                true => Mode::TenantToken,
                false => Mode::ClientToken,
            },
            only_declared,
        }
    }
}

impl DeclaredTenant {
    /// The problem of needing a tenant that the platform does not have.
    pub fn absent(&self) -> Diagnostic {
        let problem = Diagnostic::new("no-tenant", (&self.key, " does not exist"));
        problem.at(&self.spec.at).hint("create it with apply")
    }
}

fn unread(declared: &DeclaredTenant, error: &Error) -> Diagnostic {
    error.cannot(("read ", &declared.key))
}

fn no_datamarts(declared: &DeclaredTenant) -> Diagnostic {
    let message = ("the datamarts of ", &declared.key, " are unread");
    Diagnostic::new("api-failed", message)
}

/// Runs work that only computes on another thread, so that requests keep flowing.
/// There is one such thread for each core, since each has its own heap.
pub(super) async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (done, result) = tokio::sync::oneshot::channel();
    rayon::spawn(move || drop(done.send(work())));
    match result.await {
        Ok(result) => result,
        // Only a panic drops the sender, and one in rayon's pool ends the process.
        Err(_) => std::future::pending().await,
    }
}

/// A plan lists the function rights that go with a deleted group, which no manifest names.
fn unread_functions(plan: &TenantPlan, records: &TenantRecords, ids: &Ids) -> Vec<GroupId> {
    let is_deleted = |c: &&Change| (c.action, c.kind) == (Action::Delete, Kind::Group);
    let deleted = plan.changes.iter().filter(is_deleted);
    let ids = deleted.filter_map(|change| ids.group(&change.name).ok());
    ids.filter(|id| !records.functions.contains_key(id))
        .collect()
}
