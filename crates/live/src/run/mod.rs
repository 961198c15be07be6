//! The controller runtime: watches feed the cache, reconcilers return Actions, and one executor carries them out.
//!
//! One task owns the cache and the reconcilers, so neither needs a lock. Everything else talks to it over channels.
//!
//! The watches and the writes share that task's thread, since waking another costs more than most changes do. The Lease,
//! the webhook and the probes have a second thread, so that a long pass does not hold them up.

mod cache;
mod definitions;
mod dry_run;
mod election;
mod events;
mod executor;
mod fitness;
mod follow;
mod http;
mod lease;
mod listener;
mod main_loop;
mod measurer;
mod metrics;
mod namespaced;
mod pace;
mod prometheus;
mod query;
mod statuses;
mod version;
mod watch;
mod webhook;

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use everynode_control::{Definition, Gauge};
use everynode_model::{Cluster, Kind};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot};

pub use self::election::LeaderElection;
use self::fitness::Fitness;
pub use self::follow::{Fault, Follower, Need, Sight, follow};
use self::lease::Leadership;
pub use self::listener::bind;
use self::main_loop::MainLoop;
use self::metrics::Metrics;
use self::pace::WatchLength;
pub use self::prometheus::PrometheusUrl;
pub use self::watch::Scope;
pub use self::webhook::{WebhookOptions, WebhookUrl};
use crate::session::Session;
use crate::{ConnectOptions, Error};

/// How many batches of objects may wait for the main loop. Past that, the watches wait and memory stays flat.
const QUEUED_FEEDS: usize = 64;

#[derive(Debug)]
pub struct RunOptions {
    pub connect: ConnectOptions,
    pub controllers: Vec<&'static Definition>,
    /// `None` acts without asking.
    pub leader_election: Option<LeaderElection>,
    pub dry_run: bool,
    /// The most writes in flight.
    pub concurrency: usize,
    /// Where to serve `/healthz`, `/readyz` and `/metrics`.
    pub listener: Option<TcpListener>,
    pub webhook: WebhookOptions,
    /// The only addresses that policies' queries may reach.
    pub prometheus_urls: Vec<PrometheusUrl>,
    /// Metrics that are read off the cache at each scrape, and the kinds that they need.
    pub gauges: fn(&Cluster) -> Vec<Gauge>,
    pub gauge_kinds: &'static [Kind],
}

/// Runs until SIGTERM or SIGINT. An API server that cannot be reached is no error: it is tried again.
pub fn run(options: RunOptions) -> Result<(), Error> {
    let main = Builder::new_current_thread().enable_all().build().map_err(Error::Runtime)?;
    let second = Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(Error::Runtime)?;
    let outcome = main.block_on(serve(options, second.handle()));
    [main, second].into_iter().for_each(Runtime::shutdown_background);
    outcome
}

async fn serve(mut options: RunOptions, second: &Handle) -> Result<(), Error> {
    let listen = |kind| signal(kind).map_err(Error::Runtime);
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let session = Session::open(options.connect.clone()).await?;
    let metrics = Arc::new(Metrics::new());
    let (queries, mut asked) = mpsc::channel(16);

    let second_session = session.on(second).await;
    let on_second_thread = second.enter();
    let (resign, resigned) = oneshot::channel();
    let (fitness, stance) = Fitness::new(options.leader_election.as_ref());
    let acts = !options.dry_run && !options.controllers.is_empty();
    let (mut leadership, campaign) = match options.leader_election.clone().filter(|_| acts) {
        Some(election) => {
            let (leadership, task) =
                lease::campaign(election, second_session.clone(), metrics.clone(), stance, resigned);
            (leadership, Some(task))
        }
        None => (Leadership::fixed(acts), None),
    };
    let (webhook, fault) = webhook::start(&options, &second_session, &leadership, &queries, &metrics)?.unzip();
    if let Some(listener) = options.listener.take() {
        http::serve(listener, queries.clone(), metrics.clone(), options.gauges, fault).map_err(Error::Runtime)?;
    }
    drop(on_second_thread);
    // A new leader lists afresh. Knowing the first ballot's result saves a lone replica from listing twice.
    if campaign.is_some() {
        let _ = tokio::time::timeout(Duration::from_secs(1), leadership.changed()).await;
    }

    let own_kinds = options.controllers.iter().flat_map(|controller| controller.watches);
    let kinds: BTreeSet<Kind> = own_kinds.chain(options.gauge_kinds).copied().collect();
    let (feeds, fed) = mpsc::channel(QUEUED_FEEDS);
    let (terms, term) = tokio::sync::watch::channel(leadership.term().unwrap_or(0));
    for &kind in &kinds {
        let (scope, length) = (Scope::all(kind), WatchLength::USUAL);
        tokio::spawn(watch::keep(scope, length, session.clone(), feeds.clone(), term.clone(), metrics.clone()));
    }
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    };
    let mut main_loop = MainLoop::new(&options, kinds, session, (leadership, fitness), terms, webhook, metrics);
    let is_quiet = main_loop.run(fed, &mut asked, stop).await;

    // With a write still under way, the next leader must sit out the Lease instead.
    if let Some(campaign) = campaign.filter(|_| is_quiet && resign.send(()).is_ok()) {
        tokio::select! {
            _ = tokio::time::timeout(Duration::from_secs(3), campaign) => {}
            () = main_loop.only_answer(&mut asked) => {}
        }
    }
    Ok(())
}
