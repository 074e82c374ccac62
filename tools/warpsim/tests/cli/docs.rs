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
    for example in blocks(&page("reference/workloads.md"), "ron") {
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
    let pages = page("reference/configuration.md") + &page("reference/commands.md");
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

#[test]
fn all_that_the_page_for_users_of_gpgpu_sim_calls_ours_exists() {
    let sandbox = Sandbox::small("mandelbrot");
    let result = sandbox.result("workload.ron");
    let help = ["", "run", "exec"].map(|command| sandbox.succeeds(&format!("{command} --help")));
    let is_in_help = |name: &str| {
        let entry = format!("  {} ", name.trim_start_matches("warpsim "));
        help.iter().any(|text| text.replace('\n', " ").contains(&entry))
    };
    let is_under = |key: &str, path: &str| {
        result[key].pointer(&format!("/{}", path.replace('.', "/"))).is_some()
    };
    let page = page("guide/from-gpgpu-sim.md");
    let check = |title: &str, exists: &dyn Fn(&str) -> bool| {
        let section = page.split("\n## ").find(|section| section.starts_with(title)).unwrap();
        let cells = section.lines().filter_map(|row| row.split('|').nth(2));
        let names: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
        assert!(names.len() > 10 && !exists("absent"), "{title}");
        for name in names {
            assert!(exists(name), "{title}: there is no `{name}`");
        }
    };
    check("The workflow", &|name| name == "cargo install" || is_in_help(name));
    check("Options", &|name| is_under("config", name));
    check("Statistics", &|name| is_under("total", name));
}
