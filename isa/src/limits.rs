//! The sizes past which [`parse`](crate::parse) refuses a text, or an analysis gives up.

/// Bytes of text.
pub const TEXT_BYTES: usize = 64 << 20;

/// Depth of `{ }` scopes, of an array's dimensions, and of a constant expression.
pub const NESTING: usize = 64;

/// Registers that one function mentions. Those that are only declared cost nothing.
pub const REGISTERS: usize = 1 << 20;

/// A function's registers times its labels and jumps, which bounds the bits of its liveness.
pub const REGISTERS_TIMES_BLOCKS: u64 = 1 << 31;

/// Labels of one `.branchtargets`.
pub const BRANCH_TARGETS: usize = 1 << 12;

/// Labels of all `.branchtargets` together, counted again for each `brx.idx` that uses them.
pub const TABLE_ENTRIES: usize = 1 << 20;

/// Functions and variables that [`parse_lenient`](crate::parse_lenient) may pass over.
pub const REFUSALS: usize = 1 << 12;

/// Bytes of one variable.
pub const VARIABLE_BYTES: u64 = 1 << 31;

/// Bytes of all initialisers together.
pub const INITIALISED_BYTES: u64 = 256 << 20;

/// The alignment of a variable.
pub const ALIGNMENT: u32 = 1 << 16;

/// The safeguards of one site. A site that needs more is unsafe.
pub const SAFEGUARDS: usize = 256;

/// The steps of the safety analysis of a module. Past them, all its sites are unsafe.
pub const SAFETY_STEPS: usize = 1 << 24;

/// The threads that a barrier can be told to count.
pub const BARRIER_THREADS: u32 = 1024;
