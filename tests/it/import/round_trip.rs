//! Whatever slips a fleet has, what `import` writes for it plans clean and still uses a blueprint.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use super::AWKWARD;
use super::fleets::{OUT, chain, clinic, distributor, files, filtered, import, live, school};
use crate::proof::cases::{Counter, check};

const SLIPS: usize = 14;

fn slip(tenant: &mut Value, kind: usize, which: Index, word: &str) {
    let names = |part: &str| Vec::from_iter(tenant[part].as_object().unwrap().keys().cloned());
    let (groups, users) = (names("groups"), names("users"));
    let (group, user) = (which.get(&groups), which.get(&users));
    let holder = match which.index(7) % 2 {
        0 => &mut tenant["groups"][group],
        _ => &mut tenant["users"][user],
    };
    match kind {
        0 => holder["tables"] = json!({}),
        1 => holder["desks"] = json!(["RH"]),
        2 => holder["tables"]["Vendas"] = filtered("LOJA", word),
        3 => holder["tables"]["Vendas"] = filtered("REPRESENTANTE", json!([word, "a|b", "12.0"])),
        4 => holder["tables"]["Vendas"]["export"] = json!(true),
        5 => holder["tables"]["Vendas"]["expires"] = json!("2099-01-01"),
        6 => holder["tables"]["Vendas"]["show_unlinked"] = json!(which.index(3) == 0),
        7 => holder["tables"]["Vendas"]["filters"]["REGIAO"] = json!({ "between": [word, "z"] }),
        8 => holder["tables"]["Vendas"]["filters"] = json!({}),
        9 => holder["hide_apps"] = json!(["Funil de Vendas"]),
        10 => tenant["users"][user]["groups"] = json!(groups[..=which.index(groups.len())]),
        11 => tenant["users"][user]["name"] = json!(word),
        12 => {
            tenant["users"][format!("sem.ponto@{}", user.replace(['@', '.'], ""))] =
                tenant["users"][user].clone()
        }
        _ => {
            tenant["groups"][format!("{group} {}", word.to_lowercase())] =
                tenant["groups"][group].clone()
        }
    }
}

#[test]
fn fleets_with_slips_plan_clean() {
    let slips = vec((0..SLIPS, any::<Index>(), select(&AWKWARD[..])), 0..4);
    let (fitted, all) = (Counter::default(), Counter::default());
    check(9, (0..4usize, vec(slips, 6)), |(trade, slips)| {
        let tenants = (1..).zip(slips).map(|(number, slips)| {
            let mut tenant = [chain, distributor, clinic, school][trade](number);
            for (kind, which, word) in slips {
                slip(&mut tenant, kind, which, word);
            }
            (number, tenant)
        });
        let world = live(tenants);
        import(&world, &["--with-values"]);
        for (_, text) in files(&world, &format!("{OUT}/tenants")) {
            fitted.add(text.contains("extends:"));
            all.add(true);
        }
        Ok(())
    });
    assert!(
        fitted.get() * 10 >= all.get() * 9,
        "{fitted} of {all} extend a blueprint"
    );
}
