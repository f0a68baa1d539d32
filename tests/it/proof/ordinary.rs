//! Holds stay rare: everyday edits of a fleet's spreadsheets and store lists need no consent.

use std::cell::RefCell;
use std::collections::BTreeMap;

use horus_sync::model::{Desired, State};
use horus_sync::plan::offline;
use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::cases::check;
use super::simulate::{Bench, after, read_back};
use crate::support::{SETTINGS, today};

const DESK_TABLES: &str = "  desk_tables: { Comercial: [Vendas, Metas], RH: [Funcionarios] }\n";

const BLUEPRINT: &str = r#"
policies:
  - name: Own store
    for_each: stores
    who: { groups: ["Loja ${each}"] }
    table: [Vendas, Metas]
    require: { rows_within: { LOJA: "${each}" }, sees_rows: { LOJA: "${each}" } }
  - name: Own region
    for_each: people
    where: { role: Regional }
    who: { users: ["${each.email}"] }
    table: Vendas
    require: { rows_within: { LOJA: "${each.code}" } }
  - name: Own sales
    for_each: people
    where: { role: Representative }
    who: { users: ["${each.email}"] }
    table: Vendas
    require: { rows_within: { REPRESENTANTE: "${each.code}" } }
blueprints:
  retail:
    template: { line: Produto BI }
    agent: { secret: AGENT_TOKEN }
    params: { people: { csv: people.csv } }
    groups:
      Diretoria: { desks: [Comercial, Financeiro, RH] }
      Regionais: { desks: [Comercial] }
      Representantes: { desks: [Comercial], hide_apps: [Margens] }
    generate:
      - for_each: stores
        groups:
          Loja ${each}:
            desks: [Comercial]
            tables:
              Vendas: { filters: { LOJA: "${each}" }, hide_columns: [MARGEM] }
              Metas: { filters: { LOJA: "${each}" } }
      - for_each: people
        where: { role: Director }
        users: { "${each.email}": { groups: [Diretoria] } }
      - for_each: people
        where: { role: Manager }
        users: { "${each.email}": { groups: ["Loja ${each.code}"] } }
      - for_each: people
        where: { role: Regional }
        users:
          ${each.email}:
            groups: [Regionais]
            tables:
              Vendas: { filters: { LOJA: "${each.code}" } }
              Metas: { filters: { LOJA: "${each.code}" } }
      - for_each: people
        where: { role: Representative }
        users:
          ${each.email}:
            groups: [Representantes]
            tables:
              Vendas: { filters: { REPRESENTANTE: "${each.code}" } }
              Metas: { filters: { REPRESENTANTE: "${each.code}" } }
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Manager,
    Representative,
    Regional,
    Director,
}

/// A row of the spreadsheet. Its code is that of a store.
#[derive(Clone, Debug)]
struct Row {
    person: usize,
    role: Role,
    store: usize,
}

#[derive(Clone, Debug)]
struct Customer {
    stores: usize,
    rows: Vec<Row>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Everyday {
    Hire,
    Remove,
    Replace,
    MoveStore,
    ChangeRole,
    CoverAnotherStore,
    OpenStore,
    Onboard,
}

const EVERYDAY: &[Everyday] = {
    use Everyday::*;
    &[
        Hire,
        Remove,
        Replace,
        MoveStore,
        ChangeRole,
        CoverAnotherStore,
        OpenStore,
        Onboard,
    ]
};

impl Customer {
    /// `None` where the edit has nobody to apply to. `role` and `store` are those of a newcomer.
    fn edited(&self, edit: Everyday, someone: Index, role: Role, store: Index) -> Option<Self> {
        let mut new = self.clone();
        let (person, store) = (self.rows.len(), store.index(self.stores));
        let one_of = |roles: &[Role]| {
            let rows = self.rows.iter().positions(|row| roles.contains(&row.role));
            let rows = rows.collect_vec();
            (!rows.is_empty()).then(|| *someone.get(&rows))
        };
        let filtered = [Role::Manager, Role::Representative, Role::Regional];
        match edit {
            Everyday::Hire => new.rows.push(Row {
                person,
                role,
                store,
            }),
            Everyday::Remove => drop(new.rows.remove(someone.index(person))),
            Everyday::Replace => new.rows[someone.index(person)].person = person,
            Everyday::MoveStore => {
                let row = &mut new.rows[one_of(&filtered)?];
                row.store = (row.store + 1) % self.stores;
            }
            Everyday::ChangeRole => {
                // A promotion to director lifts a limit, so its hold is not needless.
                let row = &mut new.rows[one_of(&filtered)?];
                row.role = *filtered
                    .iter()
                    .find(|other| **other != row.role && **other != role)?;
            }
            Everyday::CoverAnotherStore => {
                let row = &self.rows[one_of(&[Role::Regional])?];
                let store = (row.store + 1) % self.stores;
                new.rows.push(Row { store, ..*row });
            }
            Everyday::OpenStore => {
                let (role, store) = (Role::Manager, self.stores);
                new.rows.push(Row {
                    person,
                    role,
                    store,
                });
                new.stores += 1;
            }
            Everyday::Onboard => {}
        }
        Some(new)
    }

