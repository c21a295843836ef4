use std::{path::PathBuf, time::Duration};

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// How a [`Sandbox`](crate::Sandbox) is set up.
///
/// See [`Sandbox`](crate::Sandbox) for an example.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where compiled code is kept between runs. By default it is kept only in memory.
    ///
    /// The folder holds native code. Only files that belong to this user, and that nobody else can read or write, are
    /// loaded from it. It can be deleted at any time.
    pub cache_dir: Option<PathBuf>,
    /// The bytes that the memories and tables of all guests may take together. The default is half of what the
    /// machine, or the process's cgroup, has.
    ///
    /// Calls queue for it. It does not cover compiled code, the calls' native stacks or values that the host holds.
    pub memory: usize,
    /// How many calls may run at once, 256 by default; more queue. A slot reserves 4 GiB of address space.
    pub slots: u32,
    /// How many more slots there are for the instances that `session` steps keep alive, 256 by default.
    pub session_slots: u32,
    /// How long a component may take to produce its manifest, 10 seconds by default.
    pub describe_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        // The system may not say, as when `/proc` is not mounted.
        let memory = total_memory().map_or(1 << 30, |total| usize::try_from(total / 2).unwrap_or(usize::MAX));
        Self { cache_dir: None, memory, slots: 256, session_slots: 256, describe_timeout: Duration::from_secs(10) }
    }
}

fn total_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let machine = Some(system.total_memory()).filter(|bytes| *bytes > 0)?;
    let us = sysinfo::get_current_pid().ok()?;
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[us]), false, details);
    let cgroup = system.process(us).and_then(|us| us.cgroup_limits()).or_else(|| system.cgroup_limits());
    Some(cgroup.map_or(machine, |cgroup| cgroup.total_memory.min(machine)))
}
