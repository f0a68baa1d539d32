//! The arguments that several commands share.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use jiff::Timestamp;
use jiff::civil::Date;

use super::output::Stopped;
use crate::manifest;
use crate::model::{
    Commit, Consent, DeclaredTenant, Desired, Diagnostic, Pattern, TenantKey, day_of,
};
use crate::survey::{Selection, TenantPatterns};

/// Dates in manifests are UTC.
pub fn today() -> Date {
    day_of(Timestamp::now())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

/// For commands whose result is not a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum PlainFormat {
    Text,
    Json,
}

impl From<PlainFormat> for Format {
    fn from(format: PlainFormat) -> Self {
        match format {
            PlainFormat::Text => Self::Text,
            PlainFormat::Json => Self::Json,
        }
    }
}

#[derive(Debug, clap::Args)]
pub struct Manifests {
    /// A folder of manifests, or one file
    #[arg(default_value = ".")]
    pub path: PathBuf,
    #[command(flatten)]
    pub tenants: TenantFlag,
}

impl Manifests {
    pub fn load(&self) -> Desired {
        manifest::load(&self.path, today())
    }

    pub fn load_base(&self, revision: &str) -> anyhow::Result<Desired> {
        Ok(manifest::load_base(&self.path, revision, today())?)
    }

    /// Only a comment names its commit, so Git is not asked for other formats.
    pub fn commit(&self, format: Format) -> Option<Commit> {
        (format == Format::Markdown).then(|| manifest::commit_of(&self.path))?
    }

    /// The folder that holds the manifests, beside which the tool keeps its own files.
    pub fn folder(&self) -> &Path {
        let parent = self.path.parent().filter(|_| self.path.is_file());
        parent.unwrap_or(&self.path)
    }

    /// The same, for a command that needs no manifests, and so would not notice a wrong path.
    pub fn existing_folder(&self) -> Result<&Path, Diagnostic> {
        let problem = |error| {
            let message = format!("cannot read {}: {error}", self.path.display());
            Diagnostic::new("usage", message)
        };
        self.path.metadata().map(|_| self.folder()).map_err(problem)
    }

    /// The selected tenants. A mistake in the root file, which stops them all, is an error.
    pub fn select<'a>(&self, desired: &'a Desired) -> Result<Vec<&'a DeclaredTenant>, Stopped> {
        let keys = self.select_keys(desired, desired.tenants.keys())?;
        let declared = keys.into_iter().filter_map(|key| desired.tenants.get(key));
        Ok(declared.collect())
    }

    pub fn selection(&self, desired: &Desired) -> Result<Selection, Stopped> {
        let keys = self.select_keys(desired, desired.tenants.keys())?;
        Ok(match self.tenants.patterns().is_explicit() {
            true => Selection::Only(keys.into_iter().cloned().collect()),
            false => Selection::All,
        })
    }

    pub fn select_keys<'a>(
        &self,
        desired: &Desired,
        keys: impl Iterator<Item = &'a TenantKey> + Clone,
    ) -> Result<Vec<&'a TenantKey>, Stopped> {
        let patterns = self.tenants.patterns();
        let unmatched = patterns.unmatched(keys.clone());
        let selected = keys.filter(|key| patterns.takes(key));
        if desired.fatal.is_empty() && unmatched.is_empty() {
            return Ok(selected.collect());
        }
        let selected = selected.filter_map(|key| desired.tenants.get(key));
        Err(Stopped::new(desired, selected, unmatched))
    }
}

#[derive(Debug, Default, clap::Args)]
pub struct TenantFlag {
    /// Only this tenant. Can be repeated, and can be a pattern such as '12*'
    #[arg(long = "tenant", value_name = "KEY")]
    patterns: Vec<Pattern>,
}

impl TenantFlag {
    pub fn patterns(&self) -> TenantPatterns {
        TenantPatterns(self.patterns.clone())
    }
}

#[derive(Debug, clap::Args)]
pub struct Consents {
    /// Accept a risk for this run, such as 'unfilter:1234:*'; repeatable
    #[arg(long = "allow", value_name = "TOKEN")]
    given: Vec<Consent>,
}

impl Consents {
    /// These, and those under `allow:`.
    pub fn with(&self, desired: &Desired) -> Vec<Consent> {
        let written = desired.allow.iter().map(|consent| &consent.value);
        written.chain(&self.given).cloned().collect()
    }
}
