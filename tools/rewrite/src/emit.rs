//! Builds short sequences of instructions.

use warpsim_isa::{
    BoolOp, Compare, Dest, Function, Guard, Instruction, IntOp, Module, Op, Operand, RegId, Type,
    Variable, VoteMode,
};

/// Appends instructions to a list, with new registers of one function.
pub struct Emitter<'a> {
    pub function: &'a mut Function,
    pub code: &'a mut Vec<Instruction>,
    /// See [`needs_members`].
    pub needs_members: bool,
}

/// Whether votes must name their members. Older targets have a form that takes one instruction less.
pub fn needs_members(module: &Module) -> bool {
    let number = |word: &String| {
        let name = word.strip_prefix("sm_").or(word.strip_prefix("compute_"))?;
        name.trim_end_matches(char::is_alphabetic).parse::<u32>().ok()
    };
    module.version >= (6, 4) && module.target.iter().filter_map(number).any(|number| number >= 70)
}

/// An array of bytes in `space`, such as `shared`, aligned for the widest access.
pub fn byte_array(space: &str, name: &str, bytes: u64) -> Variable {
    let text = format!(".version 7.0 .target sm_52 .{space} .align 16 .b8 {name}[{bytes}];");
    warpsim_isa::parse(&text).expect("its size is within the limits").variables.remove(0)
}

impl Emitter<'_> {
    /// A new register, whose name says what it is for.
    pub fn register(&mut self, name: &str, ty: Type) -> RegId {
        let name = format!("%{name}{}", self.function.registers.len());
        self.function.add_register(&name, ty)
    }

    pub fn assign(&mut self, dest: RegId, op: Op, sources: &[Operand]) {
        self.code.push(Instruction::new(op, vec![Dest::Reg(dest)], sources.to_vec()));
    }

    /// An instruction without a result.
    pub fn perform(&mut self, op: Op, sources: &[Operand]) {
        self.code.push(Instruction::new(op, Vec::new(), sources.to_vec()));
    }

    pub fn guard_last(&mut self, register: RegId, negated: bool) {
        self.code.last_mut().expect("there is code").guard = Some(Guard { register, negated });
    }

    /// The result of `op`, in a new register.
    pub fn compute(&mut self, name: &str, ty: Type, op: Op, sources: &[Operand]) -> RegId {
        let dest = self.register(name, ty);
        self.assign(dest, op, sources);
        dest
    }

    pub fn int(&mut self, name: &str, op: IntOp, ty: Type, sources: &[Operand]) -> Operand {
        Operand::Reg(self.compute(name, ty, Op::Int { op, ty }, sources))
    }

    /// `a compare b` of unsigned numbers, combined with a predicate if one is given.
    pub fn test(
        &mut self,
        a: Operand,
        compare: Compare,
        b: Operand,
        with: Option<(BoolOp, Operand)>,
    ) -> RegId {
        let (combine, predicate) = with.unzip();
        let sources: Vec<_> = [a, b].into_iter().chain(predicate).collect();
        self.compute(
            "go",
            Type::Pred,
            Op::Setp { compare, ty: Type::U32, ftz: false, combine },
            &sources,
        )
    }

    /// For each predicate, the number of active lanes in which it holds.
    pub fn count<const N: usize>(&mut self, predicates: [Operand; N]) -> [Operand; N] {
        let members = self
            .needs_members
            .then(|| Operand::Reg(self.compute("active", Type::B32, Op::ActiveMask, &[])));
        let ballots = predicates.map(|predicate| {
            let sources: Vec<_> = [predicate].into_iter().chain(members).collect();
            self.compute("ballot", Type::B32, Op::Vote { mode: VoteMode::Ballot }, &sources)
        });
        ballots.map(|ballot| self.int("votes", IntOp::Popc, Type::B32, &[Operand::Reg(ballot)]))
    }
}
