//! Random tenants and random edits of their access. Few names and values are used, so that
//! grants often meet.

use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

use super::manifest::{Change, Edit, Manifest};

pub const DESKS: &[&str] = &["Comercial", "Financeiro", "RH"];
pub const APPS: &[&str] = &[
    "Margens",
    "Fluxo de Caixa",
    "Comercial/Resumo",
    "Folha de Pagamento",
];
pub const GROUPS: &[&str] = &["G0", "G1", "G2", "G3", "G4"];
pub const USERS: &[&str] = &[
    "u0@x.com", "u1@x.com", "u2@x.com", "u3@x.com", "u4@x.com", "u5@x.com",
];
/// The last column of each is a number.
pub const TABLES: [(&str, &[&str]); 2] = [
    ("Vendas", &["LOJA", "REPRESENTANTE", "VALOR"]),
    ("Metas", &["LOJA", "REPRESENTANTE", "META"]),
];
pub const CODES: &[&str] = &["01", "02", "12"];
pub const AMOUNTS: &[&str] = &["5", "20", "100"];
pub const PADDED_AMOUNTS: &[&str] = &["05", "020", "100"];
pub const DATES: &[&str] = &["2026-01-01", "2026-06-01", "2026-12-01"];
pub const PATTERNS: &[&str] = &["0%", "1%"];

