//! Charts, each a standalone SVG. A value that is not finite is missing, and is not drawn.

mod axis;
mod bars;
mod canvas;
mod frame;
mod labels;
mod lines;
mod scatter;
mod style;

pub use axis::Axis;
pub use bars::Bars;
pub use lines::{Line, Lines};
pub use scatter::{Front, Point, Scatter};
pub use style::{Chart, HALF, Ink, Series, WIDE};
