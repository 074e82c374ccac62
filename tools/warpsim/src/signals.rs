//! Ctrl-C, and the other signals that ask the process to end.
//!
//! They end it at once, and leave no [draft](drafts) behind. A command that has a result so
//! far [defers](defer) the first of them until it has written that.
#![allow(unsafe_code, reason = "signal handlers")]

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use warpsim_experiments::files::drafts;

pub use os::catch_all;

/// `timeout` sends its signal to the process and then to the whole group. The same signal within
/// this time is therefore not a second one.
const ECHO_MILLISECONDS: u64 = 50;

/// What the first signal sets, once it is deferred, and the time from which that one is dated.
static DEFERRED: OnceLock<(Arc<AtomicBool>, Instant)> = OnceLock::new();
/// The first signal, and when it came.
static FIRST: AtomicI32 = AtomicI32::new(0);
static FIRST_MILLISECONDS: AtomicU64 = AtomicU64::new(0);
/// The process of the program of `exec` while it runs, and whether a second signal has killed it.
static PROGRAM: AtomicI32 = AtomicI32::new(0);
static HAS_KILLED: AtomicBool = AtomicBool::new(false);

/// From now on the first signal only sets `flag`, and it takes a second to end the process.
pub fn defer(flag: Arc<AtomicBool>) {
    DEFERRED.get_or_init(|| (flag, Instant::now()));
}

/// The signal that was deferred, if one has come.
pub fn received() -> Option<i32> {
    Some(FIRST.load(SeqCst)).filter(|&signal| signal != 0)
}

/// Passes a deferred signal to the process `program` while `wait` lasts, and kills it at a second.
/// Gives what `wait` gives, and whether it came to that.
#[cfg(target_os = "linux")]
pub fn pass_on<T>(program: u32, wait: impl FnOnce() -> T) -> (T, bool) {
    PROGRAM.store(program as i32, SeqCst);
    if let Some(early) = received() {
        os::send(program as i32, early);
    }
    let result = wait();
    // Its number may be used again.
    PROGRAM.store(0, SeqCst);
    (result, HAS_KILLED.load(SeqCst))
}

/// It runs in the handler, and so uses only atomics and system calls.
#[cfg_attr(not(unix), allow(dead_code))]
fn on_interrupt(signal: i32, is_from_terminal: bool) {
    let Some((flag, start)) = DEFERRED.get() else { return drafts::end_by(signal) };
    let (now, program) = (start.elapsed().as_millis() as u64, PROGRAM.load(SeqCst));
    if FIRST.load(SeqCst) == 0 {
        FIRST_MILLISECONDS.store(now, SeqCst);
    }
    let is_soon = now < FIRST_MILLISECONDS.load(SeqCst) + ECHO_MILLISECONDS;
    match FIRST.compare_exchange(0, signal, SeqCst, SeqCst) {
        Ok(_) => {
            flag.store(true, SeqCst);
            // What the terminal sends has reached the program already.
            if program != 0 && !is_from_terminal {
                os::send(program, signal);
            }
        }
        Err(first) if first == signal && is_soon => {}
        Err(_) if program != 0 && !HAS_KILLED.swap(true, SeqCst) => os::send(program, os::SIGKILL),
        Err(_) => drafts::end_by(signal),
    }
}

#[cfg(unix)]
mod os {
    use rustix::process::{Pid, Signal, kill_process};
    pub use signal_hook::consts::SIGKILL;
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU, SIGXFSZ};

    /// Leaves alone a signal that is ignored, as under `nohup`. It then stays so for a program too.
    fn catch(signal: i32, handler: impl Fn(&libc::siginfo_t) + Send + Sync + 'static) {
        // SAFETY: zeros are a valid `sigaction`. The handlers use atomics and system calls alone.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action);
            if action.sa_sigaction != libc::SIG_IGN {
                let _ = signal_hook_registry::register_sigaction(signal, handler);
            }
        }
    }

    /// Sets the handlers. It is called once, as the command starts.
    pub fn catch_all() {
        for signal in [SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXCPU] {
            // A code above zero means that the kernel sent it, and not a process.
            let is_key = [SIGINT, SIGQUIT].contains(&signal);
            catch(signal, move |info| super::on_interrupt(signal, is_key && info.si_code > 0));
        }
        // A write past `ulimit -f` then fails as on a full disk, and does not end the process.
        catch(SIGXFSZ, |_| {});
    }

    pub fn send(process: i32, signal: i32) {
        if let Some((process, signal)) = Pid::from_raw(process).zip(Signal::from_named_raw(signal))
        {
            // It may just have ended.
            let _ = kill_process(process, signal);
        }
    }
}

#[cfg(not(unix))]
mod os {
    pub const SIGKILL: i32 = 9;
    pub fn catch_all() {}
    pub fn send(_: i32, _: i32) {}
}
