//! The modifiers that follow an opcode.

use crate::types::keywords;

keywords! {
    /// How an inexact floating-point result is chosen.
    Rounding {
        /// To the nearest value; ties go to the even one.
        Nearest = "rn",
        /// Towards zero.
        Zero = "rz",
        /// Towards minus infinity.
        Down = "rm",
        /// Towards plus infinity.
        Up = "rp",
        /// A fast approximation.
        Approx = "approx",
        /// `div` within 2 ulp over the full range.
        Full = "full",
    }
}

/// The modifiers of floating-point arithmetic and of `cvt`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FloatMode {
    /// `None` where the PTX names none: the operation is exact, or rounds to nearest.
    pub rounding: Option<Rounding>,
    /// `cvt` rounds to a whole number (`.rni .rzi .rmi .rpi`), in the direction of `rounding`.
    pub integral: bool,
    /// `.ftz`: subnormal f32 inputs and results become zeros of the same sign. The f64 forms of
    /// `rcp.approx` and `rsqrt.approx` have it too.
    pub ftz: bool,
    /// `.sat`: a float result is clamped to 0..=1 (NaN gives 0), an integer to its type's range.
    pub saturate: bool,
}

keywords! {
    /// Which part of an integer product is kept.
    Product {
        Low = "lo",
        High = "hi",
        /// All of it: the result and the addend are twice as wide as the factors.
        Wide = "wide",
    }
}

keywords! {
    /// A comparison. The operand type gives the signedness, so `.lo .ls .hi .hs` are read as
    /// `.lt .le .gt .ge`. With a NaN, those that end in `u` hold and the first six do not.
    Compare {
        Eq = "eq",
        Ne = "ne",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
        Equ = "equ",
        Neu = "neu",
        Ltu = "ltu",
        Leu = "leu",
        Gtu = "gtu",
        Geu = "geu",
        /// Neither operand is NaN.
        Num = "num",
        /// Either operand is NaN.
        Nan = "nan",
    }
}

keywords! {
    /// How `setp` and `set` combine their comparison with a predicate.
    BoolOp {
        And = "and",
        Or = "or",
        Xor = "xor",
    }
}

keywords! {
    /// What `testp` asks.
    FloatClass {
        Finite = "finite",
        Infinite = "infinite",
        Number = "number",
        NotANumber = "notanumber",
        /// Zeros count as normal.
        Normal = "normal",
        Subnormal = "subnormal",
    }
}

keywords! {
    /// The fixed byte patterns of `prmt`.
    PermuteMode {
        Forward4 = "f4e",
        Backward4 = "b4e",
        Replicate8 = "rc8",
        EdgeClampLeft = "ecl",
        EdgeClampRight = "ecr",
        Replicate16 = "rc16",
    }
}

keywords! {
    /// A cache operator of `ld` or `st`.
    CacheOp {
        AllLevels = "ca",
        GlobalLevel = "cg",
        Streaming = "cs",
        LastUse = "lu",
        Volatile = "cv",
        WriteBack = "wb",
        WriteThrough = "wt",
    }
}

keywords! {
    /// The ordering that an access or fence asks for.
    MemoryOrder {
        Weak = "weak",
        Volatile = "volatile",
        Relaxed = "relaxed",
        Acquire = "acquire",
        Release = "release",
        AcquireRelease = "acq_rel",
        Sequential = "sc",
    }
}

keywords! {
    /// The threads that an ordering concerns. `membar.gl` is read as `.gpu`.
    Scope {
        Block = "cta",
        Gpu = "gpu",
        System = "sys",
    }
}

keywords! {
    /// The update that `atom` or `red` makes.
    AtomicOp {
        Add = "add",
        Min = "min",
        Max = "max",
        Inc = "inc",
        Dec = "dec",
        And = "and",
        Or = "or",
        Xor = "xor",
        Exchange = "exch",
        CompareAndSwap = "cas",
    }
}

keywords! {
    /// What `vote` asks.
    VoteMode {
        All = "all",
        Any = "any",
        Uniform = "uni",
        Ballot = "ballot",
    }
}

keywords! {
    /// How `shfl` finds the lane to read.
    ShuffleMode {
        Up = "up",
        Down = "down",
        Butterfly = "bfly",
        Index = "idx",
    }
}
