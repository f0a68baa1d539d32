//! The checks that write a group and a user.
//!
//! Both hide every app for as long as they have a desk, so that the login is shown no data.

use std::collections::BTreeSet;

use itertools::{Itertools, chain};
use jiff::civil::date;

use super::Findings;
use super::scratch::{Scratch, is_doctors, no_rights};
use super::writes::{Stop, Writes, is_in, refusal};
use crate::api::{Error, Fault, RawWrite, RightsRecord, ShownGrants};
use crate::model::HolderKind::{self, Group, User};
use crate::model::checks::*;
use crate::model::{
    AppId, ColumnId, GroupId, SortedSet, StoredGrant, StoredLists, StoredRights, TableId, Test,
    Text, UNUSED_ID,
};
use crate::observe::admin_groups;

/// How many groups are offered to the login in the search for one that the API refuses.
const MOST_GROUPS: usize = 10;

const NOT_SHOWN: &str = "Reads do not show enough of the grants.";

/// The rights that a creation was sent with, and what the read after it showed.
pub(super) type Created = Option<(StoredRights, RightsRecord)>;

fn grant(
    (table, column): (TableId, ColumnId),
    tests: impl IntoIterator<Item = Test>,
) -> StoredGrant {
    StoredGrant {
        table,
        filters: tests.into_iter().map(|test| (column, test)).collect(),
        hide_columns: vec![column],
        export: false,
        show_unlinked: false,
        expires: Some(date(2099, 12, 31)),
    }
}

impl Scratch {
    /// No desk, every app hidden, and one grant. It leaves a user's groups as they are.
    fn rights(&self, grant: StoredGrant) -> StoredRights {
        let mut rights = no_rights();
        rights.lists.groups = None;
        rights.lists.hide_apps = Some(self.tenant.apps.iter().map(|app| app.0).collect());
        rights.grants = Some(vec![grant]);
        rights
    }

    fn filtered_to(&self, value: &str) -> StoredRights {
        self.rights(grant(self.column, [Test::Eq(value.into())]))
    }

    fn with_desk(&self, mut rights: StoredRights) -> StoredRights {
        rights.lists.desks = Some([self.desk].into());
        rights
    }

    /// A desk and a valid grant, beside a grant on a table that does not exist.
    fn with_invalid_grant(&self) -> StoredRights {
        let mut rights = self.with_desk(self.filtered_to("3"));
        rights
            .grants
            .get_or_insert_default()
            .push(StoredGrant::invalid());
        rights
    }
}

/// Whether a read shows the one grant that was sent. SQL text tells only that there is a filter.
fn is_shown(sent: &StoredRights, shown: &ShownGrants) -> Option<bool> {
    let sent = sent.grants.as_ref()?.first()?;
    match shown {
        ShownGrants::Structured(grants) => Some(grants.iter().any(|shown| {
            let same = |filter| shown.filters.contains(filter);
            let filters = sent.filters.clone();
            sent.filters.iter().all(same)
                && *sent
                    == StoredGrant {
                        filters,
                        ..shown.clone()
                    }
        })),
        ShownGrants::Text(tables) => Some(tables.iter().any(|(table, text)| {
            *table == sent.table && text.is_empty() == sent.filters.is_empty()
        })),
        ShownGrants::Hidden => None,
    }
}

