//! The video instructions. They are rare and have many forms, so each lane interprets them.

use crate::exec::decode::Builder;
use crate::exec::simd::Code;
use crate::exec::simd::steps::Portable;
use warpsim_isa::{Compare, Secondary, Selector, Type, Video, VideoOp};

pub(super) fn lower(builder: &mut Builder<'_>, video: Video) -> Option<()> {
    // Refuses an operation that has no case below.
    evaluate(&video, 0, 0, 0)?;
    let code = Code::scalar(|warp, op, lanes| {
        let video = &warp.invocation.kernel.videos[op.detail as usize];
        let result = |a, b, c| evaluate(video, a, b, c).unwrap_or_default();
        let visited = crate::base::lanes::set_bits(lanes);
        compute_lanes!(Portable, warp, op, lanes, visited, a: u32, b: u32, c: u32 => result(a, b, c))
    });
    let (dest, mut sources) = (builder.dest(0), builder.sources(Type::B32));
    if builder.source_count() == 2 {
        sources[2] = sources[1];
    }
    let index = builder.keep_video(video);
    builder.emit(code, &[dest], &sources).detail = index;
    Some(())
}

/// Bits of a word, or of two.
#[derive(Clone, Copy)]
struct Field {
    position: u32,
    bits: u32,
}

impl Field {
    const WORD: Self = Self { position: 0, bits: 32 };

    fn nth(number: u32, bits: u32) -> Self {
        Self { position: number * bits, bits }
    }

    /// What `selector` names at `place`, counted from its last digit.
    fn selected(selector: Option<Selector>, place: u32) -> Option<Self> {
        selector.and_then(|it| Some(Self::nth(it.parts().nth(place as usize)?, it.bits())))
    }

    fn read(self, word: impl Into<u64>, signed: bool) -> i128 {
        let (top, below) = (word.into() << (64 - self.position - self.bits), 64 - self.bits);
        if signed { (top as i64 >> below).into() } else { (top >> below).into() }
    }

    fn clamp(self, value: i128, signed: bool) -> i128 {
        let limit = 1 << (self.bits - u32::from(signed));
        value.clamp(if signed { -limit } else { 0 }, limit - 1)
    }

    fn write(self, word: u32, value: i128) -> u32 {
        let mask = u32::MAX >> (32 - self.bits) << self.position;
        word & !mask | (value as u32) << self.position & mask
    }
}

fn evaluate(video: &Video, a: u32, b: u32, c: u32) -> Option<u32> {
    let [is_signed, a_is_signed, b_is_signed] = video.types.map(Type::is_signed);
    let [d_selector, a_selector, b_selector] = video.selectors;
    let finish = |value, field: Field, c: u32| {
        let value = if video.saturate { field.clamp(value, is_signed) } else { value };
        let other = Field::WORD.read(c, is_signed);
        Some(match video.secondary {
            None => field.write(c, value),
            Some(Secondary::Add) => (value + other) as u32,
            Some(Secondary::Min) => value.min(other) as u32,
            Some(Secondary::Max) => value.max(other) as u32,
            _ => return None,
        })
    };
    if video.elements == 1 {
        let field = |selector| Field::selected(selector, 0).unwrap_or(Field::WORD);
        let (a, b) =
            (field(a_selector).read(a, a_is_signed), field(b_selector).read(b, b_is_signed));
        return match video.op {
            VideoOp::Mad { .. } => multiply_add(video, a * b, c),
            op => finish(operate(op, a, b)?, field(d_selector), c),
        };
    }
    let (count, both) = (u32::from(video.elements), u64::from(b) << 32 | u64::from(a));
    let is_masked = |&place: &u32| d_selector.is_none_or(|it| it.parts().any(|part| part == place));
    (0..count).filter(is_masked).try_fold(c, |result, place| {
        let nth = |number| Field::nth(number, 32 / count);
        let a = Field::selected(a_selector, place).unwrap_or(nth(place));
        let b = Field::selected(b_selector, place).unwrap_or(nth(count + place));
        let value = operate(video.op, a.read(both, a_is_signed), b.read(both, b_is_signed))?;
        finish(value, nth(place), result)
    })
}

fn operate(op: VideoOp, a: i128, b: i128) -> Option<i128> {
    Some(match op {
        VideoOp::Add => a + b,
        VideoOp::Sub => a - b,
        VideoOp::Average => (a + b + i128::from(a + b >= 0)) >> 1,
        VideoOp::AbsDiff => (a - b).abs(),
        VideoOp::Min => a.min(b),
        VideoOp::Max => a.max(b),
        VideoOp::Shift { left, clamp } => {
            let places = if clamp { b.min(32) } else { b & 31 };
            if left { a << places } else { a >> places }
        }
        VideoOp::Set(compare) => i128::from(match compare {
            Compare::Eq => a == b,
            Compare::Ne => a != b,
            Compare::Lt => a < b,
            Compare::Le => a <= b,
            Compare::Gt => a > b,
            Compare::Ge => a >= b,
            _ => return None,
        }),
        _ => return None,
    })
}

fn multiply_add(video: &Video, product: i128, c: u32) -> Option<u32> {
    let VideoOp::Mad { negated: [a, b, negates_c], plus_one, shift } = video.op else {
        return None;
    };
    let is_signed = video.types[1].is_signed() || video.types[2].is_signed() || a != b || negates_c;
    let (product, c) = (if a == b { product } else { -product }, Field::WORD.read(c, is_signed));
    let sum = (product + if negates_c { -c } else { c } + i128::from(plus_one)) >> shift;
    Some(if video.saturate { Field::WORD.clamp(sum, is_signed) } else { sum } as u32)
}
