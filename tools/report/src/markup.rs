//! Text that stays text in HTML and SVG.

use std::fmt::{self, Display, Write};

/// Appends to a string, as `write!` does, which cannot fail there.
macro_rules! put {
    ($string:expr, $($format:tt)*) => {{
        use std::fmt::Write as _;
        let _ = write!($string, $($format)*);
    }};
}
pub(crate) use put;

/// Shows as the text itself, in an element or in a quoted attribute.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| match c {
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '&' => out.write_str("&amp;"),
            '"' => out.write_str("&quot;"),
            '\'' => out.write_str("&#39;"),
            '\n' | '\t' => out.write_char(c),
            // XML forbids most of these, and the last ones would turn round the text that follows.
            '\0'..='\x1f'
            | '\u{fffe}'..='\u{ffff}'
            | '\u{202a}'..='\u{202e}'
            | '\u{2066}'..='\u{2069}' => out.write_char(char::REPLACEMENT_CHARACTER),
            _ => out.write_char(c),
        })
    }
}

/// At most `length` characters. The middle goes, since paths and mangled names differ at both ends.
pub fn shortened(text: &str, length: usize) -> String {
    let count = text.chars().count();
    if count <= length {
        return text.to_owned();
    }
    let (head, tail) = (length.saturating_sub(1) / 2, length / 2);
    text.chars().take(head).chain(['…']).chain(text.chars().skip(count - tail)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_and_what_xml_forbids_do_not_get_through() {
        let escaped = Escaped("<a b=\"'\">&é\u{1b}\u{202e}").to_string();
        assert_eq!(escaped, "&lt;a b=&quot;&#39;&quot;&gt;&amp;é\u{fffd}\u{fffd}");
    }

    #[test]
    fn a_long_name_keeps_both_ends() {
        assert_eq!([shortened("ééééé", 5), shortened("abcdefgh", 6)], ["ééééé", "ab…fgh"]);
    }
}
