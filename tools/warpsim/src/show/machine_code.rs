//! What PTX is lowered to.

use warpsim_isa::{FuncId, Module, machine};

/// Each function of a module as machine-like code.
pub fn machine_code(module: &Module) -> String {
    let defined = (0..).map(FuncId).zip(&module.functions).filter(|(_, it)| !it.body.is_empty());
    let listings = defined.map(|(id, function)| {
        let lowered = machine::lower(module, id, &|_| false);
        let count: usize = lowered.regions.iter().map(|it| it.ops.len()).sum();
        let (name, ptx, registers) = (&function.name, function.body.len(), lowered.registers);
        format!(
            "{name}: {count} instructions from {ptx} of PTX, {registers} registers\n{}",
            lowered.listing(function)
        )
    });
    listings.collect()
}
