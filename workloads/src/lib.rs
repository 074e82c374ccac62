//! The workload format of warpsim, its runner and the built-in workloads.
