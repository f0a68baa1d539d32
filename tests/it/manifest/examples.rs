//! The schema in the repository is current, and the examples agree with it and with the loader.

use itertools::Itertools;

use super::*;
use crate::support::yaml::as_json;

const SCHEMA: &str = "schema/manifest.schema.json";

#[test]
fn the_schema_file_is_current() {
    crate::support::assert_is_current(SCHEMA, &manifest::schema());
}

fn validator() -> jsonschema::Validator {
    jsonschema::validator_for(&serde_json::from_str(&manifest::schema()).unwrap()).unwrap()
}

#[test]
fn every_example_loads_cleanly_and_fits_the_schema() {
    let validator = validator();
    let examples = fs::read_dir("examples")
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let examples = examples
        .filter(|example| example.join("horus.yaml").exists())
        .collect_vec();
    assert!(examples.len() >= 2);
    for example in examples {
        let desired = manifest::load(&example, TODAY);
        assert!(problems(&desired).is_empty(), "{:#?}", problems(&desired));
        assert!(
            desired
                .tenants
                .values()
                .all(|tenant| tenant.warnings.is_empty())
        );
        let files = ignore::Walk::new(&example).map(|entry| entry.unwrap().into_path());
        let files = files.filter(|file| file.extension().is_some_and(|e| e == "yaml"));
        let files = files.filter(|file| !file.ends_with("catalogue.yaml"));
        let written = files.map(|file| fs::read_to_string(file).unwrap());
        for yaml in written.chain(desired.tenants.values().map(manifest::show)) {
            let json = as_json(&yaml);
            let errors = validator
                .iter_errors(&json)
                .map(|error| error.to_string())
                .collect_vec();
            assert!(errors.is_empty(), "{errors:#?} in\n{yaml}");
        }
    }
}

#[test]
fn the_schema_takes_placeholders_and_refuses_mistakes() {
    let validator = validator();
    let fits =
        |body: &str| validator.is_valid(&as_json(&format!("tenants: {{ t: {{ {body} }} }}")));
    assert!(fits(
        "active: '${on}', template: { version: '${v}' }, keep: '${kinds}'"
    ));
    assert!(fits(
        "credentials: { A: { port: 5432, password: { secret: P } }, B: { deleted: true } }"
    ));
    for body in [
        "usres: {}",
        "users: null",
        "active: maybe",
        "agent: token",
        "credentials: { A: { password: x } }",
    ] {
        assert!(!fits(body), "{body}");
    }
}
