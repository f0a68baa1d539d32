//! `completions`.

use super::*;

#[test]
fn every_shell_gets_the_commands_and_their_flags() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        world
            .run(&["completions", shell])
            .code(0)
            .says("diff")
            .says("detailed-exitcode");
    }
    world.run(&["completions", "csh"]).code(1).says("bash");
}

#[test]
#[ignore = "needs bash and sed; .ci/run runs it"]
fn bash_completes_with_it() {
    let world = World::new();
    world.write("script", world.run(&["completions", "bash"]).stdout);
    let press_tab = r#". ./script; COMP_WORDS=(horus-sync init --ci gith); COMP_CWORD=3
        function=$(complete -p horus-sync | sed 's/.*-F \([^ ]*\).*/\1/')
        "$function" horus-sync gith --ci; echo "${COMPREPLY[@]}""#;
    let output = world.program("bash").args(["-c", press_tab]).output();
    assert_eq!(Run::from(output.unwrap()).code(0).stdout, "github\n");
}
