//! A group's suites and function rights.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::FunctionsRecord;
use crate::model::{Catalogue, FunctionRight, Functions, GroupId, Name, Names};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Query {
    pub group_id: GroupId,
}

/// The reference shows the listing inside a second envelope.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum ListingAnswer {
    Wrapped { data: FunctionListing },
    Bare(FunctionListing),
}

#[derive(Deserialize)]
pub struct FunctionListing {
    suites: Names,
    permissions: Vec<Permission>,
}

#[derive(Deserialize, Serialize)]
struct Permission {
    alias: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    suite_alias: Option<Name>,
    #[serde(flatten)]
    flags: Flags,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Flags {
    read: bool,
    create: bool,
    update: bool,
    delete: bool,
    publish: bool,
    is_blocked: bool,
}

impl Flags {
    fn of(&mut self, right: FunctionRight) -> &mut bool {
        match right {
            FunctionRight::Read => &mut self.read,
            FunctionRight::Create => &mut self.create,
            FunctionRight::Update => &mut self.update,
            FunctionRight::Delete => &mut self.delete,
            FunctionRight::Publish => &mut self.publish,
        }
    }
}

impl From<ListingAnswer> for FunctionsRecord {
    fn from(answer: ListingAnswer) -> Self {
        let (ListingAnswer::Wrapped { data: listing } | ListingAnswer::Bare(listing)) = answer;
        let mut held = Functions {
            suites: listing.suites,
            ..Functions::default()
        };
        let mut offered = Vec::new();
        for mut permission in listing.permissions {
            let all = FunctionRight::ALL.into_iter();
            let rights: BTreeSet<_> = all.filter(|right| *permission.flags.of(*right)).collect();
            if !rights.is_empty() {
                held.allow.insert(permission.alias.clone(), rights);
            }
            if permission.flags.is_blocked {
                held.block.insert(permission.alias.clone());
            }
            if let Some(suite) = permission.suite_alias {
                offered.push((permission.alias, suite));
            }
        }
        Self { held, offered }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SaveFunctions<'a> {
    group_id: GroupId,
    suites: Vec<Suite<'a>>,
    permission_matrix: Vec<Permission>,
}

#[derive(Serialize)]
struct Suite<'a> {
    alias: &'a Name,
}

impl<'a> SaveFunctions<'a> {
    pub fn new(group_id: GroupId, functions: &'a Functions, catalogue: &Catalogue) -> Self {
        let permission = |alias: &Name| {
            let mut flags = Flags {
                is_blocked: functions.block.contains(alias),
                ..Flags::default()
            };
            for right in functions.allow.get(alias).into_iter().flatten() {
                *flags.of(*right) = true;
            }
            Permission {
                alias: alias.clone(),
                suite_alias: catalogue.functions.get(alias).cloned(),
                flags,
            }
        };
        let aliases: BTreeSet<_> = functions.allow.keys().chain(&functions.block).collect();
        let suites = functions.suites.iter().map(|alias| Suite { alias });
        Self {
            group_id,
            suites: suites.collect(),
            permission_matrix: aliases.into_iter().map(permission).collect(),
        }
    }
}
