//! The planner alone, in this process: names, diff, access report and order of one tenant.

use std::time::Instant;

use horus_sync::manifest;
use horus_sync::model::{LiveTenant, Secret, TenantContents, TenantId};
use horus_sync::plan::{self, Mode, Observed, Rules, offline};

use crate::measure::{Cost, median};
use crate::shape::{Edit, Shape};

/// From `shape` to its `edit`, which must change everyone's access.
pub fn seconds(shape: Shape, edit: Edit) -> f64 {
    let (folder, today) = (tempfile::tempdir().unwrap(), jiff::civil::date(2027, 1, 1));
    let [base, head] = [shape, shape.edited(edit)].map(|shape| {
        shape.write(folder.path());
        manifest::load(folder.path(), today)
    });
    let (state, catalogue, _) = offline::state(&base.tenants["t0"], &base.protect, today);
    let contents = TenantContents {
        state,
        catalogue,
        has_datamarts: true,
        ..TenantContents::default()
    };
    let live = LiveTenant {
        token: Secret::new("token"),
        ..LiveTenant::bare(TenantId(1), Some("t0".into()), "Cliente 0".into())
    };
    let observed = Observed {
        live: Some(&live),
        contents: Some(&contents),
        ..Observed::default()
    };
    let rules = Rules {
        protect: &head.protect,
        consents: &[],
        today,
        mode: Mode::ClientToken,
        only_declared: false,
    };
    let run = || {
        let start = Instant::now();
        let plan = plan::tenant(&head.tenants["t0"], &observed, &rules).unwrap();
        let seconds = start.elapsed().as_secs_f64();
        let reported: usize = plan.access.iter().map(|line| line.people.len()).sum();
        assert!(reported == shape.people && !plan.steps.is_empty());
        Cost {
            seconds,
            ..Cost::default()
        }
    };
    median(5, run).seconds
}
