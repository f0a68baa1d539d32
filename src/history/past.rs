//! A tenant as it was at some time.

use jiff::Timestamp;

use super::line::{Line, Replay, Source};
use super::reads::Reads;
use crate::model::{Confirmed, Name, TenantContents, TenantId, TenantKey};

pub struct Past {
    pub key: TenantKey,
    pub name: Name,
    /// The ids are those of the groups and datamarts alone.
    pub contents: TenantContents,
    pub confirmed: Confirmed,
}

/// What a tenant's file says of one time.
pub enum Then {
    Known(Box<Past>),
    /// It was deleted before, or it was created later, at this time.
    Absent(Option<Timestamp>),
    /// It was first read later, at this time, or it never was.
    Unknown(TenantKey, Option<Timestamp>),
}

impl Then {
    pub fn known(self) -> Option<Past> {
        match self {
            Self::Known(past) => Some(*past),
            Self::Absent(_) | Self::Unknown(..) => None,
        }
    }
}

pub(super) fn at(id: TenantId, mut lines: Vec<Line>, reads: &[Reads], time: Timestamp) -> Then {
    let Some(key) = lines.last().map(|line| line.tenant.clone()) else {
        return Then::Absent(None);
    };
    let later = lines.split_off(lines.partition_point(|line| line.at <= time));
    let last_with = |is_it: fn(&Line) -> bool| lines.iter().rfind(|l| is_it(l)).map(|l| l.at);
    let people = last_with(|line| line.seen.is_of_whole_read());
    let datamarts = last_with(|line| line.seen.datamarts.is_some());
    let Replay { seen, .. } = lines.into_iter().collect();
    if seen.is_deleted() {
        return Then::Absent(None);
    }
    let (Some(contents), Some(about), Some(people)) = (seen.contents(), seen.about, people) else {
        let first = later.iter().find(|line| line.seen.product.is_some());
        let first = first.map(|line| line.at);
        return match later.first() {
            Some(line) if line.created => Then::Absent(first.or(Some(line.at))),
            _ => Then::Unknown(key, first),
        };
    };

    let (earlier, after) = reads.split_at(reads.partition_point(|read| read.at <= time));
    let mut earlier = earlier.iter().filter(|read| read.tenants.contains(&id));
    let read = earlier.clone().next_back().map(|read| read.at);
    let whole = earlier.rfind(|read| !read.without_datamarts.contains(&id));
    // The first read after `time` cannot tell when the edit that it finds was made.
    let mut after = after.iter().filter(|read| read.tenants.contains(&id));
    let edit = later.iter().find(|line| line.source == Source::Console);
    let edit = edit.filter(|edit| after.next().is_none_or(|read| read.at >= edit.at));
    let confirmed = Confirmed {
        at: read.map_or(people, |read| read.max(people)),
        datamarts: datamarts.max(whole.map(|read| read.at)),
        next_edit: edit.map(|line| line.at),
    };
    Then::Known(Box::new(Past {
        key,
        name: about.name,
        contents,
        confirmed,
    }))
}
