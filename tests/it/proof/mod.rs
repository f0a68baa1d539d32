//! The promises about access, on seeded random tenants. `PROOF_CASES=100000` runs more of them.

pub mod generate;
mod in_memory;
mod over_http;
mod simulate;

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("PROOF_CASES").map_or(usual, |cases| cases.parse().unwrap())
}
