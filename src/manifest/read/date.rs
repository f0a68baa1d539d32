//! Dates as people and spreadsheets write them.

use itertools::Itertools;
use jiff::civil::Date;

/// Every day that `text` could mean, the Brazilian reading first.
pub fn readings(text: &str) -> Vec<Date> {
    let text = text.trim();
    // Spreadsheets and databases add midnight to a plain date.
    let (day, time) = text.split_once([' ', 'T']).unwrap_or((text, ""));
    let midnight = time.chars().all(|c| "0:.Z ".contains(c));
    let Some((a, b, c)) = day
        .split(['-', '/', '.'])
        .collect_tuple()
        .filter(|_| midnight)
    else {
        return Vec::new();
    };
    let date = |year: &str, month: &str, day: &str| {
        let year = year.parse().ok().filter(|_| year.len() == 4)?;
        Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
    };
    let readings = [date(a, b, c), date(c, b, a), date(c, a, b)];
    readings.into_iter().flatten().dedup().collect()
}
