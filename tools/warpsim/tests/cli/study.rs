//! What `study` writes.

use crate::Sandbox;

#[test]
fn each_figure_of_a_study_is_that_of_the_command_for_its_method() {
    let sandbox = Sandbox::small("mandelbrot");
    let machine = "--set sm.count=1";
    // With no loss allowed, the searches soon give up.
    let summary =
        sandbox.succeeds(&format!("study . --max-loss 0 --budget 12 --out found {machine}"));
    assert!(summary.lines().all(|line| line.chars().count() <= 100), "{summary}");
    assert_eq!(sandbox.list("found"), ["energy.svg", "report.html", "results.csv", "speed.svg"]);

    let table = sandbox.text("found/results.csv");
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|it| it.split(',').collect()).collect();
    let cycles =
        |method: &str| rows.iter().find(|row| row[2] == method).unwrap()[4].parse::<u64>().unwrap();
    for (method, preset) in
        [("PWR", "gtx480-pwr"), ("TBC", "gtx480-tbc"), ("recombination", "gtx480")]
    {
        let run = sandbox.result(&format!(". --config {preset} {machine}"));
        assert_eq!(cycles(method), run["total"]["cycles"], "{method}");
    }
    let fewest = rows.iter().map(|row| cycles(row[2])).min();
    assert_eq!(Some(cycles("the best for each workload")), fewest);
    assert!(rows.iter().all(|row| row[7] == "0.0"), "{table}");

    let cause = |method: &str| rows.iter().find(|row| row[2] == method).unwrap()[9];
    assert_eq!((cause("PWR"), cause("data herding")), ("", "no load scatters"));

    let page = sandbox.text("found/report.html");
    assert!(page.contains(&sandbox.text("found/speed.svg")) && page.contains("Grigorian"));
}

#[test]
fn a_study_needs_the_plain_machine_as_its_baseline() {
    Sandbox::new().fails("study --config gtx480-pwr", 2, &["gtx480-pwr is no baseline"]);
}

#[test]
fn a_folder_stands_for_the_files_in_it() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("mine")).unwrap();
    sandbox.write("mine/app.ron", "Program(command: [])");
    sandbox.fails("study mine", 2, &["mine/app.ron"]);
}
