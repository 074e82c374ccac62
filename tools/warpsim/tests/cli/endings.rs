//! Whatever stops a command that writes, it ends clearly and leaves each file whole or as it was.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::Sandbox;

/// Each writes under `out/`.
const WRITERS: [&str; 14] = [
    "run . --functional --json out/old",
    "run . --functional --dump out",
    "run . --functional --record out/old",
    "run . --timeline out/old",
    "replay trace --json out/old",
    "compare . --configs gtx480,gtx480-pwr --json out/old",
    "report result.json --out out/old",
    "tune . --config gtx480-branch-herding --budget 12 --max-loss 0 --out out/new",
    "herd . --max-loss 0.1 --out out/new",
    "neuralize . --max-loss 0.1 --topology 2 --out out/new",
    "study . --out out/study",
    "recombine . --out out/new",
    "recombine . --out out",
    "sweep sweep.ron --out out/sweep",
];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::small("mandelbrot");
    sandbox.edit("workload.ron", "grid: (6, 8, 1)", "grid: (1, 1, 1)");
    sandbox.edit("workload.ron", "I32(96)]", "I32(4)]");
    sandbox.write("sweep.ron", r#"Sweep(workloads: ["."], axes: {"sm.count": [1, 2]})"#);
    sandbox.succeeds("run . --record trace --json result.json");
    std::fs::create_dir(sandbox.path("out")).unwrap();
    sandbox.write("out/old", "old");
    sandbox
}

/// The temporary files and folders at any depth.
fn drafts(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let is_draft = |path: &Path| {
        let name = path.file_name().unwrap();
        name.as_encoded_bytes().starts_with(b".") && name != ".warpsim.json"
    };
    paths.flat_map(|path| if is_draft(&path) { vec![path] } else { drafts(&path) }).collect()
}

#[test]
fn a_full_disk_is_status_1_and_changes_nothing() {
    let sandbox = sandbox();
    for arguments in WRITERS {
        // No file may pass 512 bytes.
        let done = sandbox.process_after("ulimit -f 1", arguments).output().unwrap();
        let message = String::from_utf8_lossy(&done.stderr);
        assert_eq!(done.status.code(), Some(1), "{arguments}: {message}");
        assert!(message.contains("cannot write") && message.contains("out"), "{message}");
        assert_eq!(drafts(&sandbox.path("")), [] as [PathBuf; 0], "{arguments}");
        assert_eq!(sandbox.text("out/old"), "old");
        let names = sandbox.list("out");
        assert!(names.iter().all(|it| ["old", "study", "sweep"].contains(&&**it)), "{arguments}");
    }
    // With room again, the sweep goes on.
    sandbox.succeeds(WRITERS[WRITERS.len() - 1]);
}

#[cfg(target_os = "linux")]
#[test]
fn standard_output_may_be_closed_or_full() {
    let sandbox = sandbox();
    let printers = WRITERS.into_iter().filter(|it| !it.starts_with("report"));
    for arguments in printers.chain(["list", "config", "check .", "report result.json --out -"]) {
        let (_, closed) = std::io::pipe().unwrap();
        let done = sandbox.process(arguments).stdout(closed).output().unwrap();
        assert_eq!((done.status.code(), &done.stderr[..]), (Some(0), &[][..]), "{arguments}");

        let full = std::fs::File::create("/dev/full").unwrap();
        let done = sandbox.process(arguments).stdout(full).output().unwrap();
        let message = String::from_utf8_lossy(&done.stderr);
        assert_eq!(done.status.code(), Some(1), "{arguments}: {message}");
        assert!(message.contains("cannot write standard output"), "{arguments}: {message}");
    }
    assert_eq!(drafts(&sandbox.path("")), [] as [PathBuf; 0]);
}

