//! Variables, their initialisers, and constants.

use crate::{AddressInit, Linkage, Module, Type, VarId, Variable};

/// How many elements of an initialiser go on a line.
const ROW: usize = 16;

fn is_array(variable: &Variable) -> bool {
    variable.bytes != variable.ty.bytes().into() || variable.ty == Type::B8
}

/// `.const .align 16 .f32 table[8]`.
pub(super) fn declaration(variable: &Variable, name: &str) -> String {
    let Variable { space, ty, bytes, align, .. } = *variable;
    let align = if align == ty.bytes() { String::new() } else { format!(" .align {align}") };
    let length = match bytes / u64::from(ty.bytes()) {
        _ if !is_array(variable) => String::new(),
        0 => "[]".to_owned(),
        length => format!("[{length}]"),
    };
    let managed = if variable.managed { " .attribute(.managed)" } else { "" };
    format!("{space}{managed}{align} {ty} {name}{length}")
}

/// The declaration with its linkage and initialiser.
pub(super) fn definition<'a>(
    module: &Module,
    id: VarId,
    name_of: &dyn Fn(VarId) -> &'a str,
) -> String {
    let variable = &module[id];
    let declared = linkage(variable.linkage).to_owned() + &declaration(variable, name_of(id));
    let width = variable.ty.bytes() as usize;
    let element = |bytes: &[u8]| {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        constant(bits, variable.ty)
    };
    let mut elements: Vec<_> = variable.init.chunks(width).map(element).collect();
    for init in &variable.address_inits {
        elements[init.at as usize / width] = address(init, name_of(init.target));
    }
    for init in &variable.function_inits {
        let name = module[init.target].name.clone();
        elements[init.at as usize / width] = masked(name, init.first_byte, init.bytes);
    }
    match &elements[..] {
        [] => declared,
        [only] if !is_array(variable) => format!("{declared} = {only}"),
        _ => {
            let rows: Vec<_> = elements.chunks(ROW).map(|row| row.join(", ")).collect();
            format!("{declared} = {{\n\t{}}}", rows.join(",\n\t"))
        }
    }
}

fn address(init: &AddressInit, target: &str) -> String {
    let base = if init.generic { format!("generic({target})") } else { target.to_owned() };
    masked(displaced(&base, init.offset), init.first_byte, init.bytes)
}

fn masked(address: String, first_byte: u8, bytes: u8) -> String {
    if bytes == 1 { format!("{:#X}({address})", 0xffu64 << (8 * first_byte)) } else { address }
}

/// `base+8`, or `base+-8` as PTX has it.
pub(super) fn displaced(base: &str, offset: i64) -> String {
    if offset == 0 {
        base.to_owned()
    } else {
        format!("{base}+{}", constant(offset as u64, Type::S64))
    }
}

/// The text of a constant of type `ty`.
pub(super) fn constant(bits: u64, ty: Type) -> String {
    let unused = 64 - ty.bits();
    let signed = (bits << unused) as i64 >> unused;
    match ty {
        Type::F32 => format!("0f{bits:08X}"),
        Type::F64 => format!("0d{bits:016X}"),
        _ if ty.is_signed() && signed != i64::MIN => signed.to_string(),
        _ if bits < 1 << 16 => bits.to_string(),
        _ => format!("{bits:#X}"),
    }
}

pub(super) fn linkage(linkage: Linkage) -> &'static str {
    match linkage {
        Linkage::Internal => "",
        Linkage::Visible => ".visible ",
        Linkage::Weak => ".weak ",
        Linkage::Extern => ".extern ",
    }
}
