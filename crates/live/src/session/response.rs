//! What the API server answers, and how long we wait for it.

use std::fmt;
use std::time::{Duration, Instant};

use http::response::Parts;
use http::{StatusCode, header};
use http_body_util::BodyExt;
use serde_json::Value;

use crate::Cause;
use crate::connect::DEFAULT_SILENCE_TIMEOUT;
use crate::error::{one_line, root_cause};

/// Ends an answer that trickles on for ever. The API server itself gives up on a request after one minute.
const DEFAULT_TOTAL_TIMEOUT: Duration = Duration::from_secs(120);
/// More than etcd stores for one object.
const MAX_WHOLE_BODY: usize = 8 << 20;

/// An answer that has been read whole.
pub(crate) struct Reply {
    pub(crate) code: u16,
    pub(crate) retry_after: Option<Duration>,
    /// Its `Warning` headers.
    pub(crate) warnings: Vec<String>,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    pub(super) async fn read(head: &Parts, body: Body) -> Result<Self, Cause> {
        let seconds = head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let warnings = head.headers.get_all(header::WARNING).iter();
        Ok(Self {
            code: head.status.as_u16(),
            retry_after: seconds.map(Duration::from_secs),
            warnings: warnings.map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned()).collect(),
            body: body.whole().await?,
        })
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    /// Only a `Status` is quoted, since a gateway's error page could echo our credentials.
    fn status_message(&self) -> Option<String> {
        let status: Value = serde_json::from_slice(&self.body).ok()?;
        status["message"].as_str().filter(|_| status["kind"] == "Status").map(one_line)
    }

    /// The server's words, or else its code.
    pub(crate) fn message(&self) -> String {
        self.status_message().unwrap_or_else(|| format!("HTTP {}", self.code))
    }

    pub(crate) fn succeeded(&self) -> Result<(), Cause> {
        if self.is_success() { Ok(()) } else { Err(Cause::Refused(self.message())) }
    }

    /// The object in a successful reply.
    pub(crate) fn json(&self) -> Result<Value, Cause> {
        self.succeeded()?;
        serde_json::from_slice(&self.body).map_err(|error| Cause::Refused(error.to_string()))
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let reason = StatusCode::from_u16(self.code).ok().and_then(|code| code.canonical_reason());
        write!(f, "{} (HTTP {})", self.status_message().as_deref().or(reason).unwrap_or("refused"), self.code)
    }
}

/// An answer that is read as it arrives.
pub(crate) struct Body {
    pub(super) body: kube::client::Body,
    pub(super) timeouts: Timeouts,
}

impl Body {
    /// For a watch, which keeps its own time.
    pub(crate) fn without_timeouts(self) -> Self {
        Self { timeouts: Timeouts::new(Some(Duration::ZERO)), ..self }
    }

    pub(crate) async fn next(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, Cause> {
        let frame = self.timeouts.wait(self.body.frame()).await?.transpose();
        let frame =
            frame.map_err(|error| Cause::Unreachable(format!("the answer broke off: {}", root_cause(&error))))?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub(crate) async fn whole(mut self) -> Result<Vec<u8>, Cause> {
        let mut whole = Vec::new();
        while let Some(chunk) = self.next().await? {
            whole.extend_from_slice(chunk.as_ref());
            if whole.len() > MAX_WHOLE_BODY {
                return Err(Cause::Unreachable(format!("the answer is larger than {} MiB", MAX_WHOLE_BODY >> 20)));
            }
        }
        Ok(whole)
    }
}

/// How long one request may keep us waiting. Time that we spend on its objects does not count.
#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    silence: Duration,
    total: Duration,
    spent: Duration,
}

impl Timeouts {
    /// For a value of `--request-timeout`, where zero means none.
    pub(super) fn new(request_timeout: Option<Duration>) -> Self {
        let (silence, total) = match request_timeout {
            None => (DEFAULT_SILENCE_TIMEOUT, DEFAULT_TOTAL_TIMEOUT),
            Some(Duration::ZERO) => (Duration::MAX, Duration::MAX),
            Some(limit) => (limit, limit),
        };
        Self { silence, total, spent: Duration::ZERO }
    }

    /// Counts a pause before a retry, and returns whether there is time for it. A server that asks us to wait is not
    /// silent, so only the total counts.
    pub(super) fn allows(&mut self, pause: Duration) -> bool {
        self.spent = self.spent.saturating_add(pause);
        self.spent < self.total
    }

    pub(super) async fn wait<T>(&mut self, step: impl Future<Output = T>) -> Result<T, Cause> {
        let (left, started) = (self.total.saturating_sub(self.spent), Instant::now());
        let result = tokio::time::timeout(left.min(self.silence), step).await;
        self.spent += started.elapsed();
        result.map_err(|_| Cause::Timeout(if left < self.silence { self.total } else { self.silence }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_server_is_waited_for_as_long_as_the_whole_request_may_take() {
        // `--request-timeout`, the pause that the server asks for each time, and how many of ten are made.
        for (limit, pause, made) in
            [(None, 16, 7), (None, 32, 3), (None, 3600, 0), (Some(10), 16, 0), (Some(0), 32, 10)]
        {
            let mut timeouts = Timeouts::new(limit.map(Duration::from_secs));
            assert_eq!((0..10).take_while(|_| timeouts.allows(Duration::from_secs(pause))).count(), made);
        }
    }
}
