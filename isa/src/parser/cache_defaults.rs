//! Writes the cache operators that `ptxas` was told to assume into the PTX itself.

use super::lexer::{Kind, Tokens};

const OPERATORS: [&str; 7] = ["ca", "cg", "cs", "lu", "cv", "wb", "wt"];
/// `ptxas` leaves an access alone that has one of these modifiers, or an eviction priority.
const EXEMPT: [&str; 10] = [
    "shared", "local", "param", "const", "nc", "volatile", "relaxed", "acquire", "release", "mmio",
];

/// What `-dlcm` or `-flcm` asks of loads, or `-dscm` or `-fscm` of stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheDefault<'a> {
    /// Such as `cg`.
    pub operator: &'a str,
    /// It also replaces an operator that an access names.
    pub is_forced: bool,
}

/// `text` with these operators on its global and generic loads and stores. Every line keeps its
/// number, and the result means the same to whatever reads it, without any option.
///
/// ```
/// use warpsim_isa::{CacheDefault, with_cache_defaults};
///
/// let loads = CacheDefault { operator: "cg", is_forced: false };
/// let text = with_cache_defaults("ld.global.u32 %r1, [%rd1];", Some(loads), None);
/// assert_eq!(text, "ld.global.cg.u32 %r1, [%rd1];");
/// ```
pub fn with_cache_defaults(
    text: &str,
    loads: Option<CacheDefault<'_>>,
    stores: Option<CacheDefault<'_>>,
) -> String {
    let (mut tokens, mut result, mut copied) = (Tokens::new(text), String::new(), 0);
    while tokens.next.kind != Kind::End {
        let token = tokens.take();
        let mnemonic = match token.text.split_once('.') {
            Some(("ld" | "ldu", modifiers)) => loads.and_then(|it| apply(it, "ld", modifiers)),
            Some(("st", modifiers)) => stores.and_then(|it| apply(it, "st", modifiers)),
            _ => None,
        };
        if let Some(mnemonic) = mnemonic {
            result.extend([&text[copied..token.start], &mnemonic]);
            copied = token.span().end;
        }
    }
    result + &text[copied..]
}

/// The new mnemonic, if it changes.
fn apply(default: CacheDefault<'_>, opcode: &str, modifiers: &str) -> Option<String> {
    let mut words: Vec<&str> = modifiers.split('.').collect();
    let is_exempt = |word: &&str| {
        word.starts_with("L1::") || word.split("::").next().is_some_and(|it| EXEMPT.contains(&it))
    };
    let has_operator = words.iter().any(|word| OPERATORS.contains(word));
    if words.iter().any(is_exempt) || has_operator && !default.is_forced {
        return None;
    }
    words.retain(|word| !OPERATORS.contains(word));
    let place = words.iter().take_while(|&&word| word == "weak" || word == "global").count();
    words.insert(place, default.operator);
    Some(format!("{opcode}.{}", words.join(".")))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `ptxas` 12.1 gives the same machine code for each pair.
    #[test]
    fn only_plain_global_and_generic_accesses_change() {
        let loads = Some(CacheDefault { operator: "cg", is_forced: false });
        let stores = Some(CacheDefault { operator: "wt", is_forced: true });
        for (before, after) in [
            ("@p ld.global.v2.f32", "@p ld.global.cg.v2.f32"),
            ("ld.u32", "ld.cg.u32"),
            ("ldu.global.u32", "ld.global.cg.u32"),
            ("ld.global.L2::128B.u32", "ld.global.cg.L2::128B.u32"),
            ("st.global.cg.u32", "st.global.wt.u32"),
        ] {
            assert_eq!(with_cache_defaults(before, loads, stores), after);
        }
        let kept = "ld.global.ca.u32 ld.global.nc.u32 ld.volatile.global.u32 ld.shared::cta.u32
            ld.param.u64 st.local.u32 ld.global.L1::evict_last.u32 // ld.global.u32";
        assert_eq!(with_cache_defaults(kept, loads, stores), kept);
    }
}
