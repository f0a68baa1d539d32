//! The scratch tenant: whether it may be written to, what will be written, and removing it again.
//!
//! All that a run leaves can be recognised from the tenant alone. Its group is created first and
//! deleted last, and the group's name holds a digest of the login that the run adds. So the next run
//! finds what was left, from any machine and with any `--login`.

use std::time::Duration;

use itertools::Itertools;

use super::settings::{self, Settings};
use super::writes::{Stop, Writes, refusal};
use super::{Findings, people};
use crate::api::{Api, Cancel, Error, GroupRecord, RawWrite, Reader, TableRecord};
use crate::model::checks::READS_FRESH;
use crate::model::{
    Column, ColumnId, ColumnKind, DeskId, Diagnostic, GroupId, LiveTenant, Login, Protect,
    SortedSet, StoredLists, StoredRights, TableId, digest,
};
use crate::observe::{ReadOptions, TenantRecords};

const GROUP_PREFIX: &str = "horus-sync doctor ";

/// How long reads that are known to be late get to show that all is removed.
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(30);

pub struct Scratch {
    pub(super) tenant: LiveTenant,
    pub(super) login: Login,
    pub(super) records: TenantRecords,
    pub(super) desk: DeskId,
    /// The column that the filters are on, and a column of numbers if there is one.
    pub(super) column: (TableId, ColumnId),
    pub(super) number_column: Option<(TableId, ColumnId)>,
    /// `None` with a tenant token, which cannot change the tenant itself.
    settings: Option<Settings>,
}

fn unfit(why: impl std::fmt::Display, hint: &str) -> Box<Diagnostic> {
    let message = format!("nothing was written, because {why}");
    Box::new(Diagnostic::new("not-scratch", message).hint(hint))
}

impl Scratch {
    /// Reads the tenant, and refuses one that has real people or nothing to try filters on.
    pub async fn inspect(
        reader: &Reader,
        listed: &LiveTenant,
        login: &Login,
        protect: &Protect,
    ) -> Result<Self, Box<Diagnostic>> {
        let unread = |error: Error| error.anonymous().cannot("read the scratch tenant");
        let tenant = reader.complete(listed).await.map_err(unread)?;
        let another = "name an active tenant that has your product's template";
        if !tenant.active || !tenant.status.is_built() {
            return Err(unfit("the scratch tenant is not active and built", another));
        }
        let records = TenantRecords::take(reader, &tenant, &ReadOptions::default()).await;
        let records = records.map_err(unread)?;

        let left = Leftovers::of(&records).users;
        let users = records
            .users
            .iter()
            .filter(|user| !left.contains(&user.login));
        let logins = users.map(|user| Login::new(&user.login)).collect_vec();
        let others = logins.iter().filter(|login| !protect.user(login)).count();
        if others > 0 {
            let why = format!(
                "settings.protect.users does not cover {others} of the scratch tenant's people"
            );
            let hint = "name a tenant that has no real people; if these are your own staff, list them under settings.protect.users in horus.yaml";
            return Err(unfit(why, hint));
        }
        if logins.contains(login) {
            let hint = "give --login an address of yours that is not in the tenant, since doctor replaces its rights and removes it";
            return Err(unfit("that login is in the scratch tenant already", hint));
        }

        let column = |kind| column_of(&records.tables, kind);
        let number_column = column(ColumnKind::Number);
        let any = || column(ColumnKind::Unknown);
        let column = column(ColumnKind::Text).or(number_column).or_else(any);
        let Some((desk, column)) = tenant.desks.iter().map(|desk| desk.0).min().zip(column) else {
            return Err(unfit(
                "the scratch tenant has no desk, or no table",
                another,
            ));
        };
        let settings = match reader.has_tenant_token() {
            true => None,
            false => Some(Settings::read(reader, &tenant).await.map_err(unread)?),
        };
        Ok(Self {
            tenant,
            login: login.clone(),
            records,
            desk,
            column,
            number_column,
            settings,
        })
    }

