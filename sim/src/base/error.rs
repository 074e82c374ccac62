//! Why a launch was refused, or did not finish.

/// Bad input, or a failure of the simulated program. [`Error::is_fault`] tells them apart.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request that cannot be met: wrong arguments, an unknown name, a size past a limit.
    #[error("{0}")]
    Input(String),
    /// Valid PTX that the simulator does not run.
    #[error("PTX line {line}: {what} is not supported")]
    Unsupported {
        /// The line in the PTX text, from 1.
        line: u32,
        /// What was refused.
        what: String,
    },
    /// The simulated program failed.
    #[error(transparent)]
    Fault(Box<Fault>),
}

impl Error {
    /// Whether the simulated program failed, as opposed to the input being refused.
    pub fn is_fault(&self) -> bool {
        matches!(self, Self::Fault(_))
    }

    /// For what the parser has passed over.
    pub(crate) fn refused(refusal: &warpsim_isa::ParseError) -> Self {
        Self::Unsupported { line: refusal.line, what: refusal.subject() }
    }

    /// A failure of the simulated program. `message` is shown as it is, so it names the kernel
    /// and the line too.
    pub(crate) fn fault(kind: FaultKind, kernel: &str, line: u32, message: String) -> Self {
        Self::Fault(Box::new(Fault { kind, kernel: kernel.to_owned(), line, message }))
    }
}

/// A failure of the simulated program.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The kernel that was running.
    pub kernel: String,
    /// The PTX line at which it happened, from 1.
    pub line: u32,
    /// The whole story, with kernel, line, block and thread.
    pub message: String,
}

/// The ways in which a simulated program can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside allocated memory, or a store to constant memory.
    BadAddress,
    /// An address that is not a multiple of the size of the access.
    Misaligned,
    /// A `trap` instruction.
    Trap,
    /// No warp can ever go on.
    Deadlock,
    /// The run took longer than it was allowed.
    CycleLimit,
    /// [`Options::interrupt`](crate::Options::interrupt) was set.
    Interrupted,
    /// An operand has a value that its instruction does not allow, such as barrier number 16.
    BadOperand,
    /// A device `assert` failed. The first line of the message is the one that CUDA prints.
    Assertion,
    /// Recursion or `alloca` went past the limits of a thread's stack.
    StackOverflow,
    /// An indirect call of what is no fitting function, or a `brx.idx` past its table.
    BadJump,
}

/// Something wrong that the simulated program did, and survived.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Warning {
    /// The kernel that was running.
    pub kernel: String,
    /// The PTX line, from 1.
    pub line: u32,
    /// The whole story, with kernel, line, block and thread.
    pub message: String,
}