#[test]
fn a_reader_of_messages_who_has_left_does_not_cost_the_results() {
    let sandbox = sandbox();
    let ptx = ".version 7.8\n.target sm_70\n.address_size 64\n.global .b8 text[3] = {104, 10, 0};
        .extern .func (.reg .b32 count) vprintf(.reg .b64 format, .reg .b64 values);
        .entry talk() { .reg .b64 a; .reg .b32 n; cvta.global.u64 a, text;
        call (n), vprintf, (a, a); ret; }";
    sandbox.write("talk.ptx", ptx);
    let launch = r#"Launch(kernel: "talk", grid: (1, 1, 1), block: (1, 1, 1), args: [])"#;
    sandbox
        .write("talk.ron", format!(r#"Workload(ptx: "talk.ptx", buffers: [], steps: [{launch}])"#));
    let (_, closed) = std::io::pipe().unwrap();
    let status = sandbox.process("run talk.ron --json out/old").stdout(closed).status().unwrap();
    assert!(status.success() && sandbox.text("out/old").contains("talk"));
}

#[allow(unsafe_code, reason = "a system call")]
pub fn send(child: &Child, signal: i32) {
    // SAFETY: it takes no pointer, and the child has not been waited for.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

/// Starts `command`, and returns once it has a temporary file with more than `bytes`, or has ended.
fn start_writing(sandbox: &Sandbox, mut command: Command, bytes: u64) -> Option<Child> {
    let mut child = command.stdout(Stdio::null()).spawn().unwrap();
    let is_begun = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() >= bytes);
    while !drafts(&sandbox.path("out")).iter().any(is_begun) {
        if child.try_wait().unwrap().is_some() {
            return None;
        }
        std::thread::sleep(std::time::Duration::from_micros(50));
    }
    Some(child)
}

/// A shell without a terminal starts its background jobs with Ctrl-C ignored.
#[allow(unsafe_code, reason = "a system call")]
pub fn interruptible(mut command: Command, signal: i32) -> Command {
    let reset = move || {
        // SAFETY: it takes no pointer.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: between fork and exec it makes one system call.
    unsafe { std::os::unix::process::CommandExt::pre_exec(&mut command, reset) };
    command
}

const SIGNALS: [i32; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

#[test]
fn a_signal_ends_a_recording_and_removes_it() {
    let sandbox = sandbox();
    sandbox.edit("workload.ron", "grid: (1, 1, 1)", "grid: (60000, 60000, 1)");
    let record = "run . --functional --record out/old";
    for signal in SIGNALS {
        let mut command = interruptible(sandbox.process(record), signal);
        command.stderr(Stdio::null());
        let mut child = start_writing(&sandbox, command, 1).unwrap();
        send(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(
            (sandbox.list("out"), sandbox.text("out/old")),
            (vec!["old".into()], "old".into())
        );
    }
    // As under `nohup`, an ignored signal stays ignored.
    let mut child =
        start_writing(&sandbox, sandbox.process_after("trap '' HUP; exec 2>/dev/null", record), 1)
            .unwrap();
    [libc::SIGHUP, libc::SIGTERM].into_iter().for_each(|signal| send(&child, signal));
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}

#[test]
fn a_signal_leaves_the_result_so_far() {
    let sandbox = sandbox();
    sandbox.edit("workload.ron", "grid: (1, 1, 1)", "grid: (60000, 60000, 1)");
    for (options, signal) in ["", "--functional", "--threads 2"].into_iter().zip(SIGNALS) {
        let arguments = format!("run . {options} --record out/trace --json out/old");
        let mut command = interruptible(sandbox.process(&arguments), signal);
        command.stderr(Stdio::piped());
        // The trace grows once the kernel runs.
        let child = start_writing(&sandbox, command, 20_000).unwrap();
        send(&child, signal);
        let done = child.wait_with_output().unwrap();
        let result: serde_json::Value = serde_json::from_slice(&sandbox.read("out/old")).unwrap();
        let stopped = result["stopped"].as_str().unwrap();
        assert!(stopped.contains("interrupted") && stopped.contains("mandelbrot"), "{stopped}");
        assert!(String::from_utf8_lossy(&done.stderr).contains(stopped));
        assert!(result["total"]["warp_instructions"].as_u64() > Some(0));
        assert_eq!(done.status.signal(), Some(signal));
    }
}

#[test]
fn a_signal_leaves_no_temporary_file_of_any_command() {
    let sandbox = sandbox();
    for (arguments, signal) in WRITERS.into_iter().zip(SIGNALS.into_iter().cycle()) {
        let command = interruptible(sandbox.process(arguments), signal);
        let Some(mut child) = start_writing(&sandbox, command, 1) else { continue };
        send(&child, signal);
        let status = child.wait().unwrap();
        assert!(status.success() || status.signal() == Some(signal), "{arguments}: {status}");
        assert_eq!(drafts(&sandbox.path("")), [] as [PathBuf; 0], "{arguments}");
    }
}
