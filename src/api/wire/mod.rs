//! The JSON of each endpoint. The API's Portuguese names go no further than these types.
//!
//! Unknown fields are ignored. A list that access depends on has no default, so its absence fails.

pub mod credential;
pub mod datamart;
pub mod documented;
pub mod filter;
pub mod functions;
pub mod loads;
pub mod people;
pub mod status;
pub mod table;
pub mod template;
pub mod tenant;
pub mod variables;

use std::fmt::Display;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::model::Name;

/// How the API shows a value that it keeps to itself.
const MASK: &str = "******";

#[derive(Deserialize)]
pub struct Data<T> {
    pub data: T,
}

#[derive(Deserialize)]
pub struct Named<I> {
    pub id: I,
    pub nome: Option<Name>,
}

/// A thing with no name is called by its id, because people can still have access to it.
fn name_or_id(name: Option<Name>, id: impl Display) -> Name {
    name.unwrap_or_else(|| format!("unnamed {id}").into())
}

/// Tells `null` from a field that is left out, which `#[serde(default)]` makes `None`.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    field: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(field).map(Some)
}

/// `null` is empty. A field that is left out is unknown, and still fails.
fn null_as_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    field: D,
) -> Result<T, D::Error> {
    Option::deserialize(field).map(Option::unwrap_or_default)
}

/// The answer to a write, which may hold a new id in either of two places, or in none.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Created {
    id: Value,
    data: Value,
}

impl Created {
    pub fn id(&self) -> Option<u64> {
        number(&self.id).or(number(&self.data["id"]))
    }
}

/// A whole number, though the server may have sent it as text.
fn number(value: &Value) -> Option<u64> {
    scalar(value)?.parse().ok()
}

/// A value that is text to this program, though the server may have stored it as a number.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
