//! The checks that only read: which forms of the API this server has.

use std::collections::BTreeSet;

use foldhash::HashMap;
use futures_util::future::join_all;
use futures_util::{join, try_join};
use itertools::Itertools;

use super::Findings;
use crate::api::{Error, Fault, Reader, Refusal};
use crate::model::checks::*;
use crate::model::{Gap, GrantForm, GrantFormats, LiveTenant, TenantStatus};
use crate::observe::{Parts, TenantRecords, only_if};

/// How many tenants are read, whatever the size of the fleet.
const SAMPLE: usize = 5;

/// What was read inside one tenant.
struct Sample {
    formats: GrantFormats,
    memberships_agree: Option<bool>,
    unknown_fields: BTreeSet<String>,
}

pub async fn read_forms(reader: &Reader, tenants: &[LiveTenant], found: &mut Findings) {
    of_listing(tenants, found);
    let is_usable =
        |tenant: &&LiveTenant| tenant.active && tenant.status.is_built() && !is_unreadable(tenant);
    let usable = tenants.iter().filter(is_usable).collect_vec();
    // They are spread from the oldest to the newest, which may differ.
    let sample = usable.iter().step_by(usable.len().div_ceil(SAMPLE).max(1));
    let inactive = tenants.iter().find(|tenant| !tenant.active);
    let refusal = async { Some(reader.sample_refusal(usable.first()?).await) };
    let asleep = async { Some(reader.users(inactive?).await) };
    let (samples, refusal, asleep, queries) = join!(
        join_all(sample.map(|tenant| read(reader, tenant))),
        refusal,
        asleep,
        only_if(!reader.has_tenant_token(), queries(reader, tenants)),
    );
    let (samples, mut errors): (Vec<_>, Vec<_>) = samples.into_iter().partition_result();
    for tenant in tenants.iter().filter(|tenant| is_unreadable(tenant)) {
        errors.extend(reader.complete(tenant).await.err());
    }
    of_samples(&samples, found);
    match refusal {
        Some(Ok(refusal)) => of_refusal(refusal, found),
        Some(Err(error)) => errors.push(error),
        None => {}
    }
    match asleep {
        Some(Ok(_)) => found.holds(&INACTIVE_READABLE, INACTIVE_READABLE.statement),
        Some(Err(error)) if matches!(error.fault, Fault::TokenRefused(_) | Fault::Refused(_)) => {
            found.fails(&INACTIVE_READABLE, "An inactive tenant's token is refused.");
        }
        Some(Err(error)) => errors.push(error),
        None => found.untested(&INACTIVE_READABLE, "No tenant is inactive."),
    }
    match queries {
        Ok(Some((has_total, is_narrowed))) => {
            found.judge(&PAGING, has_total, "The list has no `pagination`.");
            match tenants.is_empty() {
                true => found.untested(&QUERY_FILTERS, "There is no tenant to list."),
                false => found.judge(&QUERY_FILTERS, is_narrowed, "The filter is ignored."),
            }
        }
        Ok(None) => {
            for check in [&PAGING, &QUERY_FILTERS] {
                found.untested(check, "This check needs HORUS_CLIENT_TOKEN.");
            }
        }
        Err(error) => errors.push(error),
    }
    let errors = errors.into_iter().map(Error::anonymous);
    for error in errors.unique_by(ToString::to_string) {
        found.cannot("read a tenant", error);
    }
}

fn is_unreadable(tenant: &LiveTenant) -> bool {
    matches!(tenant.gap, Some(Gap::Unreadable { .. }))
}

fn of_listing(tenants: &[LiveTenant], found: &mut Findings) {
    let readable = tenants.iter().filter(|tenant| !is_unreadable(tenant));
    let statuses = readable.filter_map(|tenant| match &tenant.status {
        TenantStatus::Other(status) => Some(status),
        _ => None,
    });
    let unknown = statuses.sorted().dedup().join(", ");
    if !tenants.is_empty() {
        let seen = format!("Some tenants have the status {unknown}.");
        found.judge(&STATUSES_KNOWN, unknown.is_empty(), seen);
    }
    found.untested(&VARIABLES_LISTED, "No tenant has a variable.");
    let variables = tenants.iter().flat_map(|tenant| &tenant.variables);
    for variable in variables.filter_map(|all| all.values().next()) {
        let seen = "Variables are read as an object of names and values.";
        found.judge(&VARIABLES_LISTED, !variable.is_bare, seen);
        if variable.is_bare {
            found.fails(&OVERRIDES_READABLE, seen);
            found.untested(&OVERRIDES_KEPT, super::settings::CANNOT_BE_SEEN);
        }
    }
}

