//! The tools whose command lines are adapted. The interposer compiles this file too.

use std::path::Path;

/// The variable that holds the path of warpsim.
pub const WARPSIM: &str = "WARPSIM_BUILD";
/// The variable that holds the number of the process whose command line has been adapted.
pub const ADAPTED: &str = "WARPSIM_BUILD_ADAPTED";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Nvcc,
    /// The two programs that compile what nvcc has preprocessed, for the device and for the host.
    FrontEnd,
    Linker,
}

impl Tool {
    /// A linker may have its target before its name and its kind after, as in `x86_64-linux-gnu-ld.bfd`.
    pub fn at(path: &Path) -> Option<Self> {
        match path.file_stem()?.to_str()?.rsplit('-').next()? {
            "nvcc" => Some(Self::Nvcc),
            "cicc" | "cudafe++" => Some(Self::FrontEnd),
            "ld" | "lld" | "mold" => Some(Self::Linker),
            _ => None,
        }
    }
}
