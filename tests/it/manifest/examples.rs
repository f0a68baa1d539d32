//! The schema in the repository is current, and the examples agree with it and with the loader.

use granit_parser::{Event, Parser};
use itertools::Itertools;
use serde_json::{Value, json};

use super::*;

const SCHEMA: &str = "schema/manifest.schema.json";

#[test]
fn the_schema_file_is_current() {
    crate::support::assert_is_current(SCHEMA, &manifest::schema());
}

/// YAML as an editor reads it, where plain scalars may be numbers, booleans and null.
fn as_json(yaml: &str) -> Value {
    let mut open = vec![Vec::new()];
    for event in Parser::new_from_str(yaml) {
        let value = match event.unwrap().0 {
            Event::Scalar { value, style, .. } => {
                let typed = serde_json::from_str(&value)
                    .ok()
                    .filter(|_| style.is_plain());
                typed.unwrap_or(json!(value))
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                open.push(Vec::new());
                continue;
            }
            Event::SequenceEnd { .. } => Value::Array(open.pop().unwrap()),
            Event::MappingEnd { .. } => {
                let key = |key: Value| key.as_str().map_or(key.to_string(), str::to_owned);
                open.pop()
                    .unwrap()
                    .into_iter()
                    .tuples()
                    .map(|(k, value)| (key(k), value))
                    .collect()
            }
            _ => continue,
        };
        open.last_mut().unwrap().push(value);
    }
    open.concat().remove(0)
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
