//! Resolves one bundle in the background, again whenever an input changes or a poll or a retry is due.
//!
//! The bundle's worker only reads the latest answer, so no source can hold up a repair or a deletion.

use super::{Freshness, Queues, Request, pace::Pace, resolve};
use crate::{
    api::{Bundle, Failure, Reason, Retry, Timestamp},
    cluster::{Reader, Target},
    manifest::GroupKind,
    plan::{Backoff, Candidate, Catalog, Clock, Wanted},
    tasks::spawn_vital,
};
use futures::FutureExt;
use parking_lot::Mutex;
use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    sync::{Notify, watch},
    task::AbortHandle,
    time,
};

/// After this, the bundle's status says what it is waiting for.
const PATIENCE: Duration = Duration::from_secs(5);

/// Stops when it is dropped.
pub struct Resolver {
    shared: Arc<Shared>,
    question: watch::Sender<Option<Question>>,
    task: AbortHandle,
}

#[derive(Clone)]
pub struct Question {
    pub bundle: Arc<Bundle>,
    pub home: Target,
    /// Where the objects would go.
    pub target: Target,
    pub freshness: Freshness,
}

struct Shared {
    queues: Arc<Queues>,
    /// Is notified whenever the board has news.
    waker: Arc<Notify>,
    board: Mutex<Board>,
}

#[derive(Default)]
struct Board {
    wanted: Wanted,
    has_news: bool,
    catalog: Catalog,
    /// The kinds of inputs that no watch covers.
    polled: Vec<GroupKind>,
}

impl Resolver {
    pub fn start(queues: Arc<Queues>, waker: Arc<Notify>) -> Self {
        let shared = Arc::new(Shared {
            queues,
            waker,
            board: Mutex::default(),
        });
        let (question, questions) = watch::channel(None);
        let task = Task {
            shared: shared.clone(),
            questions,
            reader: Reader::default(),
            latest: None,
        };
        Self {
            shared,
            question,
            task: spawn_vital("a resolver", task.run()),
        }
    }

    /// Drops what is under way, and its answer. With `None`, the resolver rests.
    pub fn ask(&self, question: Option<Question>) {
        // The board stays locked until the task can see the new question, so no stale answer gets in.
        let mut board = self.shared.board.lock();
        board.wanted = Wanted {
            is_asked: question.is_some(),
            ..Wanted::default()
        };
        self.question.send_replace(question);
    }

    pub fn set_catalog(&self, catalog: Catalog) {
        self.shared.board.lock().catalog = catalog;
    }

    pub fn read(&self) -> Wanted {
        let mut board = self.shared.board.lock();
        board.has_news = false;
        board.wanted.clone()
    }

    /// Whether it has come to another revision since the last `read`.
    pub fn has_news(&self) -> bool {
        self.shared.board.lock().has_news
    }

    pub fn polled(&self) -> Vec<GroupKind> {
        self.shared.board.lock().polled.clone()
    }
}

impl Drop for Resolver {
    fn drop(&mut self) {
        self.task.abort();
    }
}

struct Task {
    shared: Arc<Shared>,
    questions: watch::Receiver<Option<Question>>,
    /// That of the last resolve. It is kept until the next has ended, so that the watches keep running.
    reader: Reader,
    /// The last success, which spares a render where the inputs are the same.
    latest: Option<Candidate>,
}

impl Task {
    async fn run(mut self) {
        let mut changes = self.questions.clone();
        loop {
            changes.mark_unchanged();
            let question = self.questions.borrow_and_update().clone();
            tokio::select! {
                biased;
                // The sender goes only with the resolver, which aborts this task.
                Ok(()) = changes.changed() => {}
                () = self.answer(question) => {}
            }
        }
    }

