//! Finds a time for a template at which none of the tenant's schedules starts. Pure.

use jiff::tz::{TimeZone, offset};
use jiff::{SignedDuration, Timestamp};

use crate::model::{Diagnostic, Schedule, Trigger};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// The API does not say in which zone a time of day is, so it counts in both UTC and Brasília.
const ZONES: [TimeZone; 2] = [TimeZone::UTC, TimeZone::fixed(offset(-3))];

/// How long a template and its filters are given.
const NEEDED: SignedDuration = SignedDuration::from_mins(5);
/// How late a schedule may start, by the agent's clock.
const LATE: SignedDuration = SignedDuration::from_mins(1);

/// Until when the tenant must wait, if it cannot start `now`. It fails if that is after `latest`.
pub(super) fn pause(
    schedules: &[Schedule],
    now: Timestamp,
    latest: Timestamp,
) -> Result<Option<Timestamp>, Box<Diagnostic>> {
    let next_start = |moment| {
        let starts = triggers(schedules)
            .filter_map(|(of, trigger)| Some((next_after(trigger, moment)?, of)));
        starts.min_by_key(|(at, _)| *at)
    };
    let mut start = now;
    while let Some((at, schedule)) = next_start(start - LATE).filter(|(at, _)| *at < start + NEEDED)
    {
        start = at + LATE;
        if start > latest {
            let message = format!(
                "schedule {} could fill its tables before their filters are written, and no {NEEDED:#} without a scheduled load come before the deadline",
                schedule.name
            );
            let hint = "upgrade it later, give a longer --deadline, or pause the schedule in HorusETL meanwhile";
            return Err(Box::new(
                Diagnostic::new("schedule-due", message).hint(hint),
            ));
        }
    }
    Ok((start > now).then_some(start))
}

pub(super) fn unknown(schedules: &[Schedule]) -> Option<Diagnostic> {
    let (schedule, _) =
        triggers(schedules).find(|(_, trigger)| matches!(trigger, Trigger::Unknown))?;
    let message = format!(
        "the API does not tell when schedule {} starts, so the upgrade could not avoid that time",
        schedule.name
    );
    let hint = "see in HorusETL that it did not run during the upgrade";
    Some(Diagnostic::new("schedule-unknown", message).hint(hint))
}

fn triggers(schedules: &[Schedule]) -> impl Iterator<Item = (&Schedule, &Trigger)> {
    let active = schedules.iter().filter(|schedule| schedule.active);
    active.flat_map(|schedule| {
        schedule
            .triggers
            .iter()
            .map(move |trigger| (schedule, trigger))
    })
}

/// The first time after `moment` at which the trigger may fire.
fn next_after(trigger: &Trigger, moment: Timestamp) -> Option<Timestamp> {
    match *trigger {
        Trigger::Unknown => None,
        Trigger::Since { start, period } => next_in_series(start, period, moment),
        Trigger::Daily { start, end, period } => {
            let length = match end.map(|end| start.duration_until(end)) {
                Some(length) if length.is_negative() => length + DAY,
                length => length.unwrap_or(DAY),
            };
            let on_day = |zone: &TimeZone, days: i32| {
                let today = zone.to_datetime(moment).date().to_datetime(start);
                let first = zone
                    .to_timestamp(today)
                    .ok()?
                    .checked_add(DAY * days)
                    .ok()?;
                let next = next_in_series(first, period, moment)?;
                (first.duration_until(next) <= length).then_some(next)
            };
            let zones = ZONES.into_iter();
            zones
                .filter_map(|zone| (-1..=1).filter_map(|days| on_day(&zone, days)).min())
                .min()
        }
    }
}

fn next_in_series(
    first: Timestamp,
    period: Option<SignedDuration>,
    moment: Timestamp,
) -> Option<Timestamp> {
    if first > moment {
        return Some(first);
    }
    let period = period?.as_secs();
    let done = first.duration_until(moment).as_secs().checked_div(period)?;
    first
        .checked_add(SignedDuration::from_secs((done + 1) * period))
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_time_keeps_to_the_window_in_either_zone() {
        let next = |start: &str, end: Option<&str>, minutes, now: &str| {
            let trigger = Trigger::Daily {
                start: start.parse().unwrap(),
                end: end.map(|end| end.parse().unwrap()),
                period: Some(SignedDuration::from_mins(minutes)),
            };
            let now = format!("2027-01-05T{now}Z").parse().unwrap();
            next_after(&trigger, now)
                .unwrap()
                .strftime("%d %H:%M")
                .to_string()
        };
        assert_eq!(next("06:00", None, 1440, "05:59"), "05 06:00");
        assert_eq!(next("06:00", None, 1440, "06:00"), "05 09:00");
        assert_eq!(next("06:00", None, 1440, "09:00"), "06 06:00");
        assert_eq!(next("08:00", Some("20:00"), 60, "22:10"), "05 23:00");
        assert_eq!(next("08:00", Some("20:00"), 60, "23:10"), "06 08:00");
        assert_eq!(next("22:00", Some("02:00"), 30, "00:10"), "05 00:30");
    }
}
