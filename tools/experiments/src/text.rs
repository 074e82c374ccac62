//! Numbers and names as text, for messages and CSV files.

/// Marks a name that a spreadsheet would take for a formula, a number or a date.
pub fn as_text(name: &str) -> String {
    let is_formula =
        name.trim_start().starts_with(['=', '+', '-', '@']) || name.starts_with(['\t', '\r']);
    let is_figure = name.contains(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_digit() || "eE+-.,/:% ".contains(c));
    if is_formula || is_figure { format!("'{name}") } else { name.to_owned() }
}

/// `1,234,567`.
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// `1 launch`, `2 launches`.
pub fn counted(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", grouped(count))
}

/// `text`, cut to `width` characters with a mark.
pub fn clipped(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.to_owned();
    }
    text.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

/// `signal 2 (SIGINT)`.
#[cfg(unix)]
pub fn signal_name(signal: i32) -> String {
    let name = signal_hook::low_level::signal_name(signal).map(|name| format!(" ({name})"));
    format!("signal {signal}{}", name.unwrap_or_default())
}

/// `signal 2`.
#[cfg(not(unix))]
pub fn signal_name(signal: i32) -> String {
    format!("signal {signal}")
}

/// The approximating units that are on, if any is.
pub fn units(config: &warpsim_sim::Config) -> Option<String> {
    let units = [
        (config.approx.branch_herding.enabled, "branch herding"),
        (config.approx.data_herding.enabled, "data herding"),
        (config.approx.termination.enabled, "thread termination"),
    ];
    let built_in = units.into_iter().filter(|it| it.0).map(|it| it.1.to_owned());
    let units =
        Vec::from_iter(built_in.chain(config.approx.units.iter().map(|it| format!("{it:?}"))));
    (!units.is_empty()).then(|| units.join(" and "))
}

/// The warning for one of [`Config::idle_settings`](warpsim_sim::Config::idle_settings).
pub fn idle_settings(path: &str) -> String {
    format!("`{path}` has no effect, since that policy is not chosen")
}

/// A line of PTX with single spaces in place of the compiler's tabs.
pub fn squeezed(line: &str) -> String {
    line.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_clipped_names_read_well() {
        assert_eq!([counted(1, "launch"), counted(1200, "launch")], ["1 launch", "1,200 launches"]);
        assert_eq!(grouped(1_002_003), "1,002,003");
        assert_eq!([clipped("ééé", 3), clipped("éééé", 3)], ["ééé", "éé…"]);
    }

    #[test]
    fn only_names_that_would_not_stay_text_are_marked() {
        for name in ["=1+1", " @x", "-a", "+a", "007", "1e5", "2024-01-02"] {
            assert_eq!(as_text(name), format!("'{name}"));
        }
        for name in ["gtx480-pwr", ".", "./7.ron", "a=b", "3d"] {
            assert_eq!(as_text(name), name);
        }
    }
}
