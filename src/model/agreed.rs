//! The last values on which HorusBI and the manifests agreed, which tell a console edit from a change.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Datamart, Group, Holder, Login, Name, User};

/// One tenant as the last `apply` saw it, without the console edits that were in it. Anything that
/// differed from the manifests when it was first seen is here as it was live, and so is a change.
///
/// The history stores this type, so its serialised form is a stored format.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agreed {
    pub users: BTreeMap<Login, AgreedValue<User>>,
    /// By the label that the members name.
    pub groups: BTreeMap<Name, AgreedValue<Group>>,
    /// Only the declared ones, by their name in the manifests.
    pub datamarts: BTreeMap<Name, AgreedValue<Datamart>>,
    /// Those who were last removed in the console and are not in `users`. It also has those whom the
    /// console added, since only the console can remove them unseen.
    pub removed: BTreeSet<Login>,
    /// The people and groups with `deleted: true` that HorusBI did not have. If it has one now, the
    /// console has added it again.
    pub deleted: BTreeSet<Holder>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgreedValue<T> {
    /// A group's or a datamart's id, by which a rename is followed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u64>,
    pub value: T,
    /// The value with its console edits, if it has any. An `apply` that is interrupted may leave a
    /// temporary value in HorusBI, and the next one restores the edits from here.
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    pub edited: Option<T>,
}
