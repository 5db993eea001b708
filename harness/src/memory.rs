//! A memory cap that needs no privilege.

use rustix::process::{Pid, Resource, Rlimit, prlimit};

use crate::Process;

impl Process {
    /// Without this in its environment, the allocator maps a gigabyte ahead, out of a cap's reach.
    pub const CAPPABLE: (&str, &str) = ("MIMALLOC_ARENA_EAGER_COMMIT", "0");

    /// Allocations fail once the process has mapped this many more writable bytes than it has now.
    /// The cap is relative because threads' stacks count, and their number follows the machine's cores.
    pub fn cap_memory(&self, headroom: u64) {
        let most = Some(self.memory("VmData:") + headroom);
        let process = Pid::from_raw(self.id().cast_signed());
        prlimit(process, Resource::Data, Rlimit { current: most, maximum: most }).unwrap();
    }
}
