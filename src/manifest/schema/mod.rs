//! The keys of a manifest. Each map is declared once, and that gives both the JSON Schema, for
//! editors, and the keys that the reader takes from a tree, which keeps text and places.
#![allow(dead_code, reason = "the types are described, never built")]

mod access;
mod root;
mod tenant;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::Value;

pub use self::access::*;
pub use self::root::*;
pub use self::tenant::*;
use super::node::Node;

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

/// A map with fixed keys.
pub trait FixedMap {
    /// What messages call it.
    const CALLED: &str;
    const KEYS: &[&str];
    /// A field for each key, with what is written under it.
    type Given<'a>: Default;

    fn slot<'g, 'a: 'g>(
        given: &'g mut Self::Given<'a>,
        index: usize,
    ) -> Option<&'g mut Option<&'a Node>>;
}

pub const fn key_of(field: &str) -> &str {
    match field.as_bytes() {
        [b'r', b'#', ..] => field.split_at(2).1,
        _ => field,
    }
}

/// Declares a [`FixedMap`]. Its keys are optional unless it says `required`.
macro_rules! map {
    ($(#[$meta:meta])* struct $($rest:tt)*) => {
        map! { $(#[$meta])* #[schemars(extend("x-all-optional" = true))] required struct $($rest)* }
    };
    ($(#[$meta:meta])* required struct $name:ident as $called:literal {
        $($(#[$about:meta])* $key:ident: $value:ty,)*
    }) => {
        #[derive(schemars::JsonSchema)]
        $(#[$meta])*
        #[schemars(deny_unknown_fields)]
        pub struct $name { $($(#[$about])* $key: $value,)* }

        const _: () = {
            use crate::manifest::{node::Node, schema::{FixedMap, key_of}};

            #[derive(Default)]
            pub struct Given<'a> { $(pub $key: Option<&'a Node>,)* }

            impl FixedMap for $name {
                const CALLED: &str = $called;
                const KEYS: &[&str] = &[$(key_of(stringify!($key))),*];
                type Given<'a> = Given<'a>;

                fn slot<'g, 'a: 'g>(given: &'g mut Given<'a>, index: usize) -> Option<&'g mut Option<&'a Node>> {
                    [$(&mut given.$key),*].into_iter().nth(index)
                }
            }
        };
    };
}
pub(super) use map;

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
