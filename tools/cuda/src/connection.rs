//! Our end of the socket to one process.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::net::UnixStream;

use warpsim_sim::Gpu;

use crate::abi::calls::Call;
use crate::abi::wire::{Address, FIRST_SPARE, Order, read_words, write_words};
use crate::api::{Context, Process, Reply};
use crate::arena::Arena;
use crate::driver::Driver;

const MAX_ARGUMENT_WORDS: u64 = 16;
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// So few orders always fit the socket's buffer, so neither side waits for the other to read.
const BATCH: usize = 128;

/// Answers calls until the process ends.
pub(crate) fn serve(
    socket: UnixStream,
    arena: File,
    gpu: Gpu,
    driver: Box<dyn Driver>,
    missing: &[String],
) {
    let talk = || -> io::Result<()> {
        let output = BufWriter::new(socket.try_clone()?);
        let mut connection = Connection { input: BufReader::new(socket), output };
        let [major, base] = read_words(&mut connection.input)?;
        let mut context = Context::new(connection, gpu, driver, Arena::new(arena, base), major);
        loop {
            let input = &mut context.process.input;
            let [number, thread, count] = read_words(input)?;
            let words = (0..count.min(MAX_ARGUMENT_WORDS)).map(|_| Ok(read_words::<1>(input)?[0]));
            let words = words.collect::<io::Result<Vec<_>>>()?;
            let reply = match Call::ALL.get(number as usize) {
                Some(&call) => context.call(call, thread, &words)?,
                None => {
                    let name = missing.get(number.wrapping_sub(FIRST_SPARE) as usize);
                    context.call_missing(name.ok_or(io::ErrorKind::InvalidData)?, thread)?
                }
            };
            let output = &mut context.process.output;
            match reply {
                Reply::None => continue,
                Reply::Status(status) => write_words(output, &[Order::RETURN, 0, status.into()])?,
                Reply::Exit(status) => write_words(output, &[Order::EXIT, 0, status.into()])?,
            }
            output.flush()?;
        }
    };
    // The talk ends only when the process has gone, and how it went is told by its status.
    let _ = talk();
}

struct Connection {
    input: BufReader<UnixStream>,
    output: BufWriter<UnixStream>,
}

impl Process for Connection {
    fn read(&mut self, parts: &mut [(Address, &mut [u8])]) -> io::Result<()> {
        parts.chunks_mut(BATCH).try_for_each(|batch| {
            for (address, bytes) in &*batch {
                write_words(&mut self.output, &[Order::READ, *address, bytes.len() as u64])?;
            }
            self.output.flush()?;
            batch.iter_mut().try_for_each(|(_, bytes)| self.input.read_exact(bytes))
        })
    }

    fn read_text(&mut self, address: Address) -> io::Result<String> {
        write_words(&mut self.output, &[Order::READ_TEXT, address, 0])?;
        self.output.flush()?;
        let [bytes @ ..=MAX_TEXT_BYTES] = read_words(&mut self.input)? else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        io::read_to_string(self.input.by_ref().take(bytes))
    }

    fn write(&mut self, address: Address, bytes: &[u8]) -> io::Result<()> {
        write_words(&mut self.output, &[Order::WRITE, address, bytes.len() as u64])?;
        self.output.write_all(bytes)
    }

    fn print(&mut self, text: &[u8]) -> io::Result<()> {
        write_words(&mut self.output, &[Order::PRINT, 0, text.len() as u64])?;
        self.output.write_all(text)
    }
}
