//! The JSON files in which output folders describe themselves.

use std::io::ErrorKind;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use warpsim_isa::bom_len;
use warpsim_sim::ron_file::check_format;

use super::destination::Destination;
use crate::failure::Failure;

/// The version of the JSON files in a sweep folder.
pub const FORMAT: u32 = 1;

/// The contents of a JSON file, or `None` if it is missing or damaged. A newer one is refused.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, Failure> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }
    let refuse = |cause: String| Failure::Input(format!("cannot read {}: {cause}", path.display()));
    let bytes = match std::fs::read(path) {
        Ok(bytes) => bytes,
        Err(it) if matches!(it.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(refuse(error.to_string())),
    };
    let json = &bytes[bom_len(&bytes)..];
    let Ok(Header { format }) = serde_json::from_slice(json) else { return Ok(None) };
    check_format(format, FORMAT).map_err(refuse)?;
    Ok(serde_json::from_slice(json).ok())
}

pub fn write_json(path: &Path, contents: &impl Serialize) -> Result<(), Failure> {
    Destination::File(path.to_owned()).write(|out| Ok(serde_json::to_writer(out, contents)?))
}
