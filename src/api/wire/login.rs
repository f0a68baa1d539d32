//! The transparent login.

use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub struct Ask<'a> {
    pub login: &'a str,
}

#[derive(Deserialize)]
pub struct Link {
    pub url: String,
}
