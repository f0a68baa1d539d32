//! `horus-sync pull`.

mod console;
mod decisions;
mod history;
mod random;
mod rows;
mod style;
mod yaml;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use self::console::Console;
use crate::support::{Run, SETTINGS, World};

/// The blueprint `shop`, whose tenants give `stores` and have their people in `people/KEY.csv`.
const SHOP: &str = r#"blueprints:
  base:
    template: { line: Produto BI }
    agent: { secret: AGENT_TOKEN }
  shop:
    extends: [base]
    params:
      people: { csv: "people/${tenant}.csv" }
    groups:
      Diretoria: { desks: [Comercial, RH] }
      Regionais: { desks: [Comercial] }
    generate:
      - for_each: stores
        groups:
          Loja ${each}:
            desks: [Comercial]
            tables: { Vendas: { filters: { LOJA: "${each}" }, hide_columns: [MARGEM] } }
      - for_each: people
        where: { perfil: Diretor }
        users:
          ${each.email}: { name: "${each.nome}", groups: [Diretoria] }
      - for_each: people
        where: { perfil: Gerente }
        users:
          ${each.email}: { name: "${each.nome}", groups: ["Loja ${each.loja}"] }
      - for_each: people
        where: { perfil: Regional }
        users:
          ${each.email}:
            name: ${each.nome}
            groups: [Regionais]
            tables: { Vendas: { filters: { LOJA: "${each.loja}" } } }
"#;

const TENANT: &str = "\
tenants:
  t1:
    name: Cliente t1
    extends: [shop]
    params:
      stores: [01, 02]
";

const PEOPLE: &str = "\
nome;email;perfil;loja;ramal
Ana;ana@x.com;Diretor;;201
Bia;bia@x.com;Gerente;01;202
Caio;caio@x.com;Gerente;02;203
Davi;davi@x.com;Regional;01;204
";

/// A world with the blueprints of [`SHOP`] and these files, applied.
#[track_caller]
fn live(files: &[(&str, &[u8])]) -> World {
    live_in(World::new(), files)
}

#[track_caller]
fn live_in(world: World, files: &[(&str, &[u8])]) -> World {
    world.write("horus.yaml", format!("{SETTINGS}{SHOP}"));
    for (file, bytes) in files {
        world.write(file, bytes);
    }
    world.apply(&["--allow", "unfilter:*"]);
    world
}

/// The tenant `t1`, as [`TENANT`] and [`PEOPLE`] say.
#[track_caller]
fn shop() -> World {
    live(&[
        ("t1.yaml", TENANT.as_bytes()),
        ("people/t1.csv", PEOPLE.as_bytes()),
    ])
}

/// Every file that a user wrote, by its path in the folder.
fn files(world: &World) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![world.path().to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let inside = path.strip_prefix(world.path()).unwrap().to_owned();
            match path.is_dir() {
                true if inside == Path::new(".horus-sync") => {}
                true => folders.push(path),
                false => drop(files.insert(inside, fs::read(path).unwrap())),
            }
        }
    }
    files
}

/// What `act` does to the files: each changed file's name, and then its lines that go and come.
fn edits(world: &World, act: impl FnOnce()) -> String {
    let before = files(world);
    act();
    let mut lines = Vec::new();
    for (path, new) in files(world)
        .iter()
        .filter(|(path, new)| before.get(*path) != Some(new))
    {
        let old = before.get(path).map_or(&[][..], Vec::as_slice);
        let [old, new] = [old, new].map(String::from_utf8_lossy);
        lines.push(format!("{}\n", path.display()));
        let diff = similar::TextDiff::from_lines(&*old, &*new);
        let changes = diff
            .iter_all_changes()
            .filter(|change| change.tag() != similar::ChangeTag::Equal);
        lines.extend(changes.map(|change| format!("{}{change}", change.tag())));
    }
    lines.into_iter().join("")
}

fn run(world: &World, arguments: &[&str]) -> Run {
    world.run(&[&["pull"], arguments].concat())
}

/// The edits of a `pull` that sends no write, leaves an empty plan, and has nothing to do again.
#[track_caller]
fn pull(world: &World) -> String {
    world.sandbox.clear_log();
    let made = edits(world, || drop(run(world, &[]).code(0)));
    let plan = world.run(&["plan", "--detailed-exitcode"]);
    assert_eq!(plan.status, Some(0), "{made}\n{plan}");
    assert_eq!(
        edits(world, || drop(
            run(world, &[]).code(0).says("Nothing to pull.")
        )),
        ""
    );
    assert_eq!(world.writes(), [""; 0]);
    made
}
