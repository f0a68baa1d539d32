//! The schema of a file's top level: settings, policies and consent.

use super::access::Operators;
use super::tenant::Tenant;
use super::{Flag, List, Map, Or, Text, map};

type Conditions = Map<Or<List<Text>, Operators>>;

map! {
    /// Tenants and who may see what in them. Any file may hold `tenants` and `blueprints`; only
    /// the root file, horus.yaml, may hold `settings`, `policies` and `allow`.
    struct Manifest as "a manifest" {
        /// The manifest format. Left out, it is 1.
        #[schemars(range(min = 1, max = 1))]
        format: u8,
        settings: Settings,
        /// Rules that everyone's access must keep. Root file only.
        policies: List<Policy>,
        /// Consent to risks: a token from the plan, and the last day that it holds, at most 30
        /// days ahead. Root file only.
        allow: Map<String>,
        /// Definitions that tenants share through `extends`, by name.
        blueprints: Map<Tenant>,
        /// By external_id, or by a local name where `id` is given.
        tenants: Map<Tenant>,
    }
}

map! {
    /// Root file only.
    struct Settings as "settings" {
        protect: Protect,
        /// Exact logins to remove from every tenant that the token lists, unmanaged ones too, even
        /// if they are protected or declared.
        offboard: List<Text>,
        /// By desk, the tables that its apps read. A desk that is not listed opens every table, and
        /// a table that no desk lists is opened by every desk.
        desk_tables: Map<List<Text>>,
        renamed: Renamed,
    }
}

map! {
    /// What a version of the template has renamed. Manifests use the new names, and a tenant that
    /// still has the old ones resolves to those.
    struct Renamed as "renamed" {
        /// By old name, the new name of a table.
        tables: Map<Text>,
        /// By table and then by old name, the new name of a column.
        columns: Map<Map<Text>>,
    }
}

map! {
    /// Who is never changed or removed.
    struct Protect as "protect" {
        /// Globs over logins: your own staff, whom HorusBI lists among a tenant's users. Nobody is
        /// removed by omission until this is written; write `[]` if there are none.
        users: List<Text>,
        /// Globs over group names. Administradores is always protected.
        groups: List<Text>,
    }
}

map! {
    /// A rule. It may use each tenant's params, as in `*@${email_domain}`.
    struct Policy as "a policy" {
        /// What reports call it.
        name: Text,
        /// A param that is a list or a file. The rule then holds once for each of its items or
        /// rows, and may use `${each}` or `${each.column}`.
        for_each: Text,
        /// Takes only the rows whose cell, under each of these columns, is one of these values.
        r#where: Map<List<Text>>,
        who: Who,
        /// Names or globs: the tables whose rows, columns and export `require` speaks of.
        table: List<Text>,
        require: Require,
        /// People who may break the rule for now: `TENANT:LOGIN`, and the last day on which they
        /// may, at most a year ahead.
        waive: Map<String>,
    }
}

map! {
    /// Whom the policy covers: by default, everyone. Each list holds globs.
    struct Who as "who" {
        /// Members of any of these groups.
        groups: List<Text>,
        /// Not the members of these groups.
        except_groups: List<Text>,
        /// These logins.
        users: List<Text>,
        /// Not these logins.
        except_users: List<Text>,
        /// People of these tenants, by key.
        tenants: List<Text>,
        /// Not the people of these tenants.
        except_tenants: List<Text>,
    }
}

map! {
    /// What must hold for each of them.
    struct Require as "require" {
        /// Their rows are narrowed on these columns: by eq, in, between, a like with a literal
        /// character, or a bound on a date.
        filter_on: List<Text>,
        /// These columns are hidden from them.
        hidden: List<Text>,
        /// `false`: they cannot export the table.
        export: Flag,
        /// Their login matches one of these globs.
        login: List<Text>,
        /// They have none of these desks.
        no_desks: List<Text>,
        /// They see no row outside these conditions, which are written as `filters` are.
        rows_within: Conditions,
        /// They see every row inside these conditions. `{}` is the whole table.
        sees_rows: Conditions,
        /// They see these apps.
        sees_apps: List<Text>,
    }
}
