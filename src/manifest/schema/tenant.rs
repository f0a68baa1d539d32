//! The schema of a tenant or blueprint, its values, params and generators.

use schemars::JsonSchema;

use super::access::{Datamart, Dropped, Group, User};
use super::{Flag, List, Map, Number, Or, Placeholder, Text, Words, map};

map! {
    /// A tenant, or a blueprint for many.
    struct Tenant as "a tenant" {
        /// Adopts the live tenant with this id. The key is then a local name, and the tenant is
        /// never created.
        id: Number,
        /// Unique across HorusBI. Needed to create the tenant.
        name: Text,
        /// Where the tenant's people sign in. Left out, it stays as it is.
        domain: Text,
        /// `false` deactivates the tenant, and HorusBI wipes its warehouse overnight.
        active: Flag,
        /// `true` deletes the tenant. The API cannot undo it.
        deleted: Flag,
        /// What a new tenant is built from. Needed to create it.
        template: Or<Template, Or<DefaultTemplate, Placeholder>>,
        /// A shared agent's token as a secret, or `dedicated`. Needed to create the tenant.
        agent: Or<Secret, Or<DedicatedAgent, Placeholder>>,
        /// The logins that are expected in Administradores. Policies skip them, and any other
        /// administrator who is not protected is an error.
        admins: List<Text>,
        /// Kinds of which the undeclared stay, where they would be removed.
        keep: Words<KeptKind>,
        /// What becomes of edits made in the HorusBI console to people, groups and datamarts.
        /// `undo`, the default, undoes them unless that is a risk. `keep` leaves them.
        console_edits: Or<ConsoleEdits, Placeholder>,
        /// By name. Once written, undeclared variables are removed.
        variables: Variables,
        /// By connection name. Its fields are replaced; a password left out stays.
        credentials: Credentials,
        /// By name. Once written, undeclared groups are removed.
        groups: Map<Group>,
        /// By login. Once written, undeclared users are removed.
        users: Map<User>,
        /// By name. Only what is written is managed.
        datamarts: Map<Datamart>,
        /// Blueprints, lowest first. Maps merge; lists, values and one column's filter replace.
        extends: List<Text>,
        /// Values for `${name}`, and lists or files for `for_each`. A blueprint's are defaults.
        params: Map<Or<Sheet, Or<Text, Vec<Item>>>>,
        /// Entries written once for each item of a list or row of a file.
        generate: List<Generator>,
    }
}

type Variables = Map<Or<Text, Variable>>;
type Credentials = Map<Or<Credential, Dropped>>;
type Value = Or<Text, Secret>;
/// A value, or a row written in place.
type Item = Or<Text, Map<List<Text>>>;

#[derive(JsonSchema)]
#[schemars(rename = "Kind", rename_all = "snake_case")]
enum KeptKind {
    Users,
    Groups,
    Variables,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
enum ConsoleEdits {
    Undo,
    Keep,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
enum DefaultTemplate {
    Default,
}

#[derive(JsonSchema)]
#[schemars(rename_all = "snake_case")]
enum DedicatedAgent {
    Dedicated,
}

map! {
    struct Template as "a template" {
        /// The product line's name.
        line: Text,
        /// Left out, the line's current version.
        version: Number,
        /// One template by its id, in place of `line`.
        id: Number,
    }
}

map! {
    required struct Secret as "a secret" {
        /// Read from the environment variable HORUS_SECRET_NAME when applying.
        secret: Text,
    }
}

map! {
    struct Variable as "a variable" {
        /// Text, or a secret.
        value: Value,
        /// Read from the environment variable HORUS_SECRET_NAME, and stored as protected.
        secret: Text,
        /// Other values, by agent id.
        overrides: Map<Value>,
        /// `true` removes the variable.
        deleted: Flag,
    }
}

/// Fields are free-form and case-sensitive, as the database type has them.
#[derive(JsonSchema)]
#[schemars(extend("x-all-optional" = true))]
struct Credential {
    /// Never literal.
    password: Secret,
    #[schemars(flatten)]
    others: Map<Value>,
}

map! {
    /// A file of rows. Its path is relative to this manifest.
    struct Sheet as "a file param" {
        /// The path of a CSV file, as a spreadsheet or a SQL export saves it.
        csv: String,
        /// The path of an Excel workbook.
        xlsx: String,
        /// The path of a JSON file: a list of objects, or one object on each line.
        json: String,
        /// The workbook's sheet. It may be left out when only one sheet has the columns.
        sheet: Text,
        /// Where the list is in the JSON file, such as `data.lojas`.
        at: Text,
        /// For a name that the generators use, the heading that the file has.
        columns: Map<Text>,
        /// Columns whose cells hold several values, each with its separator.
        split: Map<String>,
        /// Columns of codes that have lost their leading zeros, each with its number of digits.
        pad: Map<Number>,
        /// Reads only the rows whose cell is this value, or one of these, in any case. With
        /// `${tenant}`, one file can serve every tenant.
        r#where: Map<List<Text>>,
        /// How the file is saved if it is not UTF-8, such as windows-1252, macintosh, or cp850 for
        /// "CSV (MS-DOS)". Left out, it is guessed.
        encoding: Text,
    }
}

map! {
    /// Writes its entries for each row, with `${each}` or `${each.column}` filled in.
    struct Generator as "a generator" {
        /// The param that holds the list or the file.
        for_each: Text,
        /// Takes only rows whose cell is this value, or one of these, in any case. A generator
        /// with nothing else skips such rows on purpose.
        r#where: Map<List<Text>>,
        /// By name.
        variables: Variables,
        /// By connection name.
        credentials: Credentials,
        /// By name.
        groups: Map<Group>,
        /// By login. Rows with one login merge: lists unite, and so does one filter column.
        users: Map<User>,
        /// By name.
        datamarts: Map<Datamart>,
    }
}
