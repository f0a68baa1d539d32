//! The API as a function from a request to a reply: tokens, routes and what handlers share.
//! Every handler checks all of its input before it changes anything, so each write is atomic.

mod content;
mod credentials;
mod datamarts;
mod functions;
mod grant_forms;
mod groups;
mod loads;
mod reply;
mod rights;
mod templates;
mod tenant_list;
mod tenants;
mod users;
mod variables;

use std::borrow::Cow;

use itertools::Itertools;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use sha2::{Digest, Sha256};

use self::datamarts::Holder;
use self::reply::Outcome;
pub use self::reply::{Refusal, Reply};
use super::options::{Flaw, Options, Quirk};
use super::product::TenantSetup;
use super::state::{Accounts, Id, Ids, Platform, Tenant};

pub struct Request<'a> {
    pub method: &'a str,
    /// Without the leading `/v1`.
    pub path: &'a str,
    pub query: &'a str,
    pub token: &'a str,
    pub body: &'a [u8],
}

impl Request<'_> {
    pub fn is_write(&self) -> bool {
        self.method != "GET" && self.path != "/tenant/groups/functions/list"
    }

    fn json<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        // Serde's message quotes the offending value, which may be a secret.
        serde_json::from_slice(self.body).map_err(|error| {
            let missing = Some(error.to_string()).filter(|text| text.starts_with("missing field"));
            let place = || format!("line {} column {}", error.line(), error.column());
            Refusal::invalid(format!("Corpo inválido: {}", missing.unwrap_or_else(place)))
        })
    }

    fn parameter(&self, name: &str) -> Option<Cow<'_, str>> {
        let mut pairs = url::form_urlencoded::parse(self.query.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// A parameter that narrows a list, unless the server ignores those.
    fn filter(&self, name: &str, env: &Env) -> Option<Cow<'_, str>> {
        self.parameter(name)
            .filter(|_| !env.has(Quirk::IgnoredFilters))
    }
}

/// The platform and its surroundings.
pub struct World {
    pub platform: Platform,
    pub env: Env,
    /// Whether the platform has changed since it was last saved.
    pub dirty: bool,
}

/// The settings and the clock that replies depend on. None of it is saved.
pub struct Env {
    pub options: Options,
    /// The step at which the next template stops.
    pub failing_step: Option<String>,
    rng: fastrand::Rng,
    started: Timestamp,
    now: Timestamp,
}

impl Env {
    fn has(&self, quirk: Quirk) -> bool {
        self.options.forms.has(quirk)
    }

    pub fn has_flaw(&self, flaw: Flaw) -> bool {
        self.options.flaws.contains(&flaw)
    }

    fn setup(&self, tenant: &Tenant) -> Option<&TenantSetup> {
        let product = self.options.product.as_ref()?;
        Some(product.tenants.get(tenant.key()).unwrap_or(&product.other))
    }

    fn shuffled<T>(&mut self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        self.rng.shuffle(&mut items);
        items
    }

    /// Hexadecimal that is the same on every run, and needs the client token to work out.
    fn digest(&self, purpose: &str, id: Id) -> String {
        hex::encode(Sha256::digest(format!(
            "{} {purpose} {id}",
            self.options.client_token
        )))
    }

    fn token(&self, purpose: &str, id: Id) -> String {
        format!(
            "{}{purpose}-{id}-{:.24}",
            self.options.token_prefix,
            self.digest(purpose, id)
        )
    }
}

/// What a handler behind a tenant token can reach.
struct Scope<'a> {
    tenant: &'a mut Tenant,
    accounts: &'a mut Accounts,
    ids: &'a mut Ids,
    env: &'a mut Env,
}

impl<'a> Scope<'a> {
    fn of(platform: &'a mut Platform, env: &'a mut Env, tenant: Id) -> Option<Self> {
        let tenant = platform.tenants.get_mut(tenant)?;
        tenant.advance(env.now);
        Some(Self {
            tenant,
            accounts: &mut platform.accounts,
            ids: &mut platform.ids,
            env,
        })
    }

    fn require_active(&self) -> Result<(), Refusal> {
        if self.tenant.active {
            Ok(())
        } else {
            Err(Refusal::no_tenant())
        }
    }

    fn agent_online(&self) -> bool {
        !self.tenant.agent.offline && !self.env.has(Quirk::OfflineAgent)
    }
}

impl World {
    pub fn new(platform: Platform, options: Options) -> Self {
        let rng = fastrand::Rng::with_seed(options.seed);
        let env = Env {
            options,
            failing_step: None,
            rng,
            started: Timestamp::now(),
            now: Timestamp::now(),
        };
        let mut world = Self {
            platform,
            dirty: env.options.product.is_some(),
            env,
        };
        world.install_user_product();
        world
    }

    /// A tenant that cannot be made, as when its name is taken, is left for a plan to report.
    fn install_user_product(&mut self) {
        let Self { platform, env, .. } = self;
        let Some(product) = &env.options.product else {
            return;
        };
        let existing = product
            .tenants
            .iter()
            .filter_map(|(key, setup)| Some(tenants::Create::of(key, setup.existing.as_ref()?)));
        // Those with an id of their own come first, so that no other tenant takes it.
        let existing = existing.sorted_by_key(|tenant| tenant.id.is_none());
        for id in platform.tenants.ids().to_vec() {
            if let Some(scope) = Scope::of(platform, env, id) {
                templates::refresh(scope).ok();
            }
        }
        for tenant in existing {
            tenants::create(platform, env, tenant).ok();
        }
    }

