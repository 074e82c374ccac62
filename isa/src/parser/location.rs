//! `.loc`, which says what source the instructions after it come from.

use super::error::Result;
use super::lexer::Kind;
use super::state::Parser;
use crate::SourceLocation;

impl Parser<'_> {
    /// `.loc 2 7 3, function_name $L__name, inlined_at 1 12 5`
    pub(super) fn location(&mut self) -> Result<()> {
        let directive = self.tokens.take();
        let (location, mut inlined_at) = (self.source_location()?, None);
        while self.tokens.eat(",") {
            if self.tokens.eat("function_name") {
                self.tokens.expect_kind(Kind::Word, "a label")?;
                self.tokens.offset()?;
            } else {
                self.tokens.expect("inlined_at")?;
                // If the caller was itself inlined, its own last `.loc` has said where.
                let caller = self.source_location()?;
                let known = self.body.places.get(&caller).copied();
                inlined_at = known.or_else(|| Some(self.module.source_map.add_place(caller, None)));
            }
        }
        let line = self.line_of(directive);
        let place = self.module.source_map.add_place(location, inlined_at);
        self.module.source_map.start_span(line, Some(place));
        self.body.places.insert(location, place);
        self.body.location = Some(location);
        Ok(())
    }

    fn source_location(&mut self) -> Result<SourceLocation> {
        Ok(SourceLocation {
            file: self.file_number()?,
            line: self.tokens.count("a line number", u32::MAX)?,
            column: self.tokens.count("a column number", u32::MAX)?,
        })
    }

    pub(super) fn file_number(&mut self) -> Result<u32> {
        Ok(self.tokens.count("a file number", u32::MAX)?.saturating_add(self.linker.first_file))
    }
}
