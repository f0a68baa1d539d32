//! Keeps every digit of the numbers in a reply.
//!
//! `serde_json` reads a long or a decimal number as a float, which rounds it. A filter or a variable
//! that is sent back would then change. Wire types take text for a number, so such numbers are
//! put in quotes before the reply is parsed.

use std::borrow::Cow;

use rust_decimal::Decimal;
use serde_json::Number;

/// `json`, with quotes around each number that parsing would change.
pub(super) fn quote_inexact(json: &[u8]) -> Cow<'_, [u8]> {
    let (mut quoted, mut copied) = (Vec::new(), 0);
    let (mut at, mut in_string) = (0, false);
    while let Some(&byte) = json.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => at += 1,
            b'-' | b'0'..=b'9' if !in_string => {
                let is_part = |byte: &&u8| byte.is_ascii_digit() || b"+-.eE".contains(byte);
                at += json[at..].iter().take_while(is_part).count();
                if let Some(digits) = if_inexact(&json[start..at]) {
                    quoted.extend_from_slice(&json[copied..start]);
                    quoted.extend(format!("\"{digits}\"").bytes());
                    copied = at;
                }
            }
            _ => {}
        }
    }
    if quoted.is_empty() {
        return Cow::Borrowed(json);
    }
    quoted.extend_from_slice(&json[copied..]);
    Cow::Owned(quoted)
}

/// The number in plain digits, unless parsing it gives those back.
fn if_inexact(number: &[u8]) -> Option<String> {
    let text = str::from_utf8(number).ok()?;
    let parsed = text.parse::<Number>().ok().filter(Number::is_f64)?;
    let plain = Decimal::from_scientific(text).map_or(text.to_owned(), |plain| plain.to_string());
    (parsed.to_string() != plain).then_some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_would_change_are_quoted() {
        let json = br#"[12,1.5,1.10,-123456789012345678901,1e-7,"1.10 \" 1.10",true,false]"#;
        let kept =
            br#"[12,1.5,"1.10","-123456789012345678901","0.0000001","1.10 \" 1.10",true,false]"#;
        assert_eq!(*quote_inexact(json), *kept);
    }
}
