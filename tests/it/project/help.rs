//! `--help`, and the command reference that is made from it.

use clap::CommandFactory;

use super::check_commands;
use crate::support::{World, assert_is_current};

/// The program's help, then each command's.
fn every_help() -> Vec<(String, String)> {
    let (world, cli) = (World::new(), horus_sync::cli::Cli::command());
    let commands = cli
        .get_subcommands()
        .map(|command| vec![command.get_name()]);
    let all = [Vec::new()].into_iter().chain(commands).map(|command| {
        let help = world.run(&[&command[..], &["--help"]].concat()).code(0);
        let title = command.first().unwrap_or(&"horus-sync");
        (title.to_string(), help.stdout)
    });
    all.collect()
}

#[test]
fn every_help_has_an_example_that_parses() {
    for (command, help) in every_help() {
        let examples = help.split_once("\nExample").map_or("", |(_, rest)| rest);
        assert!(check_commands(examples) > 0, "{command} has no example");
    }
}

#[test]
fn the_command_reference_is_current() {
    let mut page = "# Commands\n\nThe output of `--help`, copied here by a test.\n".to_owned();
    for (command, help) in every_help() {
        let lines: Vec<_> = help.lines().map(str::trim_end).collect();
        page += &format!("\n## {command}\n\n```text\n{}\n```\n", lines.join("\n"));
    }
    assert_is_current("docs/commands.md", &page);
}
