//! The schema of groups, users, grants, filters and datamarts.

use schemars::JsonSchema;

use super::tenant::Secret;
use super::{Flag, List, Map, Or, Placeholder, Text, Words, map};

map! {
    /// Owned whole: a list that is left out is empty.
    struct Group as "a group" {
        /// Former names. A rename keeps the group and its members.
        previously: List<Text>,
        functions: Functions,
        /// Desks (Mesas) whose apps the members see. A desk opens every table that no grant filters.
        desks: List<Text>,
        /// Apps that the members do not see. Write `Desk/Name` where two share a name.
        hide_apps: List<Text>,
        /// Grants (liberações) by table.
        tables: Map<Grant>,
        /// Fields that are managed elsewhere, and never sent.
        ignore: Words<IgnorableField>,
        /// `true` deletes the group. Only HorusBI's support can restore one.
        deleted: Flag,
    }
}

map! {
    /// Owned whole: a list that is left out is empty.
    struct User as "a user" {
        /// The same in every tenant, since users are platform-wide.
        name: Text,
        /// Sent only when the account is created. Never literal.
        password: Secret,
        /// The last day of their access, in UTC. After it they count as `deleted: true`.
        until: String,
        /// The filters of all their groups are ANDed: two store groups show no rows.
        groups: List<Text>,
        /// Desks (Mesas) of their own, beside their groups'.
        desks: List<Text>,
        /// Apps that they do not see. Write `Desk/Name` where two share a name.
        hide_apps: List<Text>,
        /// Grants (liberações) of their own, by table.
        tables: Map<Grant>,
        /// Fields that are managed elsewhere, and never sent.
        ignore: Words<IgnorableField>,
        /// `true` removes the person from the tenant, even while the tenant has other problems.
        deleted: Flag,
    }
}

#[derive(JsonSchema)]
#[schemars(rename = "Field", rename_all = "snake_case")]
enum IgnorableField {
    Groups,
    Desks,
    HideApps,
    Tables,
}

/// Declares a grant: the keys that both kinds have, and its own.
macro_rules! grant {
    ($(#[$meta:meta])* $name:ident as $called:literal { $($own:tt)* }) => {
        map! {
            $(#[$meta])*
            struct $name as $called {
                /// By column: a value (=), a list (IN) or operators. All are ANDed.
                filters: Map<Or<List<Text>, Operators>>,
                /// Columns that the holder does not see.
                hide_columns: List<Text>,
                /// Whether the holder may export the table. Default: false.
                export: Flag,
                /// The last day, in UTC: 2030-12-31 or 31/12/2030. Default: never.
                expires: String,
                /// `true` drops an inherited grant.
                deleted: Flag,
                $($own)*
            }
        }
    };
}

grant! {
    /// A grant both permits and restricts. `{}` is every row and column.
    Grant as "a grant" {
        /// Whether tables with no link to this one show. Default: false with filters, else true.
        show_unlinked: Flag,
    }
}

grant! {
    /// A datamart's filters have only eq, ne, gt, gte, lt, lte and in.
    DatamartGrant as "a datamart grant" {
        /// `false` blocks the table for the holder, whatever else they hold.
        allowed: Flag,
    }
}

map! {
    #[schemars(extend("minProperties" = 1))]
    struct Operators as "a filter" {
        /// Equal to.
        eq: Text,
        /// Not equal to.
        ne: Text,
        /// Greater than.
        gt: Text,
        /// Greater than or equal to.
        gte: Text,
        /// Less than.
        lt: Text,
        /// Less than or equal to.
        lte: Text,
        /// SQL's LIKE: % is any text.
        like: Text,
        /// SQL's NOT LIKE.
        not_like: Text,
        /// One of these.
        r#in: List<Text>,
        /// None of these.
        not_in: List<Text>,
        /// From the first value to the second, both included.
        between: Or<[Text; 2], Placeholder>,
        /// Outside the two values.
        not_between: Or<[Text; 2], Placeholder>,
        /// `true` for rows with no value, `false` for rows with one.
        is_null: Flag,
        /// Each of these, to repeat an operator.
        all: Vec<Operators>,
        /// `true`, alone, drops an inherited filter on this column.
        deleted: Flag,
    }
}

map! {
    /// What the group may do in the platform's suites. Managed only where written.
    struct Functions as "functions" {
        /// The areas of the platform that the group may open.
        suites: Words<Suite>,
        /// Rights by function alias. Any other right needs read.
        allow: Map<Words<Right>>,
        /// Function aliases that are blocked outright.
        block: List<Text>,
    }
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
enum Suite {
    Bi,
    Dw,
    Etl,
    Hec,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
enum Right {
    Read,
    Create,
    Update,
    Delete,
    Publish,
}

map! {
    /// A part that is left out is not managed.
    struct Datamart as "a datamart" {
        /// Its tables.
        tables: List<Text>,
        /// Its owners' logins.
        owners: List<Text>,
        /// Grants by group and table. One that is no longer declared becomes `allowed: false`.
        groups: Map<Or<Map<DatamartGrant>, Dropped>>,
        /// Grants by login and table. One that is no longer declared becomes `allowed: false`.
        users: Map<Or<Map<DatamartGrant>, Dropped>>,
        /// `true` drops an inherited datamart from the manifest. The API cannot delete one.
        deleted: Flag,
    }
}

map! {
    required struct Dropped as "a dropped entry" {
        /// `true` drops an inherited entry.
        deleted: Flag,
    }
}
