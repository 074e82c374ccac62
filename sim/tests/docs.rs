//! The manual's table of counters comes from their declaration.

use std::fmt::Write;
use warpsim_sim::stats::Counters;

#[test]
fn the_manual_lists_every_counter() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/statistics.md");
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let (prose, _) = page.split_once("-->\n").expect("the mark before the table");
    let mut expected = format!("{prose}-->\n\n| Key | Unit | Meaning |\n| --- | --- | --- |\n");
    for counter in Counters::ALL {
        let mark = if counter.timed { "" } else { " *f*" };
        writeln!(expected, "| `{}`{mark} | {} | {} |", counter.name, counter.unit, counter.meaning)
            .unwrap();
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &expected).unwrap();
    } else {
        assert!(
            page == expected,
            "docs/reference/statistics.md is out of date: run this test with UPDATE_DOCS=1"
        );
    }
}
