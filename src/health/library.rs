//! The functions on lists and strings that Kubernetes adds to CEL, and that the CEL crate's extensions lack.

use cel::{
    Context, DeclarationError, Env, ExecutionError, Value,
    common::{
        types::{CelInt, DYN_TYPE, LIST_TYPE},
        value::CowVal,
    },
    extractors::This,
};
use std::{cmp::Ordering, sync::Arc};

type List = This<Arc<Vec<Value>>>;
type Answer<T> = Result<T, ExecutionError>;

pub fn add_to(context: &mut Context) -> Result<(), DeclarationError> {
    context.add_function("isSorted", |This(list): List| {
        list.is_sorted_by(|a, b| a <= b)
    })?;
    context.add_function("sum", sum)?;
    context.add_function("min", |This(list): List| extreme(&list, Ordering::Less))?;
    context.add_function("max", |This(list): List| extreme(&list, Ordering::Greater))
}

/// Strings have functions of these names, so they are overloads.
pub fn searches(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_member_overload(
        "indexOf",
        "list.indexOf",
        LIST_TYPE,
        vec![DYN_TYPE],
        |arguments| Ok(index(positions(&arguments).first())),
    )?;
    env.add_member_overload(
        "lastIndexOf",
        "list.lastIndexOf",
        LIST_TYPE,
        vec![DYN_TYPE],
        |arguments| Ok(index(positions(&arguments).last())),
    )
}

fn positions(arguments: &[CowVal<'_, '_>]) -> Vec<i64> {
    let [list, wanted] = arguments else {
        return Vec::new();
    };
    let Some(mut items) = list.as_iterable().map(|list| list.iter()) else {
        return Vec::new();
    };
    let matches = std::iter::from_fn(|| items.next().map(|item| item.equals(wanted.as_ref())));
    (0..)
        .zip(matches)
        .filter(|(_, is_match)| *is_match)
        .map(|(index, _)| index)
        .collect()
}

fn index<'b, 'v>(found: Option<&i64>) -> CowVal<'b, 'v> {
    CowVal::owned(CelInt::from(found.copied().unwrap_or(-1)))
}

fn sum(This(list): List) -> Answer<Value> {
    if list
        .iter()
        .any(|item| matches!(item, Value::String(_) | Value::Bytes(_) | Value::List(_)))
    {
        return Err(ExecutionError::function_error(
            "sum",
            "it takes numbers or durations",
        ));
    }
    let mut items = list.iter().cloned();
    let first = items.next().unwrap_or(Value::Int(0));
    items.try_fold(first, |total, item| total + item)
}

fn extreme(list: &[Value], direction: Ordering) -> Answer<Value> {
    let refuse =
        || ExecutionError::function_error("min or max", "it takes a list of comparable values");
    let (first, rest) = list.split_first().ok_or_else(refuse)?;
    let pick = |best, item| {
        Ok(
            if Value::partial_cmp(item, best).ok_or_else(refuse)? == direction {
                item
            } else {
                best
            },
        )
    };
    rest.iter().try_fold(first, pick).cloned()
}
