//! A commit is the lease to send. This bounds the repeats after a crash, by a zombie, and while
//! the log is away.

use std::time::Duration;

/// The most time for sending that no commit has recorded.
const UNRECORDED: Duration = Duration::from_millis(500);
/// Half a session, so that a process that was frozen in a commit wakes with no lease.
const PROOF_LASTS: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Lease {
    until: Duration,
}

impl Lease {
    /// Gives the new end. The part of a slow commit during which nothing could be sent costs
    /// nothing, or a log that takes over half a second to commit would stop all sending.
    pub fn renew(&mut self, began: Duration, ended: Duration) -> Duration {
        let used = self.until.min(ended).saturating_sub(began);
        self.until = (ended + UNRECORDED.saturating_sub(used)).min(began + PROOF_LASTS);
        self.until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sending_is_never_half_a_second_ahead_of_the_commits_however_slow_they_are() {
        let (mut lease, ms) = (Lease::default(), Duration::from_millis);
        assert_eq!(lease.renew(ms(0), ms(10)), ms(510));
        assert_eq!(lease.renew(ms(100), ms(110)), ms(600));
        // 400 ms were sent during this commit, and none during the next.
        assert_eq!(lease.renew(ms(200), ms(1200)), ms(1300));
        assert_eq!(lease.renew(ms(1300), ms(2300)), ms(2800));
        // Frozen in a commit.
        assert_eq!(lease.renew(ms(3000), ms(9000)), ms(6000));
    }
}
