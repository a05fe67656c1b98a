//! A Kubernetes operator that applies bundles of manifests, keeps them applied, and reports on them.
//!
//! The interface is the `ManifestBundle` resource and the programs; the library only gives their entry points.
//! Imports point down this list only:
//!
//! ```text
//! cli                      commands and their output
//! controller               triggers, and one reconcile
//! pipeline                 spec → inputs → revision → predicted changes
//! cluster                  the API server
//! source                   spec → files
//! render                   files → objects
//! plan, status             pure decisions
//! health                   object → verdict
//! manifest, metrics        objects; counters
//! api                      the resource's types
//! ```

#![cfg_attr(feature = "__fuzz", no_main)]

mod api;
mod cli;
mod cluster;
mod controller;
#[cfg(feature = "__fuzz")]
mod fuzz;
mod health;
mod manifest;
mod metrics;
mod pipeline;
mod plan;
mod render;
mod source;
mod status;

pub use cli::plugin_main;
pub use controller::controller_main;