/// Accepts what a random edit may risk. A run that has its receipts never needs `blind-write`.
pub const EVERY_RISK: [&str; 3] = [
    "--allow=unfilter:*",
    "--allow=delete-group:*",
    "--allow=mass-removal:*",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Operators {
    /// `=`, `!=`, `IN` and `NOT IN`.
    Sets,
    All,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Density {
    Usual,
    /// Makes common what otherwise seldom meets: datamart grants, new people and `ignore`.
    Tangled,
}

impl Density {
    fn pick<T>(self, usual: T, tangled: T) -> T {
        match self {
            Self::Usual => usual,
            Self::Tangled => tangled,
        }
    }
}

/// Half of the changes are usual, and half are tangled.
pub fn any_change(operators: Operators) -> BoxedStrategy<Change> {
    let [usual, tangled] = [Density::Usual, Density::Tangled].map(|d| change(operators, d));
    prop_oneof![usual, tangled].boxed()
}

/// A tenant, and another that is a few edits away or, now and then, unrelated.
pub fn change(operators: Operators, density: Density) -> BoxedStrategy<Change> {
    let unrelated = joined([
        Just(vec![Edit::Restart]).boxed(),
        tenant(operators, density),
    ]);
    let edits = prop_oneof![
        density.pick(4, 2) => vec(edit(operators), 1..=8),
        density.pick(1, 3) => unrelated,
    ];
    let edits = joined([edits.boxed(), left_to_the_console(density)]);
    changing(tenant(operators, density), edits)
}

/// The edits come first, so that they shrink before the tenant does.
pub fn changing(
    start: BoxedStrategy<Vec<Edit>>,
    edits: BoxedStrategy<Vec<Edit>>,
) -> BoxedStrategy<Change> {
    (option::weighted(0.15, select(USERS)), edits, start)
        .prop_map(|(admin, edits, start)| Change {
            old: Manifest::of(&start),
            new: Manifest::of(start.iter().chain(&edits)),
            admin,
        })
        .boxed()
}

pub fn tenant(operators: Operators, density: Density) -> BoxedStrategy<Vec<Edit>> {
    let adding = |holder, list, items| item(holder, list, items, Edit::Add);
    let in_datamart = up_to(density.pick(5, 14), datamart_grant(operators));
    let has_datamart = option::weighted(density.pick(0.4, 0.99), in_datamart);
    joined([
        has_datamart.prop_map(Option::unwrap_or_default).boxed(),
        up_to(density.pick(24, 12), adding(user(), "groups", GROUPS)),
        up_to(14, table_grant(group(), operators)),
        up_to(6, table_grant(user(), operators)),
        up_to(9, adding(group(), "desks", DESKS)),
        up_to(4, adding(user(), "desks", DESKS)),
        up_to(5, adding(holder(), "hide_apps", APPS)),
    ])
}

pub fn edit(operators: Operators) -> BoxedStrategy<Edit> {
    let toggling = |holder, list, items| item(holder, list, items, Edit::Toggle);
    let table = || select(TABLES.map(|(table, _)| table).to_vec());
    let revoked = (holder(), table(), any::<bool>()).prop_map(|(holder, table, in_datamart)| {
        let path = match in_datamart {
            true => format!("datamarts/Comercial/{holder}/{table}"),
            false => format!("{holder}/tables/{table}"),
        };
        Edit::Set(path, Value::Null)
    });
    let groups = (user(), some(GROUPS, 0.35))
        .prop_map(|(user, groups)| Edit::Set(format!("{user}/groups"), json!(groups)));
    prop_oneof![
        6 => groups,
        3 => toggling(holder(), "desks", DESKS),
        2 => toggling(holder(), "hide_apps", APPS),
        5 => table_grant(holder(), operators),
        3 => revoked,
        2 => datamart_grant(operators),
        2 => holder().prop_map(|holder| Edit::Set(holder, Value::Null)),
        1 => user().prop_map(|user| Edit::Set(user, json!({ "deleted": true }))),
        1 => select(GROUPS).prop_map(Edit::RenameGroup),
    ]
    .boxed()
}

/// Leaves some people and some fields to whatever is live.
pub fn left_to_the_console(density: Density) -> BoxedStrategy<Vec<Edit>> {
    let kept = vec(user(), 0..=4).prop_map(|users| {
        let dropped = users.into_iter().map(|user| Edit::Set(user, Value::Null));
        dropped.chain([Edit::Add("keep".into(), "users")]).collect()
    });
    let ignoring = prop_oneof![
        item(user(), "ignore", &["groups", "tables", "desks"], Edit::Add),
        item(group(), "ignore", &["tables", "desks"], Edit::Add),
    ];
    let kept = option::weighted(0.3, kept).prop_map(Option::unwrap_or_default);
    joined([up_to(density.pick(2, 8), ignoring), kept.boxed()])
}

pub fn group() -> BoxedStrategy<String> {
    let path = |name| format!("groups/{name}");
    select(GROUPS).prop_map(path).boxed()
}

pub fn user() -> BoxedStrategy<String> {
    let path = |login| format!("users/{login}");
    select(USERS).prop_map(path).boxed()
}

pub fn holder() -> BoxedStrategy<String> {
    prop_oneof![user(), group()].boxed()
}

/// An edit of one item in a list of `holder`.
pub fn item(
    holder: BoxedStrategy<String>,
    list: &'static str,
    items: &'static [&str],
    edit: fn(String, &'static str) -> Edit,
) -> BoxedStrategy<Edit> {
    (holder, select(items))
        .prop_map(move |(holder, item)| edit(format!("{holder}/{list}"), item))
        .boxed()
}

fn table_grant(holder: BoxedStrategy<String>, operators: Operators) -> BoxedStrategy<Edit> {
    let unlinked = option::weighted(0.3, any::<bool>());
    (holder, grant(operators, false), unlinked)
        .prop_map(|(holder, (table, mut grant), unlinked)| {
            grant.extend(unlinked.map(|on| ("show_unlinked".into(), on.into())));
            Edit::Set(format!("{holder}/tables/{table}"), grant.into())
        })
        .boxed()
}

fn datamart_grant(operators: Operators) -> BoxedStrategy<Edit> {
    let datamart = select(&["Comercial", "Comercial", "Comercial", "Outro"][..]);
    (datamart, holder(), grant(operators, true), weighted(0.15))
        .prop_map(|(datamart, holder, (table, mut grant), is_block)| {
            if is_block {
                grant.retain(|key, _| key == "filters" || key == "expires");
                grant.insert("allowed".into(), false.into());
            }
            Edit::Set(
                format!("datamarts/{datamart}/{holder}/{table}"),
                grant.into(),
            )
        })
        .boxed()
}

/// A table, and a grant on it with no key that says only the default.
fn grant(
    operators: Operators,
    in_datamart: bool,
) -> BoxedStrategy<(&'static str, Map<String, Value>)> {
    let filter = |values| option::weighted(0.3, condition(operators, in_datamart, values));
    let filters = [filter(CODES), filter(CODES), filter(AMOUNTS)];
    let expires = option::weighted(0.08, select(&["2020-01-01", "2999-01-01"][..]));
    let hidden = some(&[0, 1, 2], 0.15);
    (select(&TABLES[..]), filters, hidden, weighted(0.3), expires)
        .prop_map(|((table, columns), filters, hidden, export, expires)| {
            let filters = columns.iter().zip(filters);
            let filters = filters.filter_map(|(column, test)| Some((*column, test?)));
            let hidden = hidden.into_iter().map(|index: usize| columns[index]);
            let keys = [
                ("filters", filters.collect()),
                ("hide_columns", hidden.collect()),
                ("export", json!(export)),
                ("expires", json!(expires)),
            ];
            let defaults = [json!({}), json!([]), json!(false), Value::Null];
            let written = keys.into_iter().filter(|(_, v)| !defaults.contains(v));
            (table, written.map(|(key, v)| (key.into(), v)).collect())
        })
        .boxed()
}

/// One operator with its operands, which come from `values`, three in rising order.
pub fn condition(
    operators: Operators,
    in_datamart: bool,
    values: &'static [&str],
) -> BoxedStrategy<Value> {
    let mut names = vec!["eq", "ne", "in"];
    if operators == Operators::All {
        names.extend(["gt", "gte", "lt", "lte"]);
    }
    match (in_datamart, operators) {
        (true, _) => {}
        (false, Operators::Sets) => names.push("not_in"),
        (false, Operators::All) => {
            names.extend(["not_in", "between", "not_between", "is_null", "is_null"]);
            names.extend(["like", "not_like"].iter().filter(|_| values == CODES));
        }
    }
    (select(names), 0..3usize, any::<bool>())
        .prop_map(move |(name, index, flag)| {
            let operand = match name {
                "in" | "not_in" | "between" | "not_between" => {
                    json!([[0, 1], [0, 2], [1, 2]][index].map(|index| values[index]))
                }
                "is_null" => json!(flag),
                "like" | "not_like" => json!(PATTERNS[index % PATTERNS.len()]),
                _ => json!(values[index]),
            };
            json!({ name: operand })
        })
        .boxed()
}

/// Each of the items, with this probability.
pub fn some<T: Copy + std::fmt::Debug>(items: &'static [T], chance: f64) -> BoxedStrategy<Vec<T>> {
    vec![weighted(chance); items.len()]
        .prop_map(|taken| {
            let taken = items.iter().zip(taken).filter(|(_, is_taken)| *is_taken);
            taken.map(|(item, _)| *item).collect()
        })
        .boxed()
}

pub fn up_to(most: usize, edit: impl Strategy<Value = Edit> + 'static) -> BoxedStrategy<Vec<Edit>> {
    vec(edit, 0..=most).boxed()
}

pub fn joined<const N: usize>(parts: [BoxedStrategy<Vec<Edit>>; N]) -> BoxedStrategy<Vec<Edit>> {
    parts.prop_map(|parts| parts.concat()).boxed()
}
