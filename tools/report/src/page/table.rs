//! Tables that sort and filter.

use crate::chart::Ink;
use crate::markup::{Escaped, put};
use crate::unit::Unit;

/// Later rows wait in a `<template>`, so that the browser need not lay them out. They are sorted
/// and searched all the same.
const ROWS_SHOWN: usize = 1000;
/// Tables with more rows than this get a search field.
const ROWS_WITHOUT_SEARCH: usize = 20;

/// One cell of a table.
#[derive(Clone, Debug)]
pub struct Cell {
    html: String,
    is_figure: bool,
}

impl Cell {
    fn new(attributes: &str, html: impl std::fmt::Display, is_figure: bool) -> Self {
        Self { html: format!("<td{attributes}>{html}</td>"), is_figure }
    }

    /// Text. It sorts as a number if it is one.
    pub fn text(text: &str) -> Self {
        let class = if text.len() > 36 { r#" class="t long""# } else { r#" class="t""# };
        Self::new(class, Escaped(text), false)
    }

    /// A figure, which sorts by its value. The cell is empty if that is not finite.
    pub fn figure(value: f64, unit: Unit) -> Self {
        let text = unit.format(value);
        if !value.is_finite() {
            Self::new("", "", true)
        } else if text.replace(',', "").parse() == Ok(value) {
            Self::new("", text, true)
        } else {
            Self::new(&format!(r#" data-v="{value:.8e}""#), Escaped(&text), true)
        }
    }

    /// A line of a program, on a background as strong as `heat`, from 0 to 1.
    pub(crate) fn code(text: &str, heat: f64) -> Self {
        let strength = 0.6 * heat.clamp(0.0, 1.0);
        let style = format!(r#" style="background:rgba(240,140,0,{strength:.2})""#);
        let style = if strength >= 0.005 { &style } else { "" };
        Self::new(&format!(r#" class="t code"{style}"#), Escaped(text), false)
    }

    /// A bar of named parts, each a share of the cell's width.
    pub(crate) fn bar<'a>(parts: impl IntoIterator<Item = (Ink, &'a str, f64)>) -> Self {
        let (mut html, mut whole) = (String::new(), 0.0);
        for (ink, name, share) in parts.into_iter().filter(|part| part.2 >= 0.002) {
            let (colour, percent, name) = (ink.colour(), 100.0 * share, Escaped(name));
            put!(html, r#"<i style="width:{percent:.1}%;background:{colour}" title="{name}"></i>"#);
            whole += share;
        }
        let attributes = format!(r#" class="bar" data-v="{whole:.4}""#);
        Self::new(&attributes, format_args!("<div>{html}</div>"), false)
    }
}

/// Rows of cells under headings.
#[derive(Clone, Debug)]
pub struct Table {
    /// Each with whether its column holds figures.
    headings: Vec<(String, bool)>,
    shown: String,
    waiting: String,
    rows: usize,
}

impl Table {
    /// A table without rows.
    pub fn new<S: AsRef<str>>(headings: impl IntoIterator<Item = S>) -> Self {
        let headings = headings.into_iter().map(|it| (it.as_ref().to_owned(), false)).collect();
        Self { headings, shown: String::new(), waiting: String::new(), rows: 0 }
    }

    /// Adds a row, with a cell for each heading.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.marked_row(false, cells);
    }

    /// Adds a row that stands out if `is_marked`.
    pub fn marked_row(&mut self, is_marked: bool, cells: impl IntoIterator<Item = Cell>) {
        let html = if self.rows < ROWS_SHOWN { &mut self.shown } else { &mut self.waiting };
        html.push_str(if is_marked { r#"<tr class="marked">"# } else { "<tr>" });
        for (cell, (_, holds_figures)) in cells.into_iter().zip(&mut self.headings) {
            *holds_figures |= cell.is_figure;
            html.push_str(&cell.html);
        }
        html.push_str("</tr>\n");
        self.rows += 1;
    }

    pub(super) fn finish(self, html: &mut String) {
        html.push_str(r#"<div class="table">"#);
        if self.rows > ROWS_WITHOUT_SEARCH {
            html.push_str(
                r#"<div class="tools"><input type="search" placeholder="Filter" aria-label="Filter">"#,
            );
            html.push_str(
                r#"<output></output><button class="more" hidden>Show more</button></div>"#,
            );
        }
        html.push_str(r#"<div class="rows"><table><thead><tr>"#);
        for (heading, holds_figures) in &self.headings {
            let class = if *holds_figures { "" } else { r#" class="t""# };
            put!(html, r#"<th{class} scope="col" tabindex="0">{}</th>"#, Escaped(heading));
        }
        put!(html, "</tr></thead><tbody>\n{}</tbody></table></div>", self.shown);
        if !self.waiting.is_empty() {
            put!(html, "<template>{}</template>", self.waiting);
        }
        html.push_str("</div>\n");
    }
}
