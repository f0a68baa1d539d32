//! `horus-sync completions`.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::exit::Exit;
use super::{Cli, output};

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  horus-sync completions bash > ~/.local/share/bash-completion/completions/horus-sync"
)]
pub struct Args {
    /// The shell to print it for
    shell: Shell,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    // The generator panics if it cannot write, which a buffer rules out.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "horus-sync", &mut script);
    // For Bash it also takes the hyphen in the name for a subcommand, in half of its own labels.
    let script = String::from_utf8_lossy(&script).replace("horus__subcmd__sync", "horus__sync");
    output::print(|out| out.write_all(script.as_bytes()))?;
    Ok(Exit::Done)
}
