//! A file's bytes as text, for YAML and CSV alike.

use std::fs;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};

use crate::manifest::limits::{self, FILE_BYTES, MIB};
use crate::model::Diagnostic;

/// The text of the file that messages call `label`, with every line ending in `\n`.
pub fn read_text(path: &Path, label: &str) -> Result<String, Box<Diagnostic>> {
    let unreadable =
        |why: String| Diagnostic::new("unreadable-file", format!("cannot read {label}: {why}"));
    let metadata = fs::metadata(path).map_err(|error| unreadable(error.to_string()))?;
    if !metadata.is_file() {
        return Err(unreadable("it is not a file".into()).into());
    }
    if metadata.len() > FILE_BYTES {
        let most = FILE_BYTES / MIB;
        return Err(limits::exceeded(format!("{label} is larger than {most} MiB")).into());
    }
    let bytes = fs::read(path).map_err(|error| unreadable(error.to_string()))?;
    let text = decode(bytes).filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| {
        unreadable("it is not text in one encoding".into())
            .hint("save it as UTF-8; in Excel, as \"CSV UTF-8\"")
    })?;
    Ok(match text.contains('\r') {
        true => text.replace("\r\n", "\n").replace('\r', "\n"),
        false => text,
    })
}

fn decode(bytes: Vec<u8>) -> Option<String> {
    let bytes = match String::from_utf8(bytes) {
        Ok(text) if !text.starts_with('\u{feff}') => return Some(text),
        Ok(text) => text.into_bytes(),
        Err(error) => error.into_bytes(),
    };
    let encoding = match Encoding::for_bom(&bytes) {
        Some(_) => UTF_8,
        // Read in any one encoding, some of its accents would turn into other letters.
        None if bytes
            .utf8_chunks()
            .any(|chunk| chunk.valid().contains(|c| ('À'..='ÿ').contains(&c))) =>
        {
            return None;
        }
        None => {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            // Detection is slow, and the first accents settle it.
            let from = Encoding::ascii_valid_up_to(&bytes).saturating_sub(16);
            let sample = &bytes[from..bytes.len().min(from + (1 << 16))];
            detector.feed(sample, false);
            detector.guess(Some(b"br"), Utf8Detection::Allow)
        }
    };
    // A byte order mark overrides the encoding given here.
    let (text, _, malformed) = encoding.decode(&bytes);
    (!malformed).then(|| text.into_owned())
}
