//! `conditions` and `outputs`: what a bundle tells others in its own status.

use super::{pass::Pass, status_updates::change_of};
use crate::{
    api::{DeclaredCondition, Failure, ObjectRef, Output, Reason, Retry, Spec, Truth, marks, text},
    manifest::{ObjectId, pointer},
    status::{Change, Progress},
};
use serde_json::{Value, json};
use std::collections::BTreeMap;

const MAX_OUTPUT_SIZE: usize = 4096;

/// What the schema cannot tell, such as the 30th of February.
pub fn validate(spec: &Spec) -> Progress {
    let invalid =
        |place: String| move |error| Failure::permanent(Reason::InvalidSpec, error).at(place);
    let declared = Vec::from_iter(
        spec.conditions
            .iter()
            .map(|declared| with_status(declared, json!(Truth::Unknown))),
    );
    Change::new(Value::Null, &declared).map_err(invalid("spec.conditions".into()))?;
    let mut updates = spec.status_updates.iter().enumerate();
    updates.try_for_each(|(index, update)| {
        change_of(update)
            .map(drop)
            .map_err(invalid(format!("spec.statusUpdates[{index}]")))
    })
}

fn with_status(declared: &DeclaredCondition, status: Value) -> Value {
    let mut condition = json!(declared.given);
    condition["status"] = status;
    condition
}

impl Pass<'_> {
    /// Tells others what the spec asks to tell. `Ready` waits for it.
    pub async fn inform(&mut self) {
        let bundle = self.bundle.clone();
        if self
            .report
            .blocked
            .as_ref()
            .is_some_and(|blocked| blocked.reason == Reason::InvalidSpec)
        {
            return;
        }
        for declared in &bundle.spec.conditions {
            let mut condition = self.evaluate_condition(declared).await;
            condition["observedGeneration"] = declared
                .given
                .observed_generation
                .unwrap_or(bundle.generation)
                .into();
            self.report.declared.push(condition);
        }
        self.retire_conditions();
        let (mut outputs, mut failures) = (BTreeMap::new(), Vec::new());
        for output in &bundle.spec.outputs {
            match self.evaluate_output(output).await {
                Ok(value) => drop(outputs.insert(output.name.clone(), value)),
                Err(failure) => {
                    // A passing fault must not make those who use the value render without it.
                    let standing = bundle.raw_status.value()["outputs"]
                        .get(&output.name)
                        .filter(|_| failure.retry == Retry::Soon)
                        .cloned();
                    outputs.extend(standing.map(|value| (output.name.clone(), value)));
                    failures.push(failure.at(format!("output {}", output.name)));
                }
            }
        }
        self.report.outputs = Some(outputs);
        self.report.informed = Failure::summarize(failures).err();
        let updated = self.update_statuses().await;
        self.report.informed = updated.err().or(self.report.informed.take());
        self.session.references.sweep();
    }

    async fn evaluate(&mut self, from: &ObjectRef, source: &str) -> Result<Value, Failure> {
        let (id, mut object) = self.read_object(from, Reason::ObjectUnavailable).await?;
        // The status is read by people who may not read Secrets.
        if id.kind.is_secret() {
            pointer::remove(&mut object, "/data");
            pointer::remove(
                &mut object,
                &pointer::join("/metadata/annotations", marks::LAST_APPLIED),
            );
        }
        if id == ObjectId::of_bundle(&self.bundle.key) && self.target.owner.home.is_none() {
            // Each write of the status would change these, and so call for another.
            [
                "/status",
                "/metadata/resourceVersion",
                "/metadata/managedFields",
            ]
            .iter()
            .for_each(|path| drop(pointer::remove(&mut object, path)));
        }
        self.with_expressions(|expressions| expressions.evaluate(source, &object))
            .map_err(|error| Failure::waiting(Reason::ExpressionFailed, error))
    }

    async fn evaluate_condition(&mut self, declared: &DeclaredCondition) -> Value {
        let (Some(from), Some(source)) = (&declared.from, &declared.expr) else {
            return json!(declared.given);
        };
        let failure = match self.evaluate(from, source).await {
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

    /// A type stays in the ledger until it is seen to have left the status.
    fn retire_conditions(&mut self) {
        let (status, ledger) = (self.slot.bundle().status(), &mut self.session.books.ledger);
        let declared = Vec::from_iter(
            self.bundle
                .spec
                .conditions
                .iter()
                .map(|declared| declared.given.kind.clone()),
        );
        self.report.retired = ledger
            .declared
            .iter()
            .filter(|kind| !declared.contains(kind) && status.condition(kind).is_some())
            .cloned()
            .collect();
        ledger.gates.retain(|gate| status.condition(gate).is_some());
        ledger.gates.extend(self.report.gates.iter().cloned());
        self.report.former_gates = ledger
            .gates
            .iter()
            .filter(|gate| !self.report.gates.contains(gate))
            .cloned()
            .collect();
        ledger.declared = [declared, self.report.retired.clone()].concat();
        if !self.report.retired.is_empty() {
            self.wake_in(std::time::Duration::from_millis(100));
        }
    }

    async fn evaluate_output(&mut self, output: &Output) -> Result<Value, Failure> {
        match self.evaluate(&output.from, &output.expr).await? {
            Value::Null => Err(Failure::waiting(
                Reason::ExpressionFailed,
                format!("`{}` gives null", output.expr),
            )),
            value if value.to_string().len() > MAX_OUTPUT_SIZE => Err(Failure::permanent(
                Reason::ExpressionFailed,
                format!(
                    "`{}` gives more than {MAX_OUTPUT_SIZE} bytes; select less",
                    output.expr
                ),
            )),
            value => Ok(value),
        }
    }
}
