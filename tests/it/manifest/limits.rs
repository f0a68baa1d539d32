//! Input that would exhaust time or memory is refused before the work starts, and none panics.

use itertools::Itertools;
use proptest::sample::select;

use super::*;
use crate::proof::cases::check;

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let level = |n: usize| {
        format!(
            "a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 9].join(", ")
        )
    };
    let bomb = format!("a0: &a0 x\n{}", (1..20).map(level).join(""));
    let chain = format!(
        "a0: &a0 x\n{}",
        (1..99)
            .map(|n| format!("a{n}: &a{n} [*a{}]\n", n - 1))
            .join("")
    );
    for yaml in [bomb, chain, "[".repeat(100_000), "- ".repeat(100_000)] {
        assert_eq!(codes(&load_root(&yaml).fatal), ["limit"]);
    }
}

#[test]
fn a_huge_file_is_not_read() {
    let folder = folder(&[("good.yaml", "tenants: { good: {} }")]);
    fs::File::create(folder.path().join("big.yaml"))
        .unwrap()
        .set_len(1 << 30)
        .unwrap();
    let desired = manifest::load(folder.path(), TODAY);
    assert_eq!(
        (codes(&desired.problems), desired.tenants.len()),
        (vec!["limit"], 1)
    );
}

fn squared(items: usize, tenants: usize) -> Desired {
    load_root(&format!(
        "blueprints: {{ b: {{ params: {{ l: [{}] }}, generate: [{{ for_each: l, groups: {{ '${{each}}': {{ desks: '${{l}}' }} }} }}] }} }}\n\
         tenants: {{ small: {{}}, {} }}",
        (0..items).join(", "),
        (0..tenants)
            .map(|n| format!("t{n}: {{ extends: b }}"))
            .join(", ")
    ))
}

#[test]
fn a_generator_explosion_stops_its_tenant_and_many_stop_the_fleet() {
    let one = squared(10_000, 1);
    assert_eq!(codes(&one.tenants["t0"].problems), ["limit"]);
    assert_eq!(problems(&one).len(), 1);
    assert_eq!(codes(&squared(2_000, 20).fatal), ["limit"]);
}

#[test]
fn problems_are_capped() {
    let users = (0..3000).map(|n| format!("u{n}: x")).join(", ");
    assert_eq!(
        tenant(&format!("users: {{ {users} }}")).problems.len(),
        1001
    );
}

#[test]
fn a_damaged_example_is_refused_or_shows_as_itself() {
    const SPLINTERS: [&str; 16] = [
        "", "${", "}", "$${", "é", "\n", ": ", "[", "*a", "&a ", "<<: ", "\"", "~", "- ", "#",
        "${each}",
    ];
    let blueprint = fs::read_to_string("examples/fleet/blueprints/retail.yaml").unwrap();
    let text: Vec<char> = (blueprint
        + &fs::read_to_string("examples/fleet/tenants/2003.yaml").unwrap())
        .chars()
        .collect();
    let folder = folder(&[(
        "people/2003.csv",
        &fs::read_to_string("examples/fleet/people/2003.csv").unwrap(),
    )]);
    let damage = (0..text.len() - 8, 0..8usize, select(&SPLINTERS[..]));
    check(300, damage, |(at, length, splinter)| {
        let mut text = text.clone();
        text.splice(at..at + length, splinter.chars());
        write(folder.path(), "in/t.yaml", String::from_iter(text));
        let desired = manifest::load(folder.path(), TODAY);
        assert!(
            problems(&desired)
                .iter()
                .all(|problem| problem.at.is_some())
        );
        for tenant in desired
            .tenants
            .values()
            .filter(|tenant| tenant.problems.is_empty())
        {
            assert_eq!(only(load_root(&manifest::show(tenant))).spec, tenant.spec);
        }
        Ok(())
    });
}
