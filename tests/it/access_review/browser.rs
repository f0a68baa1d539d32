//! The pages in Chromium, used as a manager would use them.

use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{SHOP, assert_page_says, review, signed_in};
use crate::support::World;
use crate::support::browser::Browser;

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const RIGHT: &str = "\u{e014}";

impl Browser {
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.post(
            "/element",
            json!({ "using": "css selector", "value": selector }),
        );
        let id = found.as_object().unwrap().values().next().unwrap();
        self.post(&format!("/element/{}/{action}", id.as_str().unwrap()), body);
    }

    #[track_caller]
    fn click(&self, selector: &str) {
        // The driver would scroll it only as far as the edge, under the bar that stays there.
        self.evaluate(&format!(
            "document.querySelector(`{selector}`).scrollIntoView({{ block: 'center' }})"
        ));
        self.act(selector, "click", json!({}));
    }

    #[track_caller]
    fn type_into(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({ "text": text }));
    }

    /// The text of each element that matches and is shown.
    fn shown(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll(`{selector}`)]");
        let script =
            format!("return {all}.filter(e => e.checkVisibility()).map(e => e.textContent)");
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        self.shown("#listing tbody th > :first-child")
    }

    fn devtools(&self, command: &str, params: Value) {
        self.post(
            "/goog/cdp/execute",
            json!({ "cmd": command, "params": params }),
        );
    }

    fn download(&self) -> PathBuf {
        for _ in 0..600 {
            let files = self.downloads.path().read_dir().unwrap();
            let mut files = files.map(|file| file.unwrap().path());
            let is_whole = |file: &PathBuf| file.metadata().is_ok_and(|m| m.len() > 0);
            if let Some(file) = files.find(|f| f.extension() == Some("csv".as_ref()) && is_whole(f))
            {
                return file;
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        panic!("nothing was saved");
    }

    /// A script's error and anything that the content security policy blocks are logged.
    #[track_caller]
    fn assert_quiet(&self) {
        assert_eq!(
            self.post("/se/log", json!({ "type": "browser" })),
            json!([])
        );
    }
}

#[test]
#[ignore = "needs chromedriver"]
fn a_managers_decisions_reach_the_platform_and_the_next_review() {
    let world = World::having(SHOP);
    signed_in(&world, "ana@x.com", 5);
    signed_in(&world, "bia@x.com", 200);
    signed_in(&world, "dora@x.com", 1);
    review(&world, &[]).code(0);
    let browser = Browser::start();
    browser.open(&world.path().join("out/index.html"));
    browser.click("#listing a");
    let [ana, bia, dora] = ["Ana Araújo", "Bia da Silva", "Dora Reis"];
    assert_eq!(browser.names(), [bia, dora, ana]);

    for (text, found) in [("ARAUJO", ana), ("silva bia", bia), ("loja 12", ana)] {
        browser.type_into("#search", text);
        assert_eq!(browser.names(), [found]);
        browser.click("#clear");
    }
    browser.click("#filter [value=all-rows]");
    assert_eq!(browser.names(), [dora]);
    browser.click(".card a");
    browser.click("#clear");
    browser.click("th.when button");
    assert_eq!(browser.names(), [bia, ana, dora]);
    browser.type_into("th.when button", ENTER);
    assert_eq!(browser.names(), [dora, ana, bia]);

    // By keyboard alone: from Keep to Remove, and on to the note.
    let note = "=1+1; \"saiu\",@já";
    browser.type_into(
        "[data-login^=bia] [value=keep]",
        &format!("{RIGHT}{TAB}{note}"),
    );
    let tally = || browser.shown("#tally").concat();
    browser.click("#keep-rest");
    assert_eq!(tally(), "Manter: 2 · Remover: 1 · Sem decisão: 0");
    browser.type_into("#keep-rest", ENTER);
    assert_eq!(tally(), "Manter: 0 · Remover: 1 · Sem decisão: 2");
    browser.type_into("#keep-rest", ENTER);
    // Nothing is saved without a name.
    browser.click("#save");
    assert_eq!(browser.shown("#saved"), [""; 0]);
    browser.type_into("#reviewer", "Conceição");

    browser.post("/refresh", json!({}));
    let checked = browser.shown("label:has(:checked:not(option))");
    assert_eq!(checked, [" Remover", " Manter", " Manter"]);
    browser.click("#save");
    let file = browser.download();
    let day = browser.evaluate("return new Date().toLocaleDateString('sv')");
    let end = format!(";Conceição;{}\r\n", day.as_str().unwrap());
    assert_eq!(
        std::fs::read_to_string(&file).unwrap(),
        format!(
            "\u{feff}tenant;login;decision;note;reviewer;date\r\n\
             1234;bia@x.com;remover;\"'=1+1; \"\"saiu\"\",'@já\"{end}\
             1234;dora@x.com;manter;{end}1234;ana@x.com;manter;{end}"
        )
    );

    world
        .run(&["pull", "--decisions", file.to_str().unwrap()])
        .code(0);
    world.apply(&[]);
    assert!(!world.snapshot("1234").users.contains_key("bia@x.com"));
    let run = review(&world, &[]).code(0);
    assert_eq!(run.json()["tenants"][0]["review"], "complete");
    assert_eq!(run.json()["tenants"][0]["decisions"][1]["note"], note);
    assert_page_says(&world, &["Remoção feita"]);
    browser.post("/refresh", json!({}));
    assert_eq!(tally(), "Manter: 0 · Remover: 0 · Sem decisão: 2");
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromedriver"]
fn a_long_page_is_whole_in_print_and_with_no_script_and_fits_a_phone() {
    let world = World::new();
    let people = (0..117)
        .map(|n| format!("\n  p{n}@x.com: {{ groups: [Loja 12] }}"))
        .join("");
    world.declare_each(["1234", "99"], SHOP);
    world.edit(
        "horus.yaml",
        "      ana@",
        &format!("{}\n      ana@", people.replace('\n', "\n    ")),
    );
    world.apply(&[]);
    review(&world, &[]).code(0);
    let browser = Browser::start();
    browser.open(&world.path().join("out/index.html"));
    browser.click("th.figure button");
    assert_eq!(browser.names(), ["Cliente 1234", "Cliente 99"]);
    browser.type_into("th.figure button", ENTER);
    assert_eq!(browser.names(), ["Cliente 99", "Cliente 1234"]);

    let page = world.path().join("out/1234.html");
    browser.open(&page);
    assert_eq!(browser.names().len(), 100);
    browser.click("#keep-rest");
    browser.click("#more");
    assert_eq!(browser.shown("label:has([value=keep]:checked)").len(), 120);

    let phone = json!({ "width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false });
    browser.devtools("Emulation.setDeviceMetricsOverride", phone);
    let width = browser.evaluate("return document.documentElement.scrollWidth");
    assert!(width.as_u64().unwrap() <= 360, "{width}");

    browser.type_into("#search", "dora");
    browser.devtools("Emulation.setEmulatedMedia", json!({ "media": "print" }));
    assert_eq!(browser.shown("[data-choice=keep] .on-paper").len(), 120);
    assert_eq!(browser.shown(".bar, .controls"), [""; 0]);
    browser.assert_quiet();

    browser.devtools("Emulation.setEmulatedMedia", json!({ "media": "screen" }));
    browser.devtools(
        "Emulation.setScriptExecutionDisabled",
        json!({ "value": true }),
    );
    browser.open(&page);
    browser.devtools(
        "Emulation.setScriptExecutionDisabled",
        json!({ "value": false }),
    );
    assert_eq!(browser.names().len(), 120);
    assert_eq!(browser.shown("button, input, select"), [""; 0]);
}
