//! A connection that outlives its credentials. Every request to the API server goes through it.

mod response;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use kube::core::GroupVersionKind;
use kube::discovery::{ApiResource, Scope};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, watch};

use self::response::Timeouts;
pub(crate) use self::response::{Body, Reply};
use crate::connect::describe;
use crate::error::root_cause;
use crate::{Cause, ConnectOptions, Connection, Error, connect};

/// Credentials that the server rejects are fetched again, but not more often than this.
const RECONNECT_INTERVAL: Duration = Duration::from_secs(10);
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(30);
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1, application/json";
const JSON: &str = "application/json";
const MAX_RETRIES: u32 = 5;
/// As kubectl does, for a server that says when to come back.
const MAX_INVITED_RETRIES: u32 = 10;

/// What `kube::core::Request` builds.
pub(crate) type HttpRequest = http::Request<Vec<u8>>;

#[derive(Clone)]
pub(crate) struct Session(Arc<Inner>);

struct Inner {
    options: ConnectOptions,
    namespace: Option<String>,
    state: Mutex<State>,
    /// When the connections were last given up.
    distrusted: watch::Sender<Instant>,
}

#[derive(Clone)]
struct State {
    connection: Connection,
    connected: Instant,
    /// When the client, and so its pool of connections, was made.
    pooled: Instant,
    is_rejected: bool,
}

impl Session {
    pub(crate) async fn open(options: ConnectOptions) -> Result<Self, Error> {
        let connection = connect(&options).await?;
        Ok(Self::over(connection, options))
    }

    pub(crate) fn over(connection: Connection, options: ConnectOptions) -> Self {
        tracing::info!(
            context = connection.context,
            server = connection.server,
            version = env!("CARGO_PKG_VERSION"),
            "starting"
        );
        let now = Instant::now();
        let state = State { connection: connection.clone(), connected: now, pooled: now, is_rejected: false };
        // Held to this context, or a later `kubectl config use-context` would turn the controller on another cluster.
        let context =
            options.context.clone().or(Some(connection.context).filter(|name| name != crate::connect::IN_CLUSTER));
        let (options, namespace) = (ConnectOptions { context, ..options }, connection.namespace);
        Self(Arc::new(Inner { options, namespace, state: Mutex::new(state), distrusted: watch::Sender::new(now) }))
    }

    /// A session whose connections are served by another runtime, and so do not wait for this one. When either gives up
    /// its connections, both do.
    pub(crate) async fn on(&self, runtime: &Handle) -> Self {
        let Inner { options, namespace, state, distrusted } = &*self.0;
        let mut state = state.lock().await.clone();
        let _entered = runtime.enter();
        state.connection.drop_connections();
        let (options, namespace, distrusted) = (options.clone(), namespace.clone(), distrusted.clone());
        Self(Arc::new(Inner { options, namespace, state: Mutex::new(state), distrusted }))
    }

    /// Whether it uses a pod's own credentials.
    pub(crate) fn is_in_cluster(&self) -> bool {
        self.0.options.context.is_none()
    }

    /// The context's, or in a pod the pod's own.
    pub(crate) fn namespace(&self) -> Option<String> {
        self.0.namespace.clone()
    }

    /// Gives up every connection, since a request that was sent at this time got no answer. When a load balancer fails
    /// over they all die unnoticed, and finding that out for each in turn would take minutes.
    pub(crate) fn distrust_connections(&self, sent: Instant) {
        self.0.distrusted.send_if_modified(|last| {
            let is_news = *last <= sent;
            if is_news {
                *last = Instant::now();
            }
            is_news
        });
    }

    /// Changes each time that the connections are given up.
    pub(crate) fn distrusted(&self) -> watch::Receiver<Instant> {
        self.0.distrusted.subscribe()
    }

    async fn client(&self) -> kube::Client {
        let mut state = self.0.state.lock().await;
        let expires = state
            .connection
            .client
            .valid_until()
            .is_some_and(|end| end.duration_since(Timestamp::now()) < EXPIRY_MARGIN);
        if (expires || state.is_rejected) && state.connected.elapsed() > RECONNECT_INTERVAL {
            state.connected = Instant::now();
            match connect(&self.0.options).await {
                Ok(connection) => (state.connection, state.is_rejected) = (connection, false),
                Err(error) => tracing::warn!(%error, "cannot renew the credentials"),
            }
        }
        if state.pooled < *self.0.distrusted.borrow() {
            state.pooled = Instant::now();
            state.connection.drop_connections();
        }
        state.connection.client.clone()
    }

