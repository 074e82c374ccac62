//! Comparisons.

use std::cmp::Ordering;

use warpsim_isa::{Compare, Type};

use super::float;
use super::integer::number;

pub(super) fn holds(compare: Compare, ty: Type, ftz: bool, a: u64, b: u64) -> bool {
    use Ordering::{Equal, Greater, Less};
    let order = if ty.is_float() {
        float::input(a, ty, ftz).partial_cmp(&float::input(b, ty, ftz))
    } else {
        Some(number(a, ty).cmp(&number(b, ty)))
    };
    let accepted: &[Option<Ordering>] = match compare {
        Compare::Eq => &[Some(Equal)],
        Compare::Ne => &[Some(Less), Some(Greater)],
        Compare::Lt => &[Some(Less)],
        Compare::Le => &[Some(Less), Some(Equal)],
        Compare::Gt => &[Some(Greater)],
        Compare::Ge => &[Some(Greater), Some(Equal)],
        Compare::Equ => &[None, Some(Equal)],
        Compare::Neu => &[None, Some(Less), Some(Greater)],
        Compare::Ltu => &[None, Some(Less)],
        Compare::Leu => &[None, Some(Less), Some(Equal)],
        Compare::Gtu => &[None, Some(Greater)],
        Compare::Geu => &[None, Some(Greater), Some(Equal)],
        Compare::Num => &[Some(Less), Some(Equal), Some(Greater)],
        Compare::Nan => &[None],
        _ => panic!("no model of {compare:?}"),
    };
    accepted.contains(&order)
}
