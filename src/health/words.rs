//! What the words in an operator's status mean. Operators share a vocabulary, though not a spelling.

const FAILURE: [&str; 22] = [
    "aborted",
    "broken",
    "canceled",
    "cancelled",
    "crashed",
    "crashloopbackoff",
    "degraded",
    "err",
    "error",
    "errored",
    "errors",
    "exceeded",
    "fail",
    "failed",
    "failure",
    "fatal",
    "invalid",
    "lost",
    "rejected",
    "stalled",
    "timeout",
    "unhealthy",
];
const SUCCESS: [&str; 27] = [
    "accepted",
    "admitted",
    "adopted",
    "applied",
    "available",
    "bound",
    "complete",
    "completed",
    "configured",
    "deployed",
    "done",
    "established",
    "healthy",
    "initialized",
    "installed",
    "programmed",
    "provisioned",
    "ready",
    "reconciled",
    "refs",
    "scheduled",
    "succeeded",
    "success",
    "successful",
    "synced",
    "synchronized",
    "valid",
];
/// The first is from `WaitForFirstConsumer`.
const IDLE: [&str; 6] = [
    "consumer",
    "halted",
    "hibernated",
    "paused",
    "stopped",
    "suspended",
];
const UNFINISHED: [&str; 9] = [
    "red",
    "init",
    "new",
    "progress",
    "queued",
    "unavailable",
    "unknown",
    "unready",
    "unschedulable",
];
/// The words in -ing that tell of work which is meant to go on.
const STEADY: [&str; 9] = [
    "following",
    "leading",
    "listening",
    "monitoring",
    "running",
    "serving",
    "streaming",
    "watching",
    "working",
];

/// A name in any case or with any separator, such as `UpdateFailed`, `HEALTH_ERR` or `Setting up primary`.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(name: &str) -> Self {
        let (mut spaced, mut previous) = (String::new(), ' ');
        for letter in name.chars().take(100) {
            if letter.is_uppercase() && previous.is_lowercase() {
                spaced.push(' ');
            }
            spaced.push(if letter.is_ascii_alphabetic() {
                letter.to_ascii_lowercase()
            } else {
                ' '
            });
            previous = letter;
        }
        Self(spaced.split_whitespace().map(String::from).collect())
    }

    pub fn has(&self, words: &[&str]) -> bool {
        self.0.iter().any(|word| words.contains(&word.as_str()))
    }

    pub fn ends_with(&self, words: &[&str]) -> bool {
        self.0
            .last()
            .is_some_and(|word| words.contains(&word.as_str()))
    }

    pub fn is_negated(&self) -> bool {
        self.has(&["no", "not", "without"])
    }

    pub fn tell_of_failure(&self) -> bool {
        self.has(&FAILURE) && !self.is_negated()
    }

    /// As the type of a condition: it should be true.
    pub fn name_a_goal(&self) -> bool {
        self.ends_with(&SUCCESS) && !self.is_negated() && !self.has(&FAILURE)
    }

    /// Such as `NotReady`.
    pub fn deny_a_goal(&self) -> bool {
        self.ends_with(&SUCCESS) && self.is_negated()
    }

    pub fn tell_of_success(&self) -> bool {
        self.has(&SUCCESS) && !self.is_negated()
    }

    pub fn tell_of_rest(&self) -> bool {
        self.has(&IDLE) && !self.is_negated()
    }

    pub fn tell_of_progress(&self) -> bool {
        let is_activity = |word: &String| word.ends_with("ing") && !STEADY.contains(&word.as_str());
        self.deny_a_goal()
            || self.has(&UNFINISHED)
            || self.0.iter().any(is_activity) && !self.tell_of_success()
    }
}
