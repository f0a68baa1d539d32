//! Tells success from failure. The status code alone does not: errors have come as HTTP 200.

use serde::Deserialize;
use serde_json::Value;
use serde_json::error::Category;
use serde_json::value::RawValue;

use super::error::{Fault, Refusal};
use super::redact::Redactor;

/// These fields have been text, objects and absent, so none may fail the parse.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope<'a> {
    status: Value,
    success: Value,
    code: Value,
    message: Value,
    error: Value,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

impl Envelope<'_> {
    /// Some endpoints put a second envelope in `data`, and report a failure only there.
    fn inner_failure(&self) -> Option<Self> {
        let data = self.data?.get();
        let inner: Self = serde_json::from_str(data.starts_with('{').then_some(data)?).ok()?;
        (inner.success == false).then_some(inner)
    }
}

/// Passes only a 2xx whose body also says that it succeeded.
pub(super) fn check<'a>(
    status: u16,
    body: &[u8],
    redactor: impl FnOnce() -> Redactor<'a>,
) -> Result<(), Fault> {
    let envelope = match (status, parse::<Envelope>(status, body)) {
        (300..=399, _) => return Err(Fault::Redirect(status)),
        (429, _) => return Err(Fault::RateLimited),
        (_, Ok(envelope)) => envelope,
        _ if status != 401 && body.trim_ascii_start().starts_with(b"<") => {
            return Err(Fault::WebPage(status));
        }
        (401 | 500.., Err(_)) => Envelope::default(),
        (_, Err(fault)) => return Err(fault),
    };
    let envelope = envelope.inner_failure().unwrap_or(envelope);
    let says_success = envelope.status == "success" || envelope.success == true;
    let says_failure = envelope.status == "error" || envelope.success == false;
    if (200..300).contains(&status) && says_success && !says_failure {
        return Ok(());
    }

    let (message, error) = (&envelope.message, &envelope.error);
    let code = envelope.code.as_str().or(error["code"].as_str());
    let text = [message, error, &error["message"]];
    let text = text.into_iter().find_map(Value::as_str);
    let redactor = redactor();
    let refusal = Refusal {
        status,
        code: code.and_then(|code| redactor.code(code)),
        message: text.and_then(|text| redactor.message(text)),
    };
    // Older versions send the seat quota as HTTP 500, with its text and no code.
    let quota = |text: &str| text.contains("Limite de") && text.contains("usuário");
    Err(match status {
        _ if code == Some("USER_QUOTA_EXCEEDED") || text.is_some_and(quota) => {
            Fault::NoSeat(refusal)
        }
        401 => Fault::TokenRefused(refusal),
        408 | 500.. => Fault::Server(refusal),
        200..300 if !says_failure && text.is_none() => Fault::Misshapen {
            status,
            why: "it says neither success nor failure".to_owned(),
        },
        _ => Fault::Refused(refusal),
    })
}

pub(super) fn parse<'a, T: Deserialize<'a>>(status: u16, body: &'a [u8]) -> Result<T, Fault> {
    serde_json::from_slice(body).map_err(|error| match error.classify() {
        Category::Eof | Category::Io if status < 400 => Fault::Cut,
        Category::Data => Fault::Misshapen {
            status,
            why: misfit::<T>(body),
        },
        _ => Fault::Unreadable {
            status,
            why: "it is not JSON".to_owned(),
        },
    })
}

/// Where `json` is not a `T`. Serde's messages quote the value that they stumble on, so only the
/// path and a field's name are passed on. Tracking the path is slow, hence this second pass.
pub(super) fn misfit<'a, T: Deserialize<'a>>(json: &'a [u8]) -> String {
    let mut json = serde_json::Deserializer::from_slice(json);
    let Err(error) = serde_path_to_error::deserialize::<_, T>(&mut json) else {
        return "it has an unexpected form".to_owned();
    };
    let place = match error.path().iter().next() {
        Some(_) => format!("`{}`", error.path()),
        None => "it".to_owned(),
    };
    let message = error.inner().to_string();
    let missing = message.strip_prefix("missing field `");
    match missing.and_then(|rest| rest.split_once('`')) {
        Some((field, _)) => format!("{place} lacks `{field}`"),
        None => format!("{place} has an unexpected type"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(status: u16, body: &str) -> String {
        match check(status, body.as_bytes(), || Redactor(Vec::new())) {
            Ok(()) => "ok".to_owned(),
            Err(fault) => fault.to_string(),
        }
    }

    #[test]
    fn each_kind_of_answer_gets_its_own_words() {
        let refused = r#"{"success":false,"code":"USER_NOT_FOUND","message":"Não há"}"#;
        let quota = r#"{"error":"Limite de 5 usuário(s) atingido"}"#;
        for (status, body, words) in [
            (200, r#"{"status":"success","data":[],"new":1}"#, "ok"),
            (201, r#"{"success":true}"#, "ok"),
            (200, refused, "refused (HTTP 200, USER_NOT_FOUND: Não há)"),
            (500, r#"{"success":true}"#, "the API failed"),
            (500, quota, "no seat left"),
            (200, "{}", "neither success nor failure"),
            (200, r#"{"status":"succ"#, "before the answer was complete"),
            (502, " <html>", "a web page (HTTP 502)"),
            (302, "", "a redirect"),
            (401, "Unauthorized", "the token was refused"),
            (404, "Not Found", "not JSON"),
        ] {
            let verdict = verdict(status, body);
            assert!(verdict.contains(words), "{body}: {verdict}");
        }
    }

    #[test]
    fn a_value_of_the_wrong_type_is_not_quoted() {
        let fault = parse::<Vec<u64>>(200, br#"["hunter2"]"#).unwrap_err();
        assert!(!fault.to_string().contains("hunter2"), "{fault}");
    }
}
