//! How a long experiment tells its caller how far it has come.

/// Listens to an experiment. Each method does nothing by default, and `()` implements the trait so.
pub trait Progress: Send + Sync {
    /// A stage of so many `steps` starts, such as "simulating". It ends when the result is dropped.
    fn start(&self, _name: &str, _steps: usize) -> Box<dyn Stage> {
        Box::new(())
    }

    /// The same for the stage of a sweep in which each step is one point.
    fn start_points(&self, points: usize) -> Box<dyn Stage> {
        self.start("simulating", points)
    }

    /// Something that the user may want to know, such as the id of a Slurm job.
    fn note(&self, _message: &str) {}

    /// Something that may be wrong, but does not stop the experiment.
    fn warn(&self, _message: &str) {}
}

/// A stage of an experiment that is under way.
pub trait Stage: Send + Sync {
    /// So many more steps are done. Any thread may call this.
    fn advance(&self, steps: u64);
}

impl Progress for () {}

impl Stage for () {
    fn advance(&self, _: u64) {}
}
