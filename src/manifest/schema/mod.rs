//! The JSON Schema, for editors. Its types exist only to describe: the reader works on trees, which
//! keep text and places, and a test holds the two to the same keys.
#![allow(dead_code, reason = "the types are described, never built")]

mod access;
mod root;
mod tenant;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::Value;

/// The schema of any manifest file, as JSON.
pub fn schema() -> String {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(tidy));
    let schema = settings
        .into_generator()
        .into_root_schema_for::<root::Manifest>();
    serde_json::to_string_pretty(&schema).unwrap_or_default() + "\n"
}

/// No key is ever null, and since layers merge, few are required. Descriptions lose their wrapping.
fn tidy(schema: &mut schemars::Schema) {
    if schema.remove("x-all-optional").is_some() {
        schema.remove("required");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = description.replace('\n', " ");
    }
}

/// Declares a map with fixed keys, all of them optional unless the map says `required`.
macro_rules! map {
    ($(#[$meta:meta])* required struct $name:ident $fields:tt) => {
        #[derive(schemars::JsonSchema)]
        $(#[$meta])*
        #[schemars(deny_unknown_fields)]
        pub struct $name $fields
    };
    ($(#[$meta:meta])* struct $name:ident $fields:tt) => {
        #[derive(schemars::JsonSchema)]
        $(#[$meta])*
        #[schemars(deny_unknown_fields, extend("x-all-optional" = true))]
        pub struct $name $fields
    };
}
use map;

/// Text, exactly as typed: `01` keeps its zero, and `NO` is not false.
#[derive(JsonSchema)]
#[schemars(extend("type" = ["string", "number", "boolean"]))]
pub struct Text(String);

/// Filled in from params or from a generator's row.
#[derive(JsonSchema)]
pub struct Placeholder(#[schemars(pattern(r"\$\{"))] String);

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
pub enum Or<A, B> {
    A(A),
    B(B),
}

/// One value stands for a list of one.
pub type List<T> = Or<Vec<T>, T>;
pub type Map<T> = std::collections::BTreeMap<String, T>;
pub type Flag = Or<bool, Placeholder>;
pub type Number = Or<u64, Placeholder>;
pub type Words<T> = List<Or<T, Placeholder>>;

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use crate::manifest::read::keys::*;

    #[test]
    fn the_schema_and_the_reader_know_the_same_keys() {
        let read: [(&str, &[&str]); 20] = [
            ("", &FILE.1),
            ("Settings", &SETTINGS.1),
            ("Protect", &PROTECT.1),
            ("Renamed", &RENAMED.1),
            ("Policy", &POLICY.1),
            ("Who", &WHO.1),
            ("Require", &REQUIRE.1),
            ("Tenant", &TENANT.1),
            ("Generator", &GENERATOR.1),
            ("Sheet", &SHEET.1),
            ("Template", &TEMPLATE.1),
            ("Secret", &SECRET.1),
            ("Variable", &VARIABLE.1),
            ("Group", &GROUP.1),
            ("User", &USER.1),
            ("Functions", &FUNCTIONS.1),
            ("Grant", &GRANT.1),
            ("DatamartGrant", &DATAMART_GRANT.1),
            ("Datamart", &DATAMART.1),
            ("Operators", &CONDITION.1),
        ];
        let read: BTreeMap<_, BTreeSet<_>> = read
            .map(|(name, keys)| (name, keys.iter().copied().collect()))
            .into();

        let schema: serde_json::Value = serde_json::from_str(&super::schema()).unwrap();
        let types = schema["definitions"].as_object().unwrap().iter();
        let types = types
            .map(|(name, schema)| (name.as_str(), schema))
            .chain([("", &schema)]);
        let closed = types
            .filter(|(name, schema)| schema["additionalProperties"] == false && *name != "Dropped");
        let described = closed.map(|(name, schema)| {
            (
                name,
                schema["properties"]
                    .as_object()
                    .unwrap()
                    .keys()
                    .map(String::as_str)
                    .collect(),
            )
        });
        assert_eq!(read, described.collect());
    }
}
