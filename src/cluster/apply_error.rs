//! Why a member could not be applied, in words for its author.

use super::ApiError;
use crate::{
    api::{Failure, Reason, Retry, marks},
    manifest::{Mask, Member},
    plan,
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
    pub fn missing_namespace(&self) -> Option<&str> {
        let Self::Api(error) = self else { return None };
        error
            .refusal()
            .filter(|refusal| refusal.code == 404 && refusal.details.kind == "namespaces")
            .map(|refusal| refusal.details.name.as_str())
    }

    pub fn failure(&self, member: &Member) -> Failure {
        let failure = match self {
            _ if self.missing_namespace().is_some() => Failure::transient(
                Reason::ApplyFailed,
                "its namespace does not exist; create it, add it to the bundle, or set spec.createNamespace",
            ),
            Self::Api(error) if error.is_invalid() => {
                let mut failure = error.failure(Reason::InvalidManifest);
                if let Some((_, cause)) = failure
                    .message
                    .strip_prefix("failed to create typed patch object")
                    .and_then(|rest| rest.split_once("): "))
                {
                    failure.message = format!("it does not fit its kind's schema: {cause}");
                }
                if plan::is_immutability(error.causes()) {
                    let fields =
                        Vec::from_iter(error.causes().iter().map(|cause| cause.field.as_str()))
                            .join(", ");
                    failure.message = format!(
                        "{fields} cannot be changed; undo that, or annotate the object with {}: OnImmutableChange",
                        marks::RECREATE
                    );
                }
                failure
            }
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
