//! The byte order mark, which some editors on Windows put at the start of a UTF-8 file.

const BOM: &[u8] = "\u{feff}".as_bytes();

/// The length of the byte order mark that `text` starts with, or 0. Its contents start there.
pub fn bom_len(text: impl AsRef<[u8]>) -> usize {
    if text.as_ref().starts_with(BOM) { BOM.len() } else { 0 }
}
