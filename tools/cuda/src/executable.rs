//! Looks at a program before it starts, for what would keep it from running.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, SHT_DYNAMIC};
use elf::endian::LittleEndian;

use crate::fatbin::{self, FatBinary, NO_PTX};
use crate::library::{MAJORS, soname};

/// Libraries that reach a card through NVIDIA's driver, and not through the runtime.
const DRIVER_USERS: [&str; 9] = [
    "libcuda.",
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libnccl",
    "libnpp",
];

/// What a program asks of CUDA. All is empty for a script, which may start anything.
#[derive(Debug, Default)]
pub(crate) struct Executable {
    libraries: Vec<String>,
    /// Its undefined `cuda*` symbols.
    pub imports: Vec<String>,
    /// Whether it has fat binaries, and if so whether any may hold PTX.
    has_ptx: Option<bool>,
}

/// The file that a shell would run.
pub(crate) fn locate(program: &OsStr) -> Result<PathBuf, String> {
    let path = Path::new(program);
    if program.as_encoded_bytes().contains(&b'/') {
        return Ok(path.to_owned());
    }
    let runs = |it: &PathBuf| {
        it.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
    };
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|it| it.join(path)).find(runs).ok_or_else(|| {
        let hint = if path.is_file() { "; for the file here, put `./` before it" } else { "" };
        format!("it is not on the PATH{hint}")
    })
}

impl Executable {
    pub fn read(path: &Path) -> Self {
        path.is_file().then(|| Self::read_elf(path)).flatten().unwrap_or_default()
    }

    fn read_elf(path: &Path) -> Option<Self> {
        let mut file = ElfStream::<LittleEndian, _>::open_stream(File::open(path).ok()?).ok()?;
        let mut found = Self::default();
        // With -rdc=true the PTX is in the second.
        for name in [".nv_fatbin", "__nv_relfatbin"] {
            if let Some(&section) = file.section_header_by_name(name).ok()? {
                let has_ptx = may_hold_ptx(file.section_data(&section).ok()?.0);
                found.has_ptx = found.has_ptx.max(Some(has_ptx));
            }
        }
        if file.section_headers().iter().all(|section| section.sh_type != SHT_DYNAMIC) {
            return Some(found);
        }
        let needed = file.dynamic().ok()??.iter().filter(|entry| entry.d_tag == DT_NEEDED);
        let needed: Vec<_> = needed.map(|entry| entry.d_val() as usize).collect();
        let (symbols, strings) = file.dynamic_symbol_table().ok()??;
        let text = |offset| strings.get(offset).ok().map(str::to_owned);
        found.libraries = needed.into_iter().filter_map(text).collect();
        let undefined = symbols.iter().filter(|symbol| symbol.is_undefined());
        let names = undefined.filter_map(|symbol| text(symbol.st_name as usize));
        found.imports = names.filter(|it| it.trim_start_matches('_').starts_with("cuda")).collect();
        Some(found)
    }

    /// Says why it cannot run, if it cannot.
    pub fn check(&self) -> Result<(), String> {
        let imports = |name| self.imports.iter().any(|import| import == name);
        let runtime = self.libraries.iter().find(|name| name.starts_with("libcudart.so"));
        match runtime {
            Some(name) if MAJORS.iter().all(|&major| *name != soname(major)) => {
                Err(format!("it needs {name}, and only CUDA 12 and 13 are supported"))
            }
            None if self.has_ptx.is_some() && !imports("__cudaRegisterFatBinary") => {
                Err("it has the CUDA runtime linked in statically, which is nvcc's default; add \
                     `-cudart shared` to the nvcc command that links it (in CMake, set \
                     CMAKE_CUDA_RUNTIME_LIBRARY to Shared)"
                    .to_owned())
            }
            _ if self.has_ptx == Some(false) && imports("__cudaRegisterFunction") => {
                Err(NO_PTX.to_owned())
            }
            _ => Ok(()),
        }
    }

    /// The libraries that it links whose calls will not reach the simulator.
    pub fn driver_users(&self) -> impl Iterator<Item = &String> {
        self.libraries.iter().filter(|name| DRIVER_USERS.iter().any(|it| name.starts_with(it)))
    }
}

/// A section is a run of fat binaries, with zeros between. What cannot be read here is reported
/// when the program first needs it.
fn may_hold_ptx(mut section: &[u8]) -> bool {
    while let Some(start) = section.iter().position(|&byte| byte != 0) {
        section = &section[start..];
        match (fatbin::size(section), FatBinary::parse(section)) {
            (Ok(size), Ok(binary)) if binary.ptx().is_none() => section = &section[size..],
            _ => return true,
        }
    }
    false
}