    fn load(&self, bench: &Bench, head: &str) -> Desired {
        let line = |row: &Row| format!("p{}@x.com,{:?},{:02}\n", row.person, row.role, row.store);
        let lines = self.rows.iter().map(line).join("");
        bench.write("people.csv", &format!("email,role,code\n{lines}"));
        let stores = (0..self.stores)
            .map(|store| format!("{store:02}"))
            .join(", ");
        let tenant =
            format!("name: Cliente 1234, extends: [retail], params: {{ stores: [{stores}] }}");
        bench.load_text(&format!("{head}tenants: {{ '1234': {{ {tenant} }} }}"))
    }
}

fn role() -> impl Strategy<Value = Role> {
    prop_oneof![
        4 => Just(Role::Manager),
        4 => Just(Role::Representative),
        1 => Just(Role::Regional),
        1 => Just(Role::Director),
    ]
}

/// Two to six stores, and up to twenty people. Nine customers in ten start with their owner.
fn customer() -> impl Strategy<Value = Customer> {
    let staff = vec((role(), any::<Index>()), 2..20);
    (2..=6usize, staff, proptest::bool::weighted(0.9)).prop_map(|(stores, staff, has_owner)| {
        let staff = staff
            .iter()
            .map(|(role, store)| (*role, store.index(stores)));
        let people = has_owner
            .then_some((Role::Director, 0))
            .into_iter()
            .chain(staff);
        let rows = people.enumerate();
        let rows = rows.map(|(person, (role, store))| Row {
            person,
            role,
            store,
        });
        Customer {
            stores,
            rows: rows.collect(),
        }
    })
}

#[test]
fn under_one_ordinary_edit_in_a_hundred_is_held() {
    let bench = Bench::new();
    // By kind of edit, how many there were and the risks of those that were held.
    let counts = RefCell::new(BTreeMap::<Everyday, (usize, Vec<String>)>::new());
    let edit = (
        proptest::sample::select(EVERYDAY),
        any::<Index>(),
        role(),
        any::<Index>(),
    );
    let cases = (customer(), edit, any::<[bool; 2]>());
    check(
        150,
        cases,
        |(old, (edit, someone, role, store), [has_catalogue, has_desk_tables])| {
            let Some(new) = old.edited(edit, someone, role, store) else {
                return Ok(());
            };
            bench.keep_catalogue(has_catalogue);
            let root = [
                SETTINGS,
                if has_desk_tables { DESK_TABLES } else { "" },
                BLUEPRINT,
            ]
            .concat();
            let (mut live, mut base) = (State::default(), bench.load_text(&root));
            if edit != Everyday::Onboard {
                base = old.load(&bench, &root);
                let waves = bench.plan(&live, &base, None).steps.waves;
                live = read_back(&after(&live, waves.iter().flatten()));
            }
            let head = new.load(&bench, &root);
            let keys = head.tenants.keys().collect_vec();
            let diff = offline::diff(&base, &head, &keys, &[], today());
            let plan = bench.plan(&live, &head, None);
            prop_assert!(!diff.has_problems() && !plan.changes.is_empty());

            let risk = diff.tenants[0].held_by().chain(plan.held_by()).next();
            let mut counts = counts.borrow_mut();
            let (all, held) = counts.entry(edit).or_default();
            *all += 1;
            held.extend(risk.map(|risk| risk.kind.to_string()));
            Ok(())
        },
    );
    let counts = counts.into_inner();
    for (edit, (all, held)) in &counts {
        println!(
            "{edit:?}: {} of {all} held {:?}",
            held.len(),
            held.iter().counts()
        );
    }
    let all: usize = counts.values().map(|(all, _)| all).sum();
    let held: usize = counts.values().map(|(_, held)| held.len()).sum();
    println!("{held} of {all} ordinary edits are held");
    assert!(held * 100 < all && counts.len() == EVERYDAY.len());
}
