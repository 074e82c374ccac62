//! `warpsim completions`, and the help that it draws on.

use crate::Sandbox;

#[test]
fn each_shell_gets_the_options_and_no_hidden_command() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = sandbox.succeeds(&format!("completions {shell}"));
        assert!(script.contains("points-per-task") && !script.contains("sweep-task"), "{shell}");
    }
    sandbox.fails("completions csh", 2, &["possible values: bash"]);
}

#[test]
fn each_command_shows_an_example_of_itself() {
    let sandbox = Sandbox::new();
    let help = sandbox.succeeds("--help");
    let listed = help.lines().skip_while(|it| *it != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| *name != "help").collect();
    assert!(names.contains(&"completions"));
    for name in names {
        let help = sandbox.succeeds(&format!("{name} --help"));
        let example = help.split_once("Example").map_or("", |(_, example)| example);
        assert!(example.contains(&format!("warpsim {name}")), "{help}");
    }
}
