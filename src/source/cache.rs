//! Fetches remote sources. Bundles share a fetch only where both the origin and the credentials are the same.

use super::{
    Answer, Credentials, FetchError, Network, chart, git,
    http::{self, Web},
    oci, s3,
};
use crate::{
    api::{Digest, Remote},
    metrics::METRICS,
    render::Tree,
};
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

const MAX_CACHED_BYTES: usize = 32 << 20;
const MAX_ENTRIES: usize = 20_000;
const MAX_TIME: Duration = Duration::from_secs(300);

pub struct Fetcher {
    network: Network,
    plain: OnceLock<Web>,
    entries: Mutex<HashMap<Digest, Arc<tokio::sync::Mutex<Option<Entry>>>>>,
}

/// Outlives its tree, so that a poll stays cheap after the files were dropped for room.
struct Entry {
    tree: Option<Arc<Tree>>,
    revision: String,
    validator: Option<String>,
    /// For each use of the tree, the digest of the part that matters to it.
    digests: HashMap<Digest, Digest>,
    checked_at: Instant,
}

#[derive(Clone, Copy)]
pub struct Want {
    /// An answer from this time or later will do.
    pub since: Instant,
    /// The files themselves are needed, not only their digest.
    pub files: bool,
}

pub struct Fetched {
    pub tree: Option<Arc<Tree>>,
    pub revision: String,
    pub digest: Digest,
}

impl Fetcher {
    pub fn new(network: Network) -> Self {
        Self {
            network,
            plain: OnceLock::new(),
            entries: Mutex::default(),
        }
    }

    /// `usage` tells one `digest_of` from another.
    pub async fn fetch(
        &self,
        remote: Remote<'_>,
        credentials: &Credentials,
        want: Want,
        usage: Digest,
        digest_of: impl FnOnce(&Tree) -> Digest,
    ) -> Result<Fetched, FetchError> {
        let key = Digest::of([
            serde_json::json!(remote).to_string(),
            credentials.digest().to_string(),
        ]);
        let slot = self.entries.lock().entry(key).or_default().clone();
        let mut slot = slot.lock().await;
        let usable = slot.as_ref().filter(|entry| {
            entry.tree.is_some() || !want.files && entry.digests.contains_key(&usage)
        });
        if usable.is_none_or(|entry| entry.checked_at < want.since) {
            let (known, checked_at) = (
                usable.and_then(|entry| entry.validator.clone()),
                Instant::now(),
            );
            let answer = tokio::time::timeout(
                MAX_TIME,
                Box::pin(self.ask(remote, credentials, known.as_deref())),
            )
            .await;
            let outcome = match &answer {
                Ok(Ok(Some(_))) => "downloaded",
                Ok(Ok(None)) => "unchanged",
                _ => "failed",
            };
            METRICS
                .fetches
                .get_or_create(&[("origin", remote.name()), ("outcome", outcome)])
                .inc();
            match answer.map_err(|_| {
                FetchError::Outage(format!("the fetch took more than {MAX_TIME:?}"))
            })?? {
                Some(new) => {
                    *slot = Some(Entry {
                        tree: Some(Arc::new(new.tree)),
                        revision: new.revision,
                        validator: new.validator,
                        digests: HashMap::new(),
                        checked_at,
                    });
                }
                None => slot
                    .iter_mut()
                    .for_each(|entry| entry.checked_at = checked_at),
            }
        }
        let entry = slot
            .as_mut()
            .ok_or_else(|| FetchError::Outage("the source gave no content".into()))?;
        let digest = *entry
            .digests
            .entry(usage)
            .or_insert_with(|| entry.tree.as_deref().map(digest_of).unwrap_or_default());
        let fetched = Fetched {
            tree: entry.tree.clone(),
            revision: entry.revision.clone(),
            digest,
        };
        drop(slot);
        self.make_room();
        Ok(fetched)
    }

    async fn ask(
        &self,
        remote: Remote<'_>,
        credentials: &Credentials,
        known: Option<&str>,
    ) -> Answer {
        match remote {
            Remote::Http(origin) => {
                http::fetch(&self.web(credentials)?, origin, credentials, known).await
            }
            Remote::S3(origin) => {
                s3::fetch(&self.web(credentials)?, origin, credentials, known).await
            }
            Remote::Git(origin) => git::fetch(&self.network, origin, credentials, known).await,
            Remote::Oci(origin) => {
                oci::fetch(&self.web(credentials)?, origin, credentials, known).await
            }
            Remote::Chart(origin) => {
                chart::fetch(&self.web(credentials)?, origin, credentials, known).await
            }
        }
    }

    fn web(&self, credentials: &Credentials) -> Result<Web, FetchError> {
        let is_plain = credentials
            .authority()
            .or(credentials.text("tls.crt"))
            .is_none();
        if let Some(web) = self.plain.get().filter(|_| is_plain) {
            return Ok(web.clone());
        }
        let web = Web::new(&self.network, credentials)?;
        Ok(if is_plain {
            self.plain.get_or_init(|| web).clone()
        } else {
            web
        })
    }

    /// Keeps the most recently checked.
    fn make_room(&self) {
        let mut entries = self.entries.lock();
        if entries.len() > MAX_ENTRIES {
            entries.clear();
        }
        let mut idle = Vec::from_iter(entries.values().filter_map(|slot| slot.try_lock().ok()));
        let mut held = Vec::from_iter(
            idle.iter_mut()
                .flat_map(|slot| slot.as_mut())
                .filter(|entry| entry.tree.is_some()),
        );
        held.sort_by_key(|entry| std::cmp::Reverse(entry.checked_at));
        let mut room = MAX_CACHED_BYTES;
        for entry in held {
            entry.tree.take_if(|tree| {
                room.checked_sub(tree.size())
                    .map(|left| room = left)
                    .is_none()
            });
        }
    }
}
