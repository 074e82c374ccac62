//! The video instructions.

use crate::{Video, VideoOp};

pub(super) fn mnemonic(video: Video) -> String {
    let (stem, after) = match video.op {
        VideoOp::Add => ("vadd", String::new()),
        VideoOp::Sub => ("vsub", String::new()),
        VideoOp::Average => ("vavrg", String::new()),
        VideoOp::AbsDiff => ("vabsdiff", String::new()),
        VideoOp::Min => ("vmin", String::new()),
        VideoOp::Max => ("vmax", String::new()),
        VideoOp::Shift { left, clamp } => {
            (if left { "vshl" } else { "vshr" }, (if clamp { ".clamp" } else { ".wrap" }).into())
        }
        VideoOp::Set(compare) => ("vset", format!(".{}", compare.name())),
        VideoOp::Mad { shift: 0, .. } => ("vmad", String::new()),
        VideoOp::Mad { shift, .. } => ("vmad", format!(".shr{shift}")),
    };
    let mut text = stem.to_owned();
    if video.elements > 1 {
        text += &video.elements.to_string();
    }
    let is_set = matches!(video.op, VideoOp::Set(_));
    text.extend(video.types[is_set.into()..].iter().map(ToString::to_string));
    text.extend(matches!(video.op, VideoOp::Mad { plus_one: true, .. }).then_some(".po"));
    text.extend(video.saturate.then_some(".sat"));
    text += &after;
    text.extend(video.secondary.map(|secondary| format!(".{}", secondary.name())));
    text
}

/// Adds selectors and signs to `d`, `a`, `b` and `c`.
pub(super) fn operands(video: Video, mut operands: Vec<String>) -> Vec<String> {
    for (operand, selector) in operands.iter_mut().zip(video.selectors) {
        operand.extend(selector.map(|selector| selector.to_string()));
    }
    if let VideoOp::Mad { negated, .. } = video.op {
        let sources = operands[1..].iter_mut().zip(negated);
        sources.filter(|&(_, negated)| negated).for_each(|(source, _)| source.insert(0, '-'));
    }
    operands
}
