//! In GitHub Actions, problems appear on their line.

use super::*;

/// The workflow commands that a step prints, run in `folder` of the repository.
fn annotations(world: &World, folder: &str, arguments: &[&str]) -> Vec<String> {
    let top = world.path().canonicalize().unwrap();
    let mut command = world.command(arguments);
    command.current_dir(top.join(folder));
    command
        .env("GITHUB_ACTIONS", "true")
        .env("GITHUB_WORKSPACE", &top);
    let run = Run::from(command.output().unwrap());
    assert!(
        !run.stdout.contains("::error"),
        "the result is not alone on stdout: {run}"
    );
    let commands = run
        .stderr
        .lines()
        .filter(|line| line.trim_start().starts_with("::"));
    commands.map(str::to_owned).collect()
}

#[test]
fn a_problem_has_its_path_from_the_top_of_the_repository() {
    let world = store();
    edit(&world, ("bia@x.com: { groups", "bia@x.com: { gruops"));
    let runs: [(_, &[&str]); 4] = [
        ("", &["validate"]),
        ("", &["plan"]),
        ("tenants", &["validate", "1234.yaml"]),
        (
            "tenants",
            &["diff", "..", "--base", "HEAD", "--format", "markdown"],
        ),
    ];
    for (folder, arguments) in runs {
        let all = annotations(&world, folder, arguments);
        let start = "::error file=tenants/1234.yaml,line=17,col=20,title=horus-sync unknown-key::";
        assert!(
            all.len() == 1 && all[0].starts_with(start),
            "{arguments:?}: {all:?}"
        );
        assert!(all[0].contains("%0Adid you mean"), "{all:?}");
    }
    world.run(&["validate"]).code(1).never_says("::error");
}

#[test]
fn names_stay_inside_their_annotation() {
    let world = store();
    world.write(
        "a,b: 5%.yaml",
        "tenants: { t: { \"x\\n::notice::50%\": 1 } }",
    );
    let all = annotations(&world, "", &["validate"]);
    assert_eq!(all.len(), 1, "{all:?}");
    assert!(
        all[0].starts_with("::error file=a%2Cb%3A 5%25.yaml,line=1,") && all[0].contains("50%25"),
        "{all:?}"
    );
}

#[test]
fn a_warning_is_a_warning() {
    let world = store();
    edit(&world, ("[Loja 02] }", "[Loja 02, Loja 12] }"));
    let all = annotations(&world, "", &["diff", "--base", "HEAD"]);
    assert!(
        all[0].starts_with("::warning file=tenants/1234.yaml,line=17,"),
        "{all:?}"
    );
}
