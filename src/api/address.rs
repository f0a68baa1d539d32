//! The API's address, checked before any token is sent to it.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

pub const DEFAULT_ADDRESS: &str = "https://api.horusbi.com.br/v1";

/// An address that a token may be sent to, `/v1` included.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address(Url);

impl Address {
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.is_loopback(),
            None => false,
        }
    }

    pub(super) fn is_plain(&self) -> bool {
        self.0.scheme() == "http"
    }
}

impl FromStr for Address {
    /// It never quotes the address, which may hold a password.
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let refuse = |why: &str| Err(format!("the API address {why}"));
        let address = match Url::parse(text.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Self(url),
            _ => return refuse(&format!("must be a URL such as {DEFAULT_ADDRESS}")),
        };
        let url = &address.0;
        if !url.username().is_empty() || url.password().is_some() {
            refuse("must hold no user or password; the token comes from the environment")
        } else if url.query().is_some() || url.fragment().is_some() {
            refuse("must end with its path, such as /v1")
        } else if address.is_plain() && !address.is_loopback() {
            refuse("must use https: plain HTTP would expose the token, and is only for loopback")
        } else {
            Ok(address)
        }
    }
}

/// Without a final slash, so that one address has one spelling in receipts and digests.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn https_and_loopback_http_are_accepted_in_one_spelling() {
        for (written, spelled) in [
            (" https://API.example:443/v1/ ", "https://api.example/v1"),
            ("http://127.0.0.1:8080/v1", "http://127.0.0.1:8080/v1"),
            ("http://[::1]:1/v1", "http://[::1]:1/v1"),
            ("http://LOCALHOST", "http://localhost"),
        ] {
            assert_eq!(written.parse::<Address>().unwrap().to_string(), spelled);
        }
    }

    #[test]
    fn an_address_that_could_leak_the_token_is_refused_without_being_quoted() {
        for (written, why) in [
            ("http://api.example/v1", "must use https"),
            ("http://localhost.example/v1", "must use https"),
            ("http://127.0.0.1.example/v1", "must use https"),
            ("https://me:hunter2@api.example/v1", "no user or password"),
            (
                "https://api.example/v1?key=hunter2",
                "must end with its path",
            ),
            ("ftp://127.0.0.1/v1", "must be a URL"),
            ("api.example/v1", "must be a URL"),
        ] {
            let error = written.parse::<Address>().unwrap_err();
            assert!(error.contains(why), "{written}: {error}");
            assert!(!error.contains("hunter2"));
        }
    }
}
