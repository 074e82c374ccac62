//! Every form of the instructions that compute from registers, and operands to try them on.

use warpsim_isa::Type;

use crate::Random;
use crate::scalar::{from_f64, wrap};

/// Mnemonics, with `{a,b}` for alternatives, and their operands. `T` is a register of the last type
/// in the mnemonic, `F` of the first, and `W` twice as wide as `T`; `p` is a predicate, and `c`,
/// `h`, `u` and `l` have 8, 16, 32 and 64 bits. `=` ends the destinations. After a
/// digit or a dot, the rest of an operand is as it stands.
const FORMS: &[(&str, &str)] = &[
    ("{add,sub,div,rem,min,max,mul.lo,mul.hi}.INT", "T = T, T"),
    ("{add,sub}.sat.s32", "T = T, T"),
    ("{mad.lo,mad.hi,sad}.INT", "T = T, T, T"),
    ("mul.wide.{u,s}{16,32}", "W = T, T"),
    ("mad.wide.{u,s}{16,32}", "W = T, T, W"),
    ("mul24.{lo,hi}.{u,s}32", "T = T, T"),
    ("mad24.{lo,hi}.{u,s}32", "T = T, T, T"),
    ("{mad,mad24}.hi.sat.s32", "T = T, T, T"),
    ("{abs,neg}.s{16,32,64}", "T = T"),
    ("{and,or,xor}.{pred,BITS}", "T = T, T"),
    ("{not.pred,not.BITS,cnot.BITS,brev.b32,brev.b64}", "T = T"),
    ("{shl.BITS,shr.BITS,shr.INT}", "T = T, u"),
    ("shf.{l,r}.{wrap,clamp}.b32", "T = T, T, u"),
    ("lop3.b32", "T = T, T, T, {0,1,0x1B,0x80,0x96,0xCA,0xE8,0xFF}"),
    ("{popc,clz}.b{32,64}", "u = T"),
    ("bfind{,.shiftamt}.{u,s}{32,64}", "u = T"),
    ("bfe.{u,s}{32,64}", "T = T, u, u"),
    ("bfi.b{32,64}", "T = T, T, u, u"),
    ("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "T = T, T, T"),
    ("{add,sub,mul}{,.ROUND}{{,.ftz}{,.sat}.f32,.f64}", "T = T, T"),
    ("fma.ROUND{{,.ftz}{,.sat}.f32,.f64}", "T = T, T, T"),
    ("mad.{rn,rz}.FLOAT", "T = T, T, T"),
    ("div.{ROUND.FTZ,{approx,full}{,.ftz}.f32}", "T = T, T"),
    ("{sqrt,rcp}.{ROUND.FTZ,approx{,.ftz}.f32}", "T = T"),
    ("{sin,cos,ex2,lg2,rsqrt}.approx{,.ftz}.f32", "T = T"),
    ("{rcp.approx.ftz,rsqrt.approx,rsqrt.approx.ftz}.f64", "T = T"),
    ("{abs,neg}.FTZ", "T = T"),
    ("{min.FTZ,max.FTZ,copysign.FLOAT}", "T = T, T"),
    ("testp.{finite,infinite,number,notanumber,normal,subnormal}.FLOAT", "p = T"),
    ("setp.{ORDER.INT,{lo,ls,hi,hs}.u{16,32,64},{eq,ne}.BITS}", "p = T, T"),
    ("setp.{ORDER{,u},num,nan}.FTZ", "p = T, T"),
    ("setp.{lt.s32,ge.u64,lt.f32,neu.f64}", "p|p = T, T"),
    ("setp.lt.{and,or,xor}.{s32,u64,f32}", "{p,p|p} = T, T, {p,!p}"),
    ("set.{eq,lt}.{u32,s32,f32}.{s16,u32,s64,FLOAT}", "F = T, T"),
    ("set.gtu.ftz.{u32,f32}.f32", "F = T, T"),
    ("set.le.{and,or,xor}.{u32,f32}.{s32,f64}", "F = T, T, {p,!p}"),
    ("selp.{BITS,INT,FLOAT}", "T = T, T, p"),
    ("slct.{b16,s32,u64,FLOAT}.{s32,f32}", "F = F, F, T"),
    ("slct.ftz.u32.f32", "F = F, F, T"),
    ("mov.{pred,BITS,INT,FLOAT}", "T = T"),
    ("mov.b16", "{T = [c; c],[c; c] = T}"),
    ("mov.b32", "{T = [h; h],[h; h] = T,T = [c; c; c; c],[c; c; c; c] = T}"),
    ("mov.b64", "{T = [u; u],[u; u] = T,T = [h; h; h; h],[h; h; h; h] = T}"),
    ("cvt.{u8,s8,INT}.{u8,s8,INT}", "F = T"),
    ("cvt.sat.{s8.{u8,INT},u8.{s8,INT},s16.{u16,u32,s32,u64,s64}}", "F = T"),
    ("cvt.sat.{u16.{s8,s16,u32,s32,u64,s64},s32.{u32,u64,s64}}", "F = T"),
    ("cvt.sat.{u32.{s8,s16,s32,u64,s64},s64.u64,u64.s{8,16,32,64}}", "F = T"),
    ("cvt.{u,s}{8,16,32}.{u,s}{8,16,32}", "l = l"),
    ("cvt.{u,s}{8,16}.{u,s}{8,16}", "{h = u,u = h}"),
    ("cvt.rzi.{u,s}{8,16,32}.f32", "l = T"),
    ("cvt.rn.FLOAT.{u,s}{8,16,32}", "F = l"),
    ("cvt.ROUND.FLOAT.{u8,s8,INT}", "F = T"),
    ("cvt.rn.sat.FLOAT.s32", "F = T"),
    ("cvt.ROUNDi.{u8,s8,INT}.FLOAT", "F = T"),
    ("cvt.ROUNDi{.ftz,.sat}.{s32,u64}.f32", "F = T"),
    ("cvt{,.ROUNDi}{{,.ftz}{,.sat}.f32.f32,{,.sat}.f64.f64}", "F = T"),
    ("cvt{.ROUND{,.ftz}{,.sat}.f32.f64,{,.ftz}{,.sat}.f64.f32}", "F = T"),
    ("fns.b32", "T = T, T, T"),
    ("{bmsk.{clamp,wrap}.b32,szext.{clamp,wrap}.SIGN}", "T = T, T"),
    ("{dp4a,dp2a.lo,dp2a.hi}.SIGN.SIGN", "u = u, u, u"),
    ("lop3.{and,or}.b32", "T|p = T, T, T, {0,0x80}, {p,!p}"),
    ("mov.v2.{b16,f32,s64}", "[T; T] = [T; T]"),
    ("mov.v4.u32", "[T; T; T; T] = [T; T; T; T]"),
    ("cvt.pack.sat.{u,s}16.s32", "u = u, u"),
    ("cvt.pack.sat.{u,s}{2,4,8}.s32.b32", "u = u, u, u"),
    ("{min,max}{,.ftz}{.NaN,.xorsign.abs,.NaN.xorsign.abs}.f32", "T = T, T"),
    ("tanh.approx.{f32,HALF}", "T = T"),
    ("{add,sub,mul}{{,.ftz,.rn.sat}.f16{,x2},.bf16{,x2}}", "T = T, T"),
    ("fma.rn{{,.ftz}{,.sat,.relu}.f16{,x2},{,.relu}.bf16{,x2}}", "T = T, T, T"),
    ("{abs,neg}.{HALF,ftz.f16,ftz.f16x2}", "T = T"),
    ("{min,max}{{,.NaN,.xorsign.abs}.HALF,.ftz.NaN.xorsign.abs.f16x2}", "T = T, T"),
    ("ex2.approx.{f16,ftz.bf16}{,x2}", "T = T"),
    ("setp.{eq,ne,lt,geu,nan}.{f16,ftz.f16,bf16}", "p = T, T"),
    ("setp.{eq,gt,leu,num}.{f16,ftz.f16,bf16}x2", "{p,p|p} = T, T"),
    ("setp.lt.{and,xor}.f16x2", "p|p = T, T, {p,!p}"),
    ("set.{lt,neu}.{{u16,s32,f16}.f16,{s16,u32}.bf16,{f16,bf16}.{f32,f64}}", "F = T, T"),
    ("set.{le,equ}.{{u32,f16x2}.f16x2,ftz.f16x2.f16x2,{s32,bf16x2}.bf16x2}", "F = T, T"),
    ("set.ge.or.{f16.s32,f16x2.f16x2}", "F = T, T, {p,!p}"),
    ("cvt.ROUND.{f16,bf16}.{s16,u32,s64,u64,FLOAT}", "F = T"),
    ("cvt.{rn.sat.f16.{u8,FLOAT},rp.ftz.{f16,bf16}.f32,ROUND.{f16.bf16,bf16.f16}}", "F = T"),
    ("cvt{.FLOAT.{f16,bf16},.sat.FLOAT.f16,.ftz.f32.{f16,bf16}}", "F = T"),
    ("cvt.ROUNDi.{{s8,u16,s32,u64,f16}.f16,{s16,u32,s64,bf16}.bf16}", "F = T"),
    ("cvt.{rn,rz}{.relu,.satfinite,.relu.satfinite}.{f16,bf16}.f32", "F = T"),
    ("cvt.{rn,rz}{,.relu,.satfinite}.{f16x2,bf16x2}.f32", "F = T, T"),
    ("cvt.{rna,rna.satfinite,rn,rz.relu}.tf32.f32", "F = T"),
    ("v{add,sub,absdiff,min,max}.SIGNS{,.sat}", "{u = u; u,u.b1 = u.h1; u.b3; u}"),
    ("v{add,sub}.SIGNS{.add,.min,.sat.max}", "u = u.b0, u, u"),
    ("vsh{l,r}.{u32.s32,s32.u32}.u32{.clamp,.sat.clamp,.wrap}", "{u = u; u,u.h1 = u; u.b0; u}"),
    ("vset{2,4}.u32.u32.eq", "u = u, u, u"),
    ("vshr.u32.u32.u32.clamp.add", "u = u, u, u"),
    ("vset.{u32.u32,s32.u32}.ORDER", "{u = u; u,u.h0 = u.b2; u.b1; u}"),
    ("vmad.SIGNS{,.sat,.sat.shr7,.shr15}", "u = {u; u; u,-u; u.h1; u,-u.b0; -u; -u}"),
    ("vmad.SIGNS.po.sat", "u = u, u, u"),
    ("v{add,sub,avrg,absdiff,min,max}{2,4}.SIGNS{,.sat,.add}", "u = u, u, u"),
    ("{vadd2.s32.s32.u32{.sat,.add},vset2.s32.u32.lt{,.add}}", "u.h1 = u.h21, u.h03, u"),
    ("{vsub4.u32.s32.u32{.sat,.add},vset4.s32.u32.ge{,.add}}", "u.b310 = u.b0761, u.b2254, u"),
];

const ABBREVIATIONS: [(&str, &str); 9] = [
    ("HALF", "{f16,f16x2,bf16,bf16x2}"),
    ("SIGNS", "{u32.u32.u32,s32.s32.s32,s32.u32.s32}"),
    ("SIGN", "{u32,s32}"),
    ("INT", "{u,s}{16,32,64}"),
    ("BITS", "b{16,32,64}"),
    ("FLOAT", "f{32,64}"),
    ("FTZ", "{f32,ftz.f32,f64}"),
    ("ROUND", "{rn,rz,rm,rp}"),
    ("ORDER", "{eq,ne,lt,le,gt,ge}"),
];

/// All the strings that a pattern such as `add{,.sat}.{u,s}32` stands for.
pub fn expand(pattern: &str) -> Vec<String> {
    let Some(open) = pattern.find('{') else { return vec![pattern.to_owned()] };
    let (mut depth, mut start, mut choices) = (0, open + 1, Vec::new());
    for (at, character) in pattern.char_indices().skip(open) {
        depth += i32::from(character == '{') - i32::from(character == '}');
        if depth == 0 || depth == 1 && character == ',' {
            choices.push(&pattern[start..at]);
            start = at + 1;
        }
        if depth == 0 {
            break;
        }
    }
    let (before, after) = (&pattern[..open], &pattern[start..]);
    choices.iter().flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

/// An instruction with places for its operands.
pub struct Form {
    /// The opcode and modifiers.
    pub mnemonic: String,
    /// The types of its destination registers.
    pub dests: Vec<Type>,
    /// The types of its source registers.
    pub sources: Vec<Type>,
    /// The operands, with `#` for each register.
    template: String,
}

impl Form {
    /// All of them.
    pub fn all() -> Vec<Self> {
        let mut forms = Vec::new();
        for &(mnemonics, operands) in FORMS {
            let spell = |text: String, &(short, long)| text.replace(short, long);
            for mnemonic in expand(&ABBREVIATIONS.iter().fold(mnemonics.to_owned(), spell)) {
                forms
                    .extend(expand(operands).iter().map(|operands| Self::new(&mnemonic, operands)));
            }
        }
        forms
    }

    fn new(mnemonic: &str, operands: &str) -> Self {
        use Type::*;
        let all = [Pred, B16, B32, B64, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
        let small = [F16, F16x2, BF16, BF16x2, TF32];
        let named = |word| all.into_iter().chain(small).find(|ty| ty.name() == word);
        let types: Vec<_> = mnemonic.split('.').filter_map(named).collect();
        let last = types[types.len() - 1];
        let (mut dests, mut registers, mut template) = (Vec::new(), Vec::new(), String::new());
        let mut in_constant = false;
        for character in operands.chars() {
            in_constant |= character.is_ascii_digit() || character == '.';
            in_constant &= character != ' ';
            let register = match character {
                _ if in_constant => None,
                'T' => Some(last),
                'F' => Some(types[0]),
                'W' => last.widened(),
                'p' => Some(Pred),
                'c' => Some(B8),
                'h' => Some(B16),
                'u' => Some(B32),
                'l' => Some(B64),
                _ => None,
            };
            registers.extend(register);
            template.push(match character {
                _ if register.is_some() => '#',
                '=' | ';' => ',',
                '[' => '{',
                ']' => '}',
                other => other,
            });
            if character == '=' {
                dests = std::mem::take(&mut registers);
            }
        }
        Self { mnemonic: mnemonic.to_owned(), dests, sources: registers, template }
    }

    /// Whether a constant may stand for this source.
    pub fn takes_constant(&self, source: usize) -> bool {
        let place = self.template.match_indices('#').nth(self.dests.len() + source);
        let (before, after) = self.template.split_at(place.expect("such a source").0);
        let is_modified = before.ends_with('-') || after.starts_with("#.");
        !(is_modified || self.sources[source] == Type::Pred || self.sources[source].is_half())
    }

    /// The instruction with these destinations and then sources.
    pub fn text(&self, operands: &[String]) -> String {
        let fill = |text: String, operand: &String| text.replacen('#', operand, 1);
        format!("{} {};", self.mnemonic, operands.iter().fold(self.template.clone(), fill))
    }
}

/// How many [`edge_values`] each type has.
pub const EDGES: usize = 24;

/// The values of a type at which operations change their behaviour.
pub fn edge_values(ty: Type) -> [u64; EDGES] {
    if ty.elements() == 2 {
        let halves = edge_values(ty.element());
        return std::array::from_fn(|index| halves[index * 7 % EDGES] << 16 | halves[index]);
    }
    if !ty.is_float() {
        let top = 1i128 << (ty.bits() - 1);
        let small = [0, 1, 2, 7, 8, 15, 16, 31, 32, 33, 63, 64, 128, 255, 257, -1, -2, -129];
        let large = [top - 1, top, top + 1, 0x80_0000, 0x100_0001, 0xffff_ffff];
        let mut numbers = small.into_iter().chain(large);
        return std::array::from_fn(|_| wrap(numbers.next().expect("enough edges"), ty));
    }
    let of = |value: f64| from_f64(value, ty);
    let (sign, infinity) = (of(-0.0), of(f64::INFINITY));
    let least_normal = 1 << infinity.trailing_zeros();
    let plain = [0.0, -0.0, 1.0, -1.0, 0.5, 1.5, -2.5, 3.0, 0.1, 255.5, -32768.5];
    let large = [2f64.powi(31), -(2f64.powi(63)), 2f64.powi(64), f64::NEG_INFINITY];
    let special = [1, sign | (least_normal - 1), least_normal, infinity - 1, sign | (infinity - 1)];
    let more = [infinity, infinity | least_normal >> 1, sign | infinity | 1, of(1.0) + 1];
    let mut values = plain.into_iter().chain(large).map(of).chain(special).chain(more);
    std::array::from_fn(|_| values.next().expect("enough edges"))
}

/// An edge value, or a random one of any magnitude.
pub fn random_value(ty: Type, random: &mut Random) -> u64 {
    if ty.elements() == 2 {
        return random_value(ty.element(), random) << 16 | random_value(ty.element(), random);
    }
    let bits = random.bits();
    match random.below(5) {
        0 => random.pick(&edge_values(ty)),
        1 => wrap(bits.into(), ty),
        // At or next to a tie between two halves, of any size that f16 has.
        2 if ty.is_float() && !ty.is_half() => {
            let few_bits = (bits as i64 >> random.pick(&[51, 54])) as f64;
            let tie = from_f64(few_bits * 2f64.powi(random.below(42) as i32 - 36), ty);
            tie + random.below(2) as u64
        }
        // Near 1, or where an f32 is subnormal.
        _ if ty.is_float() => {
            let exponent = random.pick(&[0, 0, 0, -130]) + random.below(16) as i32 - 70;
            from_f64(bits as i64 as f64 * 2f64.powi(exponent), ty)
        }
        _ => wrap((bits as i64 >> random.below(64)).into(), ty),
    }
}
