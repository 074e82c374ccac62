//! The SVG elements that charts are made of. They need no style sheet.

use super::style::{Chart, Ink};
use crate::markup::{Escaped, put};

/// In pixels, from the top left.
pub type Place = (f64, f64);

pub const FONT_SIZE: f64 = 12.0;
pub const AXIS: &str = r##"stroke="#57606a""##;
pub const GRID: &str = r##"stroke="#e6e9ec""##;
pub const DASHED: &str = r##"stroke="#1b1f24" stroke-dasharray="4 3""##;

/// Which part of a text is at its place.
#[derive(Clone, Copy)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// A generous guess, since the reader's font is not known.
pub fn text_width(text: &str) -> f64 {
    let width = |c: char| match c {
        'i' | 'j' | 'l' | 'f' | 't' | 'r' | 'I' | ' ' | '.' | ',' | ':' | '/' | '-' | '(' | ')' => {
            0.34
        }
        'm' | 'w' | 'M' | 'W' | '%' | '…' | '@' => 0.95,
        'A'..='Z' | '&' => 0.72,
        '\u{1100}'.. => 1.05,
        _ => 0.58,
    };
    FONT_SIZE * text.chars().map(width).sum::<f64>()
}

#[derive(Default)]
pub struct Canvas(String);

impl Canvas {
    /// Ends an open tag, with a tooltip unless `tip` is empty.
    fn close(&mut self, tag: &str, tip: &str) {
        match tip {
            "" => self.0.push_str("/>"),
            _ => put!(self.0, "><title>{}</title></{tag}>", Escaped(tip)),
        }
    }

    pub fn rectangle(&mut self, from: Place, to: Place, ink: Ink, tip: &str) {
        let (x, y) = (from.0.min(to.0), from.1.min(to.1));
        let (width, height, fill) = ((to.0 - from.0).abs(), (to.1 - from.1).abs(), ink.colour());
        put!(
            self.0,
            r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{fill}""#
        );
        self.close("rect", tip);
    }

    /// `style` is SVG attributes.
    pub fn path(&mut self, places: impl IntoIterator<Item = Place>, style: &str) {
        self.0.push_str(r#"<polyline points=""#);
        places.into_iter().for_each(|(x, y)| put!(self.0, "{x:.1},{y:.1} "));
        let fill = if style.contains("fill=") { "" } else { r#" fill="none""# };
        put!(self.0, r#""{fill} {style}/>"#);
    }

    pub fn curve(&mut self, places: impl IntoIterator<Item = Place>, ink: Ink) {
        let style =
            format!(r#"stroke="{}" stroke-width="1.8" stroke-linejoin="round""#, ink.colour());
        self.path(places, &style);
    }

    pub fn marker(&mut self, (x, y): Place, radius: f64, ink: Ink, tip: &str) {
        const CORNERS: [&[Place]; 5] = [
            &[],
            &[(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
            &[(0.0, -1.3), (1.2, 0.9), (-1.2, 0.9)],
            &[(0.0, -1.3), (1.3, 0.0), (0.0, 1.3), (-1.3, 0.0)],
            &[(0.0, 1.3), (1.2, -0.9), (-1.2, -0.9)],
        ];
        let is_plain = ink == Ink::GREY || ink == Ink::BLACK;
        let corners = CORNERS[if is_plain { 0 } else { ink.0 % CORNERS.len() }];
        let tag = if corners.is_empty() {
            put!(self.0, r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}""#);
            "circle"
        } else {
            self.0.push_str(r#"<polygon points=""#);
            for (across, down) in corners {
                put!(self.0, "{:.1},{:.1} ", x + across * radius, y + down * radius);
            }
            self.0.push('"');
            "polygon"
        };
        put!(self.0, r##" fill="{}" stroke="#fff" stroke-width=".6""##, ink.colour());
        self.close(tag, tip);
    }

    /// Text whose line is centred on `place`.
    pub fn text(&mut self, place: Place, anchor: Anchor, text: &str) {
        self.turned_text(place, anchor, 0.0, text);
    }

    /// The same, turned anticlockwise about `place`.
    pub fn turned_text(&mut self, (x, y): Place, anchor: Anchor, degrees: f64, text: &str) {
        // Not all programs that read SVG know `dominant-baseline`.
        put!(self.0, r#"<text x="{x:.1}" y="{:.1}""#, y + 0.35 * FONT_SIZE);
        self.0.push_str(match anchor {
            Anchor::Start => "",
            Anchor::Middle => r#" text-anchor="middle""#,
            Anchor::End => r#" text-anchor="end""#,
        });
        if degrees != 0.0 {
            put!(self.0, r#" transform="rotate(-{degrees} {x:.1} {y:.1})""#);
        }
        put!(self.0, ">{}</text>", Escaped(text));
    }

    pub fn finish(self, title: &str, width: f64, height: f64) -> Chart {
        let (width, height) = (width.ceil(), height.ceil());
        let svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
             viewBox=\"0 0 {width} {height}\" role=\"img\" aria-label=\"{title}\" \
             font-family=\"Helvetica, Arial, 'Liberation Sans', sans-serif\" \
             font-size=\"{FONT_SIZE}\" fill=\"#1b1f24\">\
             <rect width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>{}</svg>",
            self.0,
            title = Escaped(title),
        );
        Chart { title: title.to_owned(), width, svg }
    }
}
