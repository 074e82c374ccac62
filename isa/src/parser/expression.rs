//! The operators of constant expressions. They are C's, on 64-bit integers and doubles.

use Constant::{Double, Integer, Unsigned};

/// How tightly a binary operator binds, if `text` is one.
pub(super) fn precedence(text: &str) -> Option<u8> {
    Some(match text {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

pub(super) fn binary(operator: &str, a: Constant, b: Constant) -> Result<Constant, &'static str> {
    match (a, b) {
        (Integer(x) | Unsigned(x), Integer(y) | Unsigned(y)) => {
            let is_signed = matches!(a, Integer(_)) && matches!(b, Integer(_));
            let number =
                |bits: u64| if is_signed { (bits as i64).into() } else { i128::from(bits) };
            let usual = if is_signed { Integer } else { Unsigned };
            Ok(match operator {
                "/" | "%" if y == 0 => return Err("this divides by zero"),
                "+" => usual(x.wrapping_add(y)),
                "-" => usual(x.wrapping_sub(y)),
                "*" => usual(x.wrapping_mul(y)),
                "/" => usual((number(x) / number(y)) as u64),
                "%" => Unsigned(x % y),
                "&" => Unsigned(x & y),
                "|" => Unsigned(x | y),
                "^" => Unsigned(x ^ y),
                "&&" => Integer((x != 0 && y != 0).into()),
                "||" => Integer((x != 0 || y != 0).into()),
                "<<" | ">>" => shift(operator == "<<", x, matches!(a, Integer(_)), y),
                _ => compare(operator, number(x), number(y))?,
            })
        }
        (Double(x), Double(y)) => Ok(match operator {
            "+" => Double(x + y),
            "-" => Double(x - y),
            "*" => Double(x * y),
            "/" => Double(x / y),
            _ => compare(operator, x, y)?,
        }),
        _ => Err("this needs two integers, or two floating-point constants other than `0f...`"),
    }
}

fn shift(left: bool, bits: u64, is_signed: bool, by: u64) -> Constant {
    let by = by.min(64) as u32;
    match (left, is_signed) {
        (true, true) => Integer(bits.unbounded_shl(by)),
        (true, false) => Unsigned(bits.unbounded_shl(by)),
        (false, true) => Integer((bits as i64).unbounded_shr(by) as u64),
        (false, false) => Unsigned(bits.unbounded_shr(by)),
    }
}

fn compare<T: PartialOrd>(operator: &str, x: T, y: T) -> Result<Constant, &'static str> {
    let holds = match operator {
        "==" => x == y,
        "!=" => x != y,
        "<" => x < y,
        ">" => x > y,
        "<=" => x <= y,
        ">=" => x >= y,
        _ => return Err("this needs integers"),
    };
    Ok(Integer(holds.into()))
}

/// `operator` may be the type of a cast.
pub(super) fn unary(operator: &str, a: Constant) -> Result<Constant, &'static str> {
    Ok(match (operator, a) {
        ("+", _) => a,
        ("-", Integer(bits)) => Integer(bits.wrapping_neg()),
        ("-", Unsigned(bits)) => Unsigned(bits.wrapping_neg()),
        ("-", Constant::Single(bits)) => Constant::Single(bits ^ 1 << 31),
        ("-", Double(value)) => Double(-value),
        ("~", Integer(bits) | Unsigned(bits)) => Unsigned(!bits),
        ("!", Integer(bits) | Unsigned(bits)) => Integer((bits == 0).into()),
        (".s64", Integer(bits) | Unsigned(bits)) => Integer(bits),
        (".u64", Integer(bits) | Unsigned(bits)) => Unsigned(bits),
        _ => return Err("this needs an integer"),
    })
}

/// `condition ? a : b`.
pub(super) fn choice(
    condition: Constant,
    a: Constant,
    b: Constant,
) -> Result<Constant, &'static str> {
    let (Integer(condition) | Unsigned(condition)) = condition else {
        return Err("this needs an integer before it");
    };
    let is_unsigned = matches!(a, Unsigned(_)) || matches!(b, Unsigned(_));
    Ok(match if condition != 0 { a } else { b } {
        Integer(bits) if is_unsigned => Unsigned(bits),
        chosen => chosen,
    })
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Constant {
    Integer(u64),
    /// An integer that operators take as unsigned.
    Unsigned(u64),
    /// `0f...`, kept as bits so that a NaN's payload survives.
    Single(u32),
    Double(f64),
}
