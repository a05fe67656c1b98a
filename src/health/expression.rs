//! CEL over one object, `self`, bounded in time and memory.

use crate::api::{Failure, Reason, truncate};
use cel::{
    Context, Env, ExecutionError, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, operators},
};
use serde_json::Value;
use std::{
    collections::HashMap,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

const MAX_TIME: Duration = Duration::from_secs(1);
/// Roughly the bytes that one evaluation may build.
const MAX_BUILT: usize = 16 << 20;
/// No expression can name this function, since `@` is not a letter.
const SPEND: &str = "@spend";

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(Clone, Debug, thiserror::Error)]
#[error("`{}`: {}", truncate(expression, 200), truncate(cause, 250))]
pub struct ExpressionError {
    expression: String,
    cause: String,
}

impl ExpressionError {
    fn new(expression: &str, cause: impl ToString) -> Self {
        Self {
            expression: expression.into(),
            cause: cause.to_string(),
        }
    }
}

impl From<ExpressionError> for Failure {
    fn from(error: ExpressionError) -> Self {
        Failure::permanent(Reason::ExpressionFailed, error)
    }
}

/// Compiles each expression once.
#[derive(Default)]
pub struct Expressions(HashMap<String, Result<IdedExpr, ExpressionError>>);

impl Expressions {
    pub fn compile(&mut self, source: &str) -> Result<&IdedExpr, ExpressionError> {
        self.0
            .entry(source.into())
            .or_insert_with(|| compile(source))
            .as_ref()
            .map_err(Clone::clone)
    }

    pub fn evaluate(&mut self, source: &str, object: &Value) -> Result<Value, ExpressionError> {
        let expression = self.compile(source)?;
        let mut context = Context::with_env(ENV.clone());
        context.add_variable_from_value("self", to_cel(object));
        let (started, built) = (Instant::now(), AtomicUsize::new(0));
        let spend = move |value: cel::Value| {
            if built.fetch_add(weight(&value), Ordering::Relaxed) > MAX_BUILT
                || started.elapsed() > MAX_TIME
            {
                return Err(ExecutionError::function_error(
                    "limit",
                    "the expression is too costly; simplify it",
                ));
            }
            Ok(value)
        };
        context
            .add_function(SPEND, spend)
            .map_err(|error| ExpressionError::new(source, error))?;
        let result = context
            .resolve(expression)
            .map_err(|error| ExpressionError::new(source, explain(&error)));
        if let Some(error) = result
            .as_ref()
            .err()
            .filter(|_| started.elapsed() > MAX_TIME)
        {
            // It would take as long again with every pass.
            self.0.insert(source.into(), Err(error.clone()));
        }
        result?
            .json()
            .map_err(|_| ExpressionError::new(source, "the result has no JSON form"))
    }

    pub fn test(&mut self, source: &str, object: &Value) -> Result<bool, ExpressionError> {
        self.evaluate(source, object)?
            .as_bool()
            .ok_or_else(|| ExpressionError::new(source, "it must give true or false"))
    }
}

/// Most of the library's errors print their operands, which may be anything the object holds.
fn explain(error: &ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(_)
        | ExecutionError::UndeclaredReference(_)
        | ExecutionError::NoSuchOverload { .. }
        | ExecutionError::UnexpectedType { .. } => error.to_string(),
        ExecutionError::FunctionError { function, message } if function == "limit" => {
            message.clone()
        }
        ExecutionError::FunctionError { function, .. } => {
            format!("{function}() cannot take that value")
        }
        other => format!("{other:?}")
            .chars()
            .take_while(char::is_ascii_alphabetic)
            .collect(),
    }
}

fn compile(source: &str) -> Result<IdedExpr, ExpressionError> {
    let program = ENV.compile(source).map_err(|errors| {
        ExpressionError::new(
            source,
            errors
                .to_string()
                .lines()
                .next()
                .and_then(|line| line.split(" expecting ").next())
                .unwrap_or("not valid CEL")
                .replace("ERROR: <input>:", "at "),
        )
    })?;
    let mut expression = program.expression().clone();
    meter(&mut expression);
    Ok(expression)
}

