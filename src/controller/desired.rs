//! The revision that the spec asks for. It is rendered once per change of inputs, and else read from storage.

use super::{pass::Pass, session::Candidate};
use crate::{
    api::{Digest, Failure, marks},
    cluster::Reader,
    pipeline::{Gatherer, Render},
    plan::Stored,
    source::Want,
    status::Progress,
};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// How old another bundle's answer from the same source may be, at most, and still do.
const SHARED_FETCH_AGE: Duration = Duration::from_secs(30);

impl Pass<'_> {
    pub async fn load_in_force(&mut self) -> Progress {
        let (storage, session) = (self.storage(), &mut *self.session);
        let Some(entry) = session
            .books
            .ledger
            .in_force()
            .filter(|_| session.in_force.is_none())
        else {
            return Ok(());
        };
        let loaded = session
            .memo
            .loading
            .attempt(storage.load(&session.books.ledger, entry.stored.revision))
            .await;
        let result =
            loaded.map(|revision| session.in_force = Some(Arc::new(revision).on(entry.occasion)));
        self.wake_by(self.session.memo.loading.due_at());
        result
    }

    pub async fn desired(&mut self) -> Result<Candidate, Failure> {
        self.check_expressions()?;
        let memo = &self.session.memo;
        let kept = match (memo.rendering.standing(), &memo.candidate) {
            _ if memo.inputs.has_news()
                || memo.poll_at.is_some_and(|due| due <= Instant::now()) =>
            {
                None
            }
            (Some(failure), _) => Some(Err(failure.clone())),
            (None, Some(candidate)) if memo.rendering.due_at().is_none() => {
                Some(Ok(candidate.clone()))
            }
            _ => None,
        };
        let result = match kept {
            Some(result) => result,
            None => {
                let mut reader = Reader::new(self.slot.waker.clone());
                let result = Box::pin(self.render(&mut reader)).await;
                reader.forget_answers();
                let memo = &mut self.session.memo;
                memo.inputs = reader;
                let is_polled = self
                    .bundle
                    .spec
                    .sources
                    .iter()
                    .any(|source| source.remote().is_some());
                memo.poll_at = is_polled.then(|| {
                    Instant::now()
                        + self
                            .bundle
                            .spec
                            .interval()
                            .mul_f64(1.0 - 0.1 * fastrand::f64())
                });
                memo.rendering.settle(&result);
                result
            }
        };
        self.wake_by(self.session.memo.rendering.due_at());
        self.wake_by(self.session.memo.poll_at);
        let mut candidate = result?;
        candidate.occasion = self
            .session
            .books
            .ledger
            .occasion_for(candidate.revision.digest);
        candidate.revision = candidate.revision.on(candidate.occasion);
        self.session.memo.candidate = Some(candidate.clone());
        Ok(candidate)
    }

    async fn render(&mut self, reader: &mut Reader) -> Result<Candidate, Failure> {
        let (bundle, now) = (self.bundle.clone(), Instant::now());
        let tolerance = if self.is_reconcile_requested() {
            Duration::ZERO
        } else {
            (bundle.spec.interval() / 2).min(SHARED_FETCH_AGE)
        };
        let mut gatherer = Gatherer {
            bundle: &bundle,
            home: Some(&self.home),
            beside: &[],
            reader,
            fetcher: &self.context.fetcher,
        };
        let want = Want {
            since: now.checked_sub(tolerance).unwrap_or(now),
            files: false,
        };
        let mut inputs = gatherer.gather(want).await?;
        let lost = match self.recall(inputs.digest).await {
            Ok(Some(mut candidate)) => {
                // The same files may have come from a newer commit.
                candidate
                    .stored
                    .sources
                    .iter_mut()
                    .zip(inputs.sources)
                    .for_each(|(status, (fetched, _))| status.revision = fetched.revision);
                return Ok(candidate);
            }
            Err(failure) if !failure.is_stalled() => return Err(failure),
            other => other.err(),
        };
        if !inputs.has_files() {
            inputs = gatherer
                .gather(Want {
                    files: true,
                    ..want
                })
                .await?;
        }
        let (ledger, digest) = (&self.session.books.ledger, inputs.digest);
        let (revision, sources) = Render {
            bundle: &bundle,
            cluster: Some(&self.target.cluster),
            is_upgrade: ledger.last_applied.is_some(),
        }
        .run(inputs)
        .await?;
        match lost {
            Some(failure)
                if ledger
                    .stored()
                    .all(|stored| stored.revision != revision.digest)
                    && !self.is_reconcile_requested() =>
            {
                let remedy = format!(
                    "restore it from a backup, or set the annotation {} to accept a new render",
                    marks::RECONCILE_AT
                );
                Err(Failure {
                    message: format!(
                        "{failure}, and the same inputs now render differently; {remedy}"
                    ),
                    ..failure
                })
            }
            _ => Ok(Candidate {
                stored: Stored {
                    revision: revision.digest,
                    inputs: digest,
                    sources,
                },
                revision: Arc::new(revision),
                occasion: Default::default(),
            }),
        }
    }

    /// What these inputs were rendered to before, from memory or from storage.
    async fn recall(&self, inputs: Digest) -> Result<Option<Candidate>, Failure> {
        let session = &*self.session;
        if let Some(candidate) = session
            .memo
            .candidate
            .as_ref()
            .filter(|candidate| candidate.stored.inputs == inputs)
        {
            return Ok(Some(candidate.clone()));
        }
        let Some(stored) = session
            .books
            .ledger
            .stored()
            .find(|stored| stored.inputs == inputs)
            .cloned()
        else {
            return Ok(None);
        };
        let revision = match session
            .in_force
            .clone()
            .filter(|revision| revision.digest == stored.revision)
        {
            Some(revision) => revision,
            None => Arc::new(
                self.storage()
                    .load(&session.books.ledger, stored.revision)
                    .await?,
            ),
        };
        Ok(Some(Candidate {
            revision,
            stored,
            occasion: Default::default(),
        }))
    }

    /// Whether `reconcile-at` has a value that no pass has acted on yet.
    pub fn is_reconcile_requested(&self) -> bool {
        let requested = self.bundle.annotation(marks::RECONCILE_AT);
        requested.is_some() && requested != self.session.books.ledger.handled_request.as_deref()
    }

    fn check_expressions(&mut self) -> Progress {
        let mut compile = |source: &str| self.session.memo.expressions.compile(source).map(drop);
        self.bundle
            .spec
            .expressions()
            .try_for_each(|(place, source)| {
                compile(source).map_err(|error| Failure::from(error).at(place))
            })
    }
}
