//! Tells a client that has stalled from one on a slow link.
//!
//! A call's lag grows while the server waits for its client, and each byte that moves takes some
//! off. So a trickle is a stall too, and time that the server itself takes never counts.

use std::time::{Duration, Instant};

use crate::model::limits::{IDLE_STREAM_SECONDS, STALLED_SECONDS, STEADY_BYTES_PER_SECOND};

/// A client reads in bursts as its buffers empty, so bytes that it has taken count for this long.
const READ_AHEAD_SECONDS: f64 = 15.0;
/// The lag that is kept once bytes move again, so that a long pause is soon made up for.
const KEPT_LAG_SECONDS: f64 = 2.0 * STALLED_SECONDS as f64;
pub const IDLE_STREAM: Duration = Duration::from_secs(IDLE_STREAM_SECONDS as u64);

#[derive(Debug, Clone, Copy)]
pub enum Event {
    /// The server waits for more of the request, for at most this long.
    Receiving(Duration),
    /// The wait is over, and this many bytes came.
    Received(usize),
    /// Bytes of the reply were handed to the connection.
    Queued(usize),
    /// The connection has written them.
    Sent(usize),
    /// Whether a stream has nothing to say, and holds memory that others might need.
    Quiet(bool),
}

pub struct Pace {
    /// How long the server will wait for more of the request, while it does.
    patience: Option<Duration>,
    unsent_bytes: usize,
    is_quiet: bool,
    /// In seconds, as of `updated`. Below zero, the client is ahead.
    lag: f64,
    updated: Instant,
    silent_since: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self {
            patience: None,
            unsent_bytes: 0,
            is_quiet: false,
            lag: 0.0,
            updated: now,
            silent_since: now,
        }
    }

    pub fn note(&mut self, event: Event, now: Instant) {
        if let Some(lag) = self.lag(now) {
            self.lag = lag;
        }
        if self.silence_limit().is_none() {
            self.silent_since = now;
        }
        self.updated = now;

        match event {
            Event::Receiving(patience) => self.patience = Some(patience),
            Event::Received(bytes) => {
                self.patience = None;
                self.count_progress(bytes, 0.0);
            }
            Event::Queued(bytes) => self.unsent_bytes += bytes,
            Event::Sent(bytes) => {
                self.unsent_bytes -= bytes;
                self.count_progress(bytes, READ_AHEAD_SECONDS);
            }
            Event::Quiet(is_quiet) => self.is_quiet = is_quiet,
        }
    }

    /// How many seconds the client is behind. `None` unless the call is waiting for it.
    pub fn lag(&self, now: Instant) -> Option<f64> {
        let is_waiting = self.is_quiet || self.silence_limit().is_some();
        is_waiting.then(|| self.lag + (now - self.updated).as_secs_f64())
    }

    /// The limit on silence that the client has passed, if it has. The count then starts again.
    pub fn take_timeout(&mut self, now: Instant) -> Option<Duration> {
        let limit = self.silence_limit()?;
        if now - self.silent_since < limit {
            return None;
        }
        self.silent_since = now;
        Some(limit)
    }

    pub fn has_unsent_bytes(&self) -> bool {
        self.unsent_bytes > 0
    }

    fn silence_limit(&self) -> Option<Duration> {
        let for_reading = self.has_unsent_bytes().then_some(IDLE_STREAM);
        self.patience.or(for_reading)
    }

    fn count_progress(&mut self, bytes: usize, most_ahead: f64) {
        let earned = bytes as f64 / STEADY_BYTES_PER_SECOND as f64;
        self.lag = (self.lag.min(KEPT_LAG_SECONDS) - earned).max(-most_ahead);
        self.silent_since = self.updated;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STALLED: f64 = STALLED_SECONDS as f64;
    /// 512 kbit/s.
    const SLOW_LINK: usize = 64_000;

    /// The worst lag of a client that moves `bytes` every `seconds`, over a hundred such rounds.
    fn worst_lag(round: impl Fn(usize) -> [Event; 2], bytes: usize, seconds: u64) -> f64 {
        let mut now = Instant::now();
        let mut pace = Pace::new(now);
        let [wait, progress] = round(bytes);
        // The first bytes fill the buffers, which takes no time.
        pace.note(wait, now);
        pace.note(progress, now);

        let mut worst = f64::MIN;
        for _ in 0..100 {
            pace.note(wait, now);
            now += Duration::from_secs(seconds);
            worst = worst.max(pace.lag(now).unwrap());
            pace.note(progress, now);
        }
        worst
    }

    fn upload(bytes: usize) -> [Event; 2] {
        [Event::Receiving(IDLE_STREAM), Event::Received(bytes)]
    }

    fn download(bytes: usize) -> [Event; 2] {
        [Event::Queued(bytes), Event::Sent(bytes)]
    }

    #[test]
    fn a_slow_link_is_not_stalled_but_a_trickle_is() {
        assert!(worst_lag(upload, SLOW_LINK, 1) < STALLED);
        assert!(worst_lag(download, SLOW_LINK, 1) < STALLED);
        assert!(worst_lag(download, 16 * SLOW_LINK, 16) < STALLED);

        assert!(worst_lag(upload, 1000, 1) > STALLED);
        assert!(worst_lag(download, 1000, 1) > STALLED);
    }

    #[test]
    fn time_that_the_server_takes_is_no_lag() {
        let start = Instant::now();
        let later = start + 2 * IDLE_STREAM;
        let mut pace = Pace::new(start);
        assert_eq!(pace.lag(later), None);
        assert_eq!(pace.take_timeout(later), None);

        pace.note(Event::Queued(1), later);
        assert_eq!(pace.lag(later), Some(0.0));
        assert_eq!(pace.take_timeout(later), None);
    }

    #[test]
    fn a_client_that_reads_again_after_a_long_pause_soon_catches_up() {
        let start = Instant::now();
        let later = start + IDLE_STREAM / 2;
        let mut pace = Pace::new(start);
        pace.note(Event::Queued(1 << 20), start);
        assert!(pace.lag(later).unwrap() > STALLED);

        pace.note(Event::Sent(1 << 18), later);
        assert!(pace.lag(later).unwrap() < STALLED);
    }
}