/// The library has no cost limit, so each loop step and each value built passes through `SPEND`.
fn meter(node: &mut IdedExpr) {
    let builds = match &mut node.expr {
        Expr::Call(call) => {
            call.target
                .iter_mut()
                .map(AsMut::as_mut)
                .chain(&mut call.args)
                .for_each(meter);
            let accumulates = matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
            call.func_name == operators::ADD && !accumulates || call.func_name == "matches"
        }
        Expr::Comprehension(each) => {
            [&mut each.iter_range, &mut each.loop_step]
                .into_iter()
                .for_each(meter);
            charge(&mut each.loop_cond);
            false
        }
        Expr::List(list) => {
            list.elements.iter_mut().for_each(meter);
            true
        }
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    [&mut entry.key, &mut entry.value]
                        .into_iter()
                        .for_each(meter);
                }
            }
            true
        }
        Expr::Select(select) => {
            meter(&mut select.operand);
            false
        }
        _ => false,
    };
    if builds {
        charge(node);
    }
}

fn charge(node: &mut IdedExpr) {
    let inner = IdedExpr {
        id: node.id,
        expr: std::mem::take(&mut node.expr),
    };
    node.expr = Expr::Call(CallExpr {
        func_name: SPEND.into(),
        target: None,
        args: vec![inner],
    });
}

/// The library's own conversion makes positive numbers unsigned, and then `self.n + 1` fails.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(map) => {
            HashMap::<_, _>::from_iter(map.iter().map(|(key, value)| (key.clone(), to_cel(value))))
                .into()
        }
    }
}

fn weight(value: &cel::Value) -> usize {
    64 + match value {
        cel::Value::String(text) => text.len(),
        cel::Value::Bytes(bytes) => bytes.len(),
        cel::Value::List(items) => items.iter().map(weight).sum(),
        cel::Value::Map(map) => map.map.values().map(weight).sum(),
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn evaluate(source: &str) -> Result<Value, String> {
        let object = json!({"n": 2, "key": "hunter2", "list": (0..500).collect::<Vec<_>>(), "rows": [{"type": "Ready"}]});
        Expressions::default()
            .evaluate(source, &object)
            .map_err(|error| error.to_string())
    }

    #[test]
    fn everyday_expressions_work() {
        assert_eq!(
            evaluate("self.n + 1 == 3 && self.rows.exists(row, row.type == 'Ready')"),
            Ok(json!(true))
        );
        assert_eq!(
            evaluate("self.list.filter(n, n < 2).map(n, {'n': n - 1})"),
            Ok(json!([{"n": -1}, {"n": 0}]))
        );
        assert_eq!(
            evaluate("has(self.other) ? 'a' : 'port ' + string(self.n)"),
            Ok(json!("port 2"))
        );
    }

    #[test]
    fn errors_quote_the_expression_and_no_value() {
        assert!(
            evaluate("self.n ==")
                .unwrap_err()
                .starts_with("`self.n ==`: at 1:")
        );
        for source in [
            "self.key - 1",
            "int(self.key)",
            "self.key[3]",
            "self.list[self.key]",
            "self.key < 1",
        ] {
            assert!(
                !evaluate(source).unwrap_err().contains("hunter2"),
                "{source}"
            );
        }
    }

    #[test]
    fn runaway_time_and_memory_are_cut_short() {
        let loops = "self.list.all(a, self.list.all(b, self.list.all(c, self.list.all(d, true))))";
        let doubling = format!("['0123456789']{}", ".map(s, s + s + s + s)".repeat(20));
        for source in [loops, &doubling] {
            assert!(
                evaluate(source).unwrap_err().contains("too costly"),
                "{source}"
            );
        }
    }
}
