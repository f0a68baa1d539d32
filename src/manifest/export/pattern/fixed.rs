//! The groups, variables, credentials and datamarts that many tenants have under one name.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::family::Family;
use super::is_nearly_all;
use super::shape::Entry;
use super::values::{Params, most_common};
use crate::manifest::fit::Part;
use crate::manifest::fit::tree::lines;
use crate::manifest::write::Yaml;
use crate::model::TenantSpec;

/// Each can be one more layer in a tenant.
const MOST_EXTRAS: usize = 30;

pub struct Fixed {
    pub part: Part,
    pub name: String,
    pub tree: Yaml,
    /// The tenants that have it, unless nearly all do.
    pub only: Option<Vec<usize>>,
    pub saves: usize,
}

pub fn find<'a>(
    entries: &[&'a Entry<'a>],
    families: &[Family],
    tenants: &[&TenantSpec],
    params: &mut Params<'a>,
) -> Vec<Fixed> {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for entry in entries {
        by_name
            .entry((entry.part, &entry.name))
            .or_default()
            .push(*entry);
    }
    let mut extras = 0;
    let fixed = by_name.into_iter().filter_map(|((part, name), holders)| {
        let (shape, _) = most_common(holders.iter().map(|entry| entry.shape_id))?;
        let usual = holders
            .iter()
            .copied()
            .filter(|entry| entry.shape_id == shape);
        let usual = usual.collect_vec();
        let is_common = is_nearly_all(holders.len(), tenants.len());
        let size = lines(part.role(), &usual.first()?.shape);
        let is_worth_it = match part {
            _ if usual.len() < 2 || usual.len() * 3 < holders.len() => false,
            // A tenant could only drop it with `deleted`, which would remove one that was left unread.
            Part::Variables if is_common => {
                let lacks = |spec: &&TenantSpec| !spec.variables.entries.contains_key(&**name);
                tenants
                    .iter()
                    .all(|spec| spec.variables.whole || !lacks(spec))
            }
            _ if is_common => true,
            // It gets a blueprint of its own, which takes four more lines.
            Part::Groups => {
                extras < MOST_EXTRAS
                    && holders.len() * 10 >= tenants.len()
                    && (usual.len() - 1) * size > 4
                    && !families.iter().any(|family| family.has(name))
            }
            _ => false,
        };
        if !is_worth_it {
            return None;
        }
        extras += usize::from(!is_common);
        Some(Fixed {
            part,
            name: name.clone(),
            tree: params.generalise(name, &usual, &mut Vec::new(), |wish, _| wish)?,
            only: (!is_common).then(|| holders.iter().map(|entry| entry.tenant).collect()),
            saves: (usual.len() - 1) * size,
        })
    });
    fixed.collect()
}
