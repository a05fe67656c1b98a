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
}

impl From<ApiError> for ApplyError {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

impl ApplyError {
    pub fn refusal(&self) -> Refusal {
        match self {
            Self::Api(error) => error.refusal(),
            Self::NotServed(_) => Refusal::KindNotServed,
            Self::Leaving { .. } => Refusal::Leaving,
            Self::Conflict(_) => Refusal::Owned,
            Self::NothingToSetFieldsOn => Refusal::Other,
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

fn explain_invalid(error: &ApiError) -> String {
    if error.refusal() == Refusal::Immutable {
        let fields = error.rejected_fields().join(", ");
        return format!(
            "{fields} cannot be changed; undo that, or annotate the object with {}: OnImmutableChange",
            marks::RECREATE
        );
    }
    match error {
        ApiError::Refused(status) if let Some(cause) = schema_mismatch(status) => {
            format!("it does not fit its kind's schema: {cause}")
        }
        _ => error.to_string(),
    }
}
