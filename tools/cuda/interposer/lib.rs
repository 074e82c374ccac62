//! The library that `warpsim build` preloads into every process of a build. In nvcc and the linker it
//! hands the command line to warpsim, however the build has named them.

#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "it runs before the `main` of another program")]

#[path = "../src/building/tool.rs"]
mod tool;

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::{env, process, slice};

#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(i32, *const *const c_char) = hand_over;

unsafe extern "C" fn hand_over(count: i32, arguments: *const *const c_char) {
    let (Ok(program), Some(warpsim)) = (env::current_exe(), env::var_os(tool::WARPSIM)) else {
        return;
    };
    let is_adapted = env::var(tool::ADAPTED).is_ok_and(|it| it == process::id().to_string());
    if is_adapted || tool::Tool::at(&program).is_none() {
        return;
    }
    // SAFETY: glibc calls each function of `.init_array` with the arguments of `main`.
    let arguments = unsafe { slice::from_raw_parts(arguments, count as usize) }
        .iter()
        .map(|&it| OsStr::from_bytes(unsafe { CStr::from_ptr(it) }.to_bytes()));
    let mut command = process::Command::new(warpsim);
    let error = command.args(["build-tool", "--"]).arg(&program).args(arguments).exec();
    eprintln!("error: cannot start warpsim for {}: {error}", program.display());
    process::exit(1);
}
