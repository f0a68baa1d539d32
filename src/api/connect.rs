//! Why no connection was made. Each cause has its own words and its own way on.

use std::error::Error;
use std::io;

use rustls::CertificateError;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NoConnection {
    #[error("the API cannot be reached ({0})")]
    Unreachable(String),
    #[error("the host in the API address cannot be found ({0})")]
    UnknownHost(String),
    #[error("the server at the API address does not speak HTTPS")]
    NotHttps,
    #[error("the proxy {url} cannot be reached ({why})")]
    ProxyUnreachable { url: String, why: String },
    #[error("the proxy wants a user and a password, or refused those that it got")]
    ProxyLogin,
    #[error("the proxy did not connect to the API")]
    ProxyRefused,
    #[error("the server's certificate {0}")]
    Certificate(BadCertificate),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum BadCertificate {
    #[error("was not issued by an authority that this machine trusts")]
    UnknownIssuer,
    #[error("has expired, or is not valid yet")]
    OutOfDate,
    #[error("is for another host")]
    OtherHost,
    /// The certificate is refused for another reason, or no authority can be loaded.
    #[error("cannot be trusted ({0})")]
    Other(String),
}

impl NoConnection {
    pub(super) fn of(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = || std::iter::successors(Some(&error as &dyn Error), |&cause| inner(cause));
        let why = causes().last().map_or_default(ToString::to_string);
        // The library does not export the type of a tunnel's errors.
        let says = |text: &str| causes().any(|cause| cause.to_string().starts_with(text));
        if let Some(url) = error.proxy_url() {
            let url = url.origin().ascii_serialization();
            return Self::ProxyUnreachable { url, why };
        }
        match causes().find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(fault)) => Self::Certificate(fault.into()),
            Some(rustls::Error::InvalidMessage(_)) => Self::NotHttps,
            Some(_) if error.is_builder() => Self::Certificate(BadCertificate::Other(why)),
            _ if says("tunnel error: proxy authorization") => Self::ProxyLogin,
            _ if says("tunnel error") => Self::ProxyRefused,
            _ if error.is_dns() => Self::UnknownHost(why),
            _ => Self::Unreachable(why),
        }
    }

    /// Networks and proxies fail for a moment. A certificate or a password stays wrong.
    pub(super) fn is_transient(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::UnknownHost(_) => true,
            Self::ProxyUnreachable { .. } | Self::ProxyRefused => true,
            Self::NotHttps | Self::ProxyLogin | Self::Certificate(_) => false,
        }
    }

    pub(super) fn code_and_hint(&self) -> (&'static str, &'static str) {
        match self {
            Self::Unreachable(_) => (
                "api-unreachable",
                "check the host and port in --api-url or HORUS_API_URL, and the network; if you need a proxy, set HTTPS_PROXY",
            ),
            Self::UnknownHost(_) => (
                "api-unreachable",
                "check the spelling of --api-url or HORUS_API_URL; if you need a proxy, set HTTPS_PROXY",
            ),
            Self::NotHttps => (
                "api-unreachable",
                "check the port in --api-url or HORUS_API_URL; a sandbox's address starts with http://",
            ),
            Self::ProxyUnreachable { .. } => (
                "api-proxy",
                "correct HTTPS_PROXY or ALL_PROXY, or list the API's host in NO_PROXY",
            ),
            Self::ProxyLogin => (
                "api-proxy",
                "write them in HTTPS_PROXY, as in http://USER:PASSWORD@proxy.example:3128",
            ),
            Self::ProxyRefused => (
                "api-proxy",
                "check the API address, and ask whoever runs the proxy to allow its host",
            ),
            Self::Certificate(fault) => ("api-certificate", fault.hint()),
        }
    }
}

impl BadCertificate {
    fn hint(&self) -> &'static str {
        match self {
            Self::OutOfDate => "check this machine's clock; if it is right, tell HorusBI support",
            Self::OtherHost => "check the host in --api-url or HORUS_API_URL",
            Self::UnknownIssuer | Self::Other(_) => {
                "check the API address; if your company's proxy inspects TLS, add its authority to this machine's certificates, or on Linux name its PEM file in SSL_CERT_FILE"
            }
        }
    }
}

impl From<&CertificateError> for BadCertificate {
    fn from(fault: &CertificateError) -> Self {
        use CertificateError::*;
        match fault {
            UnknownIssuer => Self::UnknownIssuer,
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
                Self::OutOfDate
            }
            NotValidForName | NotValidForNameContext { .. } => Self::OtherHost,
            other => Self::Other(other.to_string()),
        }
    }
}

/// The `source` of an I/O error skips the error that it wraps.
fn inner<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    }
}

#[cfg(test)]
mod tests {
    use reqwest::dns::{Name, Resolve, Resolving};

    use super::*;

    /// It stands in for the system's resolver, which would ask the network.
    struct KnowsNoName;

    impl Resolve for KnowsNoName {
        fn resolve(&self, _: Name) -> Resolving {
            Box::pin(async { Err("no such name".into()) })
        }
    }

    #[tokio::test]
    async fn a_host_that_cannot_be_found_is_told_from_one_that_cannot_be_reached() {
        super::super::transport::install_crypto();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let client = client.dns_resolver(KnowsNoName).build().unwrap();
        let error = client.get("https://api.invalid").send().await.unwrap_err();
        let expected = NoConnection::UnknownHost("no such name".to_owned());
        assert_eq!(NoConnection::of(error), expected);
    }
}
