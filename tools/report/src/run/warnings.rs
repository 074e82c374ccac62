//! What a reader must know before trusting the figures of a run.

use crate::markup::shortened;
use crate::stored::{Program, Run};
use crate::unit::counted;

const MAX_MESSAGES: usize = 8;

pub fn of(run: &Run) -> Vec<String> {
    let Program { status, signal, untimed_launches, failed_launches, .. } = run.program;
    let launches = |count: usize| (count > 0).then(|| counted(count, "launch", "launches"));
    let unknown = run.sass.as_ref().map(|it| &it.unknown_opcodes).filter(|it| !it.is_empty());
    let facts = [
        run.stopped.as_ref().map(|why| {
            format!(
                "This run was stopped early, and these are its figures so far: {}",
                shortened(why, 1200)
            )
        }),
        run.config["caveat"]
            .as_str()
            .filter(|it| !it.is_empty())
            .map(|it| format!("About this machine: {it}")),
        unknown.map(|opcodes| {
            let count = opcodes.values().sum::<f64>() as usize;
            let names = opcodes.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let instructions = counted(count, "warp instruction", "warp instructions");
            format!(
                "{instructions} of unknown opcodes, timed as plain ALU: {}",
                shortened(&names, 200)
            )
        }),
        status.filter(|&it| it != 0).map(|it| format!("The program ended with status {it}.")),
        signal.map(|it| format!("The program was ended by signal {it}.")),
        launches(failed_launches).map(|it| format!("{it} failed.")),
        launches(untimed_launches)
            .map(|it| format!("Not timed, and in none of these figures: {it}.")),
    ];

    let of_trace = run.sass.iter().flat_map(|it| &it.warnings);
    let is_new = |error: &&String| run.stopped.as_ref().is_none_or(|why| !why.contains(*error));
    let errors = run.program.errors.iter().filter(is_new);
    let messages: Vec<_> = errors.chain(&run.program.warnings).chain(of_trace).collect();
    let rest = messages.len().saturating_sub(MAX_MESSAGES);
    let rest = (rest > 0)
        .then(|| format!("The JSON has {}.", counted(rest, "more message", "more messages")));
    let messages = messages.into_iter().take(MAX_MESSAGES).map(|it| shortened(it, 600));
    let notes = run.notes.iter().map(|it| shortened(it, 600));
    facts.into_iter().flatten().chain(notes).chain(messages).chain(rest).collect()
}
