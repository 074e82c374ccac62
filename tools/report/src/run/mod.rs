//! The page of one run.

mod listing;
mod over_time;
mod warnings;

use crate::chart::{Axis, Bars, Series};
use crate::markup::shortened;
use crate::names::demangled;
use crate::page::{Cell, Page, Table, Tile};
use crate::slots::{Split, USES};
use crate::stored::{Counters, Part, Run, fields};
use crate::unit::{Unit, counted, number};

/// From this use of the DRAM bus, it is what limits a run.
const SATURATED: f64 = 0.6;

pub fn page(run: &Run, name: &str) -> Page {
    let facts = [
        Some(counted(run.launch_count.unwrap_or(run.launches.len()), "launch", "launches")),
        run.total.by_name.get("blocks").map(|&it| counted(it as usize, "block", "blocks")),
        run.functional.then(|| "functional run, without timing".to_owned()),
        run.seed.map(|seed| format!("seed {seed}")),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let mut page = Page::new(&run.title(name), &facts.join(" · "));
    warnings::of(run).iter().for_each(|warning| page.warning(warning));
    findings(&mut page, run);
    page.tiles(tiles(run));
    if !run.pictures.is_empty() {
        page.section("Pictures");
        page.pictures(run.pictures.iter().map(|it| it.captioned("")));
    }
    issue(&mut page, &run.total);
    over_time::add(&mut page, run);
    energy_and_memory(&mut page, &run.total);
    launches(&mut page, run);
    listing::add(&mut page, run);
    details(&mut page, run);
    page
}

fn findings(page: &mut Page, run: &Run) {
    let (total, percent) = (&run.total, |share| Unit::Share.format(share));
    let (split, dram) = (Split::of(|it| total.get(it)), total.get("dram_utilisation"));
    let efficiency = total.get("simd_efficiency");
    let diverged = total.get("divergent_branches") / total.get("branches");
    let mut sentences = Vec::new();
    if split.is_known() {
        let (worst, share) = split.losses()[0];
        sentences.push(format!(
            "{} of the issue slots were used. The largest loss, {}, was time spent {}.",
            percent(split.0[0]),
            percent(share),
            worst.doing
        ));
    }
    if dram >= SATURATED {
        sentences.push(format!(
            "The DRAM bus was busy {} of the time, so bandwidth is the likely limit.",
            percent(dram)
        ));
    }
    if efficiency > 0.0 {
        let branches = match diverged {
            // A SASS trace does not say where each lane went.
            _ if run.sass.is_some() => String::new(),
            0.0 => ", and no branch diverged".to_owned(),
            0.0.. => format!(", and {} of the branches diverged", percent(diverged)),
            _ => String::new(),
        };
        sentences.push(format!(
            "An issue had {:.1} of 32 lanes active on average{branches}.",
            32.0 * efficiency
        ));
    }
    sentences.extend(listing::costliest_line(run));
    let mut sentences = sentences.into_iter();
    let nothing = if total.get("warp_instructions") == 0.0 {
        "No instruction ran."
    } else {
        "The result has few counters."
    };
    page.findings(&sentences.next().unwrap_or(nothing.to_owned()), sentences);
}

fn tiles(run: &Run) -> Vec<Tile> {
    let total = &run.total;
    let hertz = run.config["clock_mhz"].as_f64().unwrap_or(f64::NAN) * 1e6;
    let seconds = total.get("cycles") / hertz;
    let note = |value: f64, text: String| if value.is_finite() { text } else { String::new() };
    let count = |name: &str, what: &str| {
        note(total.get(name), format!("{} {what}", number(total.get(name))))
    };
    let watts = total.get("energy_joules") / seconds;
    let limits = [
        ("grid", "the grid"),
        ("warps", "warp slots"),
        ("registers", "registers"),
        ("shared", "shared memory"),
        ("blocks", "block slots"),
    ];
    let cycles = |limit: &str| total.get(&format!("cycles_limited_by_{limit}"));
    let (_, limit) =
        limits.into_iter().max_by(|a, b| cycles(a.0).total_cmp(&cycles(b.0))).unwrap_or_default();
    let tiles = [
        (
            "Cycles",
            "cycles",
            Unit::Number,
            note(
                seconds,
                format!("{} at {} MHz", Unit::Seconds.format(seconds), number(hertz / 1e6)),
            ),
        ),
        ("IPC", "ipc", Unit::Number, "lanes a cycle".to_owned()),
        (
            "Warp instructions",
            "warp_instructions",
            Unit::Number,
            count("thread_instructions", "by thread"),
        ),
        ("SIMD efficiency", "simd_efficiency", Unit::Share, "of lanes active".to_owned()),
        ("Occupancy", "occupancy", Unit::Share, format!("limited by {limit}")),
        ("DRAM bus", "dram_utilisation", Unit::Share, "of clocks busy".to_owned()),
        ("Energy", "energy_joules", Unit::Joules, note(watts, format!("{} W", number(watts)))),
    ];
    let tiles = tiles.into_iter().filter_map(|(label, counter, unit, note)| {
        Some(Tile::new(label, unit.format(*total.by_name.get(counter)?), note))
    });
    let quality = run.quality.iter().map(|quality| {
        let loss = quality.loss.map_or("unbounded".to_owned(), |it| Unit::Loss.format(it));
        Tile::new("Quality loss", loss, quality.metric.clone())
    });
    tiles.chain(quality).collect()
}

fn issue(page: &mut Page, total: &Counters) {
    let (split, issues) = (Split::of(|it| total.get(it)), total.active_lanes.iter().sum::<f64>());
    if split.is_known() || issues > 0.0 {
        page.section("Issue");
    }
    if split.is_known() {
        let chart = Bars {
            categories: USES.iter().map(|it| it.name.to_owned()).collect(),
            category_inks: USES.iter().map(|it| it.ink).collect(),
            series: vec![Series::new(0, "", split.0)],
            axis: Axis::new("Share of issue slots", Unit::Share),
            is_horizontal: true,
            ..Bars::default()
        };
        let note = "Each scheduler has one slot a cycle. It is used, or lost to exactly one cause.";
        page.chart(&chart.draw("Where the issue slots went"), note);
    }
    if issues > 0.0 {
        let first = usize::from(total.active_lanes[0] == 0.0);
        let chart = Bars {
            categories: (first..total.active_lanes.len()).map(|lanes| lanes.to_string()).collect(),
            category_label: "Active lanes".to_owned(),
            series: vec![Series::new(
                0,
                "",
                total.active_lanes[first..].iter().map(|it| it / issues),
            )],
            axis: Axis::new("Share of issues", Unit::Share),
            ..Bars::default()
        };
        page.chart(
            &chart.draw("Issues by active lanes"),
            "Without divergence, every issue of a full warp has 32.",
        );
    }
}

fn energy_and_memory(page: &mut Page, total: &Counters) {
    let components = total.by_name.iter().filter_map(|(name, &picojoules)| {
        let name = name.strip_prefix("energy_").filter(|&name| name != "joules")?;
        let name = if matches!(name, "l1d" | "l2" | "dram") {
            name.to_uppercase()
        } else {
            name.to_owned()
        };
        (picojoules > 0.0).then_some((name, picojoules * 1e-12))
    });
    let mut components: Vec<_> = components.collect();
    if components.is_empty() {
        return;
    }
    components.sort_by(|a, b| b.1.total_cmp(&a.1));
    page.section("Energy and memory");
    let lying = |bars: Vec<(String, f64)>, axis| {
        let (categories, values): (_, Vec<_>) = bars.into_iter().unzip();
        Bars {
            categories,
            series: vec![Series::new(0, "", values)],
            axis,
            is_horizontal: true,
            ..Bars::default()
        }
    };
    page.chart(
        &lying(components, Axis::new("Energy", Unit::Joules)).draw("Energy by component"),
        "Events times their energy in the config, and static power over the run.",
    );

    let get = |name| total.get(name);
    let bursts = get("dram_read_bursts") + get("dram_write_bursts");
    let hits = [
        ("instruction cache", get("instruction_misses"), get("instruction_fetches")),
        ("constant cache", get("constant_misses"), get("constant_reads")),
        ("texture cache", get("texture_misses"), get("texture_reads")),
        ("L1D, global", get("l1d_global_read_misses"), get("l1d_global_reads")),
        ("L1D, local", get("l1d_local_read_misses"), get("l1d_local_reads")),
        ("L2", get("l2_read_misses"), get("l2_read_sectors")),
        ("DRAM rows", get("dram_activates"), bursts),
    ];
    let used = hits.into_iter().filter(|&(_, _, accesses)| accesses > 0.0);
    let rates = used.map(|(name, misses, all)| (format!("{name} ({})", number(all)), misses / all));
    page.chart(
        &lying(rates.collect(), Axis::new("Miss rate", Unit::Share)).draw("Misses by level"),
        "In brackets: the reads, or for DRAM the bursts. A read that joins a pending miss is not a miss.",
    );
}

fn launches(page: &mut Page, run: &Run) {
    let count = run.launch_count.unwrap_or(run.launches.len());
    if count < 2 {
        return;
    }
    page.section("Launches");
    if !run.kernels.is_empty() {
        page.table(parts_table(&run.kernels, None));
    }
    let summary = match run.launches.len() {
        listed if listed < count => format!("The first {} launches", number(listed as f64)),
        _ => "Each launch".to_owned(),
    };
    page.folded(&summary, |page| {
        page.table(parts_table(&run.launches, Some(&run.program.launch_numbers)))
    });
}

/// A row for each kernel or launch, with the columns for which the result has figures.
/// Launches go by their `numbers`, or else by their place.
fn parts_table(parts: &[Part], numbers: Option<&[u64]>) -> Table {
    type Column = (&'static str, Unit, fn(&Part) -> Option<f64>);
    let columns: [Column; 9] = [
        ("launches", Unit::Number, |it| Some(it.launches? as f64)),
        ("cycles", Unit::Number, |it| Some(it.cycles? as f64)),
        ("blocks", Unit::Number, |it| Some(it.blocks? as f64)),
        ("blocks an SM", Unit::Number, |it| Some(it.blocks_per_sm? as f64)),
        ("warp instructions", Unit::Number, |it| Some(it.warp_instructions? as f64)),
        ("IPC", Unit::Number, |it| it.ipc),
        ("SIMD efficiency", Unit::Share, |it| it.simd_efficiency),
        ("DRAM bus", Unit::Share, |it| it.dram_utilisation),
        ("energy", Unit::Joules, |it| it.energy_joules),
    ];
    let mut columns = columns.to_vec();
    columns.retain(|(_, _, read)| parts.iter().any(|part| read(part).is_some()));
    let headings = numbers.map(|_| "launch").into_iter().chain(["kernel"]);
    let mut table = Table::new(headings.chain(columns.iter().map(|column| column.0)));
    for (index, part) in parts.iter().enumerate() {
        let number = numbers.map(|it| it.get(index).copied().unwrap_or(index as u64));
        let number = number.map(|it| Cell::figure(it as f64, Unit::Number));
        let name = Cell::text(&shortened(&demangled(&part.kernel), 200));
        let figures = columns
            .iter()
            .map(|(_, unit, read)| Cell::figure(read(part).unwrap_or(f64::NAN), *unit));
        table.row(number.into_iter().chain([name]).chain(figures));
    }
    table
}

fn details(page: &mut Page, run: &Run) {
    page.section("Details");
    let mut counters = Table::new(["counter", "value"]);
    for (name, &value) in &run.total.by_name {
        counters.row([Cell::text(name), Cell::figure(value, Unit::Number)]);
    }
    page.folded("All counters", |page| page.table(counters));
    let (mut table, fields) = (Table::new(["field", "value"]), fields(&run.config));
    fields.iter().for_each(|(path, value)| table.row([Cell::text(path), Cell::text(value)]));
    if !fields.is_empty() {
        page.folded("The config", |page| page.table(table));
    }
}