pub(super) async fn create_group(
    writes: &mut Writes<'_>,
    found: &mut Findings,
) -> Result<Created, Stop> {
    let rights = writes.scratch.filtered_to("1");
    let create = async |is_repeat: bool| match is_repeat {
        true if writes.group_named(&writes.name).await?.is_some() => Ok(false),
        _ => writes
            .send(RawWrite::CreateGroup(&writes.name, &rights))
            .await
            .map(|_| true),
    };
    let answer = writes.writer.retry_after_read(create).await;
    writes.may_have_group = answer
        .as_ref()
        .err()
        .is_none_or(|error| error.may_have_happened);
    if let Err(error) = &answer
        && matches!(error.fault, Fault::Refused(_))
    {
        // A refusal may have stored the group too, though rarely, so it gets only a short wait.
        writes.may_have_group = writes.find_group().await.is_ok();
        if writes.may_have_group {
            found.fails(
                &WRITES_ATOMIC,
                "The creation of a group was refused, and the group was there.",
            );
        }
    }
    let was_accepted = answer?;
    let shown = writes.find_group().await?.rights;
    if !was_accepted && shown.lists.hide_apps != rights.lists.hide_apps {
        found.add(Finding {
            check: &WRITES_ATOMIC,
            holds: Some(false),
            seen: "The creation of a group failed, and left the group empty. `apply` completes such a group before anyone joins it.".to_owned(),
            is_unsafe: false,
        });
    }
    Ok(was_accepted.then_some((rights, shown)))
}

pub(super) async fn try_all(
    writes: &mut Writes<'_>,
    group: Created,
    found: &mut Findings,
) -> Result<(), Stop> {
    let tried = async {
        let of_groups = try_grants(writes, Group, group, found).await?;
        let user = create_user(writes, found).await?;
        let of_users = try_grants(writes, User, user, found).await?;
        let is_hidden = of_groups.is_none() || of_users.is_none();
        if is_hidden {
            found.holds(&FILTERS_STORED, "The API accepts valid grants and refuses invalid ones, so it reads `tables`. No read shows them, so confirm it with the checklist.");
            found.holds(
                &WRITES_ATOMIC,
                "Refused writes changed no list that reads show. Reads do not show the grants.",
            );
        }
        found.holds(&FILTERS_STORED, FILTERS_STORED.statement);
        found.holds(
            &WRITES_ATOMIC,
            "Refused writes of a group and of a user changed nothing.",
        );
        match found.result(&FILTERS_STORED) {
            Some(true) => try_filters(writes, found).await?,
            _ => [&OPERATORS_ACCEPTED, &NUMBERS_KEPT, &UNFILTERED_GRANTS_SHOWN]
                .into_iter()
                .for_each(|check| found.untested(check, "The server does not store filters.")),
        }
        try_letter_case(writes, found).await?;
        try_guarded_groups(writes, found).await?;
        try_return(writes, found).await
    };
    let tried = tried.await;
    if writes.has_stored_refusal {
        found.fails(
            &WRITES_ATOMIC,
            "A valid write was refused, and a read showed it.",
        );
    }
    tried
}

/// Adds the login. Returns whether the answer had the id, or `None` if the answer was lost.
async fn link(writes: &mut Writes<'_>, rights: &StoredRights) -> Result<Option<bool>, Error> {
    writes.may_have_user = true;
    let writes = &*writes;
    let create = async |is_repeat: bool| {
        if is_repeat && writes.user().await?.is_some() {
            return Ok(None);
        }
        match writes
            .send(RawWrite::CreateUser(writes.login(), rights))
            .await
        {
            Err(error) if is_repeat && error.code() == Some("USER_LOGIN_TAKEN") => Ok(None),
            answer => answer.map(|id| Some(id.is_some())),
        }
    };
    writes.writer.retry_after_read(create).await
}

/// Adds the login, and waits until a read shows them.
async fn add(
    writes: &mut Writes<'_>,
    rights: &StoredRights,
    found: &mut Findings,
) -> Result<RightsRecord, Stop> {
    if let Some(has_id) = link(writes, rights).await? {
        found.judge(
            &CREATED_IDS,
            has_id,
            "The answer to the creation of a user had no id.",
        );
    }
    let shown = writes.wait_for(async |own| own.user().await).await?.rights;
    writes.is_member = writes.group.is_some_and(|group| is_in(&shown, group));
    Ok(shown)
}

