//! The kind of work that each SASS opcode is.

use crate::class::{Arithmetic, Class, Number};

/// The class of an opcode that computes, given without its modifiers.
pub fn class_of(name: &str) -> Option<Class> {
    use Arithmetic::{Add, Div, Mad, MinMax, Mul};
    use Number::{F32, F64, Integer};
    let (number, arithmetic) = match name {
        "FADD" | "FSET" | "FSETP" | "FSEL" | "FCHK" | "FCMP" | "FSWZ" | "FSWZADD" | "RRO"
        | "HADD2" | "HSET2" | "HSETP2" => (F32, Add),
        "FMUL" | "HMUL2" => (F32, Mul),
        "FFMA" | "HFMA2" => (F32, Mad),
        "FMNMX" | "HMNMX2" => (F32, MinMax),
        "DADD" | "DSET" | "DSETP" => (F64, Add),
        "DMUL" => (F64, Mul),
        "DFMA" => (F64, Mad),
        "DMNMX" => (F64, MinMax),
        "IADD" | "IADD3" | "ISUB" | "ISCADD" | "LEA" | "IABS" | "ISAD" | "ISET" | "ISETP"
        | "ICMP" | "LOP" | "LOP3" | "SHF" | "SHL" | "SHR" | "BFE" | "BFI" | "BMSK" | "BREV"
        | "FLO" | "POPC" | "VADD" | "VABSDIFF" | "VABSDIFF4" | "VIADD" => (Integer, Add),
        "IMUL" => (Integer, Mul),
        "IMAD" | "IMADSP" | "XMAD" | "IDP" | "IDP4A" => (Integer, Mad),
        "IMNMX" | "VMNMX" | "VIADDMNMX" | "VIMNMX" | "VIMNMX3" => (Integer, MinMax),
        "MUFU" => return Some(Class::Transcendental),
        // A trace has no addresses for a texture, so it borrows a long latency.
        "TEX" | "TEXS" | "TLD" | "TLDS" | "TLD4" | "TLD4S" | "TMML" | "TXD" | "TXQ" => {
            (Integer, Div)
        }
        "HMMA" | "IMMA" | "BMMA" | "DMMA" => return Some(Class::Shuffle),
        "MOV" | "MOVM" | "SEL" | "PRMT" | "SGXT" | "SHFL" | "VOTE" | "MATCH" | "F2F" | "F2FP"
        | "F2I" | "F2IP" | "I2F" | "I2FP" | "I2I" | "I2IP" | "FRND" | "PSET" | "PSETP"
        | "PLOP3" | "P2R" | "R2P" | "CSET" | "CSETP" | "S2R" | "CS2R" | "B2R" | "R2B" | "LDC"
        | "NOP" | "DEPBAR" | "LDGDEPBAR" | "ERRBAR" | "CCTL" | "CCTLL" | "CCTLT" | "SULD"
        | "SUST" | "SUATOM" | "SURED" | "R2UR" | "S2UR" | "VOTEU" | "REDUX" | "UP2UR" | "UR2UP"
        | "UCLEA" | "QSPC" | "LEPC" | "PMTRIG" | "GETLMEMBASE" | "SETLMEMBASE" | "SETCTAID"
        | "REPLAY_START" | "REPLAY_END" => {
            return Some(Class::Simple);
        }
        _ => return None,
    };
    Some(Class::Arithmetic(number, arithmetic))
}
