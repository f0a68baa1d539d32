//! A workbook's cell as text: what a spreadsheet shows for it, without what depends on the reader's
//! country or on the width of the column.

use calamine::{DataRef, ExcelDateTime, Style};
use ssfmt::ast::{FormatType, TimeUnit};
use ssfmt::{FormatOptions, NumberFormat};

/// A spreadsheet keeps 15 digits of a number, and puts zeros in place of the others.
const DIGITS: usize = 15;
/// From here on, a number's last digit cannot be stored at all.
const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Stands for a literal `/`, as in the format of a CNPJ. The library would read that as a fraction.
const SLASH: &str = "\u{e000}";

/// The format of a cell. `None` is "General".
pub struct CellFormat(Option<NumberFormat>);

impl CellFormat {
    pub fn of(style: &Style) -> Self {
        let code = style
            .number_format
            .as_ref()
            .map(|format| &format.format_code);
        // The mark between thousands is a dot or a comma, by the country of whoever opens the file.
        let code = code.map(|code| code.replace("#,#", "##").replace("0,0", "00"));
        let slash = format!("\"{SLASH}\"");
        let code = code.map(|code| code.replace("\\/", &slash).replace("\"/\"", &slash));
        let code = code.filter(|code| code.len() <= 255 && !code.to_uppercase().contains("E+"));
        let format = code.and_then(|code| NumberFormat::parse(&code).ok());
        let says_more = |format: &NumberFormat| {
            let mut kinds = format
                .sections()
                .iter()
                .map(|part| part.metadata.format_type);
            kinds.any(|kind| !matches!(kind, FormatType::General | FormatType::Text))
        };
        Self(format.filter(says_more))
    }

    pub const GENERAL: Self = Self(None);

    pub fn show(&self, value: &DataRef) -> String {
        match value {
            DataRef::Empty => String::new(),
            DataRef::SharedString(text) => (*text).to_owned(),
            DataRef::String(text) | DataRef::DurationIso(text) => text.clone(),
            DataRef::DateTimeIso(text) => match text.split_once('T') {
                Some((day, _)) if !self.shows_time() => day.to_owned(),
                _ => text.clone(),
            },
            DataRef::Bool(value) => value.to_string(),
            DataRef::Error(error) => error.to_string(),
            DataRef::Int(number) => self.number(*number as f64),
            DataRef::Float(number) => self.number(*number),
            DataRef::DateTime(moment) => self.moment(moment),
        }
    }

    fn number(&self, number: f64) -> String {
        let is_long = number.abs() >= 10_f64.powi(DIGITS as i32);
        if is_long && (number.abs() >= EXACT || number % 10.0 == 0.0) {
            // Its last digits may be lost. In this form it is refused wherever it is used.
            return format!("{number:E}").replace('E', "E+");
        }
        let shown = self.0.as_ref().and_then(|format| {
            let shown = format.try_format(number, &FormatOptions::default()).ok()?;
            // A format can hide a value, or show a zero as a dash.
            shown
                .contains(char::is_alphanumeric)
                .then(|| shown.replace(SLASH, "/"))
        });
        shown.unwrap_or_else(|| match number.fract() == 0.0 {
            true => number.to_string(),
            false => {
                let rounded = format!("{number:.decimals$e}", decimals = DIGITS - 1);
                rounded.parse().unwrap_or(number).to_string()
            }
        })
    }

    fn moment(&self, moment: &ExcelDateTime) -> String {
        /// The day after 9999-12-31.
        const END: f64 = 2_958_466.0;
        if !(0.0..END).contains(&moment.as_f64()) {
            return "########".into();
        }
        if moment.is_duration() || moment.as_f64() < 1.0 {
            return self.number(moment.as_f64());
        }
        let (year, month, day, hour, minute, second, _) = moment.to_ymd_hms_milli();
        let date = format!("{year:04}-{month:02}-{day:02}");
        match self.shows_time() && (hour, minute, second) != (0, 0, 0) {
            true => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
            false => date,
        }
    }

    fn shows_time(&self) -> bool {
        let mut sections = self.0.iter().flat_map(NumberFormat::sections);
        sections.any(|section| section.metadata.smallest_time_unit != TimeUnit::None)
    }
}
