//! The API's ids. They differ in every tenant and collide between kinds, so each kind has a type.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($type:ident),*) => {$(
        #[derive(
            Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
        )]
        #[serde(transparent)]
        pub struct $type(pub u64);

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

ids!(
    AgentId,
    AppId,
    ColumnId,
    CredentialId,
    DatamartId,
    DeskId,
    FlowId,
    GroupId,
    ScheduleId,
    TableId,
    TemplateId,
    TenantId,
    UserId
);
