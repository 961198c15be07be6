//! Records reconcilers' Events, without flooding. An Event that is lost is not tried again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use everynode_control::{MANAGER, NewEvent, Outcome, collection};
use everynode_model::{Key, Kind, Str};
use jiff::Timestamp;
use serde_json::json;
use tokio::sync::mpsc;

use super::lease::Leadership;
use super::metrics::Metrics;
use crate::Cause;
use crate::session::Session;

const QUEUED: usize = 256;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// For each object and reason: so many at once, then one in each interval.
const EACH: Allowance = Allowance { burst: 8, interval: Duration::from_secs(60) };
/// For all together, since a thousand nodes can have something to say at once.
const ALL: Allowance = Allowance { burst: 200, interval: Duration::from_millis(200) };

struct Allowance {
    burst: u32,
    interval: Duration,
}

impl Allowance {
    /// `paid_until` is when all that was spent will have been earned.
    fn spend(&self, paid_until: &mut Instant, now: Instant) -> bool {
        let later = now.max(*paid_until) + self.interval;
        let is_allowed = later <= now + self.interval * self.burst;
        if is_allowed {
            *paid_until = later;
        }
        is_allowed
    }
}

/// The Events about one object for one reason.
struct Series {
    paid_until: Instant,
    message: Str,
    name: String,
    count: u32,
    is_sent: bool,
}

/// An Event to create, or with `is_repeat` to count up.
struct Report {
    event: NewEvent,
    name: String,
    count: u32,
    is_repeat: bool,
}

pub(super) struct Recorder {
    series: HashMap<(Kind, Key, Option<Str>, Str), Series>,
    paid_until: Instant,
    reports: mpsc::Sender<Report>,
    metrics: Arc<Metrics>,
}

impl Recorder {
    pub(super) fn start(session: Session, leadership: Leadership, metrics: Arc<Metrics>) -> Self {
        let (reports, mut queued) = mpsc::channel(QUEUED);
        let recorder = Self { series: HashMap::new(), paid_until: Instant::now(), reports, metrics: metrics.clone() };
        tokio::spawn(async move {
            while let Some(report) = queued.recv().await {
                match leadership.fence(send(&session, &report)).await {
                    Some(Ok(())) => metrics.event("sent"),
                    Some(Err(error)) => {
                        tracing::warn!(%error, object = %report.event.subject.key, "cannot record an Event");
                        metrics.error("event");
                    }
                    None => {}
                }
            }
        });
        recorder
    }

    pub(super) fn record(&mut self, event: NewEvent) {
        let (now, subject) = (Instant::now(), &event.subject);
        // Growing is the moment to forget the series that have long been quiet, so memory follows the recent ones.
        if self.series.len() == self.series.capacity() {
            self.series.retain(|_, series| series.paid_until + EACH.interval * EACH.burst > now);
        }
        let key = (subject.kind, subject.key.clone(), subject.uid.clone(), event.reason.clone());
        let empty = Series { paid_until: now, message: Str::default(), name: String::new(), count: 0, is_sent: false };
        let is_known = self.series.contains_key(&key);
        let series = self.series.entry(key.clone()).or_insert(empty);
        if series.message != event.message {
            let name = &subject.key.name;
            let name = format!(
                "{}.{:016x}",
                name[..name.floor_char_boundary(230)].trim_end_matches(['.', '-']),
                fastrand::u64(..)
            );
            *series = Series { message: event.message.clone(), name, count: 0, is_sent: false, ..*series };
        }
        series.count += 1;
        let report = Report { event, name: series.name.clone(), count: series.count, is_repeat: series.is_sent };
        if EACH.spend(&mut series.paid_until, now)
            && ALL.spend(&mut self.paid_until, now)
            && self.reports.try_send(report).is_ok()
        {
            series.is_sent = true;
        } else {
            self.metrics.event("suppressed");
            // So memory follows the Events that go out, which are limited, and not the nodes that come and go.
            if !is_known {
                self.series.remove(&key);
            }
        }
    }
}

async fn send(session: &Session, Report { event, name, count, is_repeat }: &Report) -> Result<(), Cause> {
    let (subject, now) = (&event.subject, format!("{:.0}", Timestamp::now()));
    let events =
        collection(Kind::Event, if subject.key.namespace.is_empty() { "default" } else { &subject.key.namespace });
    if *is_repeat {
        let patch = json!({"count": count, "lastTimestamp": now}).to_string();
        let reply = session
            .send("PATCH", &format!("{events}/{name}"), "application/merge-patch+json", patch, WRITE_TIMEOUT)
            .await?;
        // The server drops an Event after an hour.
        if reply.code != Outcome::NOT_FOUND {
            return reply.succeeded();
        }
    }
    let event = json!({
        "metadata": {"name": name},
        "involvedObject": {
            "apiVersion": subject.kind.api_version(),
            "kind": subject.kind.name(),
            "namespace": subject.key.namespace,
            "name": subject.key.name,
            "uid": subject.uid,
        },
        "type": if event.is_warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "message": event.message,
        "source": {"component": MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": count,
    });
    session.send("POST", &events, "application/json", event.to_string(), WRITE_TIMEOUT).await?.succeeded()
}
