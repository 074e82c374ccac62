//! A kernel file in the container of version 6: the lines of each warp in chunks of zstd, and an index.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use ruzstd::decoding::{Dictionary, FrameDecoder, StreamingDecoder};

use super::kernel::Kernel;
use super::refusal::Refusal;
use super::text::Lines;
use crate::error::TraceError;

const MAX_HEADER_BYTES: u64 = 4 << 20;
const MAX_DICTIONARY_BYTES: u32 = 64 << 20;
const DICTIONARY_MAGIC: [u8; 4] = 0xEC30_A437_u32.to_le_bytes();

/// A file, and the place in it.
struct Input {
    file: BufReader<File>,
    offset: u64,
}

fn cut(error: io::Error) -> Refusal {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => "the file is cut short or corrupt: it ends here".into(),
        _ => corrupt(error),
    }
}

fn corrupt(what: impl std::fmt::Display) -> Refusal {
    format!("the file is cut short or corrupt: {what}").into()
}

impl Input {
    fn go_to(&mut self, offset: u64) -> Result<(), Refusal> {
        let distance = offset.wrapping_sub(std::mem::replace(&mut self.offset, offset));
        self.file.seek_relative(distance as i64).map_err(cut)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), Refusal> {
        self.file.read_exact(bytes).map_err(cut)?;
        self.offset += bytes.len() as u64;
        Ok(())
    }

    fn u32s<const N: usize>(&mut self) -> Result<[u32; N], Refusal> {
        let mut words = [[0; 4]; N];
        self.fill(words.as_flattened_mut())?;
        Ok(words.map(u32::from_le_bytes))
    }

    fn u64(&mut self) -> Result<u64, Refusal> {
        self.u32s().map(|[low, high]| u64::from(high) << 32 | u64::from(low))
    }
}

struct Reader {
    warps: Input,
    index: Input,
    decoder: FrameDecoder,
    dictionary: Option<u32>,
    /// For a message: the byte at which the present part starts, and the line within a chunk.
    place: (u64, u64),
}

/// `file` and `again` are the same file, from its start.
pub fn read(
    path: &Path,
    file: BufReader<File>,
    again: BufReader<File>,
) -> Result<Kernel, TraceError> {
    let [warps, index] = [file, again].map(|file| Input { file, offset: 0 });
    let mut reader =
        Reader { warps, index, decoder: FrameDecoder::new(), dictionary: None, place: (0, 0) };
    reader.kernel().map_err(|refusal| {
        let (path, (offset, line)) = (path.display(), reader.place);
        match line {
            0 => refusal.at(format_args!("{path}: at byte {offset}")),
            _ => refusal.at(format_args!("{path}: in line {line} of the text at byte {offset}")),
        }
    })
}

impl Reader {
    fn kernel(&mut self) -> Result<Kernel, Refusal> {
        let mut kernel = self.preamble()?;
        let (warps_from, index_end) = (self.warps.offset, self.find_index()?);
        let index_start = self.index.offset;
        let [blocks] = self.index.u32s()?;
        for _ in 0..blocks {
            self.place = (self.index.offset, 0);
            let [x, y, z, .., warps] = self.index.u32s::<11>()?;
            kernel.start_block([x, y, z])?;
            for warp in 0..warps {
                self.place = (self.index.offset, 0);
                let ([lines, chunks], offset) = (self.index.u32s()?, self.index.u64()?);
                kernel.start_warp(warp as usize, lines.into())?;
                if lines == 0 && chunks == 0 {
                    continue;
                }
                if !(warps_from..index_start).contains(&offset) {
                    return Err(corrupt("the index puts a warp outside the warps"));
                }
                self.warps.go_to(offset)?;
                if self.warps.u32s()? != [lines, chunks] {
                    return Err(corrupt("the index and a warp differ in its size"));
                }
                (0..chunks).try_for_each(|_| self.chunk(&mut kernel))?;
                if kernel.lines_left > 0 {
                    return Err(corrupt("a warp has fewer lines than the index says"));
                }
            }
            kernel.end_block()?;
        }
        self.place = (self.index.offset, 0);
        if blocks == 0 || self.index.offset != index_end {
            return Err(corrupt("the index has no block, or does not end where the file does"));
        }
        Ok(kernel)
    }

    /// The header and the dictionary.
    fn preamble(&mut self) -> Result<Kernel, Refusal> {
        let mut text = Vec::new();
        let read = (&mut self.warps.file).take(MAX_HEADER_BYTES).read_until(0, &mut text);
        self.warps.offset = read.map_err(cut)? as u64;
        let mut text = text.strip_suffix(&[0]).ok_or_else(|| corrupt("its header has no end"))?;
        let mut lines = Lines::new(&mut text);
        let header = lines.header();
        self.place = (0, lines.number);
        let kernel = Kernel::new(header?)?;

        self.place = (self.warps.offset, 0);
        let [size, _nominal_chunk_lines] = self.warps.u32s()?;
        if size > MAX_DICTIONARY_BYTES {
            return Err(corrupt("its dictionary is larger than 64 MiB"));
        }
        let mut bytes = vec![0; size as usize];
        self.warps.fill(&mut bytes)?;
        if size > 0 {
            let dictionary = dictionary(bytes)?;
            self.dictionary = Some(dictionary.id);
            self.decoder.add_dict(dictionary).map_err(corrupt)?;
        }
        Ok(kernel)
    }

    /// Goes to the start of the index, and returns its end.
    fn find_index(&mut self) -> Result<u64, Refusal> {
        let end = self.index.file.seek(SeekFrom::End(-8)).map_err(cut)?;
        (self.index.offset, self.place) = (end, (end, 0));
        let start = self.index.u64()?;
        if !(self.warps.offset..end).contains(&start) {
            return Err(corrupt("it does not end with the place of its index"));
        }
        self.index.go_to(start)?;
        Ok(end)
    }

    fn chunk(&mut self, kernel: &mut Kernel) -> Result<(), Refusal> {
        self.place = (self.warps.offset, 0);
        let ([size], [count]) = (self.warps.u32s()?, self.index.u32s()?);
        let mut packed = (&mut self.warps.file).take(size.into());
        let stream =
            StreamingDecoder::new_with_decoder(&mut packed, &mut self.decoder).map_err(corrupt)?;
        if let Some(id) = self.dictionary {
            stream.decoder.force_dict(id).map_err(corrupt)?;
        }
        let (mut text, mut found) = (BufReader::new(stream), 0);
        let mut lines = Lines::new(&mut text);
        while lines.advance()? {
            self.place.1 = lines.number;
            if kernel.lines_left == 0 {
                return Err(corrupt("a warp has more lines than the index says"));
            }
            kernel.line(lines.line())?;
            found += 1;
        }
        self.warps.offset += u64::from(size);
        if packed.limit() > 0 || found != count {
            return Err(corrupt("a chunk is not of the size that is given"));
        }
        match self.decoder.get_checksum_from_data() {
            given @ Some(_) if given != self.decoder.get_calculated_checksum() => {
                Err(corrupt("a chunk has the wrong checksum"))
            }
            _ => Ok(()),
        }
    }
}

/// A trained dictionary, or else plain content that frames may refer to.
fn dictionary(bytes: Vec<u8>) -> Result<Dictionary, Refusal> {
    if bytes.starts_with(&DICTIONARY_MAGIC) {
        return Dictionary::decode_dict(&bytes).map_err(corrupt);
    }
    let (fse, huf) = Default::default();
    Ok(Dictionary { id: 1, fse, huf, dict_content: bytes, offset_hist: [1, 4, 8] })
}
