//! Opens a trace, and goes through its launches.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use std::sync::Arc;
use warpsim_isa::Module;
use warpsim_sim::trace::{Decoded, Feed, Program, Recording};
use warpsim_sim::{Gpu, LoadedModule};

use super::feed::SmFeed;
use super::frame::{Damage, END_BYTES, FrameReader, HEADER_BYTES, Kind, MAGIC, VERSION};
use super::pages::Pages;
use super::site::{Site, sites};
use super::{format_1, launch};
use crate::bytes::{Bytes, lock};
use crate::contents::{Contents, Visit};
use crate::error::TraceError;
use crate::event::MAX_PAGE_BYTES;

const SCAN_BYTES: usize = 1 << 16;
/// A page and its frame.
const FETCH_BYTES: usize = MAX_PAGE_BYTES + 64;

/// Whether a file starts as a trace does, as far as it goes.
pub fn has_magic(path: &Path) -> bool {
    let start = File::open(path).and_then(|mut file| first_bytes(&mut file, MAGIC.len() as u64));
    start.is_ok_and(|start| !start.is_empty() && MAGIC.starts_with(&start))
}

fn first_bytes(file: &mut File, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count as usize);
    file.take(count).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file that starts and ends as a trace does.
#[derive(Debug)]
pub struct TraceFile {
    path: PathBuf,
    file: Mutex<File>,
    length: u64,
    version: u32,
    launches: u64,
    blocks: u64,
}

impl TraceFile {
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let unreadable = |error| TraceError::reading(path, error);
        let refuse =
            |offset, cause: &str| TraceError::at(path.display(), Damage::new(offset, cause));
        let mut file = File::open(path).map_err(unreadable)?;
        let header = first_bytes(&mut file, HEADER_BYTES).map_err(unreadable)?;
        if !MAGIC.starts_with(&header[..header.len().min(MAGIC.len())]) {
            return Err(refuse(0, "this is not a trace that `--record` wrote"));
        }
        let version = match header.get(MAGIC.len()..).and_then(|rest| Bytes(rest).u32()) {
            None => {
                return Err(refuse(header.len() as u64, "the trace is cut short in its header"));
            }
            Some(version @ 1..=VERSION) => version,
            Some(version) => {
                let cause = format!(
                    "the trace has format {version}, and this warpsim reads formats 1 to {VERSION}: it is \
                     corrupt, or needs a newer warpsim"
                );
                return Err(refuse(MAGIC.len() as u64, &cause));
            }
        };
        // Replay goes back and forth, which a pipe cannot.
        if !file.metadata().map_err(unreadable)?.is_file() {
            file = copy_to_disk(&header, file).map_err(TraceError::spooling)?;
        }

        let (length, file) = (file.metadata().map_err(unreadable)?.len(), Mutex::new(file));
        let mut reader = FrameReader::new(&file, length, 0);
        let end = length.checked_sub(END_BYTES).and_then(|offset| reader.frame(offset).ok());
        let totals = end.filter(|(frame, _)| frame.kind == Kind::End).and_then(|(_, key)| {
            let mut key = Bytes(key);
            key.u64().zip(key.u64())
        });
        let cause = "the trace is cut short or corrupt: it lacks its closing frame";
        let (launches, blocks) = totals.ok_or_else(|| refuse(length, cause))?;
        Ok(Self { path: path.to_owned(), file, length, version, launches, blocks })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Of all launches.
    pub fn blocks(&self) -> u64 {
        self.blocks
    }

    pub fn visit(&self, gpu: &mut Gpu, visit: &mut Visit<'_>) -> Result<Contents, TraceError> {
        let reader = |window_bytes| FrameReader::new(&self.file, self.length, window_bytes);
        let pages = Mutex::new(Pages::new(reader(SCAN_BYTES), reader(FETCH_BYTES), HEADER_BYTES));
        let damaged = |damage: Damage| TraceError::at(self.path.display(), damage);
        let (mut contents, mut modules, mut body) = (Contents::default(), Vec::new(), Vec::new());
        loop {
            let frame = {
                let Pages { scanner, offset, .. } = &mut *lock(&pages);
                let (frame, _) = scanner.frame(*offset).map_err(damaged)?;
                scanner.body(&frame, &mut body).map_err(damaged)?;
                *offset = frame.end();
                frame
            };
            let corrupt = |what| damaged(Damage::corrupt(frame.offset, what));
            match frame.kind {
                Kind::Module => {
                    let place = format_args!("{}: at byte {}", self.path.display(), frame.offset);
                    modules.push(load(gpu, &body).map_err(|it| TraceError::at(place, it))?);
                }
                Kind::Launch => {
                    let decoded = launch::decode(&body).filter(|(index, _)| *index < modules.len());
                    let (index, launch) =
                        decoded.ok_or_else(|| corrupt("a launch is malformed"))?;
                    contents.launches += 1;
                    contents.module_of_kernel.entry(launch.kernel.clone()).or_insert(index);
                    let refused = |error| {
                        let place =
                            format_args!("{}, launch {}", self.path.display(), contents.launches);
                        TraceError::of_launch(place, error)
                    };
                    let kernel = gpu.decode_launch(&modules[index], &launch).map_err(refused)?;
                    lock(&pages)
                        .start_launch(launch::blocks(&launch), launch::block_warps(&launch));
                    let (module, program) = (modules[index].module(), kernel.program());
                    let migrated =
                        (self.version == 1).then(|| Arc::new(format_1::program(module, program)));
                    let program = migrated.as_ref().unwrap_or(program);
                    let recorded = Recorded {
                        module,
                        kernel: &kernel,
                        program,
                        sites: sites(program, self.version),
                        block_threads: launch::block_threads(&launch),
                        pages: &pages,
                    };
                    visit(gpu, &recorded, &launch).map_err(refused)?;
                }
                Kind::Page | Kind::Tails => {}
                Kind::End if frame.end() == self.length && contents.launches == self.launches => {
                    contents.modules = modules.iter().map(|it| it.module().clone()).collect();
                    return Ok(contents);
                }
                Kind::End => {
                    return Err(corrupt("the closing frame does not match what precedes it"));
                }
            }
        }
    }
}

fn copy_to_disk(header: &[u8], mut stream: File) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    copy.write_all(header)?;
    io::copy(&mut stream, &mut copy)?;
    Ok(copy)
}

fn load(gpu: &mut Gpu, text: &[u8]) -> Result<LoadedModule, String> {
    let text = str::from_utf8(text).map_err(|_| "the trace is corrupt: its PTX is not text")?;
    let module =
        warpsim_isa::parse_lenient(text).map_err(|error| format!("in its PTX: {error}"))?;
    let mut module = gpu.load(module).map_err(|error| error.to_string())?;
    // The recording may have run a kernel with an unsupported instruction that no thread reached.
    module.defer_refusals();
    Ok(module)
}

/// One launch of the file.
struct Recorded<'a, 'file> {
    module: &'a Module,
    kernel: &'a Decoded,
    program: &'a Arc<Program>,
    sites: Vec<Option<Site>>,
    block_threads: u32,
    pages: &'a Mutex<Pages<'file>>,
}

impl Recording for Recorded<'_, '_> {
    fn module(&self) -> &Module {
        self.module
    }

    fn program(&self) -> &Arc<Program> {
        self.program
    }

    fn decoded(&self) -> Option<&Decoded> {
        Some(self.kernel)
    }

    fn feed(&self, _sm: usize) -> Box<dyn Feed + '_> {
        Box::new(SmFeed::new(self.program, &self.sites, self.pages, self.block_threads))
    }
}