    /// Keeps the answer up to date. Never returns.
    async fn answer(&mut self, question: Option<Question>) {
        let Some(mut question) = question else {
            return std::future::pending().await;
        };
        // What was never stored may have been rendered on other terms, such as without `adopt`.
        self.latest = None;
        let (mut backoff, mut pace) = (Backoff::default(), Pace::default());
        loop {
            let news = Arc::new(Notify::new());
            let mut reader = Reader::new(news.clone());
            let Some(answer) = Box::pin(self.attempt(&question, &mut reader, &news)).await else {
                continue;
            };
            reader.forget_answers();
            self.reader = reader;

            let clock = Clock::new(Timestamp::now(), Instant::now(), 0);
            backoff.record(&answer, &clock);
            self.schedule_polls(&question.bundle, &clock);
            if let Ok(candidate) = &answer {
                // A request for fresh content stands until it is met.
                question.freshness = Freshness::Recent;
                self.latest = Some(candidate.clone());
            }
            let pause = pace.pause_after(
                answer.as_ref().ok().map(|candidate| &candidate.stored),
                Instant::now(),
            );
            self.publish(Some(answer), None);
            if let Some(pause) = pause {
                time::sleep(pause).await;
            }
            match clock.into_alarm() {
                Some(alarm) => drop(time::timeout_at(alarm.into(), news.notified()).await),
                None => news.notified().await,
            }
        }
    }

    /// Gives `None` where an input changes while a source keeps it waiting: that may be the cure.
    async fn attempt(
        &self,
        question: &Question,
        reader: &mut Reader,
        news: &Notify,
    ) -> Option<Result<Candidate, Failure>> {
        let (catalog, fetching) = (self.catalog(), Mutex::default());
        let request = Request {
            bundle: &question.bundle,
            home: Some(&question.home),
            target: Some(&question.target),
            storage: Some(&question.home.cluster.api),
            beside: &[],
            catalog: &catalog,
            freshness: question.freshness,
            queues: &self.shared.queues,
            fetching: &fetching,
            lookups: &Mutex::default(),
        };
        let bug = |_| {
            Err(Failure::new(
                Reason::InternalError,
                Retry::Seldom,
                "the controller hit a bug; please report it, with its log",
            ))
        };
        let resolving = AssertUnwindSafe(resolve(&request, reader))
            .catch_unwind()
            .map(|answer| answer.unwrap_or_else(bug));
        let watching = async {
            loop {
                time::sleep(PATIENCE).await;
                let source = fetching.lock().clone();
                if source.is_some() && news.notified().now_or_never().is_some() {
                    return;
                }
                let delay = source
                    .map_or("the sources are being read and rendered".into(), |source| {
                        format!("{source} is slow to answer")
                    });
                self.publish(None, Some(delay));
            }
        };
        tokio::select! {
            answer = resolving => Some(answer),
            () = watching => None,
        }
    }

    fn catalog(&self) -> Catalog {
        let mut catalog = self.shared.board.lock().catalog.clone();
        if let Some(latest) = self.latest.clone() {
            catalog.stored.push((latest.stored, 0));
            catalog.loaded.push(latest.revision);
        }
        catalog
    }

    fn schedule_polls(&self, bundle: &Bundle, clock: &Clock) {
        if bundle
            .spec
            .sources
            .iter()
            .any(|source| source.remote().is_some())
        {
            clock.wake_in(bundle.spec.interval().mul_f64(1.0 - 0.1 * fastrand::f64()));
        }
        let (kinds, times): (Vec<_>, Vec<_>) = self
            .reader
            .polled()
            .map(|(id, due)| (id.kind.clone(), due))
            .unzip();
        times.into_iter().for_each(|due| clock.wake_at(due));
        self.shared.board.lock().polled = kinds;
    }

    /// With no answer, the one before stands.
    fn publish(&self, answer: Option<Result<Candidate, Failure>>, delay: Option<String>) {
        let mut board = self.shared.board.lock();
        if self.questions.has_changed().unwrap_or(true)
            || answer.is_none() && board.wanted.delay == delay
        {
            return;
        }
        let digest_of = |answer: &Option<Result<Candidate, Failure>>| {
            Some(answer.as_ref()?.as_ref().ok()?.revision.digest)
        };
        board.has_news |= digest_of(&answer)
            .is_some_and(|digest| Some(digest) != digest_of(&board.wanted.answer));
        board.wanted.answer = answer.or(board.wanted.answer.take());
        board.wanted.delay = delay;
        self.shared.waker.notify_one();
    }
}
