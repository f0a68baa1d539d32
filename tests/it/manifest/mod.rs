//! Manifests, through the library.

#[test]
fn the_retail_example_loads() {
    let desired =
        horus_sync::manifest::load("examples/retail".as_ref(), jiff::civil::date(2027, 1, 2));
    assert!(
        desired.fatal.is_empty() && desired.problems.is_empty(),
        "{desired:?}"
    );
    assert_eq!(desired.tenants.len(), 2);
    for tenant in desired.tenants.values() {
        assert!(
            tenant.problems.is_empty() && tenant.warnings.is_empty(),
            "{tenant:?}"
        );
        assert_eq!(tenant.policies.len(), 2);
    }
}
