//! Bounds an expression's time and memory. The CEL crate has no cost limit, so calls to a budget are woven into the tree.

use cel::{
    Context, DeclarationError, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, EntryExpr, Expr, operators},
};
use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

pub const MAX_TIME: Duration = Duration::from_secs(1);
/// The function that a refusal names.
pub const LIMIT: &str = "limit";
/// Roughly the bytes that one evaluation may build.
const MAX_BUILT: usize = 16 << 20;
/// What a value takes besides its content.
const OVERHEAD: usize = 64;
/// No expression can name these, since `@` is not a letter.
const SPEND: &str = "@spend";
/// They see the two operands of a call whose cost is the product of their lengths, before it is made.
const FACTORS: [&str; 2] = ["@left", "@right"];
const BUILDERS: [&str; 16] = [
    "matches",
    "join",
    "replace",
    "split",
    "format",
    "substring",
    "lowerAscii",
    "upperAscii",
    "trim",
    "quote",
    "reverse",
    "slice",
    "flatten",
    "distinct",
    "sort",
    "range",
];

/// Gives one evaluation its budget.
pub fn add_to(context: &mut Context) -> Result<(), DeclarationError> {
    let (started, built) = (Instant::now(), AtomicUsize::new(0));
    context.add_function(SPEND, move |value: Value| {
        let is_over = built.fetch_add(weight(&value), Ordering::Relaxed) > MAX_BUILT
            || started.elapsed() > MAX_TIME;
        if is_over {
            Err(too_costly())
        } else {
            Ok(value)
        }
    })?;
    let longest = Arc::new([OVERHEAD; 2].map(AtomicUsize::new));
    for (side, name) in FACTORS.into_iter().enumerate() {
        let longest = longest.clone();
        context.add_function(name, move |value: Value| {
            longest[side].fetch_max(length(&value), Ordering::Relaxed);
            let [left, right] = [0, 1].map(|side| longest[side].load(Ordering::Relaxed));
            if left.saturating_mul(right) > 4 * MAX_BUILT {
                Err(too_costly())
            } else {
                Ok(value)
            }
        })?;
    }
    Ok(())
}

fn too_costly() -> ExecutionError {
    ExecutionError::function_error(LIMIT, "the expression is too costly; simplify it")
}

/// Makes each loop step, and each value that is built, pass through the budget.
pub fn meter(node: &mut IdedExpr) {
    let builds = match &mut node.expr {
        Expr::Call(call) => meter_call(call),
        Expr::Comprehension(each) => {
            [
                &mut each.iter_range,
                &mut each.accu_init,
                &mut each.loop_step,
                &mut each.result,
            ]
            .into_iter()
            .for_each(meter);
            pass_through(SPEND, &mut each.loop_cond);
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
        pass_through(SPEND, node);
    }
}

/// Says whether the call builds a value.
fn meter_call(call: &mut CallExpr) -> bool {
    call.target
        .iter_mut()
        .map(AsMut::as_mut)
        .chain(&mut call.args)
        .for_each(meter);
    let (name, [left, right]) = (call.func_name.as_str(), FACTORS);
    if let ("replace" | "join" | "split" | "distinct", Some(target)) = (name, &mut call.target) {
        pass_through(left, target);
        match (name, call.args.as_mut_slice()) {
            ("replace", [_, operand, ..]) | ("join", [operand]) => pass_through(right, operand),
            ("distinct", _) => pass_through(right, target),
            _ => {}
        }
    }
    let accumulates = matches!(call.args.first(), Some(IdedExpr { expr: Expr::Ident(name), .. }) if name.starts_with('@'));
    name == operators::ADD && !accumulates || BUILDERS.contains(&name)
}

fn pass_through(function: &str, node: &mut IdedExpr) {
    let inner = IdedExpr {
        id: node.id,
        expr: std::mem::take(&mut node.expr),
    };
    node.expr = Expr::Call(CallExpr {
        func_name: function.into(),
        target: None,
        args: vec![inner],
    });
}

fn length(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::List(items) => items.len(),
        _ => 0,
    }
}

fn weight(value: &Value) -> usize {
    OVERHEAD
        + match value {
            Value::String(text) => text.len(),
            Value::Bytes(bytes) => bytes.len(),
            Value::List(items) => items.iter().map(weight).sum(),
            Value::Map(map) => map.map.values().map(weight).sum(),
            _ => 0,
        }
}
