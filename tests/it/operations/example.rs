//! `examples/lifecycle` does what its README says.

use super::*;

#[test]
fn every_command_of_the_readme_succeeds() {
    let world = World::example("lifecycle");
    let mut said = String::new();
    for line in world.read("README.md").lines() {
        if line.starts_with("To upgrade") {
            let tenants = world.read("tenants.yaml");
            world.write(
                "tenants.yaml",
                tenants.replace("[product]", "[product, version-4]"),
            );
        } else if let Some(command) = line.strip_prefix("horus-sync ") {
            let arguments = command
                .split('\'')
                .enumerate()
                .flat_map(|(n, part)| match n % 2 {
                    0 => part.split_whitespace().collect(),
                    _ => vec![part],
                });
            said += &world.run(&arguments.collect::<Vec<_>>()).code(0).stdout;
        }
    }
    for words in [
        "18721 rows",
        "variable API_KEY",
        "/auth/api/",
        "Upgrade: 2 upgraded.",
    ] {
        assert!(said.contains(words), "no {words:?} in {said}");
    }
    assert_eq!(world.sandbox.counts(), (0, 0));
}
