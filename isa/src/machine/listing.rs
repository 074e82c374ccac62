//! Machine-like code as text.

use super::{MachineFunction, MachineRegister};
use crate::Function;
use std::fmt::Write;

impl MachineFunction {
    /// A line for each instruction, with the PTX line that it comes from. `function` is what was lowered.
    pub fn listing(&self, function: &Function) -> String {
        let name = |it: MachineRegister| {
            self.numbers[it as usize].map_or("P".to_owned(), |it| format!("R{it}"))
        };
        // The last register only makes an instruction wait for a jump.
        let names = |all: &[MachineRegister]| {
            Vec::from_iter(
                all.iter().filter(|&&it| it as usize + 1 < self.numbers.len()).map(|&it| name(it)),
            )
            .join(", ")
        };
        let mut text = String::new();
        for region in &self.regions {
            for op in &region.ops {
                let (line, guard) = (
                    function.body[op.instruction].line,
                    if op.guard.is_some() { "@P" } else { "" },
                );
                let width =
                    op.joined_bytes.map_or(String::new(), |bytes| format!(".{}", 8 * bytes));
                let (writes, reads) = (names(&op.writes), names(&op.reads));
                let arrow = if writes.is_empty() || reads.is_empty() { "" } else { " <- " };
                let row = format!(
                    "{line:>6}  {guard:2} {:<12}{writes}{arrow}{reads}",
                    op.opcode.to_owned() + &width
                );
                let _ = writeln!(text, "{}", row.trim_end());
            }
            text.push('\n');
        }
        text
    }
}
