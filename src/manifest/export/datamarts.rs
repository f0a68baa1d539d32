//! Live datamarts as specs. A part that cannot be written whole is left out, and so unmanaged.

use std::collections::BTreeMap;

use super::tenant::{Draft, Gap, is_declarable};
use crate::manifest::read::datamarts_can_express;
use crate::model::{
    Datamart, DatamartGrantSpec, DatamartSpec, Holder, Located, Login, Name, TenantContents,
};

const SHARED_NAME: Gap = (
    "its name is empty or is another datamart's too",
    "nothing on it",
);
const ODD_PART: Gap = (
    "it names someone or something that the manifests do not, or has a filter that none can hold",
    "nothing on that part of the datamart",
);

type Holders<K> = Vec<(Located<K>, Vec<DatamartGrantSpec>)>;

impl Draft<'_> {
    pub fn datamarts(
        &mut self,
        contents: &TenantContents,
    ) -> BTreeMap<Name, Located<DatamartSpec>> {
        let mut specs = BTreeMap::new();
        for (label, datamart) in &contents.state.datamarts {
            let id = contents.ids.datamarts.get(label);
            let by_id = id.is_some_and(|id| label.as_str().ends_with(&format!("(id {id})")));
            if by_id || label.as_str().is_empty() {
                self.leave(SHARED_NAME, label);
            } else {
                let spec = self.datamart(label, datamart, contents);
                specs.insert(label.clone(), self.put(spec));
            }
        }
        specs
    }

    fn datamart(
        &mut self,
        label: &Name,
        datamart: &Datamart,
        contents: &TenantContents,
    ) -> DatamartSpec {
        let state = &contents.state;
        let person = |login: &Login| {
            (state.users.contains_key(login) && !self.staff.has(login)).then(|| login.clone())
        };
        let tables = self.labels(&datamart.tables, &contents.catalogue.tables);
        let owners = datamart
            .owners
            .iter()
            .map(|login| Some(self.put(person(login)?)))
            .collect();
        let groups = self.holders(datamart, contents, |holder| match holder {
            Holder::Group(name) => Some(is_declarable(state, name).then(|| name.clone())),
            Holder::User(_) => None,
        });
        let users = self.holders(datamart, contents, |holder| match holder {
            Holder::User(login) => Some(person(login)),
            Holder::Group(_) => None,
        });
        DatamartSpec {
            tables: self.or_leave(tables, ODD_PART, format_args!("{label}'s tables")),
            owners: self.or_leave(owners, ODD_PART, format_args!("{label}'s owners")),
            groups: self.or_leave(groups, ODD_PART, format_args!("{label}'s groups")),
            users: self.or_leave(users, ODD_PART, format_args!("{label}'s users")),
        }
    }

    /// `name` passes over holders of the other kind, and gives `Some(None)` for one with no name.
    fn holders<K: Ord>(
        &self,
        datamart: &Datamart,
        contents: &TenantContents,
        name: impl Fn(&Holder) -> Option<Option<K>>,
    ) -> Option<Holders<K>> {
        let mut holders = BTreeMap::<K, Vec<_>>::new();
        for ((holder, table), held) in &datamart.grants {
            let Some(name) = name(holder) else { continue };
            let expressible = held
                .grant
                .filters
                .iter()
                .all(|f| datamarts_can_express(&f.test));
            let grant = self.grant(table, &held.grant, &contents.catalogue);
            let grant = grant.filter(|_| expressible && datamart.tables.contains(table))?;
            let allowed = held.allowed;
            holders
                .entry(name?)
                .or_default()
                .push(DatamartGrantSpec { allowed, grant });
        }
        Some(
            holders
                .into_iter()
                .map(|(name, grants)| (self.put(name), grants))
                .collect(),
        )
    }
}
