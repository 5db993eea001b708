//! Keeps the threads that can fill a core from delaying those that only pass a login code along.

/// Lowers the calling thread's priority, and that of the threads which it then starts.
pub fn stand_back() {
    // Elsewhere it would lower the whole process's.
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(5) {
        tracing::debug!(%error, "the thread keeps its priority");
    }
}
