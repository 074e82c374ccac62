//! The safety analysis, on a small kernel for each rule. Comments name the lines that matter.

mod branches;
mod calls;
mod loads;
mod loops;
mod size;

use warpsim_isa::safety::{Binding, Place, Safeguard, Safety, Technique, Verdict};
use warpsim_isa::{Module, parse};

/// A kernel in which `%a` and `%b` point to the thread's elements of two buffers, `%in` and `%out`
/// to their starts, `%x` is `[%a]`, `%p` is `%x > 0` and `%n` is an argument.
fn kernel(name: &str, body: &str) -> String {
    format!(
        ".entry {name}(.param .u64 in, .param .u64 out, .param .u32 n) {{
        .reg .pred %p, %q; .reg .b32 %t, %n, %x, %y, %i, %j; .reg .b64 %in, %out, %a, %b, %c;
        ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; ld.param.u32 %n, [n]; mov.u32 %t, %tid.x;
        mad.wide.u32 %a, %t, 4, %in; mad.wide.u32 %b, %t, 4, %out;
        ld.global.u32 %x, [%a]; // x
        setp.gt.s32 %p, %x, 0; // p
        {body}
        }}\n"
    )
}

fn module(items: &str) -> Module {
    let head = ".version 7.0 .target sm_52 .address_size 64
        .const .align 4 .b32 table[16]; .shared .align 4 .b32 tile[32], other[32];";
    parse(&format!("{head}\n{items}")).unwrap()
}

/// Launches each named kernel with these two buffers.
fn launched(module: &Module, launches: &[(&str, u64, u64)]) -> Safety {
    let bind = |&(name, input, output)| {
        Binding::new(module.function(name).unwrap(), vec![Some(input), Some(output), None])
    };
    Safety::of_launches(module, &launches.iter().map(bind).collect::<Vec<_>>())
}

/// The verdict on the line named `site`: `safe`, `clamp a, cap b` or `Hazard by a b`.
fn describe(module: &Module, safety: &Safety, name: &str, technique: Technique) -> String {
    let name_of =
        |place: &Place| module.line_text(place.line).split_once("// ").map_or("?", |it| it.1);
    let mut sites = safety.sites().iter();
    let site = sites.find(|site| site.technique == technique && name_of(&site.place) == name);
    match &site.expect("there is such a site").verdict {
        Verdict::Safe => "safe".to_owned(),
        Verdict::Guarded(safeguards) => {
            let described = safeguards.iter().map(|safeguard| match safeguard {
                Safeguard::Clamp { load, .. } => format!("clamp {}", name_of(load)),
                Safeguard::Confine { store, .. } => format!("confine {}", name_of(store)),
                Safeguard::Cap { exit, .. } => format!("cap {}", name_of(exit)),
                _ => unreachable!(),
            });
            described.collect::<Vec<_>>().join(", ")
        }
        Verdict::Unsafe { hazard, chain } => {
            assert_eq!(name_of(&chain[0]), name);
            let links = chain[1..].iter().map(|place| format!(" {}", name_of(place)));
            format!("{hazard:?} by{}", links.collect::<String>())
        }
    }
}

/// The verdicts on herding and on termination at the branch `site`, in a kernel after `functions`.
fn branch_with(functions: &str, body: &str) -> [String; 2] {
    let module = module(&(functions.to_owned() + &kernel("k", body)));
    let safety = launched(&module, &[("k", 0, 1)]);
    [Technique::BranchHerding, Technique::Termination]
        .map(|it| describe(&module, &safety, "site", it))
}

fn branch(body: &str) -> [String; 2] {
    branch_with("", body)
}

/// The verdict on herding the load of `%x`, in a kernel after `functions`.
fn load_with(functions: &str, body: &str) -> String {
    let module = module(&(functions.to_owned() + &kernel("k", body)));
    describe(&module, &launched(&module, &[("k", 0, 1)]), "x", Technique::DataHerding)
}

fn load(body: &str) -> String {
    load_with("", body)
}