/// The first creation holds an invalid grant, and should leave no user behind.
async fn create_user(writes: &mut Writes<'_>, found: &mut Findings) -> Result<Created, Stop> {
    let in_no_group = |mut rights: StoredRights| {
        rights.lists.groups = Some(SortedSet::new());
        rights
    };
    let invalid = in_no_group(writes.scratch.with_invalid_grant());
    let answer = link(writes, &invalid).await;
    let was_accepted = matches!(answer, Ok(Some(_)));
    let was_refused = refusal(answer)?.is_some();
    let left = match was_refused {
        true => {
            writes.look(Group).await?;
            writes.user().await?
        }
        false => Some(writes.wait_for(async |own| own.user().await).await?),
    };
    if let Some(user) = left {
        if was_refused {
            found.fails(
                &WRITES_ATOMIC,
                "The creation of a user was refused, and the user was there.",
            );
        } else if was_accepted && user.rights.grants == ShownGrants::Hidden {
            found.fails(&FILTERS_STORED, "The API accepted a new user with a grant on a table that does not exist, so it seems to ignore `tables`.");
        }
        // The next creation must not show a grant that this one stored.
        writes.remove_for_good(writes.login()).await?;
    }
    let rights = in_no_group(writes.scratch.filtered_to("1"));
    let shown = add(writes, &rights, found).await?;
    Ok(Some((rights, shown)))
}

/// Tries valid and invalid grants. Returns whether reads show the valid ones, where they can tell.
async fn try_grants(
    writes: &mut Writes<'_>,
    kind: HolderKind,
    created: Created,
    found: &mut Findings,
) -> Result<Option<bool>, Stop> {
    let scratch = writes.scratch;
    let holder = match kind {
        Group => "group",
        User => "user",
    };
    let first = writes.look(kind).await?.grants;
    let valid = scratch.filtered_to("2");
    writes.update(kind, &valid).await?;
    let before = writes.look(kind).await?;
    let at_creation = created.and_then(|(sent, shown)| is_shown(&sent, &shown.grants));
    let is_stored = is_shown(&valid, &before.grants)
        .map(|is_shown| is_shown && first != before.grants && at_creation != Some(false));

    let mut is_stable = true;
    if matches!(before.grants, ShownGrants::Text(_)) && is_stored == Some(true) {
        writes.update(kind, &valid).await?;
        is_stable = writes.look(kind).await?.grants == before.grants;
        found.judge(
            &SQL_STABLE,
            is_stable,
            "The same grant was shown with two texts.",
        );
    }
    found.untested(&SQL_STABLE, "Reads show no grant as SQL text.");

    let refuses_invalid =
        refusal(writes.update(kind, &scratch.with_invalid_grant()).await)?.is_some();
    let mut was_refused = refuses_invalid;
    if !was_refused {
        // Another mistake has to bring the refusal, then.
        writes.update(kind, &valid).await?;
        let mut invalid = scratch.with_desk(scratch.filtered_to("3"));
        invalid
            .lists
            .hide_apps
            .get_or_insert_default()
            .insert(AppId(UNUSED_ID));
        was_refused = refusal(writes.update(kind, &invalid).await)?.is_some();
    }
    let after = writes.look(kind).await?;
    if was_refused
        && (after.lists.desks != before.lists.desks || (is_stable && after.grants != before.grants))
    {
        let seen = format!("The update of a {holder} was refused, and a part of it was stored.");
        found.fails(&WRITES_ATOMIC, seen);
    }

    match is_stored {
        Some(is_stored) => {
            if !is_stored {
                let seen =
                    format!("The API accepted the grant of a {holder}, and reads do not show it.");
                found.fails(&FILTERS_STORED, seen);
            }
            let seen = match is_stored {
                true => {
                    "The server stores grants, and accepted one on a table that does not exist."
                }
                false => "The server refused an invalid grant, and did not store a valid one.",
            };
            found.judge(&INVALID_GRANT_REFUSED, refuses_invalid == is_stored, seen);
        }
        None => {
            if !refuses_invalid {
                let seen = format!(
                    "The API accepted a {holder}'s grant on a table that does not exist, so it seems to ignore `tables`."
                );
                found.fails(&FILTERS_STORED, seen);
            }
            found.untested(&INVALID_GRANT_REFUSED, NOT_SHOWN);
        }
    }
    Ok(is_stored)
}

