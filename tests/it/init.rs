//! `init`: a repository that works at once, and no file ever overwritten.

use crate::support::World;

#[test]
fn what_it_writes_validates_and_applies_with_no_account() {
    for host in ["github", "gitlab"] {
        let mut world = World::new();
        world.unset_env("HORUS_CLIENT_TOKEN");
        world
            .run(&["init", "--ci", host])
            .code(0)
            .says("Created horus.yaml");
        world.run(&["validate"]).code(0).says("0 warnings");
        world
            .run(&["apply", "--sandbox", "--yes"])
            .code(0)
            .says("1 applied");
        world
            .run(&["plan", "--sandbox", "--detailed-exitcode"])
            .code(0);
        world.commit();
        world
            .git(&["ls-files"])
            .says("CODEOWNERS")
            .never_says(".horus-sync/");
    }
}

#[test]
fn each_schema_line_leads_to_the_schema() {
    let world = World::new();
    world.run(&["init", "access"]).code(0).says("Go to access");
    let schema = world.run(&["schema"]).stdout;
    for (folder, file) in [("access", "horus.yaml"), ("access/tenants", "1234.yaml")] {
        let text = world.read(&format!("{folder}/{file}"));
        let first = text.lines().next().unwrap();
        let path = first
            .strip_prefix("# yaml-language-server: $schema=")
            .unwrap();
        assert_eq!(world.read(&format!("{folder}/{path}")), schema);
    }
}

#[test]
fn no_file_is_overwritten() {
    let world = World::new();
    let files = [
        "manifest.schema.json",
        ".gitlab-ci.yml",
        ".horus/pipeline.sh",
        "CODEOWNERS",
    ];
    files.iter().for_each(|file| world.write(file, "mine"));
    world.write(".gitignore", "*.log");
    for _ in 0..2 {
        let run = world.run(&["init", "--ci", "gitlab"]).code(0);
        run.says("Kept .gitlab-ci.yml, which differs");
        files
            .iter()
            .for_each(|file| assert_eq!(world.read(file), "mine"));
        assert_eq!(world.read(".gitignore"), "*.log\n.horus-sync/\n");
    }
    assert!(
        !world.path().join(".gitlab").exists(),
        "a second CODEOWNERS"
    );
}

#[test]
fn real_tenants_get_a_pipeline_and_no_sample() {
    let world = World::example("fleet");
    let root = world.read("horus.yaml");
    world.run(&["init", "--ci", "github"]).code(0);
    assert_eq!(world.read("horus.yaml"), root);
    assert!(
        world
            .read(".github/workflows/horus-sync.yml")
            .contains("pull_request")
    );
    world.run(&["validate"]).code(0).says("3 tenants");
}

#[test]
fn a_manifest_that_cannot_be_read_gets_no_sample_beside_it() {
    let world = World::new();
    world.write("customers.yaml", "tenants: { 1: [");
    world.run(&["init"]).code(0).says("horus-sync validate");
    assert!(!world.path().join("tenants").exists());
}

#[test]
fn in_a_subfolder_it_says_where_the_host_looks() {
    let world = World::new();
    world.commit();
    world
        .run(&["init", "bi", "--ci", "github"])
        .code(0)
        .says("MANIFESTS=bi");
}

#[test]
fn bad_input_is_an_error() {
    let world = World::new();
    world.write("file", "mine");
    world
        .run(&["init", "file"])
        .code(1)
        .says("cannot create file");
    world
        .run(&["init", "--ci", "jenkins"])
        .code(1)
        .says("github, gitlab");
    assert_eq!(std::fs::read_dir(world.path()).unwrap().count(), 1);
}
