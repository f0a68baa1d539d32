//! Hands over a dedicated agent's token, which the API gives only once.

use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::model::{Secret, TenantKey};

/// A file that is open, with mode 0600, before its tenant is created, and named only once filled.
pub(super) struct TokenFile {
    file: NamedTempFile,
    path: PathBuf,
}

impl TokenFile {
    pub fn prepare(folder: &Path, key: &TenantKey) -> io::Result<Self> {
        std::fs::create_dir_all(folder)?;
        Ok(Self {
            file: NamedTempFile::new_in(folder)?,
            path: folder.join(file_name(key)),
        })
    }

    pub fn fill(mut self, token: &Secret) -> io::Result<PathBuf> {
        writeln!(self.file, "{}", token.expose())?;
        self.file.as_file().sync_data()?;
        self.file.persist(&self.path)?;
        Ok(self.path)
    }
}

/// The key if it is plain. Otherwise its plain part and a digest, so that no two keys share a file.
fn file_name(key: &TenantKey) -> String {
    let is_plain = |c: &char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
    let lower = key.as_str().to_lowercase();
    let plain: String = lower.chars().filter(is_plain).take(100).collect();
    if plain == key.as_str() {
        return format!("{plain}.token");
    }
    let digest = hex::encode(Sha256::digest(key.as_str()));
    format!("{plain}_{digest:.12}.token")
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn each_key_gets_its_own_name_inside_the_folder() {
        let names = ["ab", "../ab", "a/b", "AB", "a.b"].map(|key| file_name(&key.into()));
        assert_eq!(names[0], "ab.token");
        assert!(names.iter().all_unique());
        assert!(
            names
                .iter()
                .all(|name| name.starts_with("ab") && !name.contains('/'))
        );
    }
}
