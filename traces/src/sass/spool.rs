//! The lines of a launch in compact form: in memory while they are few, or else on disk.

use std::io::{self, BufWriter, Write};
use std::sync::Mutex;

use tempfile::SpooledTempFile;
use warpsim_sim::divergence::LaneMask;
use warpsim_sim::trace::Access;

use crate::bytes::{Bytes, put_varint, read_at};
use crate::event::{Encoder, MAX_PAGE_BYTES};

const MEMORY_BYTES: usize = 1 << 20;
const LENGTH_BYTES: usize = size_of::<u16>();

/// Where the pages of a warp start and end. Each follows its length.
pub type Extent = [u64; 2];

/// A line is the number of its instruction, and an event whose guard held in the line's mask.
pub struct SpoolWriter {
    pages: BufWriter<SpooledTempFile>,
    /// The extent of each warp of each block.
    extents: BufWriter<SpooledTempFile>,
    warp: Extent,
    encoder: Encoder,
}

impl SpoolWriter {
    pub fn new() -> Self {
        let file = || BufWriter::new(SpooledTempFile::new(MEMORY_BYTES));
        Self { pages: file(), extents: file(), warp: [0; 2], encoder: Encoder::default() }
    }

    pub fn push(
        &mut self,
        instruction: usize,
        mask: LaneMask,
        access: Option<&Access>,
    ) -> io::Result<()> {
        put_varint(&mut self.encoder.page, instruction as u64);
        self.encoder.push(instruction as u8, LaneMask::MAX, mask, access);
        if self.encoder.is_full() { self.write_page() } else { Ok(()) }
    }

    fn write_page(&mut self) -> io::Result<()> {
        let page = &self.encoder.page;
        if !page.is_empty() {
            self.pages.write_all(&(page.len() as u16).to_le_bytes())?;
            self.pages.write_all(page)?;
            self.warp[1] += (LENGTH_BYTES + page.len()) as u64;
        }
        self.encoder.turn_page();
        Ok(())
    }

    pub fn end_warp(&mut self) -> io::Result<Extent> {
        self.write_page()?;
        self.encoder.reset();
        let [start, end] = self.warp;
        self.warp = [end, end];
        Ok([start, end])
    }

    pub fn end_block(&mut self, warps: impl Iterator<Item = Extent>) -> io::Result<()> {
        warps.flatten().try_for_each(|offset| self.extents.write_all(&offset.to_le_bytes()))
    }

    pub fn finish(self) -> io::Result<Spool> {
        let (pages, extents) = (self.pages.into_inner()?, self.extents.into_inner()?);
        Ok(Spool { pages: Mutex::new(pages), extents: Mutex::new(extents) })
    }
}

pub struct Spool {
    pages: Mutex<SpooledTempFile>,
    extents: Mutex<SpooledTempFile>,
}

impl Spool {
    /// Of the block that was written as number `block`.
    pub fn extents(&self, block: u64, warps: usize) -> io::Result<Vec<Extent>> {
        let mut bytes = vec![0; warps * size_of::<Extent>()];
        read_at(&self.extents, block * bytes.len() as u64, &mut bytes)?;
        let mut bytes = Bytes(&bytes);
        Ok(std::iter::from_fn(|| Some([bytes.u64()?, bytes.u64()?])).collect())
    }

    /// Takes the first page off an extent that is not empty.
    pub fn page(&self, [start, end]: &mut Extent, page: &mut Vec<u8>) -> io::Result<()> {
        page.resize((*end - *start).min((LENGTH_BYTES + MAX_PAGE_BYTES) as u64) as usize, 0);
        read_at(&self.pages, *start, page)?;
        let length =
            LENGTH_BYTES + usize::from(Bytes(page).u16().ok_or(io::ErrorKind::InvalidData)?);
        page.truncate(length);
        *start += page.len() as u64;
        page.drain(..LENGTH_BYTES);
        Ok(())
    }
}
