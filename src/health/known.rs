//! What is known of popular kinds beyond the conventions. The data is in `known.yaml`.

use super::{Health, conditions::Conditions, expression::Program};
use crate::manifest::{GroupKind, yaml};
use serde::Deserialize;
use serde_json::Value;
use std::sync::LazyLock;

/// A test makes sure that the file can be read.
static KNOWN: LazyLock<Vec<Known>> = LazyLock::new(|| read().unwrap_or_default());

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Known {
    /// A leading dot stands for every group that ends so.
    group: String,
    /// With none, every kind of the group but those in `except`.
    #[serde(default)]
    kinds: Vec<String>,
    #[serde(default)]
    except: Vec<String>,
    /// Conditions that must be there, and true.
    #[serde(default)]
    requires: Vec<String>,
    failed: Option<Program>,
    in_progress: Option<Program>,
}

fn read() -> Option<Vec<Known>> {
    serde_json::from_value(yaml::read_single(include_bytes!("known.yaml")).ok()?).ok()
}

impl Known {
    pub fn of(kind: &GroupKind) -> Option<&'static Self> {
        KNOWN.iter().find(|known| {
            let is_group = kind.group == known.group
                || known.group.starts_with('.') && kind.group.ends_with(&known.group);
            is_group
                && (known.kinds.is_empty() || known.kinds.contains(&kind.kind))
                && !known.except.contains(&kind.kind)
        })
    }

    /// For an object that the conventions find healthy.
    pub fn check(&self, object: &Value) -> Result<(), Health> {
        if object["status"]
            .as_object()
            .is_none_or(|status| status.values().all(is_blank))
        {
            return Err(Health::progressing(
                "its operator has not reported on it yet",
            ));
        }
        let holds =
            |program: &&Program| program.evaluate(object).is_ok_and(|result| result == true);
        if let Some(program) = self.failed.as_ref().filter(holds) {
            return Err(Health::failed(format!("`{}` is true", program.source())));
        }
        if let Some(program) = self.in_progress.as_ref().filter(holds) {
            return Err(Health::progressing(format!(
                "`{}` is true",
                program.source()
            )));
        }
        self.requires
            .iter()
            .try_for_each(|kind| Conditions::of(object).require(kind))
    }
}

fn is_blank(field: &Value) -> bool {
    field.is_null() || field == "" || field.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_data_can_be_read_and_its_expressions_compile() {
        assert!(super::read().is_some_and(|known| !known.is_empty()));
    }
}
