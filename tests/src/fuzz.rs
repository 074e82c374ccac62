//! Seeded damage to good input, and a loop that feeds it to a reader.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Random, seeds};

/// Numbers at which sizes, shifts and conversions go wrong.
const EDGES: &str = "0 1 -1 2 3 7 31 32 33 63 64 65 255 256 1023 1024 1025 32768 65535 65536 \
    16777216 2147483647 2147483648 -2147483648 4294967295 4294967296 9223372036854775807 \
    -9223372036854775808 18446744073709551615 18446744073709551616 0.0 -0.0 0.5 1e308 -1e308 \
    1e-320 1e999 NaN inf 0x 0xffffffff 0xffffffffffffffff 0f7FC00000 0d7FF0000000000000";
const ODDITIES: [&str; 16] = [
    "\0", "\u{feff}", "é", "💥", "\r", "\"", "'", "\\", "/*", "//", "-", "!", "null", "\"\"", "[]",
    "../",
];

/// Damages text a word, a line or a bracket at a time, so that most results get past a lexer. What
/// it puts in comes from the samples.
pub struct TextMutator {
    samples: Vec<String>,
    words: BTreeMap<Class, Vec<String>>,
}

/// A word is replaced by one of its class: an opcode by an opcode, a field's name by another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    Number,
    /// With the punctuation before it, if any, and whether it starts with a capital or `%`.
    Name(Option<char>, bool),
    Other,
}

/// Words, and each other character alone.
fn tokens(text: &str) -> Vec<(Class, &str)> {
    let (mut tokens, mut rest, mut before) = (Vec::new(), text, None);
    while let Some(first) = rest.chars().next() {
        let is_number = first.is_ascii_digit();
        let in_word =
            |it: char| it.is_alphanumeric() || "_%$".contains(it) || is_number && it == '.';
        let (class, length) = match rest.find(|it| !in_word(it)).unwrap_or(rest.len()) {
            0 => (Class::Other, first.len_utf8()),
            length if is_number => (Class::Number, length),
            length => (Class::Name(before, first == '%' || first.is_uppercase()), length),
        };
        tokens.push((class, &rest[..length]));
        (rest, before) = (&rest[length..], ".\"\t".contains(first).then_some(first));
    }
    tokens
}

impl TextMutator {
    /// One that starts from any of `samples`.
    pub fn new(samples: Vec<String>) -> Self {
        let mut words = BTreeMap::<_, Vec<_>>::new();
        for (class, word) in samples.iter().flat_map(|sample| tokens(sample)) {
            words.entry(class).or_default().push(word.to_owned());
        }
        words.insert(Class::Number, EDGES.split(' ').map(String::from).collect());
        for list in words.values_mut() {
            list.sort();
            list.dedup();
        }
        Self { samples, words }
    }

    /// A sample with one to three changes.
    pub fn mutant(&self, random: &mut Random) -> String {
        let sample = self.samples[random.below(self.samples.len())].clone();
        (0..random.pick(&[1, 1, 1, 2, 3])).fold(sample, |text, _| match random.below(8) {
            _ if text.is_empty() => text,
            0 | 1 => self.change_line(&text, random),
            2 => change_bracket(&text, random),
            _ => self.change_word(&text, random),
        })
    }

    fn change_word(&self, text: &str, random: &mut Random) -> String {
        let tokens = tokens(text);
        let how = random.below(12);
        let is_wanted = |class| match how {
            ..4 => class == Class::Number,
            4..9 => matches!(class, Class::Name(..)),
            _ => true,
        };
        let places: Vec<_> = (0..tokens.len()).filter(|&at| is_wanted(tokens[at].0)).collect();
        let at = if places.is_empty() { 0 } else { random.pick(&places) };
        let (class, old) = tokens[at];
        let like_it = self.words.get(&class).unwrap_or(&self.words[&Class::Number]);
        let new = match how {
            ..9 => like_it[random.below(like_it.len())].clone(),
            9 => old.repeat(random.pick(&[0, 0, 2, 5000])),
            10 => random.pick(&ODDITIES).to_owned() + old,
            _ => return tokens[..at].iter().map(|token| token.1).collect(),
        };
        tokens.iter().enumerate().map(|(index, it)| if index == at { &new } else { it.1 }).collect()
    }

