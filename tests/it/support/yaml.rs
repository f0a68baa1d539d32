//! Reads any YAML, for tests of files that other programs read.

use granit_parser::{Event, Parser};
use itertools::Itertools;
use serde_json::{Value, json};

/// YAML as an editor reads it, where plain scalars may be numbers, booleans and null.
pub fn as_json(yaml: &str) -> Value {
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
