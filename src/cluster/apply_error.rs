//! Why a member could not be applied, in words for its author.

use super::{ApiError, classify::schema_mismatch};
use crate::{
    api::{Failure, Reason, Retry, marks},
    manifest::{Mask, Member},
    plan::Refusal,
};

#[derive(Debug)]
pub enum ApplyError {
    Api(ApiError),
    NotServed(Failure),
    /// The object is on its way out, and must go before it can come again.
    Leaving {
        watched: bool,
    },
    Conflict(String),
    NothingToSetFieldsOn,
    /// The change needs a new object, and the text says why there will be none.
    Unchangeable(String),
    /// It was rendered before its kind was served, and the guess at its scope was wrong.
    WrongScope,
}

impl From<ApiError> for ApplyError {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl ApplyError {
    pub(super) fn immutable(fields: &str) -> Self {
        Self::Unchangeable(explain_immutable(fields))
    }

    pub fn refusal(&self) -> Refusal {
        match self {
            Self::Api(error) => error.refusal(),
            Self::NotServed(_) => Refusal::KindNotServed,
            Self::Leaving { .. } => Refusal::Leaving,
            Self::Conflict(_) => Refusal::Owned,
            Self::NothingToSetFieldsOn => Refusal::Other,
            Self::Unchangeable(_) => Refusal::Immutable,
            Self::WrongScope => Refusal::WrongScope,
        }
    }

    pub fn failure(&self, member: &Member) -> Failure {
        let failure = match self {
            _ if matches!(self.refusal(), Refusal::NamespaceMissing(_)) => Failure::transient(
                Reason::ApplyFailed,
                "its namespace does not exist; create it, add it to the bundle, or set spec.createNamespace",
            ),
            Self::Api(error) if error.is_invalid() => Failure::new(
                Reason::InvalidManifest,
                Retry::Seldom,
                explain_invalid(error),
            ),
            Self::Api(error) => error.failure(Reason::ApplyFailed),
            Self::NotServed(failure) => failure.clone(),
            Self::Leaving { watched } => Failure::new(
                Reason::Progressing,
                if *watched {
                    Retry::Waiting
                } else {
                    Retry::Soon
                },
                "waiting for the old object to go",
            ),
            Self::Unchangeable(cause) => {
                Failure::new(Reason::InvalidManifest, Retry::Seldom, cause)
            }
            Self::WrongScope => Failure::transient(
                Reason::InvalidManifest,
                "its kind has another scope than it had at the render; the bundle is rendered again where that was a guess, and otherwise at its next change",
            ),
            Self::Conflict(cause) => Failure::new(Reason::OwnershipConflict, Retry::Seldom, cause),
            Self::NothingToSetFieldsOn => Failure::transient(
                Reason::ApplyFailed,
                "it does not exist, and `apply: Fields` never creates; create it first",
            ),
        };
        let hides = matches!(self, Self::Api(ApiError::Refused(_)));
        let message = if hides {
            Mask::of_object(&member.json.value()).hide(&failure.message)
        } else {
            failure.message.clone()
        };
        Failure { message, ..failure }.at(member.describe())
    }
}

fn explain_immutable(fields: &str) -> String {
    format!(
        "{fields} cannot be changed; undo that, or annotate the object with {}: OnImmutableChange",
        marks::RECREATE
    )
}

fn explain_invalid(error: &ApiError) -> String {
    if error.refusal() == Refusal::Immutable {
        return match error.rejected_fields().join(", ").as_str() {
            "" => format!("{error}. {}", explain_immutable("That")),
            fields => explain_immutable(fields),
        };
    }
    match error {
        ApiError::Refused(status) if let Some(cause) = schema_mismatch(status) => {
            format!("it does not fit its kind's schema: {cause}")
        }
        _ => error.to_string(),
    }
}
