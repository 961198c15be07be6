//! Lists one kind and follows its changes, for ever.
//!
//! A watch that ends, is cut or falls silent goes on from its last version. The kind is listed again only if the server
//! no longer has that version, or has been away for long.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use everynode_control::{Outcome, collection};
use everynode_model::{DecodeError, Key, Kind, Object, RawObject, Str, WatchDecoder, decode};
use kube::core::params::{ListParams, WatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep_until, timeout};

use super::metrics::Metrics;
use super::pace::{FIRST_WAIT, LONGEST_WAIT, WatchLength, longer_wait, pause};
use crate::Cause;
use crate::error::one_line;
use crate::read::{Listed, Lister, field_selector, requests};
use crate::session::{Body, HttpRequest, Session};

pub(super) const UNDEFINED: &str = "its definition is not installed: everynode crds | kubectl apply -f -";
/// How late a watch's end may be before its connection counts as dead.
const OVERDUE: Duration = Duration::from_secs(5);
/// A watch that is renewed within this time and so many tries was only late, as any watch can be.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(3);
const RENEWAL_TRIES: u32 = 3;
/// So many in a row that end at once, with nothing new, may be hiding changes.
const MOST_BRIEF_WATCHES: u32 = 8;
const ENDS_AT_ONCE: &str = "no watch lasts to its end";
/// The server replays what was missed at once, but does not say when it has done so. So a break is over only when a
/// watch of this length has come to its end.
const CATCH_UP: Duration = Duration::from_secs(1);
/// After a longer break, the replay could take longer than that.
const LONGEST_BREAK: Duration = Duration::from_secs(30);

/// The objects of one kind that a watch covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    pub(super) kind: Kind,
    pub(super) namespace: Option<Str>,
    fields: Vec<String>,
    is_optional: bool,
}

