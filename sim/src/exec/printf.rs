//! The formatting of device `printf`, as C and glibc do it.

/// Wider fields and longer precisions are cut to this.
const MAX_FIELD: usize = 4096;

/// Where the values of a call come from.
pub(super) trait Arguments {
    /// The next value, of 4 or 8 bytes.
    fn next(&mut self, bytes: usize) -> Option<u64>;
    /// The string at an address, up to its NUL or to `limit` bytes.
    fn string(&mut self, address: u64, limit: usize) -> Option<Vec<u8>>;
}

/// One conversion, such as `%-8.3lx`.
#[derive(Default)]
struct Conversion {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// Of an integer.
    bits: u32,
    letter: u8,
}

/// The text, or `None` if an argument cannot be read. What is no conversion stands as it is.
pub(super) fn format(mut rest: &[u8], arguments: &mut impl Arguments) -> Option<Vec<u8>> {
    let mut text = Vec::new();
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        text.extend(&rest[..start]);
        let whole = &rest[start..];
        rest = &whole[1..];
        let it = Conversion::read(&mut rest, arguments)?;
        text.extend(match it.letter {
            b'%' => vec![b'%'],
            b'c' => it.padded("", &[arguments.next(4)? as u8], false),
            b's' => match arguments.next(8)? {
                0 => it.padded("", b"(null)", false),
                at => {
                    it.padded("", &arguments.string(at, it.precision.unwrap_or(usize::MAX))?, false)
                }
            },
            b'p' => match arguments.next(8)? {
                0 => it.padded("", b"(nil)", false),
                address => it.padded("0x", format!("{address:x}").as_bytes(), true),
            },
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                it.integer(arguments.next(if it.bits == 64 { 8 } else { 4 })?)
            }
            letter if b"aefg".contains(&letter.to_ascii_lowercase()) => {
                it.float(f64::from_bits(arguments.next(8)?))
            }
            _ => whole[..whole.len() - rest.len()].to_vec(),
        });
    }
    text.extend(rest);
    Some(text)
}

fn take_while<'a>(rest: &mut &'a [u8], set: &[u8]) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| set.contains(byte)).count());
    taken
}

/// A width or precision: digits, or `*` for the next argument.
fn number(rest: &mut &[u8], arguments: &mut impl Arguments) -> Option<i64> {
    let limit = MAX_FIELD as i64;
    if let Some(after) = rest.strip_prefix(b"*") {
        *rest = after;
        return Some(i64::from(arguments.next(4)? as i32).clamp(-limit, limit));
    }
    let digits = take_while(rest, b"0123456789").iter();
    Some(digits.fold(0, |number, digit| (10 * number + i64::from(digit - b'0')).min(limit)))
}

impl Conversion {
    fn read(rest: &mut &[u8], arguments: &mut impl Arguments) -> Option<Self> {
        let mut it = Self { flags: take_while(rest, b"-+ #0'").to_vec(), ..Self::default() };
        let width = number(rest, arguments)?;
        it.flags.extend((width < 0).then_some(b'-'));
        it.width = width.unsigned_abs() as usize;
        if let Some(after) = rest.strip_prefix(b".") {
            *rest = after;
            it.precision = number(rest, arguments)?.try_into().ok();
        }
        it.bits = match take_while(rest, b"hlLjzt") {
            b"" => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        it.letter = rest.split_off_first().copied().unwrap_or(0);
        Some(it)
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match () {
            () if is_negative => "-",
            () if self.has(b'+') => "+",
            () if self.has(b' ') => " ",
            () => "",
        }
    }

    /// Zeros, if it may have them, go between `prefix` and `body`.
    fn padded(&self, prefix: &str, body: &[u8], allows_zeros: bool) -> Vec<u8> {
        let (prefix, room) =
            (prefix.as_bytes(), self.width.saturating_sub(prefix.len() + body.len()));
        if self.has(b'-') {
            [prefix, body, &vec![b' '; room]].concat()
        } else if self.has(b'0') && allows_zeros {
            [prefix, &vec![b'0'; room], body].concat()
        } else {
            [&vec![b' '; room], prefix, body].concat()
        }
    }

    fn integer(&self, bits: u64) -> Vec<u8> {
        let unused = 64 - self.bits;
        let (signed, unsigned) = ((bits << unused) as i64 >> unused, bits << unused >> unused);
        let marked = |prefix| if self.has(b'#') && unsigned != 0 { prefix } else { "" };
        let (prefix, digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            b'x' => (marked("0x"), format!("{unsigned:x}")),
            b'X' => (marked("0X"), format!("{unsigned:X}")),
            _ => ("", unsigned.to_string()),
        };
        let (digits, mut least) = (digits.trim_start_matches('0'), self.precision.unwrap_or(1));
        if self.letter == b'o' && self.has(b'#') {
            least = least.max(digits.len() + 1);
        }
        self.padded(prefix, format!("{digits:0>least$}").as_bytes(), self.precision.is_none())
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let mut prefix = self.sign(value.is_sign_negative()).to_owned();
        let (mut digits, exponent) = match self.letter.to_ascii_lowercase() {
            _ if value.is_nan() => ("nan".to_owned(), String::new()),
            _ if value.is_infinite() => ("inf".to_owned(), String::new()),
            b'f' => (format!("{size:.precision$}"), String::new()),
            b'e' => scientific(size, precision).0,
            b'g' => general(size, precision.max(1), self.has(b'#')),
            _ => {
                prefix += "0x";
                hexadecimal(size, self.precision)
            }
        };
        if self.has(b'#') && value.is_finite() && !digits.contains('.') {
            digits.push('.');
        }
        let mut text = self.padded(&prefix, (digits + &exponent).as_bytes(), value.is_finite());
        if self.letter.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        text
    }
}

/// The digits and the exponent's text, and the exponent.
fn scientific(size: f64, precision: usize) -> ((String, String), isize) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').expect("it is finite");
    let exponent: isize = exponent.parse().expect("it is a number");
    ((digits.to_owned(), format!("e{exponent:+03}")), exponent)
}

