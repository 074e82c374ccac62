//! The numbers in a file that a program writes.

use image::{DynamicImage, ImageFormat};
use serde::{Deserialize, Serialize};

use crate::format::{Image, Metric};
use crate::number::DType;
use crate::outputs::Outputs;
use crate::quality::Contents;
use crate::{npy, picture, text};

/// A file by which a program's quality is judged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename = "Output", deny_unknown_fields)]
#[non_exhaustive]
pub struct OutputFile {
    /// Its path from the program's working folder, or `-` for standard output.
    pub file: String,
    /// The type of a raw array. A picture, a `.npy` file and a text need none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dtype: Option<DType>,
    /// How to see its numbers as a picture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// How its loss of quality is measured.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<Metric>,
    /// Of a text, only the lines that hold this count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<String>,
}

impl OutputFile {
    /// The size of the largest file that is read.
    pub const MAX_BYTES: u64 = 1 << 30;

    /// A file that tells its own type, or a raw array of `dtype`.
    pub fn new(file: &str, dtype: Option<DType>) -> Self {
        Self { file: file.to_owned(), dtype, ..Self::default() }
    }

    /// Whether it is standard output.
    pub fn is_stdout(&self) -> bool {
        ["-", "/dev/stdout"].contains(&&*self.file)
    }

    /// What messages and results call it.
    pub fn name(&self) -> &str {
        if self.is_stdout() { "stdout" } else { &self.file }
    }

    /// Reads the file's `bytes`. The error says what is wrong with them.
    pub fn read(&self, bytes: Vec<u8>) -> Result<Outputs, String> {
        let name = self.name();
        // A text may start as a picture does, so only a picture's name is taken on trust.
        let named = ImageFormat::from_path(name).ok().filter(ImageFormat::reading_enabled);
        let (mut contents, mut is_text) = (Contents::new(name, DType::U8, Vec::new()), false);
        if bytes.starts_with(npy::MAGIC) {
            (contents.dtype, contents.bytes) = npy::read_any(&bytes)?;
        } else if let Some(dtype) = self.dtype {
            if !bytes.len().is_multiple_of(dtype.bytes()) {
                return Err(format!("its {} bytes are no whole number of {dtype:?}", bytes.len()));
            }
            (contents.dtype, contents.bytes) = (dtype, bytes);
        } else {
            match (image::load_from_memory(&bytes), std::str::from_utf8(&bytes)) {
                (Ok(picture), _) => contents = pixels(name, &picture),
                (Err(error), _) if named.is_some() => return Err(format!("bad picture: {error}")),
                (_, Ok(text)) if !text.contains('\0') => {
                    (contents, is_text) = (text::numbers(name, text, self.lines.as_deref()), true);
                }
                _ => {
                    return Err("it is no picture, .npy file or text; for a raw array, give its \
                                `dtype`, or say `--output FILE:F32`"
                        .to_owned());
                }
            }
        }
        if contents.bytes.is_empty() {
            return Err("it holds no numbers".to_owned());
        } else if self.lines.is_some() && !is_text {
            return Err("it is no text, and so has no `lines`".to_owned());
        }
        if let Some(image) = self.image {
            picture::check(image, (contents.bytes.len() / contents.dtype.bytes()) as u64)?;
            contents.image = Some(image);
        }
        contents.metric = self.metric.unwrap_or_default();
        Ok(Outputs(vec![contents]))
    }
}

/// Grey or RGB samples. Alpha is left out, since it is mostly constant and would dilute the loss.
fn pixels(name: &str, picture: &DynamicImage) -> Contents {
    let color = picture.color();
    let wide = |samples: Vec<u16>| samples.into_iter().flat_map(u16::to_le_bytes).collect();
    let is_wide = color.bytes_per_pixel() > color.channel_count();
    let (channels, bytes) = match (color.has_color(), is_wide) {
        (false, false) => (1, picture.to_luma8().into_raw()),
        (true, false) => (3, picture.to_rgb8().into_raw()),
        (false, true) => (1, wide(picture.to_luma16().into_raw())),
        (true, true) => (3, wide(picture.to_rgb16().into_raw())),
    };
    let (dtype, range) =
        if is_wide { (DType::U16, Some((0.0, 65535.0))) } else { (DType::U8, None) };
    let image = Image { width: picture.width(), height: picture.height(), channels, range };
    Contents { image: Some(image), ..Contents::new(name, dtype, bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(name: &str, dtype: Option<DType>, got: &[u8], exact: &[u8]) -> f64 {
        let [got, exact] =
            [got, exact].map(|it| OutputFile::new(name, dtype).read(it.to_vec()).unwrap());
        got.quality(&exact).loss
    }

    #[test]
    fn a_picture_is_its_pixels_in_any_format() {
        assert_eq!(
            loss("a.pgm", None, b"P2 2 1 255\n100 50\n", b"P5\n# by me\n2 1\n255\n\x64\x64"),
            0.25
        );
        assert_eq!(loss("-", None, b"P6 1 1 255\n\x0a\x0a\x00", b"P3 1 1 255 10 10 20\n"), 0.5);
        for format in [ImageFormat::Png, ImageFormat::Bmp] {
            let [got, exact] = [30, 40].map(|grey| {
                let mut file = std::io::Cursor::new(Vec::new());
                let pixel = image::Rgba([grey, grey, grey, 255]);
                image::RgbaImage::from_pixel(3, 2, pixel).write_to(&mut file, format).unwrap();
                file.into_inner()
            });
            assert_eq!(loss("out", None, &got, &exact), 0.25);
        }
    }

    #[test]
    fn an_array_has_its_own_type_or_the_given_one() {
        let [got, exact] = [[1.0_f32, 2.0], [1.0, 3.0]].map(|it| it.map(f32::to_le_bytes).concat());
        assert_eq!(loss("a.bin", Some(DType::F32), &got, &exact), 0.25);
        let [got, exact] = [got, exact].map(|bytes| {
            let mut file = Vec::new();
            npy::write(&mut file, DType::F32, &bytes).unwrap();
            file
        });
        assert_eq!(loss("a.npy", None, &got, &exact), 0.25);
    }

    #[test]
    fn another_shape_is_wholly_lost() {
        assert_eq!(loss("a.txt", None, b"1 2", b"1 2 3"), 1.0);
        assert_eq!(loss("a.pgm", None, b"P2 2 1 255 1 1\n", b"P2 1 2 255 1 1\n"), 1.0);
    }

    #[test]
    fn what_has_no_numbers_is_refused() {
        let cases: [(_, &[u8], _); 4] = [
            ("a.bin", b"\x00\x01", "`dtype`"),
            ("a.pgm", b"P5 9 9 255\n1", "bad picture"),
            ("a.txt", b"PASSED", "no numbers"),
            ("a.npy", b"\x93NUMPY\x01", "bad .npy header"),
        ];
        for (name, bytes, why) in cases {
            let error = OutputFile::new(name, None).read(bytes.to_vec()).unwrap_err();
            assert!(error.contains(why), "{name}: {error}");
        }
    }
}
