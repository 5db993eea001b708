//! Stops bulk, and then normal, while urgent falls behind. Urgent always takes first; this also
//! keeps the other lanes out of the gaps in a burst, so that their requests drain from the streams.

use std::time::Duration;

use bellwire_schemas::Lane;

const STOPS: [(Lane, Duration); 2] =
    [(Lane::Bulk, Duration::from_millis(250)), (Lane::Normal, Duration::from_secs(1))];
const LASTS: Duration = Duration::from_millis(500);

/// Time is a monotonic reading, as in [`crate::Pacer`].
#[derive(Debug, Default)]
pub struct Pressure {
    stopped_until: [Option<Duration>; Lane::ALL.len()],
}

impl Pressure {
    /// Gives the lanes that this stops and that were running.
    pub fn note_urgent_wait(
        &mut self,
        waited: Duration,
        now: Duration,
    ) -> impl Iterator<Item = Lane> {
        let exceeded =
            STOPS.into_iter().filter(move |(_, limit)| waited > *limit).map(|(lane, _)| lane);
        exceeded
            .filter(move |lane| self.stopped_until[*lane as usize].replace(now + LASTS).is_none())
    }

    /// Gives the lanes whose stop is over.
    pub fn lift(&mut self, now: Duration) -> impl Iterator<Item = Lane> {
        Lane::ALL.into_iter().filter(move |lane| {
            self.stopped_until[*lane as usize].take_if(|until| *until <= now).is_some()
        })
    }

    pub fn is_stopped(&self, lane: Lane) -> bool {
        self.stopped_until[lane as usize].is_some()
    }

    pub fn stops_any(&self) -> bool {
        self.stopped_until.iter().any(Option::is_some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bulk_stops_first_and_resumes_last() {
        let (mut pressure, ms) = (Pressure::default(), Duration::from_millis);
        assert_eq!(pressure.note_urgent_wait(ms(100), ms(0)).count(), 0);
        assert!(pressure.note_urgent_wait(ms(300), ms(0)).eq([Lane::Bulk]));
        assert!(pressure.note_urgent_wait(ms(1100), ms(100)).eq([Lane::Normal]));
        assert_eq!(pressure.note_urgent_wait(ms(300), ms(400)).count(), 0);
        assert!(pressure.lift(ms(600)).eq([Lane::Normal]));
        assert!(pressure.lift(ms(900)).eq([Lane::Bulk]));
    }
}
