//! The operands of the instructions on textures and surfaces.

use crate::{Geometry, Op, Sampling, TextureFetch, Type};

pub(super) fn fetch_opcode(sampling: Sampling) -> &'static str {
    match sampling {
        Sampling::Plain => "tex",
        Sampling::Level => "tex.level",
        Sampling::Gradient => "tex.grad",
        Sampling::Gather(channel) => ["tld4.r", "tld4.g", "tld4.b", "tld4.a"][usize::from(channel)],
    }
}

pub(super) fn operands(op: Op, dests: &[String], sources: &[String]) -> Vec<String> {
    let braced = |parts: &[String]| format!("{{{}}}", parts.join(", "));
    let place = |geometry: Geometry| {
        let (coordinates, rest) = sources[1..].split_at(geometry.operands());
        (format!("[{}, {}]", sources[0], braced(coordinates)), rest)
    };
    match op {
        Op::Texture(fetch) => {
            let (place, rest) = place(fetch.geometry);
            let (level, vectors) = rest.split_at(usize::from(fetch.sampling == Sampling::Level));
            let vectors = vectors.chunks(fetch.vector_operands()).map(braced);
            [braced(dests), place].into_iter().chain(level.to_vec()).chain(vectors).collect()
        }
        Op::SurfaceLoad(access) => vec![braced(dests), place(access.geometry).0],
        Op::SurfaceStore(access) => {
            let (place, values) = place(access.geometry);
            vec![place, braced(values)]
        }
        _ => vec![dests[0].clone(), format!("[{}]", sources[0])],
    }
}

/// The type of the source at `position`, which is not the handle.
pub(super) fn source_type(fetch: TextureFetch, position: usize) -> Type {
    match (fetch.sampling, position.checked_sub(1 + fetch.geometry.operands())) {
        (_, None) if position == 1 && fetch.geometry.is_layered() => Type::U32,
        (_, None) | (Sampling::Level, Some(0)) => fetch.coordinate,
        (Sampling::Gradient, Some(index)) if index < 2 * fetch.vector_operands() => Type::F32,
        _ => Type::S32,
    }
}
