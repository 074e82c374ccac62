//! Joins loads of neighbouring words of shared memory into one, where their address is known to be aligned.

use super::code::{MachineOp, Region};
use super::facts::Facts;
use crate::{Function, Op, Space};
use std::collections::HashMap;

pub(super) fn join_shared_loads(function: &Function, facts: &Facts, region: &mut Region) {
    for bytes in [16, 8] {
        for group in groups(function, facts, &region.ops, bytes) {
            let loaded: u32 = group.iter().map(|&it| lane_bytes(function, &region.ops[it])).sum();
            if group.len() > 1 && 2 * loaded > bytes {
                for &other in &group[1..] {
                    let writes = std::mem::take(&mut region.ops[other].writes);
                    region.ops[group[0]].writes.extend(writes);
                    region.ops[other].opcode = "";
                }
                region.ops[group[0]].joined_bytes = Some(bytes);
            }
        }
        region.ops.retain(|op| !op.opcode.is_empty());
    }
}

fn lane_bytes(function: &Function, op: &MachineOp) -> u32 {
    function.body[op.instruction].op.access().map_or(0, |access| access.bytes())
}

/// The loads that lie within each aligned run of so many bytes, with no store between them.
fn groups(function: &Function, facts: &Facts, ops: &[MachineOp], bytes: u32) -> Vec<Vec<usize>> {
    let (mut groups, mut open) = (Vec::<Vec<usize>>::new(), HashMap::new());
    let mut versions = HashMap::new();
    for (index, op) in ops.iter().enumerate() {
        let instruction = &function.body[op.instruction];
        match instruction.op {
            Op::Store(access) if matches!(access.space, Some(Space::Shared) | None) => {
                open = HashMap::new()
            }
            Op::Load(access)
                if op.opcode == "LDS"
                    && (op.guard, op.joined_bytes, access.order) == (None, None, None)
                    && index + 1 < ops.len()
                    && access.bytes() >= 4
                    && facts.alignment(instruction.sources[0]) >= bytes
                    && instruction.writes().all(|it| facts.definition(it).is_some()) =>
            {
                let version = op.reads.first().and_then(|base| versions.get(base).copied());
                let key = (instruction.sources[0], version, access.offset.div_euclid(bytes.into()));
                let group = *open.entry(key).or_insert(groups.len());
                groups.resize(groups.len().max(group + 1), Vec::new());
                groups[group].push(index);
            }
            _ => {}
        }
        versions.extend(op.writes.iter().map(|&register| (register, index)));
    }
    groups
}