    fn change_line(&self, text: &str, random: &mut Random) -> String {
        let mut lines: Vec<_> = text.split_inclusive('\n').collect();
        let (at, other) = (random.below(lines.len()), random.below(lines.len()));
        let sample = &self.samples[random.below(self.samples.len())];
        match random.below(4) {
            0 => drop(lines.remove(at)),
            1 => lines.insert(at, lines[other]),
            2 => lines.swap(at, other),
            _ => lines.insert(at, random.pick(&Vec::from_iter(sample.split_inclusive('\n')))),
        }
        lines.concat()
    }
}

/// Empties a pair of brackets, doubles what it holds, or nests it.
fn change_bracket(text: &str, random: &mut Random) -> String {
    let (mut open, mut pairs) = (Vec::new(), Vec::new());
    for (at, character) in text.char_indices() {
        match character {
            '(' | '[' | '{' => open.push(at),
            ')' | ']' | '}' => pairs.extend(open.pop().map(|start| (start, at))),
            _ => {}
        }
    }
    if pairs.is_empty() {
        return text.to_owned();
    }
    let (start, end) = random.pick(&pairs);
    let inside = &text[start + 1..end];
    let inside = match random.pick(&[0, 0, 1, 1, 2, 60, 20_000]) {
        0 => String::new(),
        1 => format!("{inside},{inside}"),
        depth => text[start..=start].repeat(depth) + inside + &text[end..=end].repeat(depth),
    };
    [&text[..=start], &inside, &text[end..]].concat()
}

/// Changes binary data in a place or two, with a liking for the values that a size should not have.
pub fn damage(bytes: &mut Vec<u8>, random: &mut Random) {
    for _ in 0..random.pick(&[1, 1, 2]) {
        if bytes.is_empty() {
            return;
        }
        // Headers come first.
        let at = random.pick(&[bytes.len(), bytes.len(), bytes.len().min(128)]);
        let at = random.below(at);
        let width = random.pick(&[1, 2, 4, 8]).min(bytes.len() - at);
        let edge: u64 = random.pick(&[0, 1, 64, !0, !0 >> (65 - 8 * width), 1 << (8 * width - 1)]);
        match random.below(12) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..at + width)),
            2 => drop(bytes.splice(at..at, random.bytes(width))),
            // A byte becomes a long varint.
            3 => drop(bytes.splice(at..=at, vec![0xFF; width + 1].into_iter().chain([1]))),
            4..8 => bytes[at] ^= 1 << random.below(8),
            _ => bytes[at..at + width].copy_from_slice(&edge.to_le_bytes()[..width]),
        }
    }
}

/// Gives `read` the inputs that `make` draws from [`seeds`], and fails if it panics on any. `read`
/// returns whether the input was accepted, which some must be and some not.
///
/// Each input is first written to the temporary folder, where it stays if it fails, or if the process
/// aborts or hangs.
pub fn fuzz<T: AsRef<[u8]>>(
    name: &str,
    count: u64,
    make: impl Fn(&mut Random) -> T,
    mut read: impl FnMut(&T) -> bool,
) {
    let (mut verdicts, mut failed) = ([0; 2], Vec::new());
    for seed in seeds(0, count) {
        let input = make(&mut Random::new(seed));
        let path = std::env::temp_dir().join(format!("fuzz-{}-{seed}-{name}", std::process::id()));
        std::fs::write(&path, &input).expect("a temporary folder");
        match catch_unwind(AssertUnwindSafe(|| read(&input))) {
            Ok(is_accepted) => {
                verdicts[usize::from(is_accepted)] += 1;
                std::fs::remove_file(path).expect("the file just written");
            }
            Err(_) => {
                eprintln!("its input is {}", path.display());
                failed.push(seed);
            }
        }
    }
    assert!(failed.is_empty(), "{name} failed with the seeds {failed:?}");
    let [refused, accepted] = verdicts;
    eprintln!("{name}: {accepted} accepted, {refused} refused");
    assert!(accepted > 0 && refused > 0);
}
