//! Spec → files → revision. Inputs that were rendered before give the stored revision.

use super::{
    Queues,
    inputs::{Gatherer, Inputs},
    render::Render,
};
use crate::{
    api::{Bundle, Failure, Reason, marks},
    cluster::{Api, Cluster, Reader, Storage, Target},
    manifest::Operation,
    plan::{Candidate, Catalog, Stored},
    source::Want,
};
use parking_lot::Mutex;
use serde_json::Value;
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// How old another bundle's answer from the same source may be, at most, and still do.
const SHARED_FETCH_AGE: Duration = Duration::from_secs(30);

pub struct Request<'a> {
    pub bundle: &'a Arc<Bundle>,
    /// Where ConfigMaps and Secrets are read. `None` with no cluster.
    pub home: Option<&'a Target>,
    /// Where the objects would go.
    pub cluster: Option<&'a Cluster>,
    /// Reads the stored revisions.
    pub storage: Option<&'a Api>,
    /// Objects that stand in for the cluster's.
    pub beside: &'a [Value],
    pub catalog: &'a Catalog,
    pub freshness: Freshness,
    pub queues: &'a Queues,
    /// Is told which remote source is being waited for, if any.
    pub fetching: &'a Mutex<Option<String>>,
}

#[derive(Clone, Copy)]
pub enum Freshness {
    /// A recent fetch for another bundle will do.
    Recent,
    /// Someone asked at this time. Only a later fetch will do, and a lost revision may be rendered differently.
    Since(Instant),
}

/// `reader` is left following every object that was read.
pub async fn resolve(request: &Request<'_>, reader: &mut Reader) -> Result<Candidate, Failure> {
    let mut gatherer = Gatherer { request, reader };
    let want = request.want();
    let mut inputs = gatherer.gather(want).await?;
    let lost = match recall(request, &inputs).await {
        Ok(Some(candidate)) => return Ok(candidate),
        Ok(None) => None,
        // A user of the plugin may not be allowed to read the stored revisions.
        Err(failure) if failure.is_stalled() || failure.reason == Reason::Forbidden => {
            Some(failure)
        }
        Err(failure) => return Err(failure),
    };
    if !inputs.has_files() {
        inputs = gatherer
            .gather(Want {
                files: true,
                ..want
            })
            .await?;
    }
    let digest = inputs.digest;
    let render = Render {
        bundle: request.bundle,
        cluster: request.cluster,
        queues: request.queues,
        is_upgrade: request.catalog.operation == Operation::Upgrade,
    };
    let (revision, sources) = render.run(inputs).await?;

    // A chart with random values would otherwise get new passwords because a Secret was lost.
    let is_known = request
        .catalog
        .stored
        .iter()
        .any(|(stored, _)| stored.revision == revision.digest);
    if let (Some(lost), false, Freshness::Recent) = (lost, is_known, request.freshness) {
        let remedy = format!(
            "restore it from a backup, or set the annotation {} to accept a new render",
            marks::RECONCILE_AT
        );
        return Err(Failure {
            message: format!("{lost}, and the same inputs now render differently; {remedy}"),
            ..lost
        });
    }
    Ok(Candidate {
        stored: Stored {
            revision: revision.digest,
            inputs: digest,
            sources,
        },
        revision: Arc::new(revision),
    })
}

impl Request<'_> {
    fn want(&self) -> Want {
        let (now, age) = (
            Instant::now(),
            (self.bundle.spec.interval() / 2).min(SHARED_FETCH_AGE),
        );
        match self.freshness {
            Freshness::Recent => Want {
                since: now.checked_sub(age).unwrap_or(now),
                is_strict: false,
                files: false,
            },
            Freshness::Since(since) => Want {
                since,
                is_strict: true,
                files: false,
            },
        }
    }
}

/// What these inputs were rendered to before, from memory or from storage.
async fn recall(request: &Request<'_>, inputs: &Inputs) -> Result<Option<Candidate>, Failure> {
    let catalog = request.catalog;
    let Some((stored, parts)) = catalog
        .stored
        .iter()
        .find(|(stored, _)| stored.inputs == inputs.digest)
    else {
        return Ok(None);
    };
    let revision = match (
        catalog
            .loaded
            .iter()
            .find(|revision| revision.digest == stored.revision),
        request.storage,
    ) {
        (Some(revision), _) => revision.clone(),
        (None, Some(api)) => {
            let _turn = request
                .queues
                .reads
                .turn(&request.bundle.key.namespace)
                .await;
            Arc::new(
                Storage {
                    api,
                    key: request.bundle.key.clone(),
                }
                .load(stored.revision, *parts)
                .await?,
            )
        }
        (None, None) => return Ok(None),
    };
    let mut stored = stored.clone();
    // The same files may have come from a newer commit.
    for (status, (fetched, _)) in stored.sources.iter_mut().zip(&inputs.sources) {
        status.revision = fetched.revision.clone();
    }
    Ok(Some(Candidate { revision, stored }))
}