/// Whether the list has a total, and whether a key that no tenant has narrows it to nothing.
async fn queries(reader: &Reader, tenants: &[LiveTenant]) -> Result<(bool, bool), Error> {
    let key = "horus-sync-doctor-no-such-tenant".into();
    let (page, like) = try_join!(
        reader.tenant_page(1),
        only_if(!tenants.is_empty(), reader.tenants_like(&key))
    )?;
    Ok((
        page.total.is_some(),
        like.is_some_and(|like| like.is_empty()),
    ))
}

async fn read(reader: &Reader, tenant: &LiveTenant) -> Result<Sample, Error> {
    let (mut people, unknown_fields) = try_join!(
        read_people(reader, tenant),
        reader.undocumented_fields(tenant)
    )?;
    // Someone may have changed a membership between the two lists.
    if people.1 == Some(false) {
        people = read_people(reader, tenant).await?;
    }
    let (formats, memberships_agree) = people;
    Ok(Sample {
        formats,
        memberships_agree,
        unknown_fields,
    })
}

/// Also tells whether the members that groups list have those groups; `None` if there is none.
async fn read_people(
    reader: &Reader,
    tenant: &LiveTenant,
) -> Result<(GrantFormats, Option<bool>), Error> {
    let (mut records, nobody) = (TenantRecords::default(), Default::default());
    let ((), members) = try_join!(
        records.read(reader, tenant, Parts::people(), &nobody),
        reader.members(tenant)
    )?;
    let users = records.users.iter();
    let users = users.filter_map(|user| user.id.zip(user.rights.lists.groups.as_ref()));
    let groups_of: &HashMap<_, _> = &users.collect();
    let agree = members.iter().flat_map(|(group, users)| {
        let listed = users.iter().filter_map(|user| groups_of.get(user));
        listed.map(|groups| groups.contains(group))
    });
    Ok((records.grant_formats(), agree.min()))
}

fn of_samples(samples: &[Sample], found: &mut Findings) {
    if samples.is_empty() {
        return;
    }
    let groups = samples.iter().filter_map(|s| s.formats.groups).min();
    let users = samples.iter().filter_map(|s| s.formats.users).min();
    let words = |form| match form {
        GrantForm::Structured => "show their grants in `tables`",
        GrantForm::Text => "show their grants only as SQL text, in `table_restrictions`",
        GrantForm::Hidden => "do not show their grants",
    };
    let seen = match (users, groups) {
        (Some(a), Some(b)) if a != b => format!("Users {}. Groups {}.", words(a), words(b)),
        _ => groups.map_or_default(|form| format!("Users and groups {}.", words(form))),
    };
    let mut forms = users.into_iter().chain(groups);
    found.judge(
        &GRANTS_READABLE,
        forms.all(|form| form == GrantForm::Structured),
        seen,
    );

    match samples.iter().filter_map(|s| s.memberships_agree).min() {
        Some(agree) => {
            let seen = "A group lists a member whose `groups` lacks it.";
            found.judge(&MEMBERSHIPS_LISTED, agree, seen);
        }
        None => found.untested(&MEMBERSHIPS_LISTED, "No group lists a member."),
    }
    let fields = samples.iter().flat_map(|sample| &sample.unknown_fields);
    let fields = fields.sorted().dedup().join(", ");
    let seen = format!("No page describes these fields: {fields}.");
    found.judge(&FIELDS_DOCUMENTED, fields.is_empty(), seen);
}

fn of_refusal(refusal: Option<Refusal>, found: &mut Findings) {
    match refusal {
        Some(Refusal { status, code, .. }) => {
            let with = if code.is_some() { "a code" } else { "no code" };
            let seen = format!("An error came as HTTP {status}, with {with}.");
            found.judge(&ERROR_CODES, status >= 400 && code.is_some(), seen);
        }
        None => found.untested(
            &ERROR_CODES,
            "A request for a load that does not exist got no error of the API.",
        ),
    }
}
