//! The docs and the checklist follow the list of checks in the code.

use horus_sync::model::checks::{ALL, Check, Method, Topic};
use itertools::Itertools;

use crate::support::{World, assert_is_current, repository};

const PAGE: &str = "docs/api-assumptions.md";
const MARK: &str = "<!-- A test makes the rest of this page from src/model/checks.rs. -->\n";

fn row(check: &Check) -> String {
    let how = match check.method {
        Method::Reads => "`doctor`",
        Method::Scratch => "`doctor --scratch`",
        Method::Eyes => "[The checklist](../examples/first-day/README.md)",
        Method::Vendor => "The vendor",
    };
    let danger = if check.is_vital && check.topic == Topic::Assumption {
        "**Unsafe.** "
    } else {
        ""
    };
    format!(
        "| `{}` | {} | {how} | {danger}{} |\n",
        check.id, check.statement, check.consequence
    )
}

#[test]
fn the_page_of_assumptions_is_current() {
    let page = std::fs::read_to_string(repository().join(PAGE)).unwrap();
    let mut page = format!("{}{MARK}", page.split_once(MARK).unwrap().0);
    for (topic, title) in [
        (Topic::Assumption, "Assumptions"),
        (Topic::Form, "Forms that doctor reports"),
        (Topic::Connection, "The connection"),
    ] {
        let rows = ALL
            .iter()
            .filter(|check| check.topic == topic)
            .map(|check| row(check))
            .join("");
        page += &format!(
            "\n## {title}\n\n| Id | What should be true | Settled by | If it is not |\n|---|---|---|---|\n{rows}"
        );
    }
    page += "\n## Questions for the vendor\n\n| Id | In English | Em português |\n|---|---|---|\n";
    for (id, question) in ALL
        .iter()
        .filter_map(|check| Some((check.id, check.question?)))
    {
        page += &format!("| `{id}` | {} | {} |\n", question.en, question.pt);
    }
    assert_is_current(PAGE, &page);
}

#[test]
fn what_no_program_can_try_has_a_question() {
    assert!(ALL.iter().map(|check| check.id).all_unique());
    for check in ALL {
        let is_tried = matches!(check.method, Method::Reads | Method::Scratch);
        assert!(is_tried || check.question.is_some(), "{}", check.id);
        assert!(
            !check.statement.is_empty() && !check.consequence.is_empty(),
            "{}",
            check.id
        );
    }
}

#[test]
fn the_checklist_has_a_person_for_each_assumption_that_takes_eyes() {
    let world = World::example("first-day");
    world.apply(&["--allow", "unfilter:teste:*"]);
    let checklist = world.read("README.md");
    for check in ALL.iter().filter(|check| check.method == Method::Eyes) {
        assert!(
            checklist.contains(&format!("| `{}` |", check.id)),
            "{}",
            check.id
        );
        let user = format!("--user={}@suaempresa.com.br", check.id);
        world.run(&["login-url", "--tenant=teste", &user]).code(0);
    }
    // What horus-sync expects each person to see, which the checklist puts in words.
    let report = world.run(&["access", "--live", "--table=Vendas"]).code(0);
    insta::assert_snapshot!(report.stdout);

    let manifest = world.read("horus.yaml");
    let kept = manifest.split_once("    extends:").unwrap().0;
    world.write(
        "horus.yaml",
        format!("{kept}    users: {{}}\n    groups: {{}}\n"),
    );
    world.apply(&["--allow=mass-removal:teste", "--allow=delete-group:teste:*"]);
    assert_eq!(world.snapshot("teste").users.len(), 2);
}
