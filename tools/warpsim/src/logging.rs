//! Logs by component. Without `--log` no subscriber exists, so an event costs one comparison.

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use warpsim_sim::ron_file::unknown_name;

/// Each logs to the target `warpsim::NAME`.
const COMPONENTS: [&str; 6] = ["dispatch", "issue", "l1d", "crossbar", "l2", "dram"];

/// Parses `COMPONENT[=LEVEL],...`. `all`, or a level alone, stands for every component.
pub fn parse_filter(text: &str) -> Result<Targets, String> {
    let entries = text.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    let targets = entries.map(|entry| {
        let (name, level) = match entry.split_once('=') {
            Some((name, level)) => {
                (name, level.parse::<LevelFilter>().map_err(|it| it.to_string())?)
            }
            None => entry.parse().map_or((entry, LevelFilter::TRACE), |level| ("all", level)),
        };
        match name.strip_prefix("warpsim::").unwrap_or(name) {
            "all" | "warpsim" => Ok(("warpsim".to_owned(), level)),
            name if COMPONENTS.contains(&name) => Ok((format!("warpsim::{name}"), level)),
            name => Err(unknown_name("component", name, COMPONENTS)),
        }
    });
    targets.collect()
}

/// Sends the events that pass `filter` to standard error.
pub fn start(filter: Targets) {
    // Events carry their own cycle; the host's time would only make two logs differ.
    let lines = tracing_subscriber::fmt::layer().without_time().log_internal_errors(false);
    // A second call finds it started.
    _ = tracing_subscriber::registry()
        .with(filter)
        .with(lines.with_writer(std::io::stderr))
        .try_init();
}

#[cfg(test)]
mod tests {
    use super::*;
    use tracing::Level;

    #[test]
    fn a_filter_chooses_components_and_levels() {
        let filter = parse_filter("l1d, warpsim::dram=debug").unwrap();
        assert!(filter.would_enable("warpsim::l1d", &Level::TRACE));
        assert!(filter.would_enable("warpsim::dram", &Level::DEBUG));
        assert!(!filter.would_enable("warpsim::dram", &Level::TRACE));
        assert!(!filter.would_enable("warpsim::l2", &Level::ERROR));
        assert!(parse_filter("debug").unwrap().would_enable("warpsim::l2", &Level::DEBUG));
        assert!(parse_filter("drum").unwrap_err().contains("did you mean `dram`?"));
        assert!(parse_filter("dram=loud").is_err());
    }
}
