//! The examples in the manual work.

use crate::Sandbox;

pub fn page(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../docs/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let blocks: Vec<_> =
        page.split("```").filter_map(|it| it.strip_prefix(language)).map(str::trim).collect();
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn each_example_workload_gives_the_outputs_of_the_built_in_one_that_it_names() {
    for example in blocks(&page("workloads.md"), "ron") {
        let (_, builtin) = example.lines().next().unwrap().rsplit_once('/').unwrap();
        let sandbox = Sandbox::with(builtin);
        sandbox.write("example.ron", example);
        sandbox.succeeds("run example.ron --functional --dump got");
        sandbox.succeeds(&format!("run {builtin} --functional --dump expected"));
        assert_eq!(sandbox.list("got"), sandbox.list("expected"));
        for file in sandbox.list("got") {
            assert!(
                sandbox.read(&format!("got/{file}")) == sandbox.read(&format!("expected/{file}"))
            );
        }
    }
}

#[test]
fn the_example_configs_and_commands_succeed() {
    let sandbox = Sandbox::with("saxpy");
    let pages = page("configuration.md") + &page("commands.md");
    for example in blocks(&pages, "ron") {
        let name = example.lines().next().unwrap().strip_prefix("// ").unwrap();
        sandbox.write(name, example);
        sandbox.succeeds(&format!("check {name}"));
    }
    for line in blocks(&pages, "sh").into_iter().flat_map(str::lines) {
        let arguments = line.split(['#', '>']).next().unwrap().strip_prefix("warpsim ").unwrap();
        sandbox.command(&arguments.replace('\'', "")).assert().success();
    }
}