fn every_operator() -> Vec<Test> {
    let (low, high) = (|| Text::from("1"), || Text::from("2"));
    let single = [
        Test::Eq,
        Test::Ne,
        Test::Gt,
        Test::Gte,
        Test::Lt,
        Test::Lte,
        Test::Like,
        Test::NotLike,
    ];
    let tests = chain!(
        single.map(|test| test(low())),
        [Test::In, Test::NotIn].map(|test| test(vec![low(), high()].into())),
        [Test::Between, Test::NotBetween].map(|test| test(low(), high())),
        [Test::IsNull, Test::IsNotNull],
    );
    tests.collect()
}

/// The forms of filters, on the group.
async fn try_filters(writes: &mut Writes<'_>, found: &mut Findings) -> Result<(), Stop> {
    let scratch = writes.scratch;
    let with = |tests: Vec<Test>| scratch.rights(grant(scratch.column, tests));
    let mut wrong = Vec::new();
    match refusal(writes.update(Group, &with(every_operator())).await)? {
        None => {
            if let ShownGrants::Structured(grants) = writes.look(Group).await?.grants {
                let shown = grants
                    .iter()
                    .flat_map(|grant| &grant.filters)
                    .map(|f| &f.1)
                    .collect_vec();
                wrong.extend(
                    every_operator()
                        .into_iter()
                        .filter(|test| !shown.contains(&test)),
                );
            }
        }
        Some(error) => {
            for test in every_operator() {
                let refused = refusal(writes.update(Group, &with(vec![test.clone()])).await)?;
                wrong.extend(refused.map(|_| test));
            }
            if wrong.is_empty() {
                let seen = format!(
                    "Each operator is accepted alone, and all on one column are not: {}.",
                    error.anonymous()
                );
                found.fails(&OPERATORS_ACCEPTED, seen);
            }
        }
    }
    let names = wrong.iter().map(Test::operator).join(", ");
    let seen = format!("These were refused, or read back in another form: {names}.");
    found.judge(&OPERATORS_ACCEPTED, wrong.is_empty(), seen);

    let unfiltered = with(Vec::new());
    writes.update(Group, &unfiltered).await?;
    let shown = writes.look(Group).await?.grants;
    match is_shown(&unfiltered, &shown) {
        Some(is_shown) => found.judge(
            &UNFILTERED_GRANTS_SHOWN,
            is_shown,
            "A grant with no filter was not listed.",
        ),
        None => found.untested(&UNFILTERED_GRANTS_SHOWN, NOT_SHOWN),
    }

    match (scratch.number_column, shown) {
        (Some(column), ShownGrants::Structured(_)) => {
            let number = scratch.rights(grant(column, [Test::Eq("012.50".into())]));
            let is_kept = refusal(writes.update(Group, &number).await)?.is_none()
                && is_shown(&number, &writes.look(Group).await?.grants) == Some(true);
            found.judge(
                &NUMBERS_KEPT,
                is_kept,
                "The value 012.50 did not come back as it was written.",
            );
        }
        (Some(_), _) => found.untested(&NUMBERS_KEPT, NOT_SHOWN),
        (None, _) => found.untested(
            &NUMBERS_KEPT,
            "The scratch tenant has no column of numbers.",
        ),
    }
    Ok(())
}

async fn try_letter_case(writes: &Writes<'_>, found: &mut Findings) -> Result<(), Stop> {
    let (capitals, rights) = (
        writes.login().to_ascii_uppercase(),
        writes.scratch.filtered_to("2"),
    );
    writes.update(User, &rights).await?;
    if capitals == writes.login() {
        found.untested(&LOGINS_IGNORE_CASE, "The login has no letter.");
    } else {
        let refused = refusal(writes.send(RawWrite::UpdateUser(&capitals, &rights)).await)?;
        found.judge(
            &LOGINS_IGNORE_CASE,
            refused.is_none(),
            "The API did not find the user by their login in capitals.",
        );
    }
    Ok(())
}

