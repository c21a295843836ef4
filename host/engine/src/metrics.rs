//! Counts and timings, for Prometheus.

use std::time::Duration;

use prometheus_client::{
    encoding::{EncodeLabelValue, LabelValueEncoder, text},
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};
use sprag_types::{Name, Time};

use crate::{
    Engine, QueueInfo, Status,
    trends::{Spread, Trends},
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Label(Name);

impl EncodeLabelValue for Label {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> std::fmt::Result {
        EncodeLabelValue::encode(&self.0.as_str(), encoder)
    }
}

type Labels<const N: usize> = [(&'static str, Label); N];
type Timings = Family<Labels<1>, Histogram, fn() -> Histogram>;

fn label(key: &'static str, value: impl Into<Name>) -> (&'static str, Label) {
    (key, Label(value.into()))
}

pub(crate) struct Metrics {
    started: Family<Labels<1>, Counter>,
    ended: Family<Labels<2>, Counter>,
    lifetimes: Timings,
    calls: Timings,
    faults: Family<Labels<1>, Counter>,
    refusals: Family<Labels<1>, Counter>,
    pub transactions: Counter,
    pub conflicts: Counter,
    pub archived: Counter,
    pub archive_failures: Counter,
    pub trends: Trends,
}

impl Default for Metrics {
    fn default() -> Self {
        let (started, ended, faults, refusals, transactions, conflicts, archived, archive_failures, trends) =
            Default::default();
        // From a millisecond to twelve days, and from 25 microseconds to 26 seconds.
        let lifetimes = Timings::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 16)));
        let calls = Timings::new_with_constructor(|| Histogram::new(exponential_buckets(0.000_025, 4.0, 11)));
        Self {
            started,
            ended,
            lifetimes,
            calls,
            faults,
            refusals,
            transactions,
            conflicts,
            archived,
            archive_failures,
            trends,
        }
    }
}

impl Metrics {
    pub fn started(&self, process: &Name, now: Time) {
        self.trends.record(now, |tally| tally.counts.started += 1);
        self.started.get_or_create(&[label("process", process.clone())]).inc();
    }

    pub fn failed(&self, now: Time) {
        self.trends.record(now, |tally| tally.counts.failed += 1);
    }

    pub fn ended(&self, process: &Name, status: Status, lifetime: Duration, now: Time) {
        let step = Spread::step(lifetime);
        self.trends.record(now, |tally| {
            tally.counts.ended += 1;
            tally.instances.add(step);
        });
        let process = label("process", process.clone());
        self.ended.get_or_create(&[process.clone(), label("status", status.name())]).inc();
        self.lifetimes.get_or_create(&[process]).observe(lifetime.as_secs_f64());
    }

    pub fn called(&self, activity: &Name, took: Duration, has_faulted: bool, begun: Time) {
        let step = Spread::step(took);
        self.trends.record(Time::from_millis(begun.millis() + took.as_millis() as u64), |tally| {
            tally.counts.faults += u64::from(has_faulted);
            tally.calls.add(step);
        });
        let activity = [label("activity", activity.clone())];
        self.calls.get_or_create(&activity).observe(took.as_secs_f64());
        if has_faulted {
            self.faults.get_or_create(&activity).inc();
        }
    }

    pub fn refused(&self, reason: &'static str) {
        self.refusals.get_or_create(&[label("reason", reason)]).inc();
    }
}

impl Engine {
    /// The node's metrics since it opened, in the OpenMetrics text format that Prometheus reads.
    ///
    /// ```
    /// # sprag_doc_shop::example! { engine =>
    /// assert!(engine.metrics().contains(r#"sprag_instances_started_total{process="order"} 1"#));
    /// # }
    /// ```
    pub fn metrics(&self) -> String {
        let (node, info, mut registry) = (self.node(), self.node_info(), Registry::with_prefix("sprag"));
        let all = &node.shared.metrics;
        registry.register("instances_started", "Instances that were started", all.started.clone());
        registry.register("instances_ended", "Instances that ended, by how", all.ended.clone());
        registry.register("instance_duration_seconds", "From an instance's start to its end", all.lifetimes.clone());
        registry.register("call_duration_seconds", "Calls of activities", all.calls.clone());
        registry.register("call_faults", "Calls that ended in a fault", all.faults.clone());
        registry.register("transactions", "Transactions that instances committed", all.transactions.clone());
        registry.register("conflicts", "Transactions that were run again", all.conflicts.clone());
        registry.register("refusals", "Starts and messages refused for overload", all.refusals.clone());
        registry.register("archived_instances", "Instances that left the live tables", all.archived.clone());
        registry.register("archive_failures", "Archive passes that failed", all.archive_failures.clone());

        let by_queue = |count: fn(&QueueInfo) -> usize| {
            let family = Family::<Labels<1>, Gauge>::default();
            for queue in &info.queues {
                family.get_or_create(&[label("queue", queue.name.clone())]).set(count(queue) as i64);
            }
            family
        };
        registry.register("queue_running", "Instances that have a place", by_queue(|queue| queue.running));
        registry.register("queue_waiting", "Instances that wait for a place", by_queue(|queue| queue.waiting));
        registry.register("queue_blocked", "Whether it gives no turns", by_queue(|queue| queue.blocked.into()));
        registry.register("ready", "Whether the node takes new work", gauge(info.ready.into()));
        registry.register("sessions", "Open sessions", gauge(info.sessions as u64));
        registry.register("resident_instances", "Instances in memory", gauge(node.residents.count() as u64));
        if let Some(free) = info.disk_free {
            registry.register("disk_free_bytes", "What the store's disk has left", gauge(free));
        }
        let mut page = String::new();
        // Writing to a string cannot fail.
        let _ = text::encode(&mut page, &registry);
        page
    }
}

fn gauge(value: u64) -> impl Metric {
    let gauge = Gauge::<i64>::default();
    gauge.set(value as i64);
    gauge
}
