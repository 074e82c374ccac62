//! Writes the first contents of buffers and symbols straight into device memory.

use std::io::Read;

use crate::folder::Folder;
use crate::format::{Image, Init};
use crate::number::DType;
use crate::uniform::Uniform;
use crate::{npy, picture};

/// Sets `bytes`, which are all zero, as `init` says.
pub(crate) fn initialise(
    bytes: &mut [u8],
    dtype: DType,
    init: &Init,
    image: Option<Image>,
    folder: &Folder,
) -> Result<(), String> {
    match *init {
        // Untouched pages cost the host nothing.
        Init::Zeros => {}
        Init::Fill(value) => fill(bytes, &dtype.encode(value)?),
        Init::Uniform { seed, low, high } => Uniform::new(dtype, seed, low, high)?.fill(bytes),
        Init::File(ref name) => read(bytes, dtype, name, image, folder)
            .map_err(|cause| format!("cannot read {}: {cause}", folder.display(name)))?,
    }
    Ok(())
}

/// Repeats `element` over `bytes`.
pub(crate) fn fill(bytes: &mut [u8], element: &[u8]) {
    let pattern: [u8; 8] = std::array::from_fn(|at| element[at % element.len()]);
    let (words, rest) = bytes.as_chunks_mut();
    words.fill(pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
}

fn read(
    bytes: &mut [u8],
    dtype: DType,
    name: &str,
    image: Option<Image>,
    folder: &Folder,
) -> Result<(), String> {
    let mut file = folder.open(name).map_err(|error| error.to_string())?;
    let mut start = Vec::with_capacity(8);
    file.by_ref().take(8).read_to_end(&mut start).map_err(|error| error.to_string())?;
    let file = start.as_slice().chain(file);
    if start.starts_with(npy::MAGIC) {
        npy::read(file, dtype, image, bytes)
    } else if start.starts_with(picture::MAGIC) {
        picture::read(file, dtype, image, bytes)
    } else {
        Err("expected a .npy file, as np.save writes it, or a PNG".to_owned())
    }
}
