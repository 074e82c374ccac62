//! The unit and latency of each SASS opcode.

use warpsim_sim::trace::{AccessKind, Arithmetic, Caching, MemoryOp, Number, OpClass};

/// No access is wider than a sector.
const MAX_LANE_BYTES: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
    Local,
    Generic,
}

/// What an opcode is, beyond its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Compute,
    Memory(Space),
    Branch,
    /// Another that can change which lanes are active.
    Control,
    Barrier,
    Exit,
    Unknown,
}

impl Role {
    /// Whether other lanes may be active after it.
    pub fn changes_control(self) -> bool {
        matches!(self, Self::Branch | Self::Control | Self::Exit)
    }
}

/// The text before the first dot.
pub fn family(opcode: &str) -> &str {
    opcode.split('.').next().unwrap_or(opcode)
}

/// `width` is the bytes of a lane's access, as the line gives them.
pub fn classify(opcode: &str, width: u32) -> (OpClass, Role) {
    let name = family(opcode);
    let name = name.strip_suffix("32I").map_or(name, |name| name.trim_end_matches('_'));
    if let Some((kind, space)) = access(name) {
        return (OpClass::Memory(memory_op(kind, opcode, width)), Role::Memory(space));
    }
    let role = match name {
        "MEMBAR" => return (OpClass::Fence, Role::Compute),
        "BAR" => Role::Barrier,
        "EXIT" => Role::Exit,
        "BRA" | "BRX" | "BRXU" | "JMP" | "JMX" | "JMXU" => Role::Branch,
        "CAL" | "JCAL" | "CALL" | "RET" | "RTT" | "PRET" | "SSY" | "SYNC" | "PBK" | "BRK"
        | "PCNT" | "CONT" | "PEXIT" | "BSSY" | "BSYNC" | "BREAK" | "BMOV" | "WARPSYNC"
        | "YIELD" | "NANOSLEEP" | "RPCMOV" | "BPT" | "ELECT" | "KILL" => Role::Control,
        _ => match computation(name) {
            Some(class) => return (class, Role::Compute),
            // The uniform path.
            None if name.strip_prefix('U').and_then(computation).is_some() => Role::Compute,
            None => Role::Unknown,
        },
    };
    (OpClass::Simple, role)
}

fn computation(name: &str) -> Option<OpClass> {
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
        "MUFU" => return Some(OpClass::Transcendental),
        // Textures have no addresses here, and tensor cores no unit: each borrows a fixed latency.
        "TEX" | "TEXS" | "TLD" | "TLDS" | "TLD4" | "TLD4S" | "TMML" | "TXD" | "TXQ" => {
            (Integer, Div)
        }
        "HMMA" | "IMMA" | "BMMA" | "DMMA" => return Some(OpClass::Shuffle),
        "MOV" | "MOVM" | "SEL" | "PRMT" | "SGXT" | "SHFL" | "VOTE" | "MATCH" | "F2F" | "F2FP"
        | "F2I" | "F2IP" | "I2F" | "I2FP" | "I2I" | "I2IP" | "FRND" | "PSET" | "PSETP"
        | "PLOP3" | "P2R" | "R2P" | "CSET" | "CSETP" | "S2R" | "CS2R" | "B2R" | "R2B" | "LDC"
        | "NOP" | "DEPBAR" | "LDGDEPBAR" | "ERRBAR" | "CCTL" | "CCTLL" | "CCTLT" | "SULD"
        | "SUST" | "SUATOM" | "SURED" | "R2UR" | "S2UR" | "VOTEU" | "REDUX" | "UP2UR" | "UR2UP"
        | "UCLEA" | "QSPC" | "LEPC" | "PMTRIG" | "GETLMEMBASE" | "SETLMEMBASE" | "SETCTAID"
        | "REPLAY_START" | "REPLAY_END" => {
            return Some(OpClass::Simple);
        }
        _ => return None,
    };
    Some(OpClass::Arithmetic(number, arithmetic))
}

fn access(name: &str) -> Option<(AccessKind, Space)> {
    use AccessKind::{Atomic, Load, Store};
    Some(match name {
        "LD" => (Load, Space::Generic),
        "LDG" | "LDGSTS" => (Load, Space::Global),
        "LDL" => (Load, Space::Local),
        "LDS" | "LDSM" => (Load, Space::Shared),
        "ST" => (Store, Space::Generic),
        "STG" => (Store, Space::Global),
        "STL" => (Store, Space::Local),
        "STS" | "STSM" => (Store, Space::Shared),
        "ATOM" | "ATOMG" | "RED" | "REDG" => (Atomic, Space::Global),
        "ATOMS" => (Atomic, Space::Shared),
        _ => return None,
    })
}

fn memory_op(kind: AccessKind, opcode: &str, width: u32) -> MemoryOp {
    let has = |suffix| opcode.split('.').any(|it| it == suffix);
    // The tracer writes 4 for these.
    let typed =
        [("S8", 1), ("S16", 2), ("S64", 8), ("F64", 8)].into_iter().find(|&(it, _)| has(it));
    let bytes = typed.map_or(width, |(_, bytes)| bytes).min(MAX_LANE_BYTES).next_power_of_two();
    let caching = match kind {
        AccessKind::Load if has("STRONG") && has("GPU") => Caching::GlobalLevel,
        _ if has("STRONG") && has("SYS") => Caching::Volatile,
        _ => Caching::Normal,
    };
    MemoryOp { kind, bytes: bytes as u8, caching }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endings_and_the_uniform_path_keep_an_opcode_known() {
        let multiply = (OpClass::Arithmetic(Number::F32, Arithmetic::Mul), Role::Compute);
        assert_eq!(
            ["FMUL.FTZ", "FMUL32I", "HMUL2_32I.F32"].map(|it| classify(it, 0)),
            [multiply; 3]
        );
        assert_eq!(classify("UIMAD.WIDE", 0), (OpClass::Simple, Role::Compute));
        assert_eq!(classify("UTMALDG.2D", 4), (OpClass::Simple, Role::Unknown));
    }

    #[test]
    fn suffixes_correct_the_width_and_choose_the_cache() {
        let load = |opcode, width| memory_op(AccessKind::Load, opcode, width);
        assert_eq!(
            [("LDG.E.S8", 4), ("LDG.E.128", 16)].map(|(it, width)| load(it, width).bytes),
            [1, 16]
        );
        assert_eq!(load("LDG.E.STRONG.GPU", 4).caching, Caching::GlobalLevel);
        assert_eq!(load("LDG.E.SYS", 4).caching, Caching::Normal);
    }
}
