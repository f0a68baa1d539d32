//! One tenant's life in two applies, which between them send every kind of write in every wave.

use horus_sync::sandbox::{Fault, Forms, Options, RequestInfo, Snapshot};
use itertools::Itertools;
use serde_json::Value;

use crate::support::judge::assert_never_over_exposed;
use crate::support::{Run, World};

const FIRST: &str = "\
variables:
  API_KEY: { secret: API_KEY }
  CNPJ_EMPRESA: 01234567000190
credentials:
  ERP: { hostname: db-one, database: erp, username: reader, password: { secret: ERP } }
groups:
  Representantes: { desks: [Comercial] }
  Loja 01: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 01 } } } }
  Antigo: { desks: [RH] }
users:
  ana@x.com: { groups: [Representantes], tables: { Vendas: { filters: { REPRESENTANTE: 10 } } } }
  bia@x.com: { groups: [Loja 01], password: { secret: BIA } }
  caio@x.com: { groups: [Antigo] }
";

const SECOND: &str = "\
variables:
  API_KEY: { secret: API_KEY }
  CNPJ_EMPRESA: 09999999000199
credentials:
  ERP: { hostname: db-two, database: erp, username: reader, password: { secret: ERP } }
groups:
  Representantes: { desks: [Comercial], functions: { suites: [bi], allow: { bi_app: [read] } } }
  Matriz:
    previously: [Loja 01]
    desks: [Comercial, Financeiro]
    tables: { Vendas: { filters: { LOJA: 03 }, expires: 2099-12-31 } }
  Loja 02: { desks: [Comercial], tables: { Vendas: { filters: { LOJA: 02 } } } }
users:
  ana@x.com: { groups: [Matriz], tables: { Vendas: { filters: { REPRESENTANTE: 11 } } } }
  bia@x.com: { groups: [Loja 02] }
  caio@x.com: { deleted: true }
  davi@x.com: { groups: [Representantes], tables: { Metas: { hide_columns: [META] } } }
datamarts:
  Vitrine:
    tables: [Vendas]
    owners: [davi@x.com]
    users: { davi@x.com: { Vendas: { filters: { REGIAO: Sul } } } }
";

#[derive(Clone, Copy, Debug)]
pub enum Scenario {
    /// From nothing.
    Onboarding,
    /// From the end of the onboarding.
    Reorganisation,
}

impl Scenario {
    pub const BOTH: [Self; 2] = [Self::Onboarding, Self::Reorganisation];
    /// One request at a time gives each the same number in every run.
    pub const APPLY: [&str; 7] = [
        "apply",
        "--yes",
        "--concurrency",
        "1",
        "--allow",
        "delete-group:*",
        "--allow=data-source:*",
    ];

    /// A world that is ready for this scenario's apply, with an empty log.
    pub fn stage(self, forms: &Forms) -> World {
        let mut world = world(forms.clone());
        for name in ["API_KEY", "ERP", "BIA"] {
            world.set_env(&format!("HORUS_SECRET_{name}"), &format!("s3cret-{name}"));
        }
        world.declare(FIRST);
        if let Self::Reorganisation = self {
            world.run(&Self::APPLY).code(0);
            world.declare(SECOND);
        }
        world.sandbox.clear_log();
        world.sandbox.set_history(true);
        world
    }

    /// What an undisturbed apply requests, and what it leaves.
    pub fn reference(self, forms: &Forms) -> (Vec<RequestInfo>, String) {
        let world = self.stage(forms);
        world.run(&Self::APPLY).code(0);
        (world.sandbox.log(), contents(&world.snapshot("1234")))
    }

    /// Runs `disturb`, which must finish the apply, and holds the result to the promises.
    #[track_caller]
    pub fn survives(self, forms: &Forms, expected: &str, disturb: impl FnOnce(&World)) {
        let world = self.stage(forms);
        let before = world.sandbox.snapshot("1234");
        disturb(&world);
        world.sandbox.clear_faults();
        assert_eq!(world.sandbox.tenants(), ["1234"]);
        assert_eq!(contents(&world.snapshot("1234")), expected);
        assert_no_exposure(&world, before);
        world.assert_converged();
    }
}

