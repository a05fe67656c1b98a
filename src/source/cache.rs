//! Fetches remote sources. Bundles share a fetch, and its answer, only where both the origin and
//! the credentials are the same.

use super::{
    Answer, Credentials, FetchError, Network, chart, http::Web, lanes::Lanes, origin::Origin,
};
use crate::{
    api::{Digest, Failure, Remote, Source},
    metrics::METRICS,
    render::Tree,
};
use futures::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
    time::{Duration, Instant},
};

const MAX_CACHED_BYTES: usize = 32 << 20;
const MAX_ENTRIES: usize = 20_000;
const MAX_TIME: Duration = Duration::from_secs(300);

pub struct Fetcher {
    network: Network,
    plain: OnceLock<Web>,
    lanes: Lanes,
    entries: Mutex<HashMap<Digest, Entry>>,
}

#[derive(Default)]
struct Entry {
    latest: Option<Checked>,
    /// The origin has failed since, so `latest` is good only for asking whether it has changed.
    is_in_doubt: bool,
    flight: Option<Flight>,
}

/// What an origin had at one time.
#[derive(Clone)]
struct Checked {
    version: Arc<Version>,
    at: Instant,
    /// Keeps the version's files in memory, until the cache needs the room.
    tree: Option<Arc<Tree>>,
}

/// Outlives its files, so that a poll stays cheap.
struct Version {
    revision: String,
    validator: Option<String>,
    tree: Weak<Tree>,
    /// For each use of the tree, the digest of the part that matters to it.
    digests: Mutex<HashMap<Digest, Digest>>,
}

type Fetch = BoxFuture<'static, Result<Checked, Failure>>;

/// A fetch that is under way. It is cancelled when nobody waits for it any more.
struct Flight {
    answer: WeakShared<Fetch>,
    /// Empty while it waits for its turn.
    started_at: Arc<OnceLock<Instant>>,
    /// It asks with no validator, and so brings the files.
    brings_files: bool,
}

#[derive(Clone, Copy)]
pub struct Want {
    /// An answer from this time or later will do.
    pub since: Instant,
    /// Not even a fetch that is still under way will do, if it began earlier.
    pub is_strict: bool,
    /// The files themselves are needed, not only their digest.
    pub files: bool,
}

/// One bundle's use of a remote source.
pub struct Order<'a> {
    pub namespace: &'a str,
    pub source: &'a Source,
    pub credentials: &'a Credentials,
    pub want: Want,
    /// Tells one `digest_of` from another.
    pub usage: Digest,
    pub digest_of: fn(&Tree, &Source) -> Digest,
}

pub struct Fetched {
    pub tree: Option<Arc<Tree>>,
    pub revision: String,
    pub digest: Digest,
}

impl Version {
    fn can_serve(&self, order: &Order) -> bool {
        self.tree.strong_count() > 0
            || !order.want.files && self.digests.lock().contains_key(&order.usage)
    }

    fn serve(&self, order: &Order) -> Option<Fetched> {
        let tree = self.tree.upgrade();
        let known = self.digests.lock().get(&order.usage).copied();
        let digest = known.or_else(|| Some((order.digest_of)(tree.as_ref()?, order.source)))?;
        self.digests.lock().insert(order.usage, digest);
        (tree.is_some() || !order.want.files).then(|| Fetched {
            tree,
            revision: self.revision.clone(),
            digest,
        })
    }
}

impl Fetcher {
    pub fn new(network: Network, concurrency: usize) -> Arc<Self> {
        Arc::new(Self {
            network,
            plain: OnceLock::new(),
            lanes: Lanes::new(concurrency),
            entries: Mutex::default(),
        })
    }

    pub async fn fetch(self: &Arc<Self>, order: Order<'_>) -> Result<Fetched, Failure> {
        let origin = match order.source.remote() {
            None => return Err(FetchError::Refused("the source is not remote".into()).into()),
            Some(Remote::Http(origin)) => Origin::Http(origin.clone()),
            Some(Remote::S3(origin)) => Origin::S3(origin.clone()),
            Some(Remote::Git(origin)) => Origin::Git(origin.clone()),
            Some(Remote::Oci(origin)) => Origin::Oci(origin.clone()),
            Some(Remote::Chart(origin)) if let Some(artifact) = chart::as_artifact(origin) => {
                Origin::Oci(artifact)
            }
            Some(Remote::Chart(origin)) => {
                let whole = Order {
                    want: Want {
                        files: true,
                        ..order.want
                    },
                    usage: Digest::default(),
                    digest_of: |_, _| Digest::default(),
                    ..order
                };
                let index = self
                    .fetch_from(&Origin::Index(chart::index_url(origin)?.into()), &whole)
                    .await?;
                Origin::Package(chart::find_package(
                    origin,
                    &index.tree.unwrap_or_default(),
                    &index.revision,
                )?)
            }
        };
        self.fetch_from(&origin, &order).await
    }

    async fn fetch_from(
        self: &Arc<Self>,
        origin: &Origin,
        order: &Order<'_>,
    ) -> Result<Fetched, Failure> {
        let key = Digest::of([
            serde_json::json!(origin).to_string(),
            order.credentials.digest().to_string(),
        ]);
        // It goes round again only if the files were dropped for room while the origin was asked.
        loop {
            let checked = self.cached_or_in_flight(key, origin, order).await?;
            if let Some(fetched) = checked.version.serve(order) {
                return Ok(fetched);
            }
        }
    }

