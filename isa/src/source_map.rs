//! From a line of PTX to the source that it was compiled from, through the `.loc` directives.

use std::fmt;

use crate::module::SourceMap;
use crate::{Module, limits};

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct SourceLine<'a> {
    /// The path that the compiler wrote.
    pub file: &'a str,
    /// From 1.
    pub line: u32,
}

impl fmt::Display for SourceLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl Module {
    /// The source line of the instruction on a PTX line, then the line at which that was inlined,
    /// and so on outward. There are none unless the PTX has `.loc` directives for it.
    pub fn source_lines(&self, ptx_line: u32) -> impl Iterator<Item = SourceLine<'_>> {
        let SourceMap { places, spans } = &self.source_map;
        let after = spans.partition_point(|&(first, _)| first <= ptx_line);
        let innermost = spans[..after].last().and_then(|&(_, place)| place);
        let chain = std::iter::successors(innermost, |&place| places[place].1);
        // Line 0 marks code that the compiler made up.
        let locations = chain.take(limits::NESTING).map(|place| places[place].0);
        locations.filter(|location| location.line > 0).filter_map(|location| {
            let file = self.files.iter().find(|file| file.number == location.file)?;
            Some(SourceLine { file: &file.path, line: location.line })
        })
    }

    /// [`Self::source_lines`] in words: `util.h:7, inlined at main.cu:31`.
    pub fn describe_source(&self, ptx_line: u32) -> Option<String> {
        let lines: Vec<_> = self.source_lines(ptx_line).map(|line| line.to_string()).collect();
        (!lines.is_empty()).then(|| lines.join(", inlined at "))
    }
}
