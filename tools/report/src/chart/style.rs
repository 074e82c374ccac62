//! What all charts share: their widths, their colours, and the finished SVG.

/// The width of a chart that takes half of a page, in pixels.
pub const HALF: f64 = 540.0;

/// The width of one that takes the whole.
pub const WIDE: f64 = 1120.0;

/// A chart that has been drawn.
#[derive(Clone, Debug)]
pub struct Chart {
    pub(crate) title: String,
    pub(crate) width: f64,
    pub(super) svg: String,
}

impl Chart {
    /// The contents of an SVG file. The title is not drawn in it, since a paper has a caption.
    pub fn svg(&self) -> &str {
        &self.svg
    }
}

/// A colour, with the shape that tells its markers apart without colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ink(pub usize);

impl Ink {
    /// For what is in the background.
    pub const GREY: Self = Self(usize::MAX);
    /// For a mean among its parts.
    pub const BLACK: Self = Self(usize::MAX - 1);

    /// Okabe and Ito's palette for colour-blind readers, then colours of Paul Tol's muted one.
    pub(crate) fn colour(self) -> &'static str {
        const COLOURS: [&str; 12] = [
            "#0072b2", "#e69f00", "#009e73", "#d55e00", "#56b4e9", "#cc79a7", "#f0e442", "#332288",
            "#999933", "#882255", "#44aa99", "#ddcc77",
        ];
        match self {
            Self::GREY => "#b9bec4",
            Self::BLACK => "#1b1f24",
            Self(index) => COLOURS[index % COLOURS.len()],
        }
    }
}

/// A value for each category of a chart.
#[derive(Clone, Debug)]
pub struct Series {
    /// Its name in the legend.
    pub name: String,
    /// Its colour.
    pub ink: Ink,
    /// By category.
    pub values: Vec<f64>,
}

impl Series {
    /// A series in the palette's colour number `ink`.
    pub fn new(ink: usize, name: &str, values: impl IntoIterator<Item = f64>) -> Self {
        Self { name: name.to_owned(), ink: Ink(ink), values: values.into_iter().collect() }
    }
}
