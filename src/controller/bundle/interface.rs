//! `conditions` and `outputs`: what a bundle tells others in its own status.

use super::{live::Live, references::References, session::Session, status_updates};
use crate::{
    api::{
        Bundle, DeclaredCondition, Failure, ObjectRef, Output, Progress, Reason, Retry, Truth,
        marks, text,
    },
    cluster::Target,
    health::Expressions,
    manifest::{ObjectId, pointer},
    status::{Change, Report},
};
use serde_json::{Value, json};
use std::{collections::BTreeMap, time::Duration};

const MAX_OUTPUT_SIZE: usize = 4096;

/// What the schema cannot tell, such as the 30th of February, or CEL that does not compile.
pub fn validate(bundle: &Bundle, expressions: &mut Expressions) -> Progress {
    if let Some(invalid) = &bundle.invalid {
        return Err(invalid.clone());
    }
    let (spec, invalid) = (&bundle.spec, |error| {
        Failure::permanent(Reason::InvalidSpec, error)
    });
    let declared = Vec::from_iter(
        spec.conditions
            .iter()
            .map(|declared| with_status(declared, json!(Truth::Unknown))),
    );
    Change::new(Value::Null, &declared).map_err(|error| invalid(error).at("spec.conditions"))?;
    for (index, update) in spec.status_updates.iter().enumerate() {
        status_updates::change_of(update)
            .map_err(|error| invalid(error).at(format!("spec.statusUpdates[{index}]")))?;
    }
    // A pin must work whatever else is wrong.
    if spec.rollback.to_revision.is_none() {
        for (place, source) in spec.expressions() {
            expressions
                .compile(source)
                .map_err(|error| Failure::from(error).at(place))?;
        }
    }
    Ok(())
}

/// Tells others what the spec asks to tell. `Ready` waits for it.
pub async fn inform(live: &Live<'_>, target: &Target, session: &mut Session, report: &mut Report) {
    let bundle = &live.bundle;
    if bundle.deleted_at.is_some()
        || report
            .blocked
            .as_ref()
            .is_some_and(|blocked| blocked.reason == Reason::InvalidSpec)
    {
        return;
    }
    let status = live.slot.bundle().status();
    report.retired = session
        .state
        .ledger
        .declare_conditions(&report.declared_types, &status);
    report.former_gates = session.state.ledger.declare_gates(&report.gates, &status);
    if !report.retired.is_empty() {
        // They leave the ledger once they are seen to have left the status.
        session.timer.wake_in(Duration::from_millis(100));
    }

    let mut references = References::new(live, target, session);
    for declared in &bundle.spec.conditions {
        let mut condition = evaluate_condition(&mut references, declared).await;
        condition["observedGeneration"] = declared
            .given
            .observed_generation
            .unwrap_or(bundle.generation)
            .into();
        report.declared.push(condition);
    }
    let (mut outputs, mut failures) = (BTreeMap::new(), Vec::new());
    for output in &bundle.spec.outputs {
        let value = evaluate_output(&mut references, output)
            .await
            .map(Some)
            .unwrap_or_else(|failure| {
                // A passing fault must not make those who use the value render without it.
                let standing = if failure.retry == Retry::Soon {
                    bundle.raw_status.value()["outputs"]
                        .get(&output.name)
                        .cloned()
                } else {
                    None
                };
                failures.push(failure.at(format!("output {}", output.name)));
                standing
            });
        outputs.extend(value.map(|value| (output.name.clone(), value)));
    }
    report.outputs = Some(outputs);
    report.informed = Failure::summarize(failures).err();
    if let Err(failure) = status_updates::run(live, target, session, report).await {
        report.informed = Some(failure);
    }
    session.references.sweep();
}

fn with_status(declared: &DeclaredCondition, status: Value) -> Value {
    let mut condition = json!(declared.given);
    condition["status"] = status;
    condition
}

async fn evaluate(
    references: &mut References<'_>,
    from: &ObjectRef,
    source: &str,
) -> Result<Value, Failure> {
    let (id, mut object) = references.require(from, Reason::ObjectUnavailable).await?;
    // The status is read by people who may not read Secrets.
    if id.kind.is_secret() {
        pointer::remove(&mut object, "/data");
        pointer::remove(
            &mut object,
            &pointer::join("/metadata/annotations", marks::LAST_APPLIED),
        );
    }
    if id == ObjectId::of_bundle(&references.bundle.key) && references.target.owner.home.is_none() {
        // Each write of the status would change these, and so call for another.
        for path in [
            "/status",
            "/metadata/resourceVersion",
            "/metadata/managedFields",
        ] {
            pointer::remove(&mut object, path);
        }
    }
    let value = references.with_expressions(|expressions| expressions.evaluate(source, &object));
    value.map_err(|error| Failure::waiting(Reason::ExpressionFailed, error))
}

async fn evaluate_condition(
    references: &mut References<'_>,
    declared: &DeclaredCondition,
) -> Value {
    let (Some(from), Some(source)) = (&declared.from, &declared.expr) else {
        return json!(declared.given);
    };
    let failure = match evaluate(references, from, source).await {
        Ok(status)
            if status.is_boolean() || matches!(text(&status), "True" | "False" | "Unknown") =>
        {
            return with_status(declared, status);
        }
        Ok(_) => Failure::waiting(
            Reason::ExpressionFailed,
            format!("`{source}` must give a boolean, or True, False or Unknown"),
        ),
        Err(failure) => failure,
    };
    json!({"type": declared.given.kind, "status": Truth::Unknown, "reason": failure.reason, "message": failure.message})
}

async fn evaluate_output(
    references: &mut References<'_>,
    output: &Output,
) -> Result<Value, Failure> {
    let source = &output.expr;
    match evaluate(references, &output.from, source).await? {
        Value::Null => Err(Failure::waiting(
            Reason::ExpressionFailed,
            format!("`{source}` gives null"),
        )),
        value if value.to_string().len() > MAX_OUTPUT_SIZE => Err(Failure::permanent(
            Reason::ExpressionFailed,
            format!("`{source}` gives more than {MAX_OUTPUT_SIZE} bytes; select less"),
        )),
        value => Ok(value),
    }
}
