//! Random histories. `World` checks at every action that nothing is written before it is recorded, and
//! that nothing wanted is deleted.

use super::{
    objects::{Annotate, claim, config_map, id, job},
    world::World,
};
use crate::{api::Failure, api::Reason, health::Health};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};
use std::{collections::BTreeMap, time::Duration};

#[derive(Clone, Debug)]
enum Event {
    Push(Vec<Value>),
    SourceFails,
    SourceHangs,
    DeleteByHand(Value),
    EditByHand(Value),
    EndJobs { succeed: bool },
    Refuse(usize),
    Crash(usize),
    Request,
    Approve,
    PassTime(u64),
}

/// There are so few names that members and hooks often share one.
fn plain_object() -> impl Strategy<Value = Value> {
    (0..5, select(&["a", "b", "c"][..]), 0..2u8).prop_map(|(kind, name, content)| match kind {
        0 => claim(name),
        1 | 2 => job(name, content),
        _ => config_map(name, content),
    })
}

fn objects() -> impl Strategy<Value = Vec<Value>> {
    let members = prop::collection::vec((plain_object(), -1..2), 1..6);
    let phases = select(
        &[
            "pre-install",
            "pre-install,pre-upgrade",
            "pre-upgrade,post-upgrade",
            "post-install,post-upgrade",
            "pre-delete",
            "pre-delete,post-delete",
        ][..],
    );
    let policies = select(
        &[
            "",
            "hook-succeeded",
            "hook-failed",
            "before-hook-creation,hook-succeeded,hook-failed",
        ][..],
    );
    let hooks = prop::collection::vec((plain_object(), phases, policies), 0..4);
    (members, hooks).prop_map(|(members, hooks)| {
        let members = BTreeMap::from_iter(
            members
                .into_iter()
                .map(|(object, wave)| (id(&object), object.in_wave(wave))),
        );
        let hooks = hooks
            .into_iter()
            .map(|(object, phases, policies)| object.hook(phases, policies));
        let hooks = BTreeMap::from_iter(hooks.map(|hook| (hook.to_string(), hook)));
        members.into_values().chain(hooks.into_values()).collect()
    })
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        4 => objects().prop_map(Event::Push),
        1 => Just(Event::SourceFails),
        1 => Just(Event::SourceHangs),
        2 => plain_object().prop_map(Event::DeleteByHand),
        2 => plain_object().prop_map(Event::EditByHand),
        8 => prop::bool::weighted(0.75).prop_map(|succeed| Event::EndJobs { succeed }),
        2 => (1..4usize).prop_map(Event::Refuse),
        3 => (1..15usize).prop_map(Event::Crash),
        1 => Just(Event::Request),
        3 => Just(Event::Approve),
        1 => (1..900u64).prop_map(Event::PassTime),
    ]
}

fn live_through(world: &mut World, events: Vec<Event>) {
    for event in events {
        match event {
            Event::Push(objects) => drop(world.want(&objects)),
            Event::SourceFails => {
                world.wanted.answer =
                    Some(Err(Failure::transient(Reason::SourceUnavailable, "down")))
            }
            Event::SourceHangs => {
                (world.wanted.answer, world.wanted.delay) = (None, Some("slow".into()))
            }
            Event::DeleteByHand(object) => drop(world.cluster.objects.remove(&id(&object))),
            Event::EditByHand(object) => world
                .cluster
                .change(&id(&object), |live| live.fields = Some(2)),
            Event::EndJobs { succeed } => world.cluster.end_jobs(&if succeed {
                Health::HEALTHY
            } else {
                Health::failed("exit 1")
            }),
            Event::Refuse(count) => world.refusals = count,
            Event::Crash(after) => world.crash_after = Some(after),
            Event::Request => world.request_reconcile(),
            Event::Approve => world.approve(),
            Event::PassTime(seconds) => world.pass_time(Duration::from_secs(seconds)),
        }
        world.reconcile();
    }
    (world.refusals, world.crash_after) = (0, None);
    world.pass_time(Duration::from_secs(600));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_history_settles_on_the_last_revision(events in prop::collection::vec(event(), 0..30), last in objects(), rolls_back: bool, waits: bool, approval in select(&["Automatic", "Manual"][..])) {
        let mut world = World::new(json!({"approval": approval, "wait": waits, "historyLimit": 1, "rollback": {"onFailure": rolls_back}}));
        live_through(&mut world, events);
        let revision = world.want(&last);
        world.settle();
        for _ in 0..2 {
            world.approve();
            world.settle();
            world.request_reconcile();
            world.settle();
        }

        prop_assert!(world.verdict().is_ok(), "{:?}", world.verdict());
        for member in revision.members.iter().filter(|member| !member.runs_once()) {
            prop_assert_eq!(world.cluster.content_of(&member.id), Some(member.digest), "{}", &member.id);
        }
        for (id, live) in &world.cluster.objects {
            prop_assert!(revision.object(id).is_some() || live.is_hook(), "{id} is left over");
        }
        world.restart();
        prop_assert_eq!(world.reconcile(), [""; 0]);
    }

    #[test]
    fn every_deletion_leaves_nothing(before in prop::collection::vec(event(), 0..20), during in prop::collection::vec(event(), 0..10)) {
        let mut world = World::new(json!({}));
        live_through(&mut world, before);
        world.delete();
        live_through(&mut world, during);
        world.settle();
        world.request_reconcile();
        world.settle();
        prop_assert!(world.is_gone, "{:?}", world.verdict());
        prop_assert!(world.cluster.objects.is_empty());
    }

    #[test]
    fn no_crash_runs_a_job_twice(first in objects(), second in objects(), crashes in prop::collection::vec(1..12usize, 30)) {
        let mut world = World::new(json!({}));
        for (objects, crashes) in [first, second].iter().zip(crashes.chunks(15)) {
            let revision = world.want(objects);
            world.cluster.runs.clear();
            for after in crashes {
                world.crash_after = Some(*after);
                world.reconcile();
                world.cluster.end_jobs(&Health::HEALTHY);
            }
            world.crash_after = None;
            world.settle();
            // A member Job does run again after a hook has had its name.
            world.cluster.runs.retain(|content, _| !revision.members.iter().any(|job| job.digest == *content && revision.hooks.iter().any(|hook| hook.id == job.id)));
            prop_assert!(world.verdict().is_ok(), "{:?}", world.verdict());
            prop_assert!(world.cluster.runs.values().all(|runs| *runs == 1));
        }
    }
}
