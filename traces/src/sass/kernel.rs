//! Takes the blocks, warps and lines of a kernel file as a reader finds them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use warpsim_sim::divergence::{LaneMask, WARP_SIZE};
use warpsim_sim::trace::Access;

use super::active::{self, ActiveLanes};
use super::code::{Code, LONGEST_STEP};
use super::header::Header;
use super::line::Fields;
use super::opcode::{Role, Space};
use super::refusal::Refusal;
use super::spool::{Extent, SpoolWriter};
use crate::addresses::lanes_of;

/// Of shared and of local memory among generic addresses. A trace gives only where they start.
const WINDOW_BYTES: u64 = 16 << 20;
const KNOWN_CHIPS: [u32; 8] = [35, 60, 61, 70, 75, 80, 86, 90];
const FIRST_AFTER_KEPLER: u32 = 50;

pub struct Kernel {
    pub header: Header,
    pub code: Code,
    pub spool: SpoolWriter,
    /// Those that the file has.
    pub blocks: u64,
    pub active_lanes: [u64; WARP_SIZE + 1],
    missing_warps: u64,

    block: Option<[u32; 3]>,
    warps: Vec<Option<Extent>>,
    warp: usize,
    /// Of that warp.
    pub lines_left: u64,
    /// The instruction and the mask of its last line.
    before: Option<(usize, LaneMask)>,
    access: Access,
    /// Only for the versions that need it.
    active: Option<ActiveLanes>,
}

impl Kernel {
    pub fn new(header: Header) -> Result<Self, Refusal> {
        header.check()?;
        Ok(Self {
            warps: vec![None; header.block_warps()],
            active: (header.version <= active::LAST_VERSION)
                .then(|| ActiveLanes::new(header.version)),
            header,
            code: Code::default(),
            spool: SpoolWriter::new(),
            blocks: 0,
            active_lanes: [0; _],
            missing_warps: 0,
            block: None,
            warp: 0,
            lines_left: 0,
            before: None,
            access: Access::default(),
        })
    }

    pub fn start_block(&mut self, place: [u32; 3]) -> Result<(), Refusal> {
        let grid = self.header.grid;
        if place.iter().zip(grid).any(|(&at, size)| at >= size) {
            return Err(format!("block {place:?} lies outside the grid of {grid:?}").into());
        }
        if self.block.replace(place) == Some(place) || self.blocks == self.header.blocks() {
            return Err("a block is there twice".into());
        }
        self.blocks += 1;
        Ok(())
    }

    pub fn end_block(&mut self) -> Result<(), Refusal> {
        self.missing_warps += self.warps.iter().filter(|warp| warp.is_none()).count() as u64;
        let warps = self.warps.iter_mut().map(|warp| warp.take().unwrap_or_default());
        self.spool.end_block(warps).map_err(Refusal::Spool)
    }

    pub fn start_warp(&mut self, warp: usize, lines: u64) -> Result<(), Refusal> {
        let count = self.warps.len();
        let extent = self.warps.get_mut(warp);
        let extent =
            extent.ok_or_else(|| format!("there is no warp {warp} in a block of {count}"))?;
        if extent.replace([0; 2]).is_some() {
            return Err(format!("warp {warp} is in its block twice").into());
        }
        (self.warp, self.lines_left, self.before) = (warp, lines, None);
        self.active.iter_mut().for_each(ActiveLanes::start_warp);
        Ok(())
    }

