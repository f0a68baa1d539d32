//! How much input is accepted. Each limit leaves room for over a million people, and is checked
//! before the work that it bounds, so that a runaway file costs neither time nor memory.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::model::Diagnostic;

pub const MIB: u64 = 1 << 20;
pub const FILE_BYTES: u64 = 256 * MIB;
pub const FOLDER_BYTES: u64 = 512 * MIB;
/// Colons, commas, brackets and dashes in one YAML file. They bound its values without parsing it.
pub const FILE_MARKS: usize = 20_000_000;
pub const NESTING: usize = 32;
/// Values that the aliases of one file stand for.
pub const ALIASED_VALUES: u64 = 12_000_000;
/// The rows of one CSV file, JSON file or sheet.
pub const FILE_ROWS: usize = 2_000_000;
pub const CSV_LINE_BYTES: usize = 4 << 20;
pub const FILE_CELLS: usize = 40_000_000;
/// What one workbook may unpack to.
pub const UNPACKED_BYTES: u64 = 512 * MIB;
pub const TENANT_VALUES: u64 = 30_000_000;
pub const FLEET_VALUES: u64 = 60_000_000;
/// Problems listed for one tenant or file.
pub const PROBLEMS: usize = 1000;
/// A long text counts as one value for each so many bytes.
pub const BYTES_PER_VALUE: usize = 64;

pub fn exceeded(message: impl Into<String>) -> Diagnostic {
    Diagnostic::new("limit", message.into()).hint("docs/manifest.md lists the limits")
}

/// Counts the values that all tenants expand to. The result does not depend on their order.
#[derive(Default)]
pub struct SizeBudget(AtomicU64);

impl SizeBudget {
    /// Adds `values` to the count, and returns whether it is still within the limit.
    pub fn spend(&self, values: u64) -> bool {
        self.0.fetch_add(values, Ordering::Relaxed);
        self.overrun().is_none()
    }

    pub fn overrun(&self) -> Option<Diagnostic> {
        let message = || format!("the manifests expand to more than {FLEET_VALUES} values");
        (self.0.load(Ordering::Relaxed) > FLEET_VALUES).then(|| exceeded(message()))
    }
}
