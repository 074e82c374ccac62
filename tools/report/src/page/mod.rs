//! The frame of a page: one HTML file that loads nothing.

mod table;

pub use table::{Cell, Table};

use crate::chart::{Chart, HALF, Ink};
use crate::markup::{Escaped, put};

/// The browser is to refuse any request, should a page ever make one.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// A headline figure.
#[derive(Clone, Debug)]
pub struct Tile {
    label: String,
    value: String,
    note: String,
}

impl Tile {
    /// A large `value` between two small lines.
    pub fn new(label: &str, value: String, note: String) -> Self {
        Self { label: label.to_owned(), value, note }
    }
}

/// A page, filled from top to bottom. Charts that follow each other stand side by side.
#[derive(Debug)]
pub struct Page {
    title: String,
    subtitle: String,
    /// The title of each, and where in the body it starts.
    sections: Vec<(String, usize)>,
    body: String,
}

impl Page {
    /// An empty page.
    pub fn new(title: &str, subtitle: &str) -> Self {
        let (title, subtitle) = (title.to_owned(), subtitle.to_owned());
        Self { title, subtitle, sections: Vec::new(), body: String::new() }
    }

    /// Starts a section, with a link to it at the top.
    pub fn section(&mut self, title: &str) {
        self.sections.push((title.to_owned(), self.body.len()));
    }

    /// Adds all of another page as a folded section.
    pub fn append(&mut self, name: &str, other: Self) {
        self.section(name);
        let body = other.body_with(|_, title| format!("<h3>{title}</h3>\n"));
        self.folded(&other.title, |page| {
            page.text(&other.subtitle);
            page.body += &body;
        });
    }

    /// The body, with what `heading` makes of each section's number and title.
    fn body_with(&self, heading: impl Fn(usize, Escaped<'_>) -> String) -> String {
        let (mut html, mut done) = (String::new(), 0);
        for ((title, start), number) in self.sections.iter().zip(1..) {
            html.extend([&self.body[done..*start], &heading(number, Escaped(title))]);
            done = *start;
        }
        html + &self.body[done..]
    }

    /// A row of PNG pictures, each with its caption and in Base64.
    pub(crate) fn pictures<'a>(&mut self, pictures: impl IntoIterator<Item = (String, &'a str)>) {
        self.body.push_str("<div class=\"pictures\">");
        for (caption, png) in pictures {
            let (caption, png) = (Escaped(&caption), Escaped(png));
            put!(
                self.body,
                "<div><img alt=\"{caption}\" src=\"data:image/png;base64,{png}\"><span>{caption}</span></div>"
            );
        }
        self.body.push_str("</div>\n");
    }

    /// A heading within a section.
    pub fn heading(&mut self, title: &str) {
        put!(self.body, "<h3>{}</h3>\n", Escaped(title));
    }

    /// A paragraph.
    pub fn text(&mut self, text: &str) {
        put!(self.body, "<p>{}</p>\n", Escaped(text));
    }

    /// What the reader must not miss.
    pub fn warning(&mut self, text: &str) {
        put!(self.body, "<p class=\"warning\">{}</p>\n", Escaped(text));
    }

    /// The conclusion, and the sentences that support it.
    pub fn findings(&mut self, conclusion: &str, reasons: impl IntoIterator<Item = String>) {
        put!(self.body, "<div class=\"findings\"><strong>{}</strong><ul>", Escaped(conclusion));
        reasons.into_iter().for_each(|reason| put!(self.body, "<li>{}</li>", Escaped(&reason)));
        self.body.push_str("</ul></div>\n");
    }

    /// A row of headline figures.
    pub fn tiles(&mut self, tiles: impl IntoIterator<Item = Tile>) {
        self.body.push_str("<div class=\"tiles\">");
        for Tile { label, value, note } in tiles {
            let [label, value, note] = [&label, &value, &note].map(|text| Escaped(text));
            put!(self.body, "<div><span>{label}</span><b>{value}</b><span>{note}</span></div>");
        }
        self.body.push_str("</div>\n");
    }

    /// A chart under its title, with a button that saves it, and a note on how to read it.
    pub fn chart(&mut self, chart: &Chart, note: &str) {
        let class = if chart.width > HALF { " class=\"wide\"" } else { "" };
        put!(
            self.body,
            "<figure{class}><figcaption><b>{}</b><button class=\"save\">Save SVG</button>\
             </figcaption><div class=\"chart\" style=\"--width:{}px\">{}</div><p>{}</p></figure>\n",
            Escaped(&chart.title),
            chart.width,
            chart.svg(),
            Escaped(note),
        );
    }

    /// What the colours of a table's bars stand for.
    pub fn legend<'a>(&mut self, entries: impl IntoIterator<Item = (Ink, &'a str)>) {
        self.body.push_str("<p class=\"legend\">");
        for (ink, name) in entries {
            put!(
                self.body,
                "<span><i style=\"background:{}\"></i>{}</span>",
                ink.colour(),
                Escaped(name)
            );
        }
        self.body.push_str("</p>\n");
    }

    /// A table that a click on a heading sorts.
    pub fn table(&mut self, table: Table) {
        table.finish(&mut self.body);
    }

    /// What `fill` adds is shown only on request.
    pub fn folded(&mut self, summary: &str, fill: impl FnOnce(&mut Self)) {
        put!(self.body, "<details><summary>{}</summary><div class=\"grid\">\n", Escaped(summary));
        fill(self);
        self.body.push_str("</div></details>\n");
    }

    /// The contents of the HTML file.
    pub fn finish(self) -> String {
        let (title, subtitle) = (Escaped(&self.title), Escaped(&self.subtitle));
        let link = |((title, _), number): (&(String, _), usize)| {
            format!("<a href=\"#section-{number}\">{}</a>", Escaped(title))
        };
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <link rel=\"icon\" href=\"data:,\"><title>{title}</title>\n<style>\n{}</style></head>\n\
             <body><header><h1>{title}</h1><p>{subtitle}</p><nav>{}</nav></header>\n\
             <main class=\"grid\">\n{}</main>\n<footer>Written by warpsim {}</footer>\n\
             <script>\n{}</script></body></html>\n",
            include_str!("style.css"),
            self.sections.iter().zip(1..).map(link).collect::<String>(),
            self.body_with(|number, title| format!("<h2 id=\"section-{number}\">{title}</h2>\n")),
            env!("CARGO_PKG_VERSION"),
            include_str!("script.js"),
        )
    }
}
