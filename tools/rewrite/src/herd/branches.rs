//! The code before a herded or capped branch. Each sequence gives the branch a new guard.

use std::fmt;

use warpsim_isa::safety::Site;
use warpsim_isa::{BoolOp, Compare, Guard, IntOp, Op, Operand, Product, RegId, Type};

use crate::patch::{Patch, Point};

const TIMES: IntOp = IntOp::Mul(Product::Low);

pub fn herd(patch: &mut Patch, site: &Site, rule: Rule) {
    let branch = site.place.instruction;
    // The side that loses a tie: the one that stays in a loop, or else the taken one.
    let side = site.exit_is_taken != Some(true);
    let (wants, refuses) = (condition(patch, branch, side), condition(patch, branch, !side));
    let goes = match rule {
        Rule::Majority => {
            let mut code = patch.at(Point::Before(branch));
            let [ayes, noes] = code.count([wants, refuses]);
            code.test(ayes, Compare::Gt, noes, None)
        }
        Rule::StrongMajority(ratio) => {
            let mut code = patch.at(Point::Before(branch));
            let [ayes, noes] = code.count([wants, refuses]);
            let ratio = Operand::Imm(ratio.max(1).into());
            let [over_ayes, over_noes] =
                [ayes, noes].map(|votes| code.int("needed", TIMES, Type::U32, &[votes, ratio]));
            let unless_outvoted =
                code.test(noes, Compare::Le, over_ayes, Some((BoolOp::And, wants)));
            code.test(
                ayes,
                Compare::Gt,
                over_noes,
                Some((BoolOp::Or, Operand::Reg(unless_outvoted))),
            )
        }
        Rule::Stragglers(share) => {
            let header = site.loop_header.expect("the rule is only applied to exits");
            let mut code = patch.at(patch.before_loop(header));
            let always =
                code.compute("all", Type::Pred, Op::Mov { ty: Type::Pred }, &[Operand::Imm(1)]);
            let [arrived] = code.count([Operand::Reg(always)]);
            let scaled = code.int("few", TIMES, Type::U32, &[arrived, Operand::Imm(share.into())]);
            let few = code.int("few", IntOp::Shr, Type::U32, &[scaled, Operand::Imm(5)]);

            let mut code = patch.at(Point::Before(branch));
            let [staying] = code.count([wants]);
            code.test(staying, Compare::Gt, few, Some((BoolOp::And, wants)))
        }
    };
    steer(patch, branch, side, goes);
}

/// Has a thread leave the loop at `header` when it executes `exit` for the `rounds`th time.
pub fn cap(patch: &mut Patch, exit: usize, exit_is_taken: bool, header: usize, rounds: u32) {
    let mut code = patch.at(patch.before_loop(header));
    let round = code.compute("round", Type::U32, Op::Mov { ty: Type::U32 }, &[Operand::Imm(0)]);

    let wants = condition(patch, exit, !exit_is_taken);
    let mut code = patch.at(Point::Before(exit));
    code.assign(
        round,
        Op::Int { op: IntOp::Add, ty: Type::U32 },
        &[Operand::Reg(round), Operand::Imm(1)],
    );
    let stays = code.test(
        Operand::Reg(round),
        Compare::Lt,
        Operand::Imm(rounds.into()),
        Some((BoolOp::And, wants)),
    );
    steer(patch, exit, !exit_is_taken, stays);
}

/// What holds in the lanes that take a branch, or in those that do not.
fn condition(patch: &Patch, branch: usize, is_taken: bool) -> Operand {
    let guard = patch.function.body[branch].guard.expect("sites and exits are guarded");
    if guard.negated == is_taken {
        Operand::Not(guard.register)
    } else {
        Operand::Reg(guard.register)
    }
}

/// Makes `register` the [`condition`] of that side.
fn steer(patch: &mut Patch, branch: usize, is_taken: bool, register: RegId) {
    patch.function.body[branch].guard = Some(Guard { register, negated: !is_taken });
}

/// How a warp decides a herded branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Rule {
    /// All active lanes follow their majority. A tie leaves a loop, and otherwise is not taken.
    Majority,
    /// All active lanes follow a majority of more than this many to one. Without one they diverge.
    StrongMajority(u8),
    /// For the exit of a loop. The lanes that have left count as votes to leave, and none is kept
    /// back: the rest leave too once they are at most this many 32nds of those that came to the loop.
    Stragglers(u8),
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Majority => write!(f, "majority"),
            Self::StrongMajority(ratio) => write!(f, "majority over {ratio}:1"),
            Self::Stragglers(share) => write!(f, "last {share}/32 leave"),
        }
    }
}
