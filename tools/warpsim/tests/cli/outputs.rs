//! Files and streams that `run` writes.

use crate::Sandbox;

#[test]
fn a_dump_holds_the_outputs_and_can_be_an_input() {
    let sandbox = Sandbox::with("sobel");
    sandbox.succeeds("run . --functional --dump a/b --json a/b/result.json");
    let files = ["direction.npy", "direction.png", "result.json", "strength.npy", "strength.png"];
    assert_eq!(sandbox.list("a/b"), files);
    for extension in ["npy", "png"] {
        let buffer = format!(
            r#"name: "copy", dtype: U8, len: 393216, init: File("a/b/strength.{extension}")"#
        );
        let text = format!(
            r#"Workload(ptx: "kernel.ptx", buffers: [({buffer}, output: true)], steps: [])"#
        );
        sandbox.write("copy.ron", text);
        sandbox.succeeds("run copy.ron --dump .");
        assert_eq!(sandbox.read("copy.npy"), sandbox.read("a/b/strength.npy"));
    }
}

#[test]
fn an_unwritable_destination_is_found_before_the_run() {
    let sandbox = Sandbox::new();
    sandbox.write("file", "");
    std::fs::create_dir_all(sandbox.path("taken/escape.png")).unwrap();
    // A run that began would end with status 3.
    for option in
        ["--json none/out.json", "--json taken", "--json new/", "--dump file/sub", "--dump taken"]
    {
        sandbox.fails(&format!("run mandelbrot --max-cycles 1 {option}"), 1, &["cannot"]);
    }
    assert_eq!(sandbox.list("taken"), ["escape.png"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::small("mandelbrot");
    for arguments in ["list", "config", "run . --functional", "run . --functional --json -"] {
        let (_, writer) = std::io::pipe().unwrap();
        let done = sandbox.process(arguments).stdout(writer).output().unwrap();
        assert_eq!((done.status.code(), &done.stderr[..]), (Some(0), &[][..]), "{arguments}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn json_goes_to_devices_and_through_links() {
    let sandbox = Sandbox::small("mandelbrot");
    let run = |destination| format!("run . --functional --json {destination}");
    let is_json = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).is_ok();
    assert!(is_json(sandbox.succeeds(&run("/dev/stdout")).as_bytes()));
    assert!(is_json(&sandbox.command(&run("/dev/stderr")).assert().success().get_output().stderr));
    sandbox.fails(&run("/dev/full"), 1, &["cannot write /dev/full"]);

    sandbox.write("real.json", "old");
    std::os::unix::fs::symlink("real.json", sandbox.path("link.json")).unwrap();
    sandbox.succeeds(&run("link.json"));
    assert!(sandbox.path("link.json").is_symlink() && is_json(&sandbox.read("real.json")));
}