    /// All that [`run`](Self::run) may send, in words.
    pub fn writes(&self) -> Vec<&'static str> {
        let has_leftovers = !Leftovers::of(&self.records).groups.is_empty()
            || self.settings.as_ref().is_some_and(Settings::has_marks);
        let writes = [
            (has_leftovers, "Remove what an earlier run of doctor left."),
            (
                true,
                "Create a group whose name starts with \"horus-sync doctor\", and change its name, desks and grants.",
            ),
            (
                true,
                "Add the login with every app hidden, change its groups, desks and grants, and remove and add it twice.",
            ),
            (
                true,
                "Send grants that are invalid, and ask to put the login in the admin group and the provider's groups. The API should refuse these.",
            ),
            (
                self.settings.is_some(),
                "Update the tenant itself with a flag in an empty `config`, and once without `config`.",
            ),
            (
                self.settings
                    .as_ref()
                    .is_some_and(Settings::can_add_variables),
                "Send the tenant's variables again, with two more. Overrides that reads do not show may be lost.",
            ),
            (
                true,
                "Remove all that it added. The login's account stays on the platform, since the API cannot delete one.",
            ),
        ];
        writes
            .into_iter()
            .filter_map(|(is_sent, words)| is_sent.then_some(words))
            .collect()
    }

    /// Tries the assumptions, and then removes what it made, also after an error or Ctrl-C.
    pub async fn run(&self, api: &Api, cancel: Cancel, found: &mut Findings) {
        let name = format!("{} {:04x}", group_name(&self.login), fastrand::u16(..));
        let mut writes = Writes::new(api, cancel, self, name);
        let tried = async {
            let created = people::create_group(&mut writes, found).await?;
            // Reads show the new group now, and so they show all that an earlier run sent.
            let own = writes.group;
            sweep(&mut writes, own).await?;
            people::try_all(&mut writes, created, found).await?;
            match &self.settings {
                Some(_) => settings::try_all(&mut writes, found).await,
                None => {
                    settings::needs_client_token(found);
                    Ok(())
                }
            }
        };
        match tried.await {
            Ok(()) => found.holds(&READS_FRESH, writes.lag_in_words()),
            Err(Stop::Failed(error)) => found.cannot("finish the checks", error),
            Err(Stop::NotShown) => {
                writes.limit = CLEAN_UP_LIMIT;
                found.fails(
                    &READS_FRESH,
                    "A write was accepted, and no read showed it within four seconds.",
                );
                let message = "the other checks were not tried, because each needs reads that show its writes";
                let problem = Diagnostic::new("read-back", message);
                found
                    .problems
                    .push(problem.hint("send this report to HorusBI support"));
            }
        }
        writes.writer = writes.writer.uncancellable();
        let hint = "run doctor --scratch again, which removes what is left";
        let problem = match self.clean_up(&mut writes).await {
            Ok(()) => return,
            Err(Stop::Failed(error)) => error.anonymous().cannot("remove what doctor made"),
            Err(Stop::NotShown) => Diagnostic::new(
                "read-back",
                "the scratch tenant still shows something that doctor made",
            ),
        };
        found.problems.push(problem.hint(hint));
    }

    async fn clean_up(&self, writes: &mut Writes<'_>) -> Result<(), Stop> {
        if writes.may_have_group && writes.group.is_none() {
            match writes.find_group().await {
                Ok(_) | Err(Stop::NotShown) => {}
                Err(error) => return Err(error),
            }
        }
        let restored = settings::restore(writes).await;
        sweep(writes, None).await?;
        let is_clean = async |writes: &Writes| {
            let groups = writes.reader.groups(writes.tenant).await?;
            Ok((!groups.iter().any(is_doctors)).then_some(()))
        };
        writes.wait_for(is_clean).await.and(restored)
    }
}

/// Removes the users of any run, and only then the groups that mark them, except the one to `keep`.
async fn sweep(writes: &mut Writes<'_>, keep: Option<GroupId>) -> Result<(), Stop> {
    let Leftovers { mut users, groups } = Leftovers::of(&writes.people().await?);
    // A read may not show this run's user yet.
    let own = &writes.scratch.login;
    if writes.may_have_user && !users.iter().any(|login| Login::new(login) == *own) {
        users.push(own.to_string());
    }
    for login in &users {
        writes.remove_for_good(login).await?;
    }
    for group in groups.into_iter().filter(|group| Some(*group) != keep) {
        // It is refused if it is gone already.
        refusal(writes.send(RawWrite::DeleteGroup(group)).await)?;
    }
    Ok(())
}

/// Every list of a user, empty.
pub(super) fn no_rights() -> StoredRights {
    StoredRights {
        lists: StoredLists {
            groups: Some(SortedSet::new()),
            desks: Some(SortedSet::new()),
            hide_apps: Some(SortedSet::new()),
        },
        grants: Some(Vec::new()),
    }
}

fn column_of(tables: &[TableRecord], kind: ColumnKind) -> Option<(TableId, ColumnId)> {
    let fits = move |column: &&Column| column.kind == kind && !column.expression;
    let all = tables.iter().flat_map(|table| {
        let columns = table.columns.iter().map(|(_, column)| column);
        columns.filter(fits).map(|column| (table.id, column.id))
    });
    all.min()
}

/// How the name of a run's group starts.
fn group_name(login: &Login) -> String {
    format!("{GROUP_PREFIX}{:.12}", hex::encode(digest([login])))
}

pub(super) fn is_doctors(group: &GroupRecord) -> bool {
    let words = group.name.as_str().strip_prefix(GROUP_PREFIX);
    let mark = words.and_then(|words| words.split(' ').next());
    mark.is_some_and(|mark| mark.len() == 12 && hex::decode(mark).is_ok())
}

/// The groups that any run made, and the users that their names stand for.
struct Leftovers {
    groups: Vec<GroupId>,
    users: Vec<String>,
}

impl Leftovers {
    fn of(records: &TenantRecords) -> Self {
        let groups = records.groups.iter().filter(|group| is_doctors(group));
        let groups = groups.collect_vec();
        let is_marked = |login: &String| {
            let name = group_name(&Login::new(login));
            groups
                .iter()
                .any(|group| group.name.as_str().starts_with(&name))
        };
        let logins = records.users.iter().map(|user| user.login.clone());
        Self {
            users: logins.filter(is_marked).collect(),
            groups: groups.iter().map(|group| group.id).collect(),
        }
    }
}
