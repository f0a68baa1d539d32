//! A user's last day.

use super::*;

const SHEET: &str = "\
params: { people: { csv: people.csv } }
generate:
  - for_each: people
    users:
      ${each.email}:
        until: ${each.fim}
        desks: [Comercial]
        tables: { Vendas: { filters: { LOJA: '${each.loja}' } } }
";

/// A user who sees one store. `user` and `grant` are more keys of each.
fn auditor(user: &str, grant: &str) -> String {
    let tables = format!("tables: {{ Vendas: {{ filters: {{ LOJA: 12 }}, {grant} }} }}");
    format!("users:\n  aud@x.com: {{ desks: [Comercial], {tables}, {user} }}")
}

fn until(days: i32) -> String {
    format!("until: {}", day(days))
}

#[test]
fn they_stay_on_their_last_day_and_go_after_it() {
    let world = World::having(&format!("keep: [users]\n{}", auditor(&until(0), "")));
    assert_eq!(people(&world, "1234"), ["aud"]);
    world.edit("horus.yaml", &day(0), &day(-1));
    world.apply(&[]);
    assert_eq!(world.writes(), [REMOVE]);
    let why = "why --tenant 1234 --user aud@x.com --table Vendas";
    world.run(&Vec::from_iter(why.split(' '))).says("until");
}

#[test]
fn many_last_days_at_once_are_no_mass_removal() {
    let users = |last: i32| (0..9).map(move |n| format!("  u{n}@x.com: {{ {} }}\n", until(last)));
    let world = World::having(&format!("users:\n{}", String::from_iter(users(0))));
    world.declare(&format!("users:\n{}", String::from_iter(users(-1))));
    world.apply(&[]);
    assert_eq!(people(&world, "1234"), [""; 0]);
}

#[test]
fn a_cell_gives_the_day_in_any_spelling_and_an_empty_one_gives_none() {
    let world = World::new();
    world.declare(SHEET);
    let rows = |ends: [&str; 6]| {
        let rows = ends
            .iter()
            .zip('a'..)
            .map(|(end, name)| format!("{name}@x.com;12;{end}\n"));
        world.write(
            "people.csv",
            format!("email;loja;fim\n{}", String::from_iter(rows)),
        );
    };
    rows([""; 6]);
    world.apply(&[]);
    rows([
        "",
        "NULL",
        "31/12/2999",
        "31/12/2020",
        "2020-12-31 00:00:00",
        "12/31/2020",
    ]);
    // The other cells of someone who has left are often cleared.
    world.edit("people.csv", "d@x.com;12", "d@x.com;");
    world.apply(&[]);
    assert_eq!(people(&world, "1234"), ["a", "b", "c"]);
}

#[test]
fn a_day_in_doubt_is_an_error_and_removes_nobody() {
    let world = World::new();
    world.declare(SHEET);
    world.write("people.csv", "email;loja;fim\na@x.com;12;\n");
    world.apply(&[]);
    for (rows, error) in [
        ("a@x.com;12;05/03/2020", "could be read two ways"),
        ("a@x.com;12;30/12/1899", "some databases write"),
        ("a@x.com;12;ontem", "is not a date"),
        ("a@x.com;12;2020-12-31\na@x.com;02;", "generated twice"),
        (
            "a@x.com;12;2020-12-31\na@x.com;12;2999-12-31",
            "generated twice",
        ),
    ] {
        world.write("people.csv", format!("email;loja;fim\n{rows}\n"));
        apply(&world, &[]).code(1).says(error);
        assert_eq!(people(&world, "1234"), ["a"], "{rows}");
    }
}

#[test]
fn the_tenants_own_entry_can_give_a_row_more_time() {
    let world = World::new();
    world.write("people.csv", "email;loja;fim\na@x.com;12;2020-12-31\n");
    world.declare(&format!("{SHEET}users: {{ a@x.com: {{ {} }} }}", until(5)));
    world.apply(&[]);
    world.run(&["access", "--live"]).code(0).says("LOJA = 12");
}

#[test]
fn a_grant_that_outlasts_them_exposes_nobody() {
    let policy = "policies:\n  - { name: P, table: Vendas, require: { filter_on: [LOJA] } }\n";
    for (expires, code) in [(13, 1), (14, 0), (15, 0)] {
        let world = World::having(&auditor("", ""));
        world.declare(&auditor(&until(14), &format!("expires: {}", day(expires))));
        world.write("horus.yaml", world.read("horus.yaml") + policy);
        let run = world.plan(&[]).code(code);
        assert_eq!(run.risks().len(), code as usize, "{run}");
        assert_eq!(run.stdout.contains("filter-expires"), code == 1, "{run}");
    }
}

#[test]
fn more_time_is_more_access_on_a_later_day() {
    let world = World::new();
    world.declare(&auditor(&until(14), ""));
    world.apply(&[]);
    world.commit();
    for (new, verdict, from, heading) in [
        (until(30), "wider", 15, "## ⚠️"),
        (String::new(), "wider", 15, "## ⚠️"),
        (until(7), "narrower", 8, "## ✅"),
    ] {
        world.declare(&auditor(&new, ""));
        let lines = diff(&world, "json")
            .code(0)
            .listed("access", &["user", "verdict", "from"]);
        assert_eq!(lines, [format!("aud@x.com {verdict} {}", day(from))]);
        let planned = world.plan(&["--base", "HEAD"]).code(0);
        assert_eq!(
            planned.listed("access", &["user", "verdict", "from"]),
            lines
        );
        let comment = diff(&world, "markdown").stdout;
        assert!(
            comment.starts_with(heading) && comment.contains(&day(from)),
            "{comment}"
        );
    }
}

#[test]
fn dropping_the_day_that_covered_an_expiry_is_held() {
    let (world, expires) = (World::new(), format!("expires: {}", day(14)));
    world.declare(&auditor(&until(14), &expires));
    world.commit();
    world.declare(&auditor("", &expires));
    assert_eq!(
        diff(&world, "json").code(3).risks(),
        ["unfilter:1234:aud@x.com"]
    );
}

#[test]
fn a_datamart_or_a_policy_that_names_them_stops_nothing() {
    let body = |last| {
        let datamart =
            "{ tables: [Vendas], owners: [a@x.com, b@x.com], users: { a@x.com: { Vendas: {} } } }";
        let users = format!("users: {{ a@x.com: {{ {} }}, b@x.com: {{}} }}", until(last));
        format!("{users}\ndatamarts: {{ D: {datamart} }}")
    };
    let world = World::having(&body(0));
    world.declare(&body(-1));
    let policy =
        "policies:\n  - { name: P, who: { users: [a@x.com] }, require: { no_desks: [RH] } }\n";
    world.write("horus.yaml", world.read("horus.yaml") + policy);
    world.apply(&[]);
    assert_eq!(people(&world, "1234"), ["b"]);
}