    fn cached_or_in_flight(
        self: &Arc<Self>,
        key: Digest,
        origin: &Origin,
        order: &Order,
    ) -> Shared<Fetch> {
        let mut entries = self.entries.lock();
        let entry = entries.entry(key).or_default();
        let usable = entry
            .latest
            .clone()
            .filter(|latest| latest.version.can_serve(order));
        if let Some(latest) = &usable
            && (origin.is_immutable() || latest.at >= order.want.since && !entry.is_in_doubt)
        {
            return std::future::ready(Ok(latest.clone())).boxed().shared();
        }
        if let Some(flight) = &entry.flight
            && (flight.brings_files || usable.is_some())
            && (!order.want.is_strict
                || flight
                    .started_at
                    .get()
                    .is_none_or(|start| *start >= order.want.since))
            && let Some(answer) = flight.answer.upgrade()
        {
            return answer;
        }
        let known = usable
            .map(|latest| latest.version)
            .filter(|version| version.validator.is_some());
        let (started_at, brings_files) = (Arc::new(OnceLock::new()), known.is_none());
        let answer = self
            .start(key, origin.clone(), order, known, started_at.clone())
            .shared();
        entry.flight = answer.downgrade().map(|answer| Flight {
            answer,
            started_at,
            brings_files,
        });
        answer
    }

    fn start(
        self: &Arc<Self>,
        key: Digest,
        origin: Origin,
        order: &Order,
        known: Option<Arc<Version>>,
        started_at: Arc<OnceLock<Instant>>,
    ) -> Fetch {
        let (fetcher, credentials) = (self.clone(), order.credentials.clone());
        let kind = order.source.remote().map(Remote::name).unwrap_or_default();
        // A host that is down must not use up the turns of its namespace.
        let tenant = format!(
            "{} {}",
            order.namespace,
            order.source.remote().map(Remote::host).unwrap_or_default()
        );
        Box::pin(async move {
            let validator = known.as_ref().and_then(|known| known.validator.as_deref());
            let ask = || {
                started_at.get_or_init(Instant::now);
                fetcher.ask_in_time(&origin, kind, &credentials, validator)
            };
            let answer = fetcher.lanes.run(&tenant, ask).await;
            let at = *started_at.get_or_init(Instant::now);
            let checked = match (answer, known) {
                (Ok(Some(new)), _) => {
                    let tree = Arc::new(new.tree);
                    let version = Version {
                        revision: new.revision,
                        validator: new.validator,
                        tree: Arc::downgrade(&tree),
                        digests: Mutex::default(),
                    };
                    Ok(Checked {
                        version: Arc::new(version),
                        at,
                        tree: Some(tree),
                    })
                }
                (Ok(None), Some(version)) => Ok(Checked {
                    tree: version.tree.upgrade(),
                    version,
                    at,
                }),
                (Ok(None), None) => {
                    Err(FetchError::Outage("the source gave no content".into()).into())
                }
                (Err(error), _) => Err(error.into()),
            };
            fetcher.remember(key, &started_at, &checked);
            checked
        })
    }

    fn remember(
        &self,
        key: Digest,
        started_at: &Arc<OnceLock<Instant>>,
        checked: &Result<Checked, Failure>,
    ) {
        let mut entries = self.entries.lock();
        if entries.len() > MAX_ENTRIES {
            entries.clear();
        }
        let entry = entries.entry(key).or_default();
        entry
            .flight
            .take_if(|flight| Arc::ptr_eq(&flight.started_at, started_at));
        match checked {
            Ok(checked)
                if entry
                    .latest
                    .as_ref()
                    .is_some_and(|latest| latest.at > checked.at) => {}
            Ok(checked) => {
                entry.latest = Some(checked.clone());
                entry.is_in_doubt = false;
            }
            Err(_) => entry.is_in_doubt = true,
        }

        // The most recently checked keep their files.
        let all = entries
            .values_mut()
            .filter_map(|entry| entry.latest.as_mut());
        let mut held = Vec::from_iter(all.filter(|checked| checked.tree.is_some()));
        held.sort_by_key(|checked| std::cmp::Reverse(checked.at));
        let mut room = MAX_CACHED_BYTES;
        for checked in held {
            match room.checked_sub(checked.tree.as_ref().map_or(0, |tree| tree.size())) {
                Some(left) => room = left,
                None => checked.tree = None,
            }
        }
    }

    async fn ask_in_time(
        &self,
        origin: &Origin,
        kind: &'static str,
        credentials: &Credentials,
        known: Option<&str>,
    ) -> Answer {
        let too_slow = |_| {
            Err(FetchError::Outage(format!(
                "the fetch took more than {MAX_TIME:?}"
            )))
        };
        let answer = tokio::time::timeout(
            MAX_TIME,
            origin.fetch(&self.network, || self.web(credentials), credentials, known),
        )
        .await
        .unwrap_or_else(too_slow);
        let outcome = match &answer {
            Ok(Some(_)) => "downloaded",
            Ok(None) => "unchanged",
            Err(_) => "failed",
        };
        METRICS
            .fetches
            .get_or_create(&[("origin", kind), ("outcome", outcome)])
            .inc();
        answer
    }

    fn web(&self, credentials: &Credentials) -> Result<Web, FetchError> {
        if credentials
            .authority()
            .or(credentials.text("tls.crt"))
            .is_some()
        {
            return Web::new(&self.network, credentials);
        }
        if let Some(web) = self.plain.get() {
            return Ok(web.clone());
        }
        let web = Web::new(&self.network, credentials)?;
        Ok(self.plain.get_or_init(|| web).clone())
    }
}
