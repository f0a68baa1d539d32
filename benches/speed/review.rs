//! `review` of a fleet, and a large tenant's page in a browser.

#[path = "../../tests/it/support/browser.rs"]
mod browser;

use self::browser::Browser;
use crate::rig::Rig;
use crate::scale::{FLEET, beside_requests, head, row};
use crate::shape::Shape;

const LARGE_TENANT: Shape = Shape::new(1, 5_000, 50);

/// Gives the milliseconds from the start of loading to the first frame with the list, and the longest
/// from a keystroke to the next frame while a search is typed and deleted.
const TIMINGS: &str = "
    const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    await frame();
    const opened = performance.now();
    const search = document.getElementById('search');
    let slowest = 0;
    for (const text of ['l', 'lo', 'loja', 'loja 1', 'loja 12', 'loja 1', 'loja', '4', '49', '499', '']) {
        await new Promise((done) => setTimeout(done, 150));
        const start = performance.now();
        search.value = text;
        search.dispatchEvent(new Event('input'));
        await frame();
        slowest = Math.max(slowest, performance.now() - start);
    }
    return [opened, slowest];";

pub fn fleet() {
    head();
    let cost = Rig::having(FLEET).run("review base --out pages");
    let work = "Review, 1,000 tenants × 100 people";
    row(work, beside_requests(cost));
}

pub fn page() {
    if std::process::Command::new("chromedriver")
        .arg("--version")
        .output()
        .is_err()
    {
        return println!("The page was not opened: chromedriver is not installed.");
    }
    let rig = Rig::having(LARGE_TENANT);
    rig.run("review base --out pages");
    let browser = Browser::start();
    browser.open(&rig.path("pages/index.html"));
    browser.open(&rig.path("pages/t0.html"));
    let [opened, slowest]: [f64; 2] = serde_json::from_value(browser.evaluate(TIMINGS)).unwrap();
    head();
    let work = "Opening a page of 5,000 people";
    row(work, format!("{opened:.0} ms"));
    let work = "The slowest keystroke of a search in it";
    row(work, format!("{slowest:.0} ms"));
}