    /// Sends a request, and returns as soon as the answer begins.
    async fn start(
        &self,
        mut request: HttpRequest,
        mut timeouts: Timeouts,
    ) -> Result<(http::response::Parts, Body), Cause> {
        request.headers_mut().entry(header::ACCEPT).or_insert(HeaderValue::from_static(JSON));
        let client = self.client().await;
        let response = timeouts.wait(client.send(request.map(Into::into))).await?;
        let (head, body) = response.map_err(|error| Cause::Unreachable(describe(&error)))?.into_parts();
        if head.status == StatusCode::UNAUTHORIZED {
            self.0.state.lock().await.is_rejected = true;
        }
        Ok((head, Body { body, timeouts }))
    }

    /// For a read of any length, under `--request-timeout`. The inner error is the server's refusal.
    ///
    /// It tries again, as late as the server asks, while the server is busy and time is left.
    pub(crate) async fn stream(&self, request: HttpRequest) -> Result<Result<Body, Reply>, Cause> {
        let (mut timeouts, mut retries) = (Timeouts::new(self.0.options.request_timeout), 0);
        loop {
            let (head, body) = self.start(request.clone(), timeouts).await?;
            timeouts = body.timeouts;
            let reply = match head.status {
                StatusCode::OK => return Ok(Ok(body)),
                StatusCode::UNAUTHORIZED => return Err(Cause::Unauthorized),
                _ => Reply::read(&head, body).await?,
            };
            let pause = reply.retry_after.unwrap_or(Duration::from_millis(200 << retries));
            let most = if reply.retry_after.is_some() { MAX_INVITED_RETRIES } else { MAX_RETRIES };
            let is_busy = matches!(reply.code, 429 | 500 | 502 | 503 | 504);
            if !is_busy || retries >= most || !timeouts.allows(pause) {
                return Ok(Err(reply));
            }
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }

    /// Tries once. An error means that there was no answer, so a write may or may not have happened.
    pub(crate) async fn request(&self, request: HttpRequest, limit: Duration) -> Result<Reply, Cause> {
        let exchange = async {
            let (head, body) = self.start(request, Timeouts::new(Some(Duration::ZERO))).await?;
            Reply::read(&head, body).await
        };
        // This limit covers renewing the credentials too.
        let sent = Instant::now();
        tokio::time::timeout(limit, exchange).await.unwrap_or_else(|_| {
            self.distrust_connections(sent);
            Err(Cause::NoAnswer(limit))
        })
    }

    pub(crate) async fn get(&self, path: &str, limit: Duration) -> Result<Reply, Cause> {
        self.request(get(path)?, limit).await
    }

    pub(crate) async fn send(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: String,
        limit: Duration,
    ) -> Result<Reply, Cause> {
        self.request(build(method, path, content_type, body)?, limit).await
    }

    /// Like [`send`](Self::send), at the least cost to the server: it answers with metadata alone, and does not search
    /// the body for unknown fields, which came from itself.
    pub(crate) async fn write(&self, write: everynode_control::Request, limit: Duration) -> Result<Reply, Cause> {
        let query = if write.method == "POST" { "?fieldValidation=Ignore" } else { "" };
        let mut request = build(write.method, &(write.path + query), write.content_type, write.body)?;
        request.headers_mut().insert(header::ACCEPT, HeaderValue::from_static(METADATA_ONLY));
        self.request(request, limit).await
    }

    /// Where a kind is served and whether it has namespaces, or `None` if the server does not have it.
    pub(crate) async fn discover(
        &self,
        kind: &GroupVersionKind,
        limit: Duration,
    ) -> Result<Option<(ApiResource, bool)>, Cause> {
        let client = self.client().await;
        let found = tokio::time::timeout(limit, kube::discovery::pinned_kind(&client, kind)).await;
        match found.map_err(|_| Cause::NoAnswer(limit))? {
            Ok((resource, capabilities)) => Ok(Some((resource, capabilities.scope == Scope::Namespaced))),
            // An apiVersion that cannot stand in a URL is not served either.
            Err(kube::Error::Discovery(_) | kube::Error::HttpError(_) | kube::Error::BuildRequest(_)) => Ok(None),
            // kube's message can be a gateway's whole error page, so it is not quoted.
            Err(kube::Error::Api(status)) => {
                let why = format!("discovery of {} failed (HTTP {})", kind.api_version(), status.code);
                match status.code {
                    404 => Ok(None),
                    429 | 500.. => Err(Cause::Unreachable(why)),
                    _ => Err(Cause::Refused(why)),
                }
            }
            Err(error) => Err(Cause::Unreachable(describe(&error))),
        }
    }
}

/// A request for a path that is no object's or collection's.
pub(crate) fn get(path: &str) -> Result<HttpRequest, Cause> {
    build("GET", path, JSON, String::new())
}

pub(crate) fn build(method: &str, path: &str, content_type: &str, body: String) -> Result<HttpRequest, Cause> {
    let head = http::Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type);
    head.body(body.into_bytes()).map_err(|error| Cause::Unreachable(root_cause(&error)))
}