fn general(size: f64, significant: usize, keeps_zeros: bool) -> (String, String) {
    let (short, exponent) = scientific(size, significant - 1);
    let (mut digits, exponent) = match (significant - 1).checked_add_signed(-exponent) {
        Some(decimals) if exponent >= -4 => (format!("{size:.decimals$}"), String::new()),
        _ => short,
    };
    if !keeps_zeros && digits.contains('.') {
        digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
    }
    (digits, exponent)
}

fn hexadecimal(size: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (biased, fraction) = (size.to_bits() >> 52, size.to_bits() & ((1 << 52) - 1));
    let exponent = if size == 0.0 { 0 } else { biased.max(1) as i64 - 1023 };
    let needed = DIGITS.saturating_sub(fraction.trailing_zeros() as usize / 4);
    let shown = precision.unwrap_or(needed);
    let (exact, unit) =
        (u64::from(biased > 0) << 52 | fraction, 1 << (4 * DIGITS.saturating_sub(shown)));
    // To the nearest multiple of `unit`, and of two to the even one.
    let rounded = (2 * exact + unit - 1 + exact / unit % 2) / (2 * unit) * unit;
    let all = format!("{rounded:014x}");
    let point = if shown > 0 { "." } else { "" };
    (format!("{}{point}{:0<shown$.shown$}", &all[..1], &all[1..]), format!("p{exponent:+}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Arguments for std::slice::Iter<'_, u64> {
        fn next(&mut self, _: usize) -> Option<u64> {
            Iterator::next(self).copied()
        }

        fn string(&mut self, _: u64, limit: usize) -> Option<Vec<u8>> {
            Some(b"warp".iter().copied().take(limit).collect())
        }
    }

    fn check(pattern: &str, values: &[u64], expected: &str) {
        let text = format(pattern.as_bytes(), &mut values.iter()).unwrap();
        assert_eq!(String::from_utf8(text).unwrap(), expected);
    }

    // The expected texts are those of glibc's `snprintf`.
    #[test]
    fn integers_and_text_come_out_as_in_c() {
        let minus = -42_i64 as u64;
        check("%d|%5d|%-5d|%05d|%u|%lld", &[minus; 6], "-42|  -42|-42  |-0042|4294967254|-42");
        check("%+d|% d|%.4d|%08.3d|%#x|%#X|%#o", &[42; 7], "+42| 42|0042|     042|0x2a|0X2A|052");
        check("%d|%.0d|%#x|%#o|%p|%s", &[0; 6], "0||0|0|(nil)|(null)");
        check("%hhd|%hu|%lx", &[minus; 3], "-42|65494|ffffffffffffffd6");
        check("%c|%3c|%s|%-6s|%.2s|%p", &[65; 6], "A|  A|warp|warp  |wa|0x41");
        check("%*d|%*d|%.*s", &[4, 7, -4_i64 as u64, 7, 3, 1], "   7|7   |war");
        check("100%% %y %", &[], "100% %y %");
        assert_eq!(format(b"%d", &mut [].iter()), None);
    }

    #[test]
    fn floats_come_out_as_in_c() {
        let each = |value: f64| [value.to_bits(); 6];
        let all = "%f|%e|%g|%a|%010.2F|%#.0E";
        check(
            all,
            &each(-1234.5),
            "-1234.500000|-1.234500e+03|-1234.5|-0x1.34ap+10|-001234.50|-1.E+03",
        );
        check(all, &each(0.0), "0.000000|0.000000e+00|0|0x0p+0|0000000.00|0.E+00");
        check(all, &each(f64::INFINITY), "inf|inf|inf|inf|       INF|INF");
        check("%.0f|%.0e|%.1g|%#g|%.1a|%.0a", &each(2.5), "2|2e+00|2|2.50000|0x1.4p+1|0x1p+1");
        let sizes = [1e-4, 1e-5, 999_999.5, 100_000.0, 1e100, 5e-324].map(f64::to_bits);
        check(
            "%g %g %g %g %G %a",
            &sizes,
            "0.0001 1e-05 1e+06 100000 1E+100 0x0.0000000000001p-1022",
        );
    }
}
