//! What only advises the caches. warpsim's take no advice, so a cache policy is read as 0, and is
//! dropped from the accesses that name it.

use super::classes::space;
use super::decoded::Policy;
use super::error::{Result, invalid};
use super::mnemonic::Mnemonic;
use super::operand::Fit::Exactly;
use super::state::Parser;
use crate::Type::{B8, B64, F32, U32};
use crate::{Access, CacheHint, Instruction, Op, Operand, Space};

pub(super) fn decode(m: &mut Mnemonic) -> Result<Op> {
    let opcode = m.opcode;
    let forms = || CacheHint::FORMS.into_iter().filter(move |form| form.1 == opcode);
    let Some((hint, ..)) = m.take_with(|word| forms().find(|form| form.2 == word)) else {
        return m.needs(forms().map(|form| form.2));
    };
    let spaces: &[_] = match hint {
        CacheHint::PrefetchUniform => &[],
        CacheHint::PrefetchL1 | CacheHint::PrefetchL2 => &[Space::Global, Space::Local],
        _ => &[Space::Global],
    };
    Ok(Op::Hint { hint, access: Access::new(space(spaces, m), B8) })
}

pub(super) fn policy(m: &mut Mnemonic) -> Result<Policy> {
    const PRIORITIES: [&str; 4] =
        ["L2::evict_last", "L2::evict_normal", "L2::evict_first", "L2::evict_unchanged"];
    m.ty(&[&[B64]])?;
    if m.flag("cvt") {
        return m.expect("L2").map(|()| Policy::Converted);
    }
    let is_range = m.either("range", "fractional")?;
    if is_range {
        m.flag("global");
    }
    let mut priority = || m.take_with(|word| PRIORITIES.contains(&word).then_some(()));
    if priority().is_none() {
        return m.needs(PRIORITIES);
    }
    priority();
    Ok(if is_range { Policy::Range } else { Policy::Fractional })
}

impl Parser<'_> {
    pub(super) fn hint_operands(
        &mut self,
        hint: CacheHint,
        mut access: Access,
        i: &mut Instruction,
    ) -> Result<()> {
        i.sources.push(self.address(&mut access, false)?);
        i.op = Op::Hint { hint, access };
        if matches!(hint, CacheHint::ApplyPriority | CacheHint::Discard) {
            self.comma()?;
            let start = self.tokens.next.start;
            let size = self.tokens.constant_of(U32)?;
            if size != 128 {
                return invalid(self.tokens.since(start), "the size must be 128");
            }
            i.sources.push(Operand::Imm(size));
        }
        Ok(())
    }

    pub(super) fn policy_operands(&mut self, policy: Policy, i: &mut Instruction) -> Result<()> {
        self.plain(i, B64, &[])?;
        match policy {
            Policy::Range => {
                self.comma()?;
                self.address(&mut Access::new(None, B8), false)?;
                self.sources(i, &[U32, U32])?;
            }
            Policy::Fractional if !self.tokens.at(",") => {}
            Policy::Fractional => self.sources(i, &[F32])?,
            Policy::Converted => self.sources(i, &[B64])?,
        }
        i.sources = vec![Operand::Imm(0)];
        Ok(())
    }

    /// The last operand of an access with `.L2::cache_hint`.
    pub(super) fn skip_policy(&mut self) -> Result<()> {
        self.comma()?;
        self.value(Exactly(B64)).map(drop)
    }
}
