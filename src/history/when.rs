//! The times that users type after `--at` and `--since`.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::Offset;

use crate::model::{dates, day_of};

/// One instant, or one whole day in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct When {
    start: Timestamp,
    end: Timestamp,
}

impl When {
    pub fn start(self) -> Timestamp {
        self.start
    }

    pub fn end(self) -> Timestamp {
        self.end
    }

    pub fn day(self) -> Date {
        day_of(self.start)
    }

    fn whole(day: Date) -> Result<Self, jiff::Error> {
        let at = |time| Offset::UTC.to_timestamp(day.to_datetime(time));
        Ok(Self {
            start: at(Time::MIN)?,
            end: at(Time::MAX)?,
        })
    }
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(time) = text.parse() {
            let (start, end) = (time, time);
            return Ok(Self { start, end });
        }
        let has_time = text.contains(':');
        match dates(text)[..] {
            _ if has_time && text.parse::<DateTime>().is_ok() => {
                Err("the time has no zone; add Z for UTC, or an offset such as -03:00".into())
            }
            [day] if !has_time => Self::whole(day).map_err(|error| error.to_string()),
            [one, other] if !has_time => Err(format!(
                "it could be {one} or {other}; write the one that you mean"
            )),
            _ => Err(
                "write a date such as 2027-03-03, or a time such as 2027-03-03T14:30:00Z".into(),
            ),
        }
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.start == self.end {
            true => self.start.fmt(f),
            false => self.day().fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_a_whole_day_and_a_time_is_an_instant() {
        let day = ["2027-03-25T00:00:00Z", "2027-03-25T23:59:59.999999999Z"];
        for (text, expected) in [
            ("2027-03-25", day),
            (" 25/03/2027 ", day),
            ("2027-03-25T00:00:00Z", [day[0]; 2]),
            ("2027-03-24 21:00:00-03:00", [day[0]; 2]),
        ] {
            let when: When = text.parse().unwrap();
            assert_eq!([when.start, when.end].map(|t| t.to_string()), expected);
        }
    }

    #[test]
    fn what_is_not_one_time_is_refused_with_its_cause() {
        for (text, cause) in [
            ("03/04/2027", "2027-04-03 or 2027-03-04"),
            ("2027-03-25T10:00:00", "no zone"),
            ("2027-03-25T00:00:00", "no zone"),
            ("2027-02-30", "write a date"),
            ("yesterday", "write a date"),
            ("", "write a date"),
        ] {
            assert!(text.parse::<When>().unwrap_err().contains(cause), "{text}");
        }
    }
}
