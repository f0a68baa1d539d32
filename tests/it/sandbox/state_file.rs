//! The state between runs.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use horus_sync::sandbox::{Error, Options, Sandbox};
use serde_json::json;

use super::{ANA, Shop};

fn stored_at(path: &Path) -> Options {
    Options {
        state_file: Some(path.into()),
        ..Options::default()
    }
}

#[test]
fn a_restart_goes_on_where_the_last_run_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let options = stored_at(&folder.path().join("new/state.json"));
    let shop = Shop::with(options.clone());
    shop.load();
    shop.ok(
        "POST /tenant/users",
        json!({ "login": ANA, "groups": [shop.add_group("A")], "tables": shop.store_12() }),
    );
    let first = shop.now();
    shop.sandbox.stop().unwrap();

    let shop = Shop {
        sandbox: Sandbox::start(options).unwrap(),
        first,
    };
    assert_eq!(shop.now(), shop.first);
    shop.refuses(
        "POST /tenant/users",
        json!({ "login": ANA }),
        "409 USER_LOGIN_TAKEN",
    );
    assert!(shop.add_group("B").as_u64() > Some(shop.first.users[ANA].id));
}

#[test]
fn changes_are_saved_while_it_runs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.json");
    let _shop = Shop::with(stored_at(&path));
    let began = Instant::now();
    while !fs::read_to_string(&path).is_ok_and(|text| text.contains("Loja 1234")) {
        assert!(began.elapsed() < Duration::from_secs(20));
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_damaged_or_newer_file_is_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.json");
    for (text, complaint) in [
        ("", "is damaged"),
        (r#"{"format":1}"#, "is damaged"),
        (r#"{"format":2}"#, "has format 2"),
    ] {
        fs::write(&path, text).unwrap();
        let error = Sandbox::start(stored_at(&path)).err().unwrap().to_string();
        assert!(error.contains(complaint), "{error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn a_second_sandbox_waits_for_the_first_or_gives_up() {
    let folder = tempfile::tempdir().unwrap();
    let options = stored_at(&folder.path().join("state.json"));
    let shop = Shop::with(options.clone());
    let impatient = Sandbox::start(Options {
        lock_wait: Duration::ZERO,
        ..options.clone()
    });
    assert!(matches!(impatient, Err(Error::InUse { .. })));
    let second = std::thread::spawn(|| Sandbox::start(options).unwrap().tenants());
    drop(shop);
    assert_eq!(second.join().unwrap(), ["1234"]);
}
