//! `horus-sync schema`.

use std::io::Write;

use super::exit::Exit;
use super::output;
use crate::manifest;

/// Print the manifests' JSON Schema, for editors
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  horus-sync schema > manifest.schema.json")]
pub struct Args {}

pub fn run() -> anyhow::Result<Exit> {
    output::print(|out| out.write_all(manifest::schema().as_bytes()))?;
    Ok(Exit::Done)
}
