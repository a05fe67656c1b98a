//! CEL over one object, `self`, bounded in time and memory.

use super::{budget, library};
use crate::api::{Failure, Reason, truncate};
use cel::{Context, Env, ExecutionError, IdedExpr, extensions};
use serde::Deserialize;
use serde_json::Value;
use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
    time::Instant,
};

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    // This fails only for a name that is declared twice, which the tests below would show.
    let _ = env
        .add_extension(extensions::strings)
        .and(env.add_extension(extensions::lists))
        .and(env.add_extension(library::searches));
    Arc::new(env)
});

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

/// A compiled expression.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Program {
    source: String,
    tree: IdedExpr,
}

impl TryFrom<String> for Program {
    type Error = ExpressionError;

    fn try_from(source: String) -> Result<Self, ExpressionError> {
        Ok(Self {
            tree: compile(&source)?,
            source,
        })
    }
}

impl Program {
    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn evaluate(&self, object: &Value) -> Result<Value, ExpressionError> {
        let mut context = Context::with_env(ENV.clone());
        context.add_variable_from_value("self", to_cel(object));
        budget::add_to(&mut context)
            .and(library::add_to(&mut context))
            .map_err(|error| ExpressionError::new(&self.source, error))?;
        let result = context
            .resolve(&self.tree)
            .map_err(|error| ExpressionError::new(&self.source, explain(&error)))?;
        result
            .json()
            .map_err(|_| ExpressionError::new(&self.source, "the result has no JSON form"))
    }
}

/// Compiles each expression once.
#[derive(Default)]
pub struct Expressions(HashMap<String, Result<Program, ExpressionError>>);

impl Expressions {
    pub fn compile(&mut self, source: &str) -> Result<&Program, ExpressionError> {
        self.0
            .entry(source.into())
            .or_insert_with(|| source.to_string().try_into())
            .as_ref()
            .map_err(Clone::clone)
    }

    pub fn evaluate(&mut self, source: &str, object: &Value) -> Result<Value, ExpressionError> {
        let (program, started) = (self.compile(source)?, Instant::now());
        let result = program.evaluate(object);
        if let Err(error) = &result
            && started.elapsed() > budget::MAX_TIME
        {
            // It would take as long again in every reconcile.
            self.0.insert(source.into(), Err(error.clone()));
        }
        result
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
        ExecutionError::FunctionError { function, message } if function == budget::LIMIT => {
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
    budget::meter(&mut expression);
    Ok(expression)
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
    fn the_string_and_list_extensions_of_kubernetes_work() {
        for source in [
            "'a,B'.lowerAscii().split(',').join('-').replace('-', '+') == 'a+b'",
            "self.key.indexOf('2') == 6 && self.key.substring(1, 3) == 'un' && '%d'.format([self.n]) == '2'",
            "self.list.isSorted() && self.list.slice(0, 4).sum() == 6 && self.list.min() == 0 && self.list.max() == 499",
            "[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && [1].indexOf(3) == -1",
            "[[2], [1, 2]].flatten().distinct().sort() == [1, 2] && lists.range(3).sortBy(n, -n) == [2, 1, 0]",
        ] {
            assert_eq!(evaluate(source), Ok(json!(true)), "{source}");
        }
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
        let squaring = format!("['0123456789']{}", ".map(s, s.replace('', s))".repeat(6));
        for source in [
            loops,
            &doubling,
            &squaring,
            "lists.range(100000).distinct()",
        ] {
            assert!(
                evaluate(source).unwrap_err().contains("too costly"),
                "{source}"
            );
        }
    }
}
