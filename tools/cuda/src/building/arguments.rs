//! What is changed in the command lines of nvcc and the linker.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

const TARGETS: [&str; 6] =
    ["-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"];
const RUNTIME: [&str; 2] = ["-cudart", "--cudart"];
/// The next argument is for another tool, even if it looks like one of those above.
const PASSED_ON: [&str; 6] = [
    "-Xptxas",
    "--ptxas-options",
    "-Xcompiler",
    "--compiler-options",
    "-Xnvlink",
    "--nvlink-options",
];

/// The number and suffix of each architecture in `text`, such as `compute_90a`.
pub fn architectures(text: &str) -> impl Iterator<Item = (u32, &str)> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').filter_map(|word| {
        let version = word.strip_prefix("compute_").or_else(|| word.strip_prefix("sm_"))?;
        let (number, suffix) =
            version.split_at(version.trim_end_matches(char::is_alphabetic).len());
        Some((number.parse().ok()?, suffix))
    })
}

/// Asks for the shared runtime, line information, and PTX for each target. A target that is older than the
/// `oldest` which nvcc knows becomes that.
pub fn for_nvcc(given: &[OsString], oldest: u32) -> Vec<OsString> {
    let (mut kept, mut target_options, mut targets) = (Vec::new(), Vec::new(), BTreeSet::new());
    // `all`, `native` and link-time optimisation name no architecture that could be replaced.
    let mut keeps_targets = false;
    let mut rest = given.iter().cloned();
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy().into_owned();
        let (name, joined) =
            text.split_once('=').map_or((&*text, None), |(name, it)| (name, Some(it)));
        let takes_next =
            joined.is_none() && [&TARGETS[..], &RUNTIME, &PASSED_ON].concat().contains(&name);
        let next = if takes_next { rest.next() } else { None };
        let value =
            next.as_deref().and_then(OsStr::to_str).or(joined).unwrap_or_default().to_owned();
        let option = [Some(argument), next].into_iter().flatten();
        if TARGETS.contains(&name) {
            // The first is the virtual architecture, which decides the PTX.
            let first = architectures(&value).next().filter(|_| !value.contains("lto_"));
            keeps_targets |= first.is_none();
            targets.extend(first.map(|(number, suffix)| format!("{}{suffix}", number.max(oldest))));
            target_options.extend(option);
        } else if !RUNTIME.contains(&name) {
            kept.extend(option);
        }
    }
    if keeps_targets {
        kept.extend(target_options);
    } else if let [only] = Vec::from_iter(&targets)[..] {
        // Unlike `-gencode` with two codes, this suits `-ptx` and `-cubin` too.
        kept.push(format!("-arch=sm_{only}").into());
    } else {
        let option = |it| format!("-gencode=arch=compute_{it},code=[sm_{it},compute_{it}]").into();
        kept.extend(targets.iter().map(option));
    }
    let has_lines = ["-G", "--device-debug", "-lineinfo", "--generate-line-info"];
    if !given.iter().any(|it| has_lines.iter().any(|option| it == option)) {
        kept.push("-lineinfo".into());
    }
    kept.push("-cudart=shared".into());
    kept
}

/// Puts the shared runtime in the place of the static one.
pub fn for_linker(argument: &OsStr) -> OsString {
    let path = Path::new(argument);
    if argument == "-lcudart_static" {
        "-lcudart".into()
    } else if path.ends_with("libcudart_static.a") {
        path.with_file_name("libcudart.so").into()
    } else {
        argument.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adapted(given: &str) -> String {
        let adapted = for_nvcc(&Vec::from_iter(given.split(' ').map(OsString::from)), 50);
        adapted.join(" ".as_ref()).into_string().unwrap().replace(" -lineinfo -cudart=shared", " +")
    }

    #[test]
    fn every_target_gets_ptx_and_a_dropped_one_becomes_the_oldest() {
        for (given, expected) in [
            ("a.cu", "a.cu +"),
            ("-arch sm_13 a.cu --cudart static", "a.cu -arch=sm_50 +"),
            (
                "a.cu -gencode=arch=compute_10,code=\"sm_10,compute_10\" -gencode arch=compute_20,code=sm_21",
                "a.cu -arch=sm_50 +",
            ),
            ("a.cu --generate-code=arch=compute_90a,code=sm_90a", "a.cu -arch=sm_90a +"),
            (
                "a.cu -gencode arch=compute_30,code=sm_30 -gencode arch=compute_70,code=sm_75",
                "a.cu -gencode=arch=compute_50,code=[sm_50,compute_50] -gencode=arch=compute_70,code=[sm_70,compute_70] +",
            ),
            ("-arch=all-major a.cu", "a.cu -arch=all-major +"),
            (
                "a.cu -gencode arch=compute_70,code=lto_70",
                "a.cu -gencode arch=compute_70,code=lto_70 +",
            ),
            ("-Xptxas -arch=sm_20 -G a.cu", "-Xptxas -arch=sm_20 -G a.cu -cudart=shared"),
        ] {
            assert_eq!(adapted(given), expected);
        }
    }

    #[test]
    fn the_linker_takes_the_shared_runtime() {
        let given = ["-lcudart_static", "/a b/libcudart_static.a", "my_libcudart_static.a"];
        let expected = ["-lcudart", "/a b/libcudart.so", "my_libcudart_static.a"];
        assert_eq!(given.map(|it| for_linker(it.as_ref())), expected);
    }
}
