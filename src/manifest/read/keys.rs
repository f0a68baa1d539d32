//! The keys of every map with fixed keys. A test holds the schema to them.

/// What a map is called in messages, and its keys in the order that the reader takes them.
pub struct Keys<const N: usize>(pub &'static str, pub [&'static str; N]);

pub const FILE: Keys<6> = Keys(
    "a manifest",
    [
        "format",
        "settings",
        "policies",
        "allow",
        "blueprints",
        "tenants",
    ],
);
pub const SETTINGS: Keys<3> = Keys("settings", ["protect", "desk_tables", "renamed"]);
pub const RENAMED: Keys<2> = Keys("renamed", ["tables", "columns"]);
pub const PROTECT: Keys<2> = Keys("protect", ["users", "groups"]);
#[rustfmt::skip]
pub const POLICY: Keys<7> = Keys("a policy", [
    "name", "for_each", "where", "who", "table", "require", "waive",
]);
#[rustfmt::skip]
pub const WHO: Keys<6> = Keys("who", [
    "groups", "except_groups", "users", "except_users", "tenants", "except_tenants",
]);
#[rustfmt::skip]
pub const REQUIRE: Keys<8> = Keys("require", [
    "filter_on", "hidden", "export", "login", "no_desks", "rows_within", "sees_rows", "sees_apps",
]);
#[rustfmt::skip]
pub const TENANT: Keys<17> = Keys("a tenant", [
    "id", "name", "domain", "active", "deleted", "template", "agent", "admins", "keep",
    "variables", "credentials", "groups", "users", "datamarts", "extends", "params", "generate",
]);
#[rustfmt::skip]
pub const GENERATOR: Keys<7> = Keys("a generator", [
    "for_each", "where", "variables", "credentials", "groups", "users", "datamarts",
]);
pub const SHEET: Keys<3> = Keys("a CSV param", ["csv", "split", "encoding"]);
pub const TEMPLATE: Keys<3> = Keys("a template", ["line", "version", "id"]);
pub const SECRET: Keys<1> = Keys("a secret", ["secret"]);
pub const VARIABLE: Keys<4> = Keys("a variable", ["value", "secret", "overrides", "deleted"]);
#[rustfmt::skip]
pub const GROUP: Keys<7> = Keys("a group", [
    "previously", "functions", "desks", "hide_apps", "tables", "ignore", "deleted",
]);
#[rustfmt::skip]
pub const USER: Keys<8> = Keys("a user", [
    "name", "password", "groups", "desks", "hide_apps", "tables", "ignore", "deleted",
]);
pub const FUNCTIONS: Keys<3> = Keys("functions", ["suites", "allow", "block"]);
pub const GRANT: Keys<6> = Keys(
    "a grant",
    [
        "filters",
        "hide_columns",
        "export",
        "expires",
        "deleted",
        "show_unlinked",
    ],
);
pub const DATAMART_GRANT: Keys<6> = Keys(
    "a datamart grant",
    [
        "filters",
        "hide_columns",
        "export",
        "expires",
        "deleted",
        "allowed",
    ],
);
pub const DATAMART: Keys<5> = Keys(
    "a datamart",
    ["tables", "owners", "groups", "users", "deleted"],
);
#[rustfmt::skip]
pub const CONDITION: Keys<15> = Keys("a filter", [
    "eq", "ne", "gt", "gte", "lt", "lte", "like", "not_like", "in", "not_in",
    "between", "not_between", "is_null", "all", "deleted",
]);