impl Scope {
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, fields: Vec::new(), is_optional: false }
    }

    /// Narrows a namespaced kind to a namespace, if one is given.
    pub fn within(self, namespace: Option<&Str>) -> Self {
        Self { namespace: namespace.filter(|_| self.kind.is_namespaced()).cloned(), ..self }
    }

    /// It is no error if this is forbidden.
    pub(super) fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    /// Narrows it by a field that the API server can select on, such as `metadata.name`.
    pub fn with(mut self, field: &str, value: &str) -> Self {
        self.fields.push(format!("{field}={}", value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=")));
        self
    }
}

pub(super) enum Feed {
    /// The cache cannot be trusted for this kind until it is `Listed`.
    Listing,
    Updates(Vec<Update>),
    /// Whatever has not been put since `Listing` is gone. The list began during this term of leadership. It also comes
    /// straight after `Broken`, when the watch has been resumed.
    Listed {
        term: u64,
    },
    Broken(String),
    /// Broken because the kind is forbidden or not served.
    Withheld(String),
    /// The policy's definition was not installed at some time in this term, so there were none of its kind.
    Undefined {
        term: u64,
    },
}

pub(super) enum Update {
    /// With a policy's status as it is stored, and otherwise null.
    Put(Object, Value),
    Remove(Key),
    /// It exists and does not decode, for this reason.
    Unreadable(Key, String),
}

/// Why a watch cannot go on.
enum End {
    Expired,
    Failed(String),
    Withheld(String),
    Undefined,
}

/// How far the changes have been followed since a list.
struct Position {
    term: u64,
    version: Str,
    trust: Trust,
}

#[derive(Clone, Copy, PartialEq)]
enum Trust {
    /// A list that cannot be followed is no cache, so the first watch is awaited.
    Listed,
    Current,
    BrokenSince(Instant),
}

struct Watcher {
    kind: Kind,
    namespace: Option<Str>,
    fields: String,
    session: Session,
    feeds: mpsc::Sender<(Kind, Feed)>,
    metrics: Arc<Metrics>,
    length: WatchLength,
    /// When the last list ended, if it did.
    listed: Option<Instant>,
}

/// Lists again whenever `term` changes. `longest` is the most that one watch request lasts.
pub(super) async fn keep(
    Scope { kind, namespace, fields, is_optional }: Scope,
    longest: Duration,
    session: Session,
    feeds: mpsc::Sender<(Kind, Feed)>,
    mut term: watch::Receiver<u64>,
    metrics: Arc<Metrics>,
) {
    let (fields, length) = (fields.join(","), WatchLength::new(longest));
    let mut watcher = Watcher { kind, namespace, fields, session, feeds, metrics, length, listed: None };
    let (mut wait, mut is_undefined, mut is_withheld, mut is_expired) = (FIRST_WAIT, false, false, false);
    loop {
        let (started, current) = (Instant::now(), *term.borrow_and_update());
        let Err(end) = tokio::select! {
            ended = watcher.list_and_watch(current, is_undefined) => ended,
            changed = term.changed() => if changed.is_ok() { continue } else { return },
        };
        let has_worked = watcher.listed.take().is_some_and(|time| time.elapsed() > CATCH_UP);
        let was_expired = std::mem::replace(&mut is_expired, matches!(end, End::Expired) && !has_worked);
        let end = if was_expired && is_expired { End::Failed("each list expires at once".into()) } else { end };
        let was_undefined = std::mem::replace(&mut is_undefined, matches!(end, End::Undefined));
        let was_withheld = std::mem::replace(&mut is_withheld, matches!(end, End::Withheld(_)));
        match &end {
            End::Withheld(error) if is_optional && !was_withheld => tracing::info!(%kind, error, "going without"),
            End::Withheld(_) if is_optional => {}
            End::Withheld(error) if kind.describes_nodes() && !was_withheld => {
                tracing::warn!(%kind, error, "not reading the start-up taints that this kind declares");
            }
            End::Withheld(_) if kind.describes_nodes() => {}
            End::Undefined if kind.is_foreign() => {}
            End::Failed(error) | End::Withheld(error) => watcher.log_failure(error),
            End::Undefined if was_undefined => {}
            End::Undefined => tracing::warn!(%kind, reason = UNDEFINED, "enforcing no policy of this kind"),
            End::Expired => tracing::debug!(%kind, "watch expired"),
        }
        let feed = match end {
            End::Expired => Feed::Listing,
            End::Failed(error) => Feed::Broken(error),
            End::Withheld(error) => Feed::Withheld(error),
            End::Undefined => Feed::Undefined { term: current },
        };
        watcher.feed(feed).await;
        let cost = (!is_undefined && !is_withheld).then(|| started.elapsed());
        wait = if has_worked { FIRST_WAIT } else { longer_wait(wait, cost) };
        tokio::select! {
            () = pause(wait) => {}
            changed = term.changed() => if changed.is_err() { return },
        }
    }
}

impl From<Cause> for End {
    fn from(cause: Cause) -> Self {
        Self::Failed(cause.to_string())
    }
}

impl Watcher {
    async fn feed(&self, feed: Feed) {
        // The main loop is gone only when the process is ending.
        let _ = self.feeds.send((self.kind, feed)).await;
    }

    fn log_failure(&self, error: &str) {
        tracing::warn!(kind = %self.kind, error, "watch failed");
        self.metrics.error("watch");
    }

    async fn list_and_watch(&mut self, term: u64, is_undefined: bool) -> Result<Infallible, End> {
        self.listed = None;
        // Listing would stop the controllers that read this kind each time that we look for the definition.
        if is_undefined {
            let path = format!("{}?limit=1", collection(self.kind, ""));
            if self.session.get(&path, LONGEST_WAIT).await.is_ok_and(|reply| reply.code == Outcome::NOT_FOUND) {
                return Err(End::Undefined);
            }
        }
        let mut position = Position { term, version: self.list().await?, trust: Trust::Listed };
        self.listed = Some(Instant::now());
        let mut brief_watches = 0;
        loop {
            let is_broken = matches!(position.trust, Trust::BrokenSince(_));
            let (started, seconds) =
                (Instant::now(), if is_broken { CATCH_UP.as_secs() as u32 } else { self.length.next() });
            let body = match position.trust {
                Trust::Listed => self.open(&position.version, seconds).await?,
                _ => self.resume(&mut position, seconds).await?,
            };
            let (opened, version) = (Instant::now(), position.version.clone());
            self.follow(body, Duration::from_secs(seconds.into()), &mut position).await?;
            brief_watches =
                if opened.elapsed() < FIRST_WAIT && version == position.version { brief_watches + 1 } else { 0 };
            if brief_watches >= MOST_BRIEF_WATCHES {
                self.interrupt(&mut position, ENDS_AT_ONCE).await;
            }
            // A proxy that ends each watch at once must not get a request for each microsecond.
            tokio::time::sleep(FIRST_WAIT.saturating_sub(started.elapsed())).await;
        }
    }

    /// Returns the list's resource version.
    async fn list(&self) -> Result<Str, End> {
        self.feed(Feed::Listing).await;
        self.metrics.listed(self.kind);
        let (started, (batches, mut arriving)) = (Instant::now(), mpsc::channel(1));
        let lister = Lister { session: &self.session, namespace: None, batches };
        let download = async move { lister.list_in(self.kind, self.namespace.as_deref(), &self.fields).await };
        let pass_on = async {
            while let Some(batch) = arriving.recv().await {
                // Pods are several times larger until the cache has them, so a list's batches must not pile up.
                drop(self.feeds.reserve_many(self.feeds.max_capacity()).await);
                let updates = batch.objects.iter().map(|json| self.update(json, |raw| decode(raw, "default")));
                self.feed(Feed::Updates(updates.collect())).await;
            }
        };
        match tokio::join!(download, pass_on).0 {
            Ok(Listed::Read { is_consistent: true, version, .. }) => Ok(version),
            Ok(Listed::Read { .. }) => Err(End::Expired),
            Ok(Listed::Forbidden(why)) => Err(End::Withheld(why)),
            Ok(Listed::NotServed) if self.kind.may_be_unserved() => Err(End::Undefined),
            Ok(Listed::NotServed) => Err(End::Withheld(format!("the server does not have {}", self.kind.plural()))),
            Err(cause) => {
                if matches!(cause, Cause::Timeout(_)) {
                    self.session.distrust_connections(started);
                }
                Err(cause.into())
            }
        }
    }

    async fn read(&self, request: HttpRequest) -> Result<Body, End> {
        self.session.stream(request).await?.map_err(|reply| match reply.code {
            // A list tells what has become of a kind that is no longer served.
            404 | 410 => End::Expired,
            403 => End::Withheld(reply.to_string()),
            _ => End::Failed(reply.to_string()),
        })
    }

    async fn open(&self, version: &str, seconds: u32) -> Result<Body, End> {
        let params = WatchParams { field_selector: field_selector(self.kind, &self.fields), ..WatchParams::default() };
        let request = requests(self.kind, self.namespace.as_deref()).watch(&params.timeout(seconds), version);
        self.read(request.map_err(Cause::from)?).await.map(Body::without_timeouts)
    }

    /// Opens the next watch, with as many tries as the longest break allows.
    async fn resume(&self, position: &mut Position, seconds: u32) -> Result<Body, End> {
        let (first, mut limit, mut tries) = (Instant::now(), RENEWAL_TIMEOUT, 0);
        let mut why = ENDS_AT_ONCE.to_owned();
        loop {
            if matches!(position.trust, Trust::BrokenSince(time) if time.elapsed() > LONGEST_BREAK) {
                return Err(End::Failed(why));
            }
            let started = Instant::now();
            let attempt = async {
                if position.trust != Trust::Current {
                    self.check_history(&position.version).await?;
                }
                self.open(&position.version, seconds).await
            };
            why = match timeout(limit, attempt).await {
                Ok(Err(End::Failed(why))) => why,
                Ok(opened) => return opened,
                Err(_) => {
                    self.session.distrust_connections(started);
                    let why = Cause::NoAnswer(limit).to_string();
                    limit *= 2;
                    why
                }
            };
            tries += 1;
            if tries >= RENEWAL_TRIES || first.elapsed() >= RENEWAL_TIMEOUT {
                self.interrupt(position, &why).await;
            }
            pause((Duration::from_millis(50) * 2u32.pow(tries.min(5))).min(Duration::from_secs(1))).await;
        }
    }

    /// A store that was restored from a backup is behind our version, and would accept the watch and send nothing.
    async fn check_history(&self, version: &str) -> Result<(), End> {
        let params = ListParams { field_selector: field_selector(self.kind, &self.fields), ..ListParams::default() };
        let request = requests(self.kind, self.namespace.as_deref()).list_metadata(&params.limit(1));
        let list = self.read(request.map_err(Cause::from)?).await?.whole().await?;
        let number = |version: &str| version.parse::<u128>().ok();
        match (Identity::of(&list).resource_version.as_deref().and_then(number), number(version)) {
            (Some(newest), Some(ours)) if newest >= ours => Ok(()),
            _ => Err(End::Expired),
        }
    }

    async fn interrupt(&self, position: &mut Position, why: &str) {
        if position.trust == Trust::Current {
            position.trust = Trust::BrokenSince(Instant::now());
            self.log_failure(why);
            self.feed(Feed::Broken(why.to_owned())).await;
        }
    }

    async fn confirm(&self, position: &mut Position) {
        if let Trust::BrokenSince(_) = position.trust {
            tracing::info!(kind = %self.kind, "watch resumed");
        }
        position.trust = Trust::Current;
        self.feed(Feed::Listed { term: position.term }).await;
    }

    /// Follows one watch request for as long as it lasts.
    async fn follow(&mut self, mut body: Body, length: Duration, position: &mut Position) -> Result<(), End> {
        let (opened, mut distrusted, mut pending) = (Instant::now(), self.session.distrusted(), Vec::new());
        let mut decoder = WatchDecoder::default();
        if position.trust == Trust::Listed {
            self.confirm(position).await;
        }
        loop {
            let quiet_since = Instant::now();
            let next = tokio::select! {
                biased;
                next = body.next() => next,
                Ok(()) = distrusted.changed() => return Ok(()),
                () = sleep_until((quiet_since.max(opened + length) + OVERDUE).into()) => {
                    self.session.distrust_connections(opened);
                    self.interrupt(position, "the connection has gone silent").await;
                    return Ok(());
                }
            };
            let chunk = match next {
                Ok(Some(chunk)) => chunk,
                Ok(None) => {
                    if position.trust != Trust::Current && opened.elapsed() >= FIRST_WAIT {
                        self.confirm(position).await;
                    }
                    self.length.ended();
                    return Ok(());
                }
                Err(error) => {
                    tracing::debug!(kind = %self.kind, %error, "watch cut");
                    self.length.cut(quiet_since.elapsed());
                    return Ok(());
                }
            };
            pending.extend_from_slice(chunk.as_ref());
            let Some(last) = memchr::memrchr(b'\n', chunk.as_ref()) else { continue };
            let whole = pending.len() - chunk.as_ref().len() + last;
            let mut updates = Vec::new();
            let mut start = 0;
            let read = memchr::memchr_iter(b'\n', &pending).try_for_each(|end| {
                let line = &pending[std::mem::replace(&mut start, end + 1)..end];
                self.event(&mut decoder, line, &mut position.version, &mut updates)
            });
            pending.drain(..=whole);
            if !updates.is_empty() {
                self.feed(Feed::Updates(updates)).await;
            }
            read?;
        }
    }

    fn event(
        &self,
        decoder: &mut WatchDecoder,
        line: &[u8],
        version: &mut Str,
        updates: &mut Vec<Update>,
    ) -> Result<(), End> {
        #[derive(Deserialize)]
        struct Event<'a> {
            #[serde(rename = "type")]
            kind: &'a str,
            #[serde(borrow)]
            object: &'a RawValue,
        }

        // Nearly every line is one of these as the API server writes it, and need not be read twice.
        let starts: [&[u8]; 2] = [br#"{"type":"MODIFIED","object":"#, br#"{"type":"ADDED","object":"#];
        if let Some(json) = starts.iter().find_map(|start| line.strip_prefix(*start)?.strip_suffix(b"}"))
            && !self.kind.is_policy()
            && let Ok(object) = decoder.decode(&self.raw(json))
            && let Some(seen) = &object.meta().resource_version
        {
            version.clone_from(seen);
            updates.push(Update::Put(object, Value::Null));
            return Ok(());
        }
        let Ok(Event { kind, object }) = serde_json::from_slice(line) else {
            return if line.trim_ascii().is_empty() {
                Ok(())
            } else {
                Err(End::Failed("a watch event is not JSON".into()))
            };
        };
        let json = object.get().as_bytes();
        if kind == "ERROR" {
            let status: Value = serde_json::from_slice(json).unwrap_or_default();
            let why = one_line(status["message"].as_str().unwrap_or("the server ended the watch"));
            return Err(if status["code"] == 410 { End::Expired } else { End::Failed(why) });
        }
        let update = match kind {
            "BOOKMARK" => None,
            "DELETED" => Some(Update::Remove(Identity::of(json).key())),
            _ => Some(self.update(json, |raw| decoder.decode(raw))),
        };
        let seen = match &update {
            Some(Update::Put(object, _)) => object.meta().resource_version.clone(),
            _ => Identity::of(json).resource_version,
        };
        if let Some(seen) = seen {
            *version = seen;
        }
        updates.extend(update);
        Ok(())
    }

    fn raw<'a>(&self, json: &'a [u8]) -> RawObject<'a> {
        RawObject { kind: self.kind, api_version: self.kind.api_version(), json }
    }

    /// An object that does not decode is dropped, rather than acted on as it once was. Of a pod, its place is kept, or
    /// its node would get a second one.
    fn update(&self, json: &[u8], mut decode: impl FnMut(&RawObject<'_>) -> Result<Object, DecodeError>) -> Update {
        let mut read = |json: &[u8]| decode(&self.raw(json));
        let error = match read(json) {
            Ok(object) if self.kind.is_policy() => {
                let mut whole: Value = serde_json::from_slice(json).unwrap_or_default();
                return Update::Put(object, whole["status"].take());
            }
            Ok(object) => return Update::Put(object, Value::Null),
            Err(error) => error,
        };
        let key = Identity::of(json).key();
        tracing::warn!(kind = %self.kind, object = %key, %error, "cannot decode an object");
        self.metrics.error("decode");
        let pod: Value = serde_json::from_slice(json).ok().filter(|_| self.kind == Kind::Pod).unwrap_or_default();
        let spec = json!({"nodeName": pod["spec"]["nodeName"], "affinity": pod["spec"]["affinity"]});
        let outline = json!({"metadata": pod["metadata"], "spec": spec, "status": {"phase": pod["status"]["phase"]}});
        let outline = read(outline.to_string().as_bytes());
        outline.map_or(Update::Unreadable(key, error.to_string()), |pod| Update::Put(pod, Value::Null))
    }
}

/// What can be read of any object, however odd the rest.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Identity {
    namespace: Str,
    name: Str,
    pub(super) uid: Option<Str>,
    pub(super) resource_version: Option<Str>,
    pub(super) deletion_timestamp: Option<Str>,
}

impl Identity {
    pub(super) fn of(json: &[u8]) -> Self {
        #[derive(Deserialize)]
        struct Whole {
            metadata: Identity,
        }
        serde_json::from_slice::<Whole>(json).map(|whole| whole.metadata).unwrap_or_default()
    }

    fn key(self) -> Key {
        Key { namespace: self.namespace, name: self.name }
    }
}
