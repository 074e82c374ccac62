//! The progress bar of a long run.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

const DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);

/// How far a workload or a trace has come.
#[derive(Clone, Copy)]
pub struct Progress<'a> {
    kernel: &'a str,
    launch: u64,
    blocks_done: u64,
    blocks: Option<u64>,
    cycles: u64,
}

macro_rules! progress_of {
    ($($library:ident),*) => {$(
        impl<'a> From<$library::Progress<'a>> for Progress<'a> {
            fn from(it: $library::Progress<'a>) -> Self {
                let $library::Progress { kernel, launch, blocks_done, blocks, cycles, .. } = it;
                Self { kernel, launch, blocks_done, blocks, cycles }
            }
        }
    )*};
}

progress_of!(warpsim_workloads, warpsim_traces);

/// Draws on standard error once a run has lasted a moment, and clears itself when dropped.
pub struct ProgressDisplay {
    start: Instant,
    next_draw: Duration,
    bar: Option<ProgressBar>,
}

impl ProgressDisplay {
    /// A display, if there is a terminal to see it on.
    pub fn at_terminal() -> Option<Self> {
        let display = || Self { start: Instant::now(), next_draw: DELAY, bar: None };
        std::io::stderr().is_terminal().then(display)
    }

    pub fn update<'a>(&mut self, progress: impl Into<Progress<'a>>) {
        let (progress, elapsed) = (progress.into(), self.start.elapsed());
        if elapsed < self.next_draw {
            return;
        }
        self.next_draw = elapsed + INTERVAL;
        let bar = self.bar.get_or_insert_with(|| new_bar(progress.blocks).with_elapsed(elapsed));
        bar.set_position(progress.blocks_done);
        bar.set_message(describe(progress, elapsed));
    }
}

fn new_bar(blocks: Option<u64>) -> ProgressBar {
    let (bar, template) = match blocks {
        Some(blocks) => (ProgressBar::new(blocks), "{bar:24} {percent:>3}%  {wide_msg}"),
        None => (ProgressBar::no_length(), "{spinner} {elapsed}  {wide_msg}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    bar.with_style(style).with_finish(ProgressFinish::AndClear)
}

fn describe(progress: Progress<'_>, elapsed: Duration) -> String {
    // Blocks end in waves, so the mean rate is a steadier guide than the recent one.
    let time_left = match (progress.blocks, progress.blocks_done) {
        (Some(blocks), done @ 1..) => {
            let seconds = elapsed.as_secs_f64() * blocks.saturating_sub(done) as f64 / done as f64;
            format!(
                "{:#} left  ",
                indicatif::HumanDuration(Duration::from_secs(seconds.ceil() as u32 as u64))
            )
        }
        _ => String::new(),
    };
    let cycles = match progress.cycles {
        0 => String::new(),
        cycles => format!("cycle {}  ", HumanCount(cycles)),
    };
    format!("{time_left}{cycles}launch {}: {}", HumanCount(progress.launch), progress.kernel)
}
