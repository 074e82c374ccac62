//! Changes to a module, for tools that rewrite programs. [`print`](crate::print) gives the result
//! as text, and makes names unique where they are not.

use crate::{Function, Instruction, Label, LabelId, RegId, Register, Type};

impl Function {
    /// Adds a register.
    pub fn add_register(&mut self, name: &str, ty: Type) -> RegId {
        self.registers.push(Register { name: name.to_owned(), ty });
        RegId(self.registers.len() as u32 - 1)
    }

    /// Adds a label before the instruction at `position`.
    pub fn add_label(&mut self, name: &str, position: usize) -> LabelId {
        self.labels.push(Label { name: name.to_owned(), position });
        LabelId(self.labels.len() as u32 - 1)
    }

    /// Replaces each instruction by those that `replace` appends for it, given its old index.
    /// A label stays before the first of them. `prologue` comes before all labels.
    pub fn replace_instructions(
        &mut self,
        prologue: Vec<Instruction>,
        mut replace: impl FnMut(usize, Instruction, &mut Vec<Instruction>),
    ) {
        let old = std::mem::replace(&mut self.body, prologue);
        let mut positions = Vec::with_capacity(old.len() + 1);
        for (index, instruction) in old.into_iter().enumerate() {
            positions.push(self.body.len());
            replace(index, instruction, &mut self.body);
        }
        positions.push(self.body.len());
        for label in &mut self.labels {
            label.position = positions[label.position];
        }
    }
}
