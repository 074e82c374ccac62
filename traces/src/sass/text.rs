//! A kernel file as text.

use std::io::{BufRead, Read};
use std::path::Path;

use warpsim_isa::bom_len;

use super::header::{Header, key_and_value, number, triple};
use super::kernel::Kernel;
use super::refusal::{Refusal, quoted};
use crate::error::TraceError;

const MAX_LINE_BYTES: u64 = 1 << 20;

/// Reads a text a line at a time.
pub struct Lines<'a> {
    input: &'a mut dyn BufRead,
    buffer: Vec<u8>,
    /// Of the last line, from 1.
    pub number: u64,
}

impl<'a> Lines<'a> {
    pub fn new(input: &'a mut dyn BufRead) -> Self {
        Self { input, buffer: Vec::new(), number: 0 }
    }

    /// Goes to the next line that is not blank, and returns false if there is none.
    pub fn advance(&mut self) -> Result<bool, Refusal> {
        loop {
            self.buffer.clear();
            self.number += 1;
            let read = self.input.take(MAX_LINE_BYTES).read_until(b'\n', &mut self.buffer);
            match read.map_err(|error| format!("the file is cut short or corrupt: {error}"))? as u64
            {
                0 => {
                    self.number = (self.number - 1).max(1);
                    return Ok(false);
                }
                MAX_LINE_BYTES => return Err("a line may have at most 1 MiB".into()),
                _ if self.line().is_empty() => {}
                _ => return Ok(true),
            }
        }
    }

    pub fn line(&self) -> &[u8] {
        self.buffer[bom_len(&self.buffer)..].trim_ascii()
    }

    /// Reads the header, and stops at the first line after it.
    pub fn header(&mut self) -> Result<Header, Refusal> {
        let mut header = Header::default();
        while self.advance()?
            && let [b'-', setting @ ..] = self.line()
        {
            header.set(setting)?;
        }
        Ok(header)
    }
}

/// What the next line may be, unless a warp has lines left.
#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    Block,
    Place,
    WarpOrEnd,
    Count { warp: usize },
}

pub fn read(path: &Path, input: &mut dyn BufRead) -> Result<Kernel, TraceError> {
    let mut lines = Lines::new(input);
    read_lines(&mut lines).map_err(|it| it.at(format_args!("{}:{}", path.display(), lines.number)))
}

fn read_lines(lines: &mut Lines<'_>) -> Result<Kernel, Refusal> {
    let mut kernel = Kernel::new(lines.header()?)?;
    let (mut expecting, mut more) = (Expecting::Block, !lines.line().is_empty());
    while more {
        let line = lines.line();
        if kernel.lines_left == 0 {
            expecting = structure(&mut kernel, expecting, line)?;
        } else if line.starts_with(b"#") || line.starts_with(b"warp") {
            return Err(lacks_lines(&kernel, "a warp ends early"));
        } else {
            kernel.line(line)?;
        }
        more = lines.advance()?;
    }
    if kernel.lines_left > 0 {
        Err(lacks_lines(&kernel, "the file is cut short"))
    } else if expecting != Expecting::Block {
        Err("the file is cut short: its last block has no `#END_TB`".into())
    } else if kernel.blocks == 0 {
        Err("the file is cut short: it has no block".into())
    } else {
        Ok(kernel)
    }
}

fn lacks_lines(kernel: &Kernel, what: &str) -> Refusal {
    format!("{what}: {} of the lines that `insts` promised did not come", kernel.lines_left).into()
}

/// Takes a line that is no instruction.
fn structure(kernel: &mut Kernel, expecting: Expecting, line: &[u8]) -> Result<Expecting, Refusal> {
    use Expecting::{Block, Count, Place, WarpOrEnd};
    let text = String::from_utf8_lossy(line);
    let (key, value) = key_and_value(&text).unwrap_or((&text, ""));
    match (expecting, key) {
        (Block, "#BEGIN_TB") => Ok(Place),
        (Place, "thread block") => kernel.start_block(triple(key, value)?).map(|()| WarpOrEnd),
        (Place | WarpOrEnd, "cluster id" | "cluster cta" | "cluster rank") => Ok(expecting),
        (WarpOrEnd, "warp") => Ok(Count { warp: number(key, value)? }),
        (Count { warp }, "insts") => {
            kernel.start_warp(warp, number(key, value)?).map(|()| WarpOrEnd)
        }
        (WarpOrEnd, "#END_TB") => kernel.end_block().map(|()| Block),
        _ if key.starts_with('#') && !key.ends_with("_TB") => Ok(expecting),
        _ => {
            let expected = match expecting {
                Block if kernel.blocks == 0 => {
                    "`#BEGIN_TB`, as in a trace that has been post-processed"
                }
                Block => "`#BEGIN_TB`",
                Place => "`thread block =`",
                WarpOrEnd => "`warp =` or `#END_TB` after the lines that `insts` promised",
                Count { .. } => "`insts =`",
            };
            Err(format!("expected {expected}, but found {}", quoted(line)).into())
        }
    }
}
