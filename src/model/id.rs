//! The API's ids. They differ in every tenant and collide between kinds, so each kind has a type.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// An id that nothing has, though it fits the API's columns.
pub const UNUSED_ID: u64 = i32::MAX as u64;

/// An id may come as a number, as a string of digits, or as the `id` of the object that it names.
fn lenient<'de, D: Deserializer<'de>>(field: D) -> Result<u64, D::Error> {
    field.deserialize_any(AnyForm)
}

struct AnyForm;

impl<'de> Visitor<'de> for AnyForm {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an id")
    }

    fn visit_u64<E: Error>(self, id: u64) -> Result<u64, E> {
        Ok(id)
    }

    fn visit_str<E: Error>(self, digits: &str) -> Result<u64, E> {
        digits.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<u64, A::Error> {
        #[derive(Deserialize)]
        struct Object {
            #[serde(deserialize_with = "lenient")]
            id: u64,
        }
        Ok(Object::deserialize(MapAccessDeserializer::new(fields))?.id)
    }
}

macro_rules! ids {
    ($($type:ident),*) => {$(
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
        )]
        #[serde(transparent)]
        pub struct $type(#[serde(deserialize_with = "lenient")] pub u64);

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids!(
    AgentId,
    AppId,
    ColumnId,
    CredentialId,
    DatamartId,
    DeskId,
    FlowId,
    GroupId,
    ScheduleId,
    TableId,
    TemplateId,
    TenantId,
    UserId
);
