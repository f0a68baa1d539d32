//! Runs a property over seeded cases, and shrinks the first that fails.

use std::cell::Cell;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, RngSeed, TestCaseResult, TestRunner};

/// Checks `usual` cases, or as many as `PROOF_CASES` says, and returns their number.
#[track_caller]
pub fn check<S: Strategy>(
    usual: u32,
    cases: S,
    property: impl Fn(S::Value) -> TestCaseResult,
) -> usize {
    let mut runner = runner(setting("PROOF_CASES").unwrap_or(usual));
    if let Err(failure) = runner.run(&cases, property) {
        panic!("with PROOF_SEED={}: {failure}", seed());
    }
    runner.config().cases as usize
}

pub fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(seed()),
        // The default generator is slow in a debug build.
        rng_algorithm: RngAlgorithm::XorShift,
        failure_persistence: None,
        max_shrink_iters: 5_000,
        // In milliseconds. Only the cases that run the binary come near it.
        max_shrink_time: 30_000,
        ..Config::default()
    })
}

fn seed() -> u64 {
    setting("PROOF_SEED").unwrap_or(0)
}

pub fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let number = std::env::var(name).ok()?.parse();
    Some(number.unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

/// Counts what the cases hold, so that a test can fail when they are too easy.
#[derive(Default)]
pub struct Counter(Cell<usize>);

impl Counter {
    pub fn add(&self, amount: impl Into<usize>) {
        self.0.set(self.get() + amount.into());
    }

    pub fn get(&self) -> usize {
        self.0.get()
    }
}

impl std::fmt::Display for Counter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.get().fmt(f)
    }
}
