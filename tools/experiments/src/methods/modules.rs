//! Takes a rewriter through the modules of a subject.

use std::cmp::Reverse;

use warpsim_sim::{Config, Options};

use crate::failure::Failure;
use crate::subject::{Code, Shared, Subject};

/// A module that takes less than one part in so many of the time cannot pay.
const LEAST_SHARE: u64 = 100;

/// What a rewriter made of each module, and of the whole.
pub struct ByModule<R> {
    /// From the module that takes most time.
    pub searches: Vec<(Code, R)>,
    /// `None` if nothing helps.
    pub rewritten: Option<Shared>,
}

/// Calls `search` for each module, with the subject as the earlier searches have left it. So each choice is
/// judged on the whole program, together with all before it.
pub fn by_module<R>(
    subject: &dyn Subject,
    (config, options): (&Config, &Options),
    search: impl Fn(&dyn Subject, &Code) -> Result<R, Failure>,
    rewritten: impl Fn(&R) -> Option<Shared>,
) -> Result<ByModule<R>, Failure> {
    let mut modules = subject.code(config, options)?;
    if modules.is_empty() {
        return Err(Failure::Input("the program launches no kernel".to_owned()));
    } else if modules.len() > 1 {
        let outcome = subject.baseline(config, options)?.outcome;
        modules.sort_by_key(|code| Reverse(code.cycles(&outcome)));
        let paying =
            modules.iter().filter(|it| it.cycles(&outcome) >= outcome.total.cycles / LEAST_SHARE);
        modules.truncate(paying.count().max(1));
    }
    let mut all = ByModule { searches: Vec::new(), rewritten: None };
    for code in modules {
        let found = search(all.rewritten.as_deref().unwrap_or(subject), &code)?;
        all.rewritten = rewritten(&found).or(all.rewritten);
        all.searches.push((code, found));
    }
    Ok(all)
}
