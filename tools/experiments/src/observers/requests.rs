//! Every cache access as a line of CSV.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use warpsim_sim::policy::{CacheAccess, Event, LaunchInfo, Observer, Program};

/// Writes them as the GPU runs. A clone writes to the same place, and can be given to another GPU.
pub struct RequestLog<W> {
    /// After the first error nothing more is written.
    out: Arc<Mutex<io::Result<W>>>,
    /// By launch. A replay makes a new one for each, so they are not kept alive.
    programs: HashMap<u64, Weak<Program>>,
}

impl<W> Clone for RequestLog<W> {
    fn clone(&self) -> Self {
        Self { out: Arc::clone(&self.out), programs: HashMap::new() }
    }
}

impl<W: Write> RequestLog<W> {
    /// Starts with the header. `out` should be buffered.
    pub fn new(mut out: W) -> Self {
        let header = writeln!(out, "cycle,launch,sm,warp,pc,line,type,address,level,unit,outcome");
        Self { out: Arc::new(Mutex::new(header.map(|()| out))), programs: HashMap::new() }
    }

    /// Ends the log, for its clones too. Fails if any of it could not be written.
    pub fn finish(self) -> io::Result<W> {
        let mut out = std::mem::replace(&mut *self.lock(), Err(io::ErrorKind::BrokenPipe.into()))?;
        out.flush().map(|()| out)
    }

    fn lock(&self) -> MutexGuard<'_, io::Result<W>> {
        self.out.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<W: Write + Send> Observer for RequestLog<W> {
    fn start_launch(&mut self, launch: &LaunchInfo) {
        self.programs.insert(launch.number, Arc::downgrade(&launch.program));
    }

    fn observe(&mut self, event: &Event) {
        let Event::Cache(CacheAccess {
            cycle,
            cause,
            level,
            unit,
            request_type,
            address,
            outcome,
            ..
        }) = *event
        else {
            return;
        };
        let (launch, sm, warp, pc) = (cause.launch(), cause.sm(), cause.warp_slot(), cause.pc());
        let program = self.programs.get(&launch).and_then(Weak::upgrade);
        let line = program.and_then(|it| Some(it.ops.get(pc as usize)?.line)).unwrap_or(0);
        let mut state = self.lock();
        if let Ok(out) = &mut *state
            && let Err(error) = writeln!(
                out,
                "{cycle},{launch},{sm},{warp},{pc},{line},{request_type:?},{address:#x},{level:?},{unit},{outcome:?}"
            )
        {
            *state = Err(error);
        }
    }
}
