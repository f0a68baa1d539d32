//! Where the base is live, `diff` says what `plan` says, so consent written in review holds at merge.

use itertools::Itertools;
use proptest::collection::vec;
use proptest::sample::subsequence;
use proptest::strategy::Strategy;

use super::*;
use crate::proof::cases::{Counter, check};

const TOP: &str = "    variables:";

/// Each replaces text of [`STORE`], and alone has these risks.
const EDITS: &[(&str, &str, &[&str])] = &[
    (UNFILTER.0, UNFILTER.1, &["unfilter:1234:carla@x.com"]),
    (
        "{ filters: { LOJA: 12 } }",
        "{}",
        &["unfilter:1234:carla@x.com"],
    ),
    ("filters: { LOJA: 02 }, ", "", &["unfilter:1234:bia@x.com"]),
    (
        "{ REPRESENTANTE: 10 } }",
        "{ REPRESENTANTE: 10 }, expires: 2020-01-01 }",
        &["unfilter:1234:ana@x.com"],
    ),
    ("REPRESENTANTE: 10", "REGIAO: Sul", &[]),
    ("LOJA: 12", "LOJA: [12, 13]", &[]),
    ("LOJA: 12", "LOJA: ['12']", &[]),
    (
        "LOJA: 02",
        "LOJA: { like: '0%' }",
        &["unfilter:1234:bia@x.com"],
    ),
    ("hide_columns: [MARGEM]", "export: true", &[]),
    (
        "Todos: { desks: [Comercial]",
        "Todos: { desks: [Comercial, RH]",
        &[],
    ),
    (
        "Todos: { desks: [Comercial]",
        "Todos: { hide_apps: [Margens], desks: [Comercial]",
        &[],
    ),
    ("Todos: { desks: [Comercial] }", "Todos: {}", &[]),
    ("      Vazio: {}\n", "", &["delete-group:1234:Vazio"]),
    (
        "Vazio: {}",
        "Vazio: { deleted: true }",
        &["delete-group:1234:Vazio"],
    ),
    ("Vazio: {}", "Cheio: { previously: [Vazio] }", &[]),
    (
        "bia@x.com: { groups: [Loja 02] }",
        "BIA@x.com: { groups: [Loja 02, Loja 12] }",
        &[],
    ),
    (
        "bia@x.com: { groups: [Loja 02] }",
        "bia@x.com: { deleted: true }",
        &[],
    ),
    (
        "bia@x.com: { groups: [Loja 02] }",
        "bia@x.com: { ignore: [groups] }",
        &["unguard:1234"],
    ),
    ("bia@x.com:", "beto@x.com:", &[]),
    ("      davi@x.com: { desks: [Financeiro] }\n", "", &[]),
    (
        "[Loja 02] }\n      carla@x.com: { groups: [Todos, Loja 12] }",
        "[] }",
        &["mass-removal:1234"],
    ),
    (
        "    users:\n      ana@x.com",
        "    keep: [users]\n    users:\n      eva@x.com",
        &["unguard:1234"],
    ),
    (
        "      API_KEY: { secret: API_KEY }\n",
        "",
        &["delete-secret:1234:API_KEY"],
    ),
    (
        "API_KEY: { secret: API_KEY }",
        "API_KEY: { deleted: true }",
        &["delete-secret:1234:API_KEY"],
    ),
    ("01234567000190", "9", &[]),
    ("10.0.0.12", "10.0.0.13", &["data-source:1234"]),
    ("Cliente 1234", "Outro nome", &[]),
    (
        TOP,
        "    active: false\n    variables:",
        &["deactivate-tenant:1234"],
    ),
    (
        TOP,
        "    deleted: true\n    variables:",
        &["delete-tenant:1234"],
    ),
    (
        TOP,
        "    datamarts: { DM: { tables: [Vendas], groups: { Todos: { Vendas: { filters: { LOJA: 1 } } } } } }\n    variables:",
        &[],
    ),
];

fn live() -> World {
    let world = store();
    edit(&world, ("    users:", "      Vazio: {}\n    users:"));
    world.commit();
    world.apply(&[]);
    world
}

/// Returns the risks that both report.
#[track_caller]
fn assert_agree(world: &World) -> Vec<String> {
    let (offline, live) = (diff(world, "json"), world.plan(&["--base", "HEAD"]));
    let told = |run: &Run| {
        let access = run.listed("access", &["user", "verdict"]);
        (
            run.status,
            run.risks(),
            run.changes(),
            access.into_iter().sorted().collect_vec(),
        )
    };
    let edited = world.git(&["diff", "--unified=0"]).stdout;
    assert_eq!(
        told(&offline),
        told(&live),
        "{edited}\n{}\n{}",
        offline.stderr,
        live.stderr
    );
    assert_ne!(live.status, Some(1), "{edited}\n{}", live.stderr);
    live.risks()
}

#[test]
fn each_edit_alone() {
    let world = live();
    let base = world.read(FILE);
    for (old, new, risks) in EDITS {
        world.write(FILE, &base);
        edit(&world, (old, new));
        assert_eq!(assert_agree(&world), *risks, "{old} → {new}");
    }
}

/// Every other round is applied and committed, so that later ones start from other bases.
#[test]
fn seeded_runs_of_edits() {
    // Once `ignore` or `keep` is in the base, the manifests no longer say all that is live.
    let opaque = ["ignore", "keep", "active", "    deleted", "2020"];
    let edits = EDITS
        .iter()
        .filter(|(_, new, _)| !opaque.iter().any(|word| new.contains(word)));
    let edits = edits.collect_vec();
    let kinds = [
        "unfilter:*",
        "delete-group:*",
        "delete-secret:*",
        "mass-removal:*",
        "data-source:*",
    ];
    let allow = kinds
        .iter()
        .flat_map(|kind| ["--allow", kind])
        .collect_vec();
    let risks = Counter::default();
    let rounds = vec(subsequence(edits, 4).prop_shuffle(), 6);
    check(3, rounds, |rounds| {
        let world = live();
        let start = world.read(FILE);
        for (round, edits) in rounds.into_iter().enumerate() {
            let mut text = start.clone();
            for (old, new, _) in edits {
                text = text.replacen(old, new, 1);
            }
            world.write(FILE, text);
            risks.add(assert_agree(&world).len());
            if round % 2 == 1 {
                world.apply(&allow);
                world.commit();
            }
        }
        Ok(())
    });
    assert!(risks.get() > 5, "only {risks} risks were compared");
}
