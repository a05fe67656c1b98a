//! Why a write did not go through. `cluster::classify` reads these off the API server's answers.

use crate::api::Failure;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Refusal {
    /// RBAC said no.
    MissingRight(Right),
    NamespaceMissing(String),
    NamespaceTerminating,
    /// The object, or one that it refers to, does not exist.
    NotFound,
    KindNotServed,
    /// The object is namespaced and its kind is not, or the other way round.
    WrongScope,
    /// Some manager's fields are recorded in a version that the CRD no longer has.
    DroppedVersion,
    /// The storage does not create an object that names a resourceVersion.
    VersionOnCreate,
    /// The object is not valid, in a way that none of the next two describes.
    Invalid,
    /// The update changes a field that cannot be changed.
    Immutable,
    /// The object's only fault is a port or an address that is taken.
    AlreadyAllocated,
    /// Other managers hold fields that an apply without force would set.
    FieldConflicts(Vec<FieldConflict>),
    /// An admission or conversion webhook did not answer. The namespace is that of its Service.
    WebhookDown {
        namespace: Option<String>,
    },
    /// Admission misses this object, or is limited by it: a ServiceAccount, a class or a quota.
    HeldBy {
        kind: &'static str,
        name: String,
    },
    PodSecurity,
    /// Some other part of admission said no.
    Policy,
    /// The object, or a field of it, is someone else's.
    Owned,
    /// The old object is being deleted, and must go before the new one can come.
    Leaving,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    /// The verb of the request itself.
    Request,
    /// An apply that would create is checked a second time, for this.
    Create,
    /// Granting, through a role or a binding, rights that the account does not hold.
    Escalate,
    Impersonate,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FieldConflict {
    pub field: String,
    pub manager: String,
}

/// A refusal, for decisions, with the failure that tells people of it.
#[derive(Clone, Debug)]
pub struct Refused {
    pub refusal: Refusal,
    pub failure: Failure,
}