    /// Takes an instruction line, of which the warp must have some left.
    pub fn line(&mut self, line: &[u8]) -> Result<(), Refusal> {
        let (mut fields, version) = (Fields::new(line), self.header.version);
        if version < 3 {
            for what in ["the block's x", "the block's y", "the block's z", "the warp"] {
                fields.decimal(what)?;
            }
        }
        if self.header.has_source_lines {
            fields.decimal("a source line")?;
        }
        let (address, mask) = (fields.hex("a PC")?, fields.hex("a mask")?);
        self.lines_left -= 1;
        let number = self.code.find(address, &mut fields, version, self.lines_left == 0)?;
        // A mask leaves out the lanes whose guard failed, so only the line before shows them.
        let mut leaves_lanes = false;
        if let Some((before, lanes)) = self.before.replace((number, mask)) {
            let before = &mut self.code.instructions[before];
            before.successors.add(number);
            leaves_lanes = (mask != 0 && lanes & !mask != 0)
                && address.wrapping_sub(before.address) <= LONGEST_STEP
                && !before.role.changes_control();
        }
        let instruction = &mut self.code.instructions[number];
        if instruction.has_addresses {
            let mode = fields.mode()?;
            let lanes =
                self.active.as_mut().map_or(mask, |it| it.with_addresses(mode, fields, mask));
            fields.addresses(mode, lanes, &mut self.access.addresses)?;
        }
        if !instruction.is_bulk {
            fields.finish(version)?;
        }
        if let Some(active) = &mut self.active {
            active.pass(mask, instruction.role.changes_control(), fields);
        }

        instruction.counts.issues += 1;
        instruction.counts.lanes += u64::from(mask.count_ones());
        self.active_lanes[mask.count_ones() as usize] += 1;
        instruction.counts.divergent_branches +=
            u64::from(instruction.role == Role::Branch && leaves_lanes);

        let access = match instruction.role {
            Role::Memory(space) if instruction.has_addresses => {
                sort_into_spaces(&self.header, space, mask, &mut self.access);
                Some(&self.access)
            }
            _ => None,
        };
        self.spool.push(number, mask, access).map_err(Refusal::Spool)?;
        if self.lines_left == 0 {
            self.warps[self.warp] = Some(self.spool.end_warp().map_err(Refusal::Spool)?);
        }
        Ok(())
    }
}

/// Puts each lane in its space, and makes the addresses within a window offsets.
fn sort_into_spaces(header: &Header, space: Space, mask: LaneMask, access: &mut Access) {
    access.clear();
    let is_kepler = header.binary_version.is_some_and(|chip| chip < FIRST_AFTER_KEPLER);
    if space == Space::Global || space == Space::Generic && is_kepler {
        access.global = mask;
        return;
    }
    for lane in lanes_of(mask) {
        let address = access.addresses[lane];
        let within = |base| address.checked_sub(base).filter(|&it| base != 0 && it < WINDOW_BYTES);
        let (lanes, offset) = match (space, within(header.shared_base), within(header.local_base)) {
            (Space::Shared, offset, _) | (Space::Generic, offset @ Some(_), _) => {
                (&mut access.shared, offset)
            }
            (Space::Local, _, offset) | (_, _, offset @ Some(_)) => (&mut access.local, offset),
            _ => (&mut access.global, None),
        };
        *lanes |= 1 << lane;
        access.addresses[lane] = offset.unwrap_or(address);
    }
}

/// What is worth a warning, over all kernel files.
#[derive(Default)]
pub struct Oddities {
    pub unknown_opcodes: BTreeMap<String, u64>,
    unknown_chip: Option<u32>,
    missing_blocks: u64,
    missing_warps: u64,
    first_with_missing: Option<PathBuf>,
}

impl Oddities {
    pub fn add(&mut self, kernel: &Kernel, path: &Path) {
        for (family, issues) in kernel.code.unknown_opcodes() {
            *self.unknown_opcodes.entry(family.to_owned()).or_default() += issues;
        }
        let chip = kernel.header.binary_version;
        self.unknown_chip = self.unknown_chip.or(chip.filter(|it| !KNOWN_CHIPS.contains(it)));
        self.missing_blocks =
            self.missing_blocks.saturating_add(kernel.header.blocks() - kernel.blocks);
        self.missing_warps += kernel.missing_warps;
        if self.missing_blocks > 0 || self.missing_warps > 0 {
            self.first_with_missing.get_or_insert_with(|| path.to_owned());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        const NAMED: usize = 8;
        let opcodes = (!self.unknown_opcodes.is_empty()).then(|| {
            let names: Vec<_> = self.unknown_opcodes.keys().take(NAMED).map(String::as_str).collect();
            let more = if self.unknown_opcodes.len() > NAMED { " and more" } else { "" };
            format!(
                "unknown opcodes were timed as plain ALU operations, in {} of the warp instructions: {}{more}",
                self.unknown_opcodes.values().sum::<u64>(),
                names.join(", "),
            )
        });
        let chip = self.unknown_chip.map(|chip| {
            format!("binary version {chip} is not a known chip; its opcodes are taken as those of the others")
        });
        let missing = self.first_with_missing.as_ref().map(|path| {
            format!(
                "the trace lacks {} of the launched blocks and {} of the other blocks' warps, first in {}: \
                 they recorded nothing, or the file was cut between two blocks",
                self.missing_blocks,
                self.missing_warps,
                path.display(),
            )
        });
        [opcodes, chip, missing].into_iter().flatten().collect()
    }
}