    pub fn answer(&mut self, request: &Request) -> Reply {
        self.env.now = Timestamp::now();
        self.dirty |= request.is_write();
        let segments: Vec<&str> = request.path.split('/').skip(1).collect();
        let outcome = match segments.as_slice() {
            ["tenants", rest @ ..] => self.as_client(rest, request),
            ["tenant", rest @ ..] => self.as_tenant(rest, request),
            _ => Err(Refusal::no_route()),
        };
        reply::finish(outcome, request, &self.env.options.forms)
    }

    /// The key of the tenant that a request is about, which may not exist yet.
    pub fn subject(&self, request: &Request) -> Option<String> {
        #[derive(Deserialize)]
        struct Named {
            id: Option<Id>,
            external_id: Option<String>,
            nome: Option<String>,
        }
        let tenants = &self.platform.tenants;
        let key = |id| tenants.get(id).map(|tenant| tenant.key().to_owned());
        if !request.path.starts_with("/tenants") {
            return tenants.with_token(request.token).and_then(key);
        }
        match request.json() {
            Ok(Named { id: Some(id), .. }) => key(id),
            Ok(Named {
                external_id, nome, ..
            }) => external_id.or(nome),
            Err(_) => request.parameter("external_id").map(Cow::into_owned),
        }
    }

    fn as_client(&mut self, route: &[&str], request: &Request) -> Outcome {
        let Self { platform, env, .. } = self;
        if request.token != env.options.client_token {
            return Err(Refusal::bad_token());
        }
        match (request.method, route) {
            ("GET", []) => tenant_list::list(platform, env, request),
            ("POST", []) => tenants::create(platform, env, request.json()?),
            ("PUT", []) => tenants::update(platform, env, request.json()?),
            ("DELETE", []) | ("POST", ["delete"]) => tenants::delete(platform, request.json()?),
            ("GET", ["templates"]) => templates::list(platform, env),
            _ => Err(Refusal::no_route()),
        }
    }

    fn as_tenant(&mut self, route: &[&str], request: &Request) -> Outcome {
        let Self { platform, env, .. } = self;
        let scope = (platform.tenants.with_token(request.token))
            .and_then(|id| Scope::of(platform, env, id))
            .filter(|scope| scope.tenant.active || !scope.env.has(Quirk::InactiveTokenRefused))
            .ok_or_else(Refusal::bad_token)?;
        match (request.method, route) {
            ("GET", []) => tenant_list::own(scope),
            ("GET", ["tables"]) => content::tables(scope, request),
            ("GET", ["flows"]) => content::flows(scope),
            ("GET", ["etl-schedules"]) => content::schedules(scope),
            ("GET", ["credentials"]) => credentials::list(scope),
            ("PUT", ["credentials", id]) => {
                credentials::update(scope, path_id(id)?, request.json()?)
            }
            ("GET", ["users"]) => users::list(scope, request),
            ("POST", ["users"]) => users::create(scope, request.json()?),
            ("PUT", ["users"]) => users::update(scope, request.json()?),
            ("POST" | "DELETE", ["users", "delete"]) => users::remove(scope, request.json()?),
            ("POST", ["login"]) => users::login(scope, request.json()?),
            ("GET", ["groups"]) => groups::list(scope),
            ("POST", ["groups"]) => groups::create(scope, request.json()?),
            ("PUT", ["groups"]) => groups::update(scope, request.json()?),
            ("POST" | "DELETE", ["groups", "delete"]) => groups::delete(scope, request.json()?),
            ("POST", ["groups", "functions"]) => functions::save(scope, request.json()?),
            ("POST", ["groups", "functions", "list"]) => functions::list(scope, request.json()?),
            ("GET", ["datamart"]) => datamarts::list(scope),
            ("POST", ["datamart"]) => datamarts::save(scope, request.json()?),
            ("GET", ["datamart", id, holder]) => {
                datamarts::grants(scope, path_id(id)?, Holder::from_route(holder)?)
            }
            ("POST", ["datamart", id, holder]) => datamarts::grant(
                scope,
                path_id(id)?,
                Holder::from_route(holder)?,
                request.json()?,
            ),
            ("POST", ["templates", "apply"]) => templates::apply(scope, request.json()?),
            ("POST", ["templates", "reload"]) => loads::reload(scope, request.json()?),
            ("POST", ["flows", "run"]) => loads::run_flow(scope, request.json()?),
            ("POST", ["etl-schedules", "run"]) => loads::run_schedule(scope, request.json()?),
            ("GET", ["executions", id]) => loads::execution(scope, id),
            _ => Err(Refusal::no_route()),
        }
    }
}

fn path_id(segment: &str) -> Result<Id, Refusal> {
    segment.parse().map_err(|_| Refusal::invalid("ID inválido"))
}

/// With `#[serde(default)]`, tells a field that is null from one that is left out.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// A time as the API writes it, with milliseconds.
fn time(at: Timestamp) -> String {
    format!("{at:.3}")
}
