//! A digest of several texts, the same in every release.

use sha2::{Digest, Sha256};

/// Each part counts with its length, so that `ab, c` is not `a, bc`.
pub fn digest<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> [u8; 32] {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.as_ref().len() as u64).to_be_bytes());
        digest.update(part.as_ref());
    }
    digest.finalize().into()
}
