//! Slurm's commands. No shell is involved in calling them.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::{Command, Stdio};

use crate::failure::Failure;

/// A task that is waiting or running.
#[derive(Debug, PartialEq)]
pub struct QueuedTask {
    pub job_name: String,
    pub job_id: String,
    pub index: usize,
    /// Why it has not started; `None` once it has.
    pub reason: Option<String>,
}

/// Submits a job, and returns its id.
pub fn submit(arguments: &[OsString]) -> Result<String, Failure> {
    let printed = call(Command::new("sbatch").arg("--parsable").args(arguments))?;
    // A site's wrapper may print lines of its own first, and a federation adds `;CLUSTER`.
    let last_word = printed.split_whitespace().next_back().unwrap_or_default();
    Ok(last_word.split(';').next().unwrap_or_default().to_owned())
}

/// The tasks of the jobs of these names. Names are known before a job is submitted, unlike ids, so a
/// sweep that is killed as it submits loses track of nothing.
pub fn queue(job_names: &[&str]) -> Result<Vec<QueuedTask>, Failure> {
    let mut squeue = Command::new("squeue");
    squeue.args(["--all", "--array", "--noheader", "--format=%j|%F|%K|%T|%r"]);
    squeue.arg(format!("--name={}", job_names.join(",")));
    // The user's own filters would hide tasks.
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("SQUEUE_") {
            squeue.env_remove(name);
        }
    }
    Ok(call(&mut squeue)?.lines().filter_map(parse_task).collect())
}

fn parse_task(line: &str) -> Option<QueuedTask> {
    let [name, id, index, state, reason] = line.trim().splitn(5, '|').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    // One that is completing has ended or been cancelled, and will add no point.
    (state != "COMPLETING").then_some(QueuedTask {
        job_name: name.to_owned(),
        job_id: id.to_owned(),
        index: index.parse().ok()?,
        reason: (state == "PENDING").then(|| reason.to_owned()),
    })
}

/// The most tasks that the cluster takes in one array.
pub fn max_array_tasks() -> usize {
    array_limit(&call(Command::new("scontrol").args(["show", "config"])).unwrap_or_default())
}

fn array_limit(config: &str) -> usize {
    const SLURM_DEFAULT: usize = 1001;
    let number_after = |name| {
        let rest = config.split_once(name)?.1.trim_start_matches([' ', '=']);
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    };
    let indices = number_after("MaxArraySize").unwrap_or(SLURM_DEFAULT);
    number_after("max_array_tasks").map_or(indices, |tasks: usize| tasks.min(indices))
}

/// The standard output of a command that succeeds.
fn call(command: &mut Command) -> Result<String, Failure> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output().map_err(|error| {
        Failure::Host(match error.kind() {
            ErrorKind::NotFound => format!(
                "cannot find `{name}` on the PATH; run this on a login node of a Slurm cluster, or \
                 simulate here without --slurm"
            ),
            _ => format!("cannot run `{name}`: {error}"),
        })
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Failure::Host(format!(
            "`{name}` failed ({}):\n{}",
            output.status,
            said.trim()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_of_the_two_array_limits_holds() {
        assert_eq!(array_limit(""), 1001);
        let config = "MailProg = /bin/mail\nMaxArraySize            = 40000\n";
        assert_eq!(array_limit(config), 40000);
        let parameters = "SchedulerParameters = bf_continue,max_array_tasks=500,defer\n";
        assert_eq!(array_limit(&format!("{config}{parameters}")), 500);
    }

    #[test]
    fn only_tasks_that_may_still_add_points_count() {
        let pending = parse_task("w-1|17|3|PENDING|ReqNodeNotAvail, a|b").unwrap();
        assert_eq!((pending.index, pending.reason.unwrap()), (3, "ReqNodeNotAvail, a|b".into()));
        assert_eq!(parse_task("w-1|17|3|RUNNING|None").unwrap().reason, None);
        assert_eq!(parse_task("w-1|17|3|COMPLETING|None"), None);
        assert_eq!(parse_task("CLUSTER: west"), None);
    }
}