pub fn world(forms: impl Into<Forms>) -> World {
    World::with(Options {
        forms: forms.into(),
        ..Options::default()
    })
}

/// Over the sandbox's history. Without a `before`, the tenant starts as it is first seen.
#[track_caller]
pub fn assert_no_exposure(world: &World, before: Option<Snapshot>) {
    let history = world.sandbox.history();
    let between = history.iter().filter_map(|step| step.tenant.as_ref());
    let after = world.snapshot("1234");
    let before = before.as_ref().or(between.clone().next()).unwrap();
    // Staff get the admin group's desks from the template, and not from any write of the tool.
    let mut before = before.clone();
    before.tables.clone_from(&after.tables);
    assert_never_over_exposed(&before, between, &after);
}

/// Everything that a manifest decides, without ids. A duplicate shows as a second entry.
pub fn contents(tenant: &Snapshot) -> String {
    let users = tenant.users.iter();
    let users =
        users.map(|(login, u)| format!("{login} {:?}", (&u.groups, &u.rights, &u.password)));
    let groups = tenant.groups.iter();
    let groups = groups.map(|g| format!("{} {:?}", g.name, (&g.rights, &g.suites, &g.functions)));
    let datamarts = tenant.datamarts.iter();
    let datamarts = datamarts.map(|d| format!("{} {:?}", d.name, (&d.tables, &d.owners, &d.users)));
    let settings = (
        tenant.active,
        tenant.template,
        &tenant.variables,
        &tenant.credentials,
    );
    let settings = [format!("{settings:?}")];
    users
        .chain(groups)
        .chain(datamarts)
        .chain(settings)
        .join("\n")
}

/// `count` representatives, each with a filter of their own, in a group that gives the desk.
pub fn representatives(count: usize) -> String {
    let user = |n| {
        let tables = format!("{{ Vendas: {{ filters: {{ REPRESENTANTE: {n} }} }} }}");
        format!("  rep{n}@x.com: {{ groups: [Representantes], tables: {tables} }}\n")
    };
    let users = (0..count).map(user).join("");
    let users = if count == 0 { "  {}\n" } else { &users };
    format!("groups:\n  Representantes: {{ desks: [Comercial] }}\nusers:\n{users}")
}

/// `apply --yes` as JSON, with a log that holds only its requests.
pub fn apply(world: &World, arguments: &[&str]) -> Run {
    world.sandbox.clear_log();
    world.run(&[&["apply", "--yes", "--format", "json"], arguments].concat())
}

pub fn count(world: &World, request: &str) -> usize {
    bodies(world, request).len()
}

/// A world whose tenant 1234 is as `body` says.
pub fn applied(forms: impl Into<Forms>, body: &str) -> World {
    let world = world(forms);
    world.declare(body);
    world.apply(&[]);
    world
}

/// The bodies of the logged requests with this method and path.
pub fn bodies(world: &World, request: &str) -> Vec<Value> {
    let log = world.sandbox.log().into_iter();
    log.filter(|r| r.to_string() == request)
        .map(|r| r.body)
        .collect()
}

/// Someone else's call, such as `PUT /tenants`, which a fault can make while a run is under way.
pub fn call(
    world: &World,
    request: &'static str,
    body: Value,
) -> impl Fn() + Clone + Send + Sync + use<> {
    let (method, path) = request.split_once(' ').unwrap();
    let token = match path {
        "/tenants" => world.sandbox.client_token().to_owned(),
        _ => world.snapshot("1234").token,
    };
    let sandbox = world.sandbox.handle();
    move || {
        let (status, reply) = sandbox.call(&token, method, path, body.clone());
        assert!(status < 300, "{request}: {reply}");
    }
}

/// Makes `call` once the next run has listed the tenants, and before its first write.
pub fn meanwhile(world: &World, call: impl Fn() + Clone + Send + Sync + 'static) {
    world
        .sandbox
        .set_faults(move |r| (r.number == 1).then(|| Fault::run_after(call.clone())));
}
