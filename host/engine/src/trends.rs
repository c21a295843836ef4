//! What the node has done over the last minutes and hours, for those who have no Prometheus to ask.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sprag_types::Time;

use crate::Engine;

/// How many milliseconds the intervals of each series have. The longest series spans a day.
const INTERVALS: [u64; 3] = [5_000, 60_000, 480_000];
const KEPT: usize = 180;
/// Durations are counted in this many steps to each doubling, so a percentile is off by less than 5%.
const STEPS: f64 = 8.0;

/// What a node has done in each of a run of intervals.
///
/// See [`Engine::trend`] for an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Trend {
    /// How many seconds each has.
    pub seconds: u64,
    /// Oldest first, and none from before the node started. The last is not over.
    pub intervals: Vec<Interval>,
}

/// What a node did in one interval of a [`Trend`].
///
/// See [`Engine::trend`] for an example.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Interval {
    /// When it began.
    pub at: Time,
    /// Instances that were started.
    pub started: u64,
    /// Instances that ended, in any way.
    pub ended: u64,
    /// Instances that failed, or stopped for repair.
    pub failed: u64,
    /// Calls that ended in a fault.
    pub faults: u64,
    /// The median and the 99th percentile of the seconds that the ended instances took.
    pub instance_seconds: Option<[f64; 2]>,
    /// The same, of calls.
    pub call_seconds: Option<[f64; 2]>,
}

/// An interval that is not over.
#[derive(Default)]
pub(crate) struct Tally {
    pub counts: Interval,
    pub instances: Spread,
    pub calls: Spread,
}

/// How many durations have fallen in each step, from a microsecond up.
#[derive(Default)]
pub(crate) struct Spread(Vec<u64>);

impl Spread {
    pub fn step(duration: Duration) -> usize {
        ((duration.as_secs_f64() * 1e6).max(1.0).log2() * STEPS).round() as usize
    }

    pub fn add(&mut self, step: usize) {
        self.0.resize(self.0.len().max(step + 1), 0);
        self.0[step] += 1;
    }

    fn percentiles(&self) -> Option<[f64; 2]> {
        let total: u64 = self.0.iter().sum();
        let at = |percent: u64| {
            let mut so_far = 0;
            let step = self.0.iter().position(|count| {
                so_far += count;
                so_far * 100 >= total * percent
            });
            step.map(|step| (step as f64 / STEPS).exp2() / 1e6)
        };
        Some([at(50)?, at(99)?])
    }
}

impl Tally {
    fn interval(&self) -> Interval {
        let (instance_seconds, call_seconds) = (self.instances.percentiles(), self.calls.percentiles());
        Interval { instance_seconds, call_seconds, ..self.counts }
    }
}

#[derive(Default)]
struct Series {
    /// Those in which nothing happened are left out.
    past: VecDeque<Interval>,
    present: Tally,
}

#[derive(Default)]
pub(crate) struct Trends(Mutex<[Series; INTERVALS.len()]>);

impl Trends {
    pub fn record(&self, now: Time, add: impl Fn(&mut Tally)) {
        for (Series { past, present }, length) in self.0.lock().iter_mut().zip(INTERVALS) {
            if now.millis() >= present.counts.at.millis() + length {
                past.drain(..past.len().saturating_sub(KEPT));
                past.push_back(std::mem::take(present).interval());
                present.counts.at = Time::from_millis(now.millis() / length * length);
            }
            add(present);
        }
    }
}

impl Engine {
    /// What this node has done over the last `span`, which is at most a day, in up to 180 intervals.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// let trend = engine.trend(Duration::from_secs(15 * 60));
    /// assert_eq!((trend.seconds, trend.intervals.iter().map(|it| it.started).sum()), (5, 4));
    /// # }
    /// ```
    pub fn trend(&self, span: Duration) -> Trend {
        let (node, span) = (self.node(), u64::try_from(span.as_millis()).unwrap_or(u64::MAX));
        let which = INTERVALS.iter().position(|length| length * KEPT as u64 >= span).unwrap_or(INTERVALS.len() - 1);
        let (length, all) = (INTERVALS[which], node.shared.metrics.trends.0.lock());
        let (Series { past, present }, last) = (&all[which], node.now().millis() / length);
        let count = span.div_ceil(length).clamp(1, KEPT as u64);
        let first = (last + 1).saturating_sub(count).max(node.shared.started_at.millis() / length).min(last);
        let intervals = (first..=last).map(|number| Time::from_millis(number * length)).map(|at| {
            match past.binary_search_by_key(&at, |interval| interval.at) {
                _ if present.counts.at == at => present.interval(),
                Ok(index) => past[index].clone(),
                Err(_) => Interval { at, ..Interval::default() },
            }
        });
        Trend { seconds: length / 1000, intervals: intervals.collect() }
    }
}