/// Only a refusal marks the admin group and the provider's, so each is asked for.
async fn try_guarded_groups(writes: &Writes<'_>, found: &mut Findings) -> Result<(), Stop> {
    let records = &writes.scratch.records;
    let own = writes.group.filter(|_| writes.is_member);
    // Older versions give no code. The same write was accepted without this group, though.
    let is_refused_as = async |group: GroupId, code: &str| {
        let mut rights = StoredRights::default();
        rights.lists.groups = Some(chain(own, [group]).collect());
        let refused = refusal(writes.update(User, &rights).await)?;
        Ok::<_, Error>(refused.is_some_and(|error| error.code().is_none_or(|own| own == code)))
    };

    let taken = admin_groups(&records.groups);
    let others = records
        .groups
        .iter()
        .filter(|group| !is_doctors(group))
        .map(|group| group.id);
    let candidates = chain(taken.iter().copied(), others.sorted()).unique();
    let mut admin = None;
    for group in candidates.take(MOST_GROUPS) {
        if is_refused_as(group, "ADMIN_GROUP_NOT_ALLOWED").await? {
            admin = Some(group);
            break;
        }
    }
    match admin {
        Some(id) if taken.contains(&id) => {
            found.holds(
                &ADMIN_GROUP,
                "The API guards the group that horus-sync takes for the admin group.",
            );
        }
        Some(id) => {
            let seen = format!(
                "The admin group has the id {id}, and horus-sync takes another group for it."
            );
            found.fails(&ADMIN_GROUP, seen);
        }
        None => found.untested(&ADMIN_GROUP, "The API refused no group as the admin group."),
    }

    let listed: BTreeSet<_> = records.groups.iter().map(|group| group.id).collect();
    let held = records
        .users
        .iter()
        .flat_map(|user| user.rights.lists.groups.iter().flatten());
    for group in held
        .filter(|id| !listed.contains(id))
        .unique()
        .take(MOST_GROUPS)
    {
        let is_providers = is_refused_as(*group, "MANAGED_BY_PROVIDER").await?;
        found.judge(
            &GROUPS_LISTED,
            is_providers,
            "A user is in a group that is not listed, and that is not the provider's.",
        );
    }
    found.untested(
        &GROUPS_LISTED,
        "Nobody in the scratch tenant is in a group that is not listed.",
    );
    Ok(())
}

/// Removes a user who has one of everything. They are added with no list, and then with empty ones.
async fn try_return(writes: &mut Writes<'_>, found: &mut Findings) -> Result<(), Stop> {
    let mut old = writes.scratch.with_desk(writes.scratch.filtered_to("2"));
    old.lists.groups = Some(writes.group.into_iter().collect());
    let mut empty = no_rights();
    empty.lists.hide_apps.clone_from(&old.lists.hide_apps);
    let only_hidden_apps = StoredRights {
        lists: StoredLists {
            hide_apps: old.lists.hide_apps.clone(),
            ..Default::default()
        },
        grants: None,
    };
    let mut returned = Vec::new();
    for sent in [only_hidden_apps, empty] {
        writes.update(User, &old).await?;
        writes.remove(writes.login()).await?;
        let shown = add(writes, &sent, found).await?;
        let lists = [
            ("groups", writes.is_member),
            ("desks", shown.lists.desks == old.lists.desks),
            ("grants", is_shown(&old, &shown.grants) == Some(true)),
        ];
        returned.push(
            lists
                .iter()
                .filter(|list| list.1)
                .map(|list| list.0)
                .join(", "),
        );
    }
    match &returned[..] {
        [_, kept] if !kept.is_empty() => {
            let seen = format!("These came back, though they were sent empty: {kept}.");
            found.fails(&OLD_RIGHTS_REPLACED, seen);
        }
        [back, _] if !back.is_empty() => {
            let seen = format!(
                "Lists that are sent replace the old ones. These come back if they are left out, which `apply` never does: {back}."
            );
            found.holds(&OLD_RIGHTS_REPLACED, seen);
        }
        _ => found.holds(&OLD_RIGHTS_REPLACED, "Nothing came back with the user."),
    }
    Ok(())
}
