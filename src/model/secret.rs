//! Secrets: their names, which are public, and their values, which cannot be shown or serialised.

use std::collections::BTreeMap;
use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

use super::{Diagnostic, Name};

const ENV_PREFIX: &str = "HORUS_SECRET_";

/// A token, a secret's value, or a live variable's or credential's value.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into().into())
    }

    /// For the wire, and for the two outputs that are asked for by name.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }

    /// The HMAC-SHA-256 of `parts` under this key, in hex: safe to store, useless without the key.
    pub fn sign<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> String {
        // HMAC takes a key of any length, so this never returns early.
        let Ok(mut mac) = Hmac::<Sha256>::new_from_slice(self.expose().as_bytes()) else {
            return String::new();
        };
        for part in parts {
            mac.update(&(part.len() as u64).to_be_bytes());
            mac.update(part.as_bytes());
        }
        hex::encode(mac.finalize().into_bytes())
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

/// `{ secret: NAME }` in a manifest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SecretRef(pub Name);

impl SecretRef {
    /// The prefix keeps a pull request from naming the pipeline's other credentials.
    pub fn env_var(&self) -> String {
        let safe = |c: char| match c.is_ascii_alphanumeric() {
            true => c.to_ascii_uppercase(),
            false => '_',
        };
        let name = self.0.as_str().chars().map(safe);
        ENV_PREFIX.chars().chain(name).collect()
    }
}

impl fmt::Display for SecretRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    Unset,
    Empty,
}

impl Missing {
    pub fn explain(self, secret: &SecretRef) -> Diagnostic {
        let (code, state) = match self {
            Self::Unset => ("secret-unset", "is not set"),
            Self::Empty => ("secret-empty", "is empty"),
        };
        Diagnostic::new(code, format!("secret {secret} {state}"))
            .hint(format!("set the environment variable {}", secret.env_var()))
    }
}

/// The secrets that this run was given.
#[derive(Clone, Debug, Default)]
pub struct Secrets {
    by_env_var: BTreeMap<String, Secret>,
    make_up: bool,
}

impl Secrets {
    /// With `make_up`, for the sandbox, every secret is a stand-in, since the sandbox stores what it
    /// is sent. That of a secret that is set changes with its value, and tells next to nothing of it.
    pub fn new(environment: impl IntoIterator<Item = (String, String)>, make_up: bool) -> Self {
        let by_env_var = environment
            .into_iter()
            .filter(|(name, _)| name.starts_with(ENV_PREFIX))
            // A secret that was read from a file often ends with that file's last line end.
            .map(|(name, value)| (name, Secret::new(value.trim_end_matches(['\r', '\n']))))
            .collect();
        Self {
            by_env_var,
            make_up,
        }
    }

    pub fn get(&self, secret: &SecretRef) -> Result<Secret, Missing> {
        match self.by_env_var.get(&secret.env_var()) {
            Some(value) if value.expose().trim().is_empty() => Err(Missing::Empty),
            Some(value) if self.make_up => {
                Ok(Secret::new(format!("made-up-{:.4}", value.sign([]))))
            }
            Some(value) => Ok(value.clone()),
            None if self.make_up => Ok(Secret::new(format!("made-up-{secret}"))),
            None => Err(Missing::Unset),
        }
    }

    pub fn values(&self) -> impl Iterator<Item = &Secret> {
        self.by_env_var.values()
    }
}
