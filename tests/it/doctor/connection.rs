//! A wrong address, proxy, certificate or token is told at once, each with its own way on.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use horus_sync::sandbox::Forms;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::{results, under};
use crate::support::{World, repository};

const TLS: &str = "tests/it/doctor/tls";
const NO_TENANTS: &str = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 30\r\n\r\n{\"status\":\"success\",\"data\":[]}";

/// A server on loopback. Returns its port, and a count of the connections that it has had.
fn serve(answer: impl Fn(TcpStream) + Send + 'static) -> (u16, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, count) = (
        listener.local_addr().unwrap().port(),
        Arc::<AtomicUsize>::default(),
    );
    let counted = count.clone();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            counted.fetch_add(1, Relaxed);
            answer(stream);
        }
    });
    (port, count)
}

fn reply(mut stream: impl Read + Write, text: &str) {
    // The client may hang up at any point.
    let _ = stream.read(&mut [0; 4096]);
    let _ = stream.write_all(text.as_bytes());
}

fn saying(text: &'static str) -> (u16, Arc<AtomicUsize>) {
    serve(move |stream| reply(stream, text))
}

fn with_certificate(name: &str) -> (u16, Arc<AtomicUsize>) {
    #[allow(deprecated, reason = "it is the provider that the program uses")]
    let provider = rustls::crypto::ring::default_provider();
    let folder = repository().join(TLS);
    let certificate = CertificateDer::from_pem_file(folder.join(name)).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("key.pem")).unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider.into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![certificate], key).unwrap());
    serve(move |mut stream| {
        let mut tls = rustls::ServerConnection::new(config.clone()).unwrap();
        reply(rustls::Stream::new(&mut tls, &mut stream), NO_TENANTS);
    })
}

fn trust(world: &mut World, name: &str) {
    world.set_env(
        "SSL_CERT_FILE",
        repository().join(TLS).join(name).to_str().unwrap(),
    );
}

/// `doctor` fails this one check, and it and another command give the cause and the way on.
#[track_caller]
fn assert_told(world: &World, check: &str, words: &[&str]) {
    let doctor = world.run(&["doctor", "--format=json"]).code(1);
    let failed = results(&doctor)
        .into_iter()
        .filter(|(_, result)| result == "fails");
    assert_eq!(
        Vec::from_iter(failed.map(|(id, _)| id)),
        [check],
        "{doctor}"
    );
    for run in [doctor, world.run(&["status"]).code(1)] {
        // A retry of more than three seconds would be announced.
        words
            .iter()
            .fold(run, |run, words| run.says(words))
            .never_says("Waiting")
            .never_says("hunter2");
    }
}

#[test]
fn a_wrong_address() {
    let mut world = World::new();
    trust(&mut world, "authority.pem");
    let sandbox = world.sandbox.url().to_owned();
    let (page, _) =
        saying("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 6\r\n\r\n<html>");
    // The port of a connection's own end takes no other connection, and nothing else can take it.
    let held = TcpStream::connect(("127.0.0.1", saying("").0)).unwrap();
    for (address, words) in [
        (
            format!("http://{}/v1", held.local_addr().unwrap()),
            ["api-unreachable", "host and port"],
        ),
        (
            sandbox.replace("/v1", ""),
            ["a web page (HTTP 404)", "must end in /v1"],
        ),
        (format!("{sandbox}/v1"), ["HTTP 404", "must end in /v1"]),
        (
            format!("http://127.0.0.1:{page}/v1"),
            ["a web page (HTTP 200)", "must end in /v1"],
        ),
        (
            sandbox.replace("http:", "https:"),
            ["does not speak HTTPS", "check the port"],
        ),
        (
            "127.0.0.1/v1".to_owned(),
            ["must be a URL", "HORUS_API_URL"],
        ),
    ] {
        world.set_env("HORUS_API_URL", &address);
        assert_told(&world, "address", &words);
    }
}

#[test]
fn a_proxy_that_is_down_or_says_no() {
    let mut world = World::new();
    trust(&mut world, "authority.pem");
    // This spelling of the loopback address is the only one that goes through a proxy.
    let (port, direct) = saying("");
    world.set_env(
        "HORUS_API_URL",
        &format!("https://[::ffff:127.0.0.1]:{port}/v1"),
    );
    let held = TcpStream::connect(("127.0.0.1", saying("").0)).unwrap();
    for (port, words) in [
        (
            held.local_addr().unwrap().port(),
            ["the proxy http://127.0.0.1:", "NO_PROXY"],
        ),
        (
            saying("HTTP/1.1 407 Login\r\n\r\n").0,
            ["wants a user and a password", "USER:PASSWORD"],
        ),
        (
            saying("HTTP/1.1 403 Forbidden\r\n\r\n").0,
            ["did not connect", "allow its host"],
        ),
    ] {
        world.set_env(
            "HTTPS_PROXY",
            &format!("http://me:hunter2@127.0.0.1:{port}"),
        );
        assert_told(&world, "address", &["api-proxy", words[0], words[1]]);
    }
    assert_eq!(direct.load(Relaxed), 0);
}

/// Other systems take their authorities from a store of their own.
#[cfg(target_os = "linux")]
#[test]
fn a_certificate_that_is_not_trusted_is_tried_once_and_the_way_on_works() {
    let mut world = World::new();
    for (served, trusted, words) in [
        (
            "server.pem",
            "other-authority.pem",
            ["was not issued by an authority", "SSL_CERT_FILE"],
        ),
        (
            "expired.pem",
            "authority.pem",
            ["has expired", "this machine's clock"],
        ),
        (
            "other-host.pem",
            "authority.pem",
            ["is for another host", "check the host"],
        ),
    ] {
        let (port, connections) = with_certificate(served);
        world.set_env("HORUS_API_URL", &format!("https://127.0.0.1:{port}/v1"));
        trust(&mut world, trusted);
        assert_told(
            &world,
            "certificate",
            &["api-certificate", words[0], words[1]],
        );
        assert_eq!(connections.load(Relaxed), 2, "one for each command");
    }
    let (port, _) = with_certificate("server.pem");
    world.set_env("HORUS_API_URL", &format!("https://127.0.0.1:{port}/v1"));
    assert_eq!(
        results(&world.run(&["doctor", "--format=json"]).code(0))["certificate"],
        "holds"
    );
    trust(&mut world, "no-such-file.pem");
    assert_told(&world, "certificate", &["api-certificate", "SSL_CERT_FILE"]);
}

#[test]
fn a_wrong_or_missing_token() {
    let mut world = under(Forms::default());
    world.set_env("HORUS_CLIENT_TOKEN", &world.snapshot("1234").token);
    assert_told(
        &world,
        "token",
        &["token-refused", "goes in HORUS_TENANT_TOKEN"],
    );
    assert_eq!(world.sandbox.log().len(), 2, "one for each command");
    world.unset_env("HORUS_CLIENT_TOKEN");
    assert_told(&world, "token", &["no-token", "set HORUS_CLIENT_TOKEN"]);
}
