//! Merging a change into a status, or replacing the status by it.

use super::condition::{ConditionError, parse_all};
use crate::api::{Condition, Timestamp, WriteMode, format_time, items};
use serde_json::{Map, Value, json};

/// Validated fields and conditions for a status.
#[derive(Clone, Debug)]
pub struct Change {
    fields: Map<String, Value>,
    conditions: Option<Vec<Condition>>,
}

impl Change {
    /// The conditions may come inside `status` or beside it.
    pub fn new(status: Value, conditions: &[Value]) -> Result<Self, ConditionError> {
        let mut fields = match status {
            Value::Object(fields) => fields,
            Value::Null => Map::new(),
            _ => return Err(ConditionError::Shape("the status must be a mapping")),
        };
        let conditions = match fields.remove("conditions") {
            Some(_) if !conditions.is_empty() => return Err(ConditionError::GivenTwice),
            Some(Value::Array(inside)) => Some(parse_all(&inside)?),
            Some(_) => return Err(ConditionError::Shape("status.conditions must be a list")),
            None if conditions.is_empty() => None,
            None => Some(parse_all(conditions)?),
        };
        Ok(Self { fields, conditions })
    }

    pub fn applied_to(&self, old: &Value, mode: WriteMode, now: Timestamp) -> Value {
        let mut status = Value::Object(self.fields.clone());
        if mode == WriteMode::Merge {
            let given = std::mem::replace(&mut status, old.clone());
            json_patch::merge(&mut status, &given);
        }
        match (&self.conditions, mode) {
            (Some(given), WriteMode::Replace) => status["conditions"] = json!(given),
            (Some(given), WriteMode::Merge) if !given.is_empty() => {
                status["conditions"] =
                    merge_conditions(items(&old["conditions"]), given, now).into();
            }
            _ => {}
        }
        status
    }
}

fn merge_conditions(old: &[Value], given: &[Condition], now: Timestamp) -> Vec<Value> {
    let mut merged = old.to_vec();
    for condition in given {
        let mut new = json!(condition);
        let place = merged.iter().position(|old| old["type"] == new["type"]);
        if condition.last_transition_time.is_none() {
            let unchanged = place
                .map(|place| &merged[place])
                .filter(|old| old["status"] == new["status"]);
            let since = unchanged.and_then(|old| old["lastTransitionTime"].as_str());
            new["lastTransitionTime"] = since.map_or_else(|| format_time(now), String::from).into();
        }
        // Kinds whose schema has no list keys may hold a type twice already.
        merged.retain(|old| old["type"] != new["type"]);
        merged.insert(place.unwrap_or(merged.len()), new);
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn status() -> impl Strategy<Value = Value> {
        let truth = prop::sample::select(vec!["True", "False", "Unknown"]);
        let conditions = prop::collection::btree_map("[A-E]", (truth, "[a-b]{0,2}"), 0..5);
        let fields = prop::collection::btree_map(
            "[a-c]",
            prop::collection::btree_map("[x-z]", 0..3, 0..3),
            0..3,
        );
        let list = conditions.prop_map(|map| {
            Vec::from_iter(
                map.into_iter()
                    .map(|(kind, (status, message))| json!({"type": kind, "status": status, "message": message})),
            )
        });
        (list.prop_shuffle(), fields).prop_map(|(conditions, fields)| {
            let mut status = json!(fields);
            status["conditions"] = conditions.into();
            status
        })
    }

    fn apply(given: &Value, old: &Value, mode: WriteMode, second: i64) -> Value {
        Change::new(given.clone(), &[]).unwrap().applied_to(
            old,
            mode,
            Timestamp::from_second(second).unwrap(),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn merge_is_idempotent_at_any_later_time(old in status(), given in status()) {
            let once = apply(&given, &old, WriteMode::Merge, 1);
            prop_assert_eq!(apply(&given, &once, WriteMode::Merge, 2), once);
        }

        #[test]
        fn merge_keeps_places_and_other_types_and_duplicates_none(old in status(), given in status()) {
            let merged = apply(&given, &old, WriteMode::Merge, 1);
            let [old, given, merged] = [&old, &given, &merged].map(|status| items(&status["conditions"]));
            for (before, after) in old.iter().zip(merged) {
                prop_assert_eq!(&before["type"], &after["type"]);
                prop_assert!(before == after || given.iter().any(|given| given["type"] == before["type"]));
            }
            for condition in old.iter().chain(given) {
                prop_assert_eq!(merged.iter().filter(|merged| merged["type"] == condition["type"]).count(), 1);
            }
        }

        #[test]
        fn the_transition_time_moves_only_with_the_status(first in status(), second in status()) {
            let old = apply(&first, &Value::Null, WriteMode::Merge, 1);
            let merged = apply(&second, &old, WriteMode::Merge, 2);
            for (before, after) in items(&old["conditions"]).iter().zip(items(&merged["conditions"])) {
                prop_assert_eq!(before["status"] == after["status"], before["lastTransitionTime"] == after["lastTransitionTime"]);
            }
        }

        #[test]
        fn replace_gives_exactly_its_input(old in status(), given in status()) {
            prop_assert_eq!(apply(&given, &old, WriteMode::Replace, 1), given);
        }
    }
}
