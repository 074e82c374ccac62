//! The video instructions, whose registers take selectors.

use super::error::{Result, abridged, invalid};
use super::lexer::{Kind, Token};
use super::mnemonic::Mnemonic;
use super::operand::Fit::Exactly;
use super::state::Parser;
use crate::Compare::{Eq, Ge, Gt, Le, Lt, Ne};
use crate::Type::{B32, S32, U32};
use crate::{Dest, Instruction, Op, Operand, RegId, Secondary, Selector, Video, VideoOp};

pub(super) fn decode(m: &mut Mnemonic) -> Result<Op> {
    let (stem, elements) = match (m.opcode.strip_suffix('2'), m.opcode.strip_suffix('4')) {
        (Some(stem), _) => (stem, 2),
        (_, Some(stem)) => (stem, 4),
        _ => (m.opcode, 1),
    };
    let op = match (stem, elements) {
        ("vadd", _) => VideoOp::Add,
        ("vsub", _) => VideoOp::Sub,
        ("vavrg", 2..) => VideoOp::Average,
        ("vabsdiff", _) => VideoOp::AbsDiff,
        ("vmin", _) => VideoOp::Min,
        ("vmax", _) => VideoOp::Max,
        ("vset", _) => VideoOp::Set(m.required_of(&[Eq, Ne, Lt, Le, Gt, Ge])?),
        ("vshl" | "vshr", 1) => {
            VideoOp::Shift { left: stem == "vshl", clamp: m.either("clamp", "wrap")? }
        }
        ("vmad", 1) => {
            let shift = if m.flag("shr15") { 15 } else { 7 * u8::from(m.flag("shr7")) };
            VideoOp::Mad { negated: [false; 3], plus_one: m.flag("po"), shift }
        }
        _ => return m.refuse_opcode(),
    };
    let is_set = matches!(op, VideoOp::Set(_));
    let d = if is_set { U32 } else { m.ty(&[&[U32, S32]])? };
    let a = m.ty(&[&[U32, S32]])?;
    let b = m.ty(&[if matches!(op, VideoOp::Shift { .. }) { &[U32] } else { &[U32, S32] }])?;
    let saturate = !is_set && m.flag("sat");
    let secondary = match (op, elements) {
        (VideoOp::Mad { .. }, _) => None,
        (_, 1) => m.optional(),
        _ if saturate => None,
        _ => m.optional_of(&[Secondary::Add]),
    };
    let (types, selectors) = ([d, a, b], [None; 3]);
    Ok(Op::Video(Video { op, elements, types, saturate, secondary, selectors }))
}

/// Whether operand `position`, where `d` is 0, may have this selector.
fn allows(video: &Video, position: usize, selector: Selector) -> bool {
    let (in_word, parts) = (32 / selector.bits(), selector.parts());
    let all_below = |limit| parts.clone().all(|part| part < limit);
    let is_mad = matches!(video.op, VideoOp::Mad { .. });
    match (video.elements, position) {
        (_, 3) => false,
        (1, 0) if is_mad || video.secondary.is_some() => false,
        (1, _) => parts.clone().count() == 1 && all_below(in_word),
        (elements, _) if in_word != elements.into() => false,
        (_, 0) => all_below(in_word) && parts.clone().is_sorted_by(|low, high| low < high),
        (elements, _) => parts.clone().count() == elements.into() && all_below(2 * in_word),
    }
}

impl Parser<'_> {
    pub(super) fn video_operands(&mut self, mut video: Video, i: &mut Instruction) -> Result<()> {
        i.dests.push(Dest::Reg(self.selected_register(&mut video, 0)?));
        let has_c = video.elements > 1
            || video.secondary.is_some()
            || video.selectors[0].is_some()
            || matches!(video.op, VideoOp::Mad { .. });
        for position in 1..=2 + usize::from(has_c) {
            self.comma()?;
            if let VideoOp::Mad { negated, plus_one: false, .. } = &mut video.op {
                negated[position - 1] = self.tokens.at_sign_of_name("-") && self.tokens.eat("-");
            }
            i.sources.push(if self.tokens.at_constant() {
                self.value(Exactly(B32))?
            } else {
                Operand::Reg(self.selected_register(&mut video, position)?)
            });
        }
        if let VideoOp::Mad { negated: [a, b, true], .. } = video.op
            && a != b
        {
            let message = "`vmad` can negate its product or its addend, but not both";
            return invalid(self.tokens.next.span(), message);
        }
        i.op = Op::Video(video);
        Ok(())
    }

    /// `%r1` or `%r1.b0`, whose selector goes into `video`.
    fn selected_register(&mut self, video: &mut Video, position: usize) -> Result<RegId> {
        let word = self.tokens.expect_kind(Kind::Word, "a register")?;
        let parts = word.text.rsplit_once('.');
        let Some((text, Some(selector))) =
            parts.map(|(name, end)| (name, Selector::from_name(end)))
        else {
            return self.named_register(word, Exactly(B32));
        };
        if !allows(video, position, selector) {
            let message = format!("the selector of `{}` does not fit here", abridged(word.text));
            return invalid(word.span(), message);
        }
        video.selectors[position] = Some(selector);
        self.named_register(Token { text, ..word }, Exactly(B32))
    }
}
