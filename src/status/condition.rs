//! What makes a condition valid, for our own status and for anyone else's.

use crate::{
    api::{Condition, MAX_MESSAGE_LENGTH, Timestamp, Truth, format_time, truncate},
    manifest::is_dns_label,
};
use serde_json::Value;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ConditionError {
    #[error("condition {condition}: {field} must be {allowed}, but is {given}")]
    Field {
        condition: String,
        field: &'static str,
        allowed: &'static str,
        given: String,
    },
    #[error("condition {condition}: there is no field {field:?}; the fields are {}", FIELDS.join(", "))]
    UnknownField { condition: String, field: String },
    #[error("condition {0} is given twice; give each type once")]
    Duplicate(String),
    #[error("conditions are given both in `status` and in `conditions`; give them in one place")]
    GivenTwice,
    #[error("{0}")]
    Shape(&'static str),
}

const FIELDS: [&str; 7] = [
    "type",
    "status",
    "reason",
    "message",
    "observedGeneration",
    "lastHeartbeatTime",
    "lastTransitionTime",
];

pub fn parse_all(given: &[Value]) -> Result<Vec<Condition>, ConditionError> {
    let mut conditions: Vec<Condition> = Vec::new();
    for (index, value) in given.iter().enumerate() {
        let condition = parse(value, index)?;
        if conditions
            .iter()
            .any(|earlier| earlier.kind == condition.kind)
        {
            return Err(ConditionError::Duplicate(condition.kind));
        }
        conditions.push(condition);
    }
    Ok(conditions)
}

fn parse(value: &Value, index: usize) -> Result<Condition, ConditionError> {
    let fields = value
        .as_object()
        .ok_or(ConditionError::Shape("each condition must be a mapping"))?;
    let kind = value["type"].as_str().filter(|kind| is_type(kind));
    let condition = kind.map_or_else(|| format!("number {}", index + 1), String::from);
    if let Some(field) = fields
        .keys()
        .find(|field| !FIELDS.contains(&field.as_str()))
    {
        return Err(ConditionError::UnknownField {
            condition,
            field: field.clone(),
        });
    }
    let wrong = |field: &'static str, allowed| {
        let given = if value[field].is_null() {
            "missing".into()
        } else {
            truncate(&value[field].to_string(), 80)
        };
        ConditionError::Field {
            condition: condition.clone(),
            field,
            allowed,
            given,
        }
    };
    let optional =
        |field: &'static str, allowed, read: fn(&str) -> Option<String>| match &value[field] {
            Value::Null => Ok(None),
            given => given
                .as_str()
                .and_then(read)
                .map(Some)
                .ok_or_else(|| wrong(field, allowed)),
        };
    let time = |field| {
        optional(
            field,
            "an RFC 3339 time, such as 2026-01-02T15:04:05Z",
            |text| parse_time(text).map(format_time),
        )
    };
    Ok(Condition {
        kind: kind
            .ok_or_else(|| wrong("type", "a name such as Ready or example.com/Tested"))?
            .into(),
        status: truth(&value["status"]).ok_or_else(|| wrong("status", "True, False or Unknown"))?,
        reason: optional(
            "reason",
            "one CamelCase word of letters and digits, a letter first",
            |text| is_reason(text).then(|| text.into()),
        )?,
        message: optional("message", "text of at most 32768 bytes", |text| {
            (text.len() <= MAX_MESSAGE_LENGTH).then(|| text.into())
        })?,
        observed_generation: match &value["observedGeneration"] {
            Value::Null => None,
            given => Some(
                given
                    .as_i64()
                    .filter(|number| *number >= 0)
                    .ok_or_else(|| wrong("observedGeneration", "a whole number from 0"))?,
            ),
        },
        last_heartbeat_time: time("lastHeartbeatTime")?,
        last_transition_time: time("lastTransitionTime")?,
    })
}

fn truth(value: &Value) -> Option<Truth> {
    match value {
        Value::Bool(value) => Some((*value).into()),
        _ => match value.as_str()? {
            "True" | "true" => Some(Truth::True),
            "False" | "false" => Some(Truth::False),
            "Unknown" => Some(Truth::Unknown),
            _ => None,
        },
    }
}

fn is_type(text: &str) -> bool {
    let (domain, name) = text.split_once('/').unwrap_or(("none", text));
    let is_name = name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && name.trim_matches(['-', '_', '.']) == name;
    text.len() <= 316 && domain.split('.').all(is_dns_label) && !name.is_empty() && is_name
}

fn is_reason(text: &str) -> bool {
    text.len() <= 1024
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric())
}

/// The parser takes more of ISO 8601 than RFC 3339 allows, so the outline is checked first.
fn parse_time(text: &str) -> Option<Timestamp> {
    let outline = text
        .bytes()
        .zip(b"0000-00-00T00:00")
        .all(|(byte, shape)| match shape {
            b'0' => byte.is_ascii_digit(),
            b'T' => b"Tt ".contains(&byte),
            _ => byte == *shape,
        });
    text.parse().ok().filter(|time: &Timestamp| {
        outline && !text.contains('[') && !time.to_string().starts_with('-')
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn times_are_real_instants_and_are_normalised() {
        let normal = |text| parse_time(text).map(format_time);
        for text in [
            "2026-01-02T15:04:00Z",
            "2026-01-02T17:04+02:00",
            "2026-01-02t15:04:00.999z",
        ] {
            assert_eq!(
                normal(text).as_deref(),
                Some("2026-01-02T15:04:00Z"),
                "{text}"
            );
        }
        for text in [
            "2026-02-30T00:00:00Z",
            "2026-01-02T25:00:00Z",
            "2026-01-02T15:04:05",
            "2026-01-02",
            "20260102T1504Z",
            "",
        ] {
            assert_eq!(normal(text), None, "{text}");
        }
    }

    #[test]
    fn errors_name_the_condition_the_field_and_what_is_allowed() {
        let error = |given: Value| {
            parse_all(given.as_array().unwrap())
                .unwrap_err()
                .to_string()
        };
        assert_eq!(
            error(json!([{"type": "A", "status": "Yes"}])),
            "condition A: status must be True, False or Unknown, but is \"Yes\""
        );
        assert!(error(json!([{"status": true}])).starts_with("condition number 1: type must be"));
        assert!(
            error(json!([{"type": "A", "status": true, "reason": "not_camel"}]))
                .contains("reason must be one CamelCase word")
        );
        assert!(
            error(json!([{"type": "A", "status": true, "colour": 1}]))
                .contains("no field \"colour\"")
        );
        assert!(
            error(json!([{"type": "A", "status": true}, {"type": "A", "status": false}]))
                .contains("A is given twice")
        );
        assert_eq!(
            parse_all(&[json!({"type": "a.b/C", "status": false})]).unwrap()[0].status,
            Truth::False
        );
    }
}
