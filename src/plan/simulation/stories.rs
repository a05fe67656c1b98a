//! What is written, and in which order, in the cases that the manual describes.

use super::{
    objects::{Annotate, claim, config_map, id, job},
    world::World,
};
use crate::{api::Reason, health::Health, plan::Step, status::Drift};
use serde_json::{Value, json};

fn installed(spec: Value, objects: &[Value]) -> World {
    let mut world = World::new(spec);
    world.want(objects);
    world.settle();
    assert!(world.verdict().is_ok());
    world
}

fn fail_jobs(world: &mut World) -> Vec<String> {
    world.cluster.end_jobs(&Health::failed("exit 1"));
    world.reconcile()
}

fn reason(world: &World) -> Reason {
    world.verdict().unwrap_err().reason
}

#[test]
fn a_hook_of_two_phases_runs_in_both_and_is_cleaned_up_in_reverse() {
    let mut world = World::new(json!({}));
    world.want(&[
        config_map("main", 1),
        config_map("a", 1).hook("pre-install,post-install", "hook-succeeded"),
        config_map("b", 1).hook("pre-install,post-install", "hook-succeeded"),
    ]);
    let phase = [
        "create ConfigMap a",
        "create ConfigMap b",
        "delete ConfigMap b",
        "delete ConfigMap a",
    ];
    assert_eq!(
        world.settle(),
        [&phase[..], &["create ConfigMap main"], &phase].concat()
    );
    assert_eq!(world.state.ledger.position(), Step::Done);
}

#[test]
fn the_position_names_the_step_that_is_waited_for() {
    let mut world = World::new(json!({}));
    world.want(&[
        job("before", 1).hook("pre-install", ""),
        job("first", 1).in_wave(-1),
        config_map("main", 1),
    ]);
    for position in [Step::PreHook(0), Step::Wave(0), Step::Done] {
        world.reconcile();
        assert_eq!(world.state.ledger.position(), position);
        world.cluster.end_jobs(&Health::HEALTHY);
    }
}

#[test]
fn what_a_hook_made_is_neither_repaired_nor_pruned_but_goes_with_the_bundle() {
    let seed = config_map("seed", 1).hook("pre-install", "");
    let mut world = installed(json!({}), &[config_map("main", 1), seed.clone()]);
    world
        .cluster
        .change(&id(&seed), |live| live.fields = Some(2));
    world.want(&[config_map("main", 2)]);
    assert_eq!(world.settle(), ["update ConfigMap main"]);
    world.delete();
    assert_eq!(
        world.settle(),
        ["delete ConfigMap main", "delete ConfigMap seed"]
    );
}

#[test]
fn a_member_comes_back_after_a_hook_of_its_name() {
    let objects = |n| {
        [
            config_map("both", 1),
            config_map("both", n).hook("pre-upgrade,post-upgrade", ""),
        ]
    };
    let mut world = installed(json!({"drift": {"mode": "Ignore"}}), &objects(1));
    world.want(&objects(2));
    let phase = [
        "delete ConfigMap both",
        "create ConfigMap both",
        "update ConfigMap both",
    ];
    assert_eq!(world.settle(), [phase, phase].concat());
}

#[test]
fn members_behind_a_failed_hook_are_repaired_from_the_previous_revision() {
    let old = [config_map("changed", 1), config_map("dropped", 1)];
    let mut world = installed(json!({"approval": "Automatic"}), &old);
    let before = world.cluster.content_of(&id(&old[0]));
    world.want(&[
        config_map("changed", 2),
        job("migrate", 1).hook("pre-upgrade", ""),
    ]);
    world.reconcile();
    fail_jobs(&mut world);
    assert_eq!(reason(&world), Reason::HealthCheckFailed);

    world.restart();
    world.cluster.objects.clear();
    let mut writes = world.reconcile();
    writes.sort();
    assert_eq!(
        writes,
        ["create ConfigMap changed", "create ConfigMap dropped"]
    );
    assert_eq!(world.cluster.content_of(&id(&old[0])), before);

    world.request_reconcile();
    assert_eq!(
        world.settle(),
        [
            "create Job migrate",
            "update ConfigMap changed",
            "delete ConfigMap dropped"
        ]
    );
}

#[test]
fn drift_that_cannot_be_repaired_is_reported() {
    let mut world = installed(json!({}), &[config_map("main", 1)]);
    world.cluster.objects.clear();
    world.refusals = 1;
    world.reconcile();
    assert!(matches!(
        world.report.unwrap().in_force.unwrap().drift,
        Drift::Found(_)
    ));
}

#[test]
fn a_hook_that_vanishes_has_failed_and_is_not_run_again_unasked() {
    let mut world = World::new(json!({}));
    world.want(&[
        config_map("main", 1),
        job("migrate", 1).hook("pre-install", ""),
    ]);
    world.reconcile();
    world.cluster.objects.clear();
    world.restart();
    assert_eq!(world.settle(), [""; 0]);
    assert!(
        world
            .verdict()
            .unwrap_err()
            .message
            .contains("deleted before its outcome was seen")
    );
}

#[test]
fn a_failed_phase_is_cleaned_up_as_helm_does_and_restarts_from_its_first_hook() {
    let mut world = World::new(json!({}));
    world.want(&[
        config_map("a", 1).hook("pre-install", "hook-succeeded"),
        job("b", 1).hook("pre-install", "hook-failed"),
    ]);
    let phase = ["create ConfigMap a", "create Job b"];
    assert_eq!(world.reconcile(), phase);
    assert_eq!(
        fail_jobs(&mut world),
        ["delete Job b", "delete ConfigMap a"]
    );
    world.request_reconcile();
    assert_eq!(world.reconcile(), phase);
}

#[test]
fn repairs_do_not_wait_for_the_sources_and_pruning_does() {
    let mut world = installed(json!({}), &[config_map("main", 1), config_map("old", 1)]);
    world.want(&[config_map("main", 1), job("new", 1)]);
    world.reconcile();
    world.wanted.answer = None;
    world.cluster.objects.remove(&id(&config_map("main", 1)));
    assert_eq!(world.settle(), ["create ConfigMap main"]);
    assert!(world.report.is_none());
    world.wanted.delay = Some("sources[0] is slow".into());
    assert_eq!(world.settle(), [""; 0]);
    assert!(
        world
            .verdict()
            .unwrap_err()
            .message
            .contains("sources[0] is slow")
    );
}

#[test]
fn nothing_is_written_before_its_own_plan_is_approved() {
    let mut world = World::new(json!({"approval": "Manual"}));
    world.want(&[config_map("main", 1)]);
    assert_eq!(world.settle(), [""; 0]);
    world.approve();
    assert_eq!(world.settle(), ["create ConfigMap main"]);
    world.want(&[config_map("main", 2)]);
    assert_eq!(world.settle(), [""; 0]);
    assert_eq!(reason(&world), Reason::AwaitingApproval);
}

#[test]
fn a_failed_revision_is_rolled_back_with_no_hook_and_stays_rejected() {
    let hook = config_map("hook", 1).hook("pre-install,pre-upgrade", "hook-succeeded");
    let mut world = installed(
        json!({"rollback": {"onFailure": true}}),
        &[config_map("main", 1), hook.clone()],
    );
    world.want(&[config_map("main", 2), hook, claim("data"), job("check", 1)]);
    world.reconcile();
    assert_eq!(
        fail_jobs(&mut world),
        [
            "update ConfigMap main",
            "release PersistentVolumeClaim data"
        ]
    );
    world.restart();
    assert_eq!(world.settle(), [""; 0]);
    assert_eq!(reason(&world), Reason::RolledBack);
}

#[test]
fn a_failed_delete_hook_holds_the_deletion_unless_the_members_are_orphaned() {
    let mut world = installed(
        json!({}),
        &[
            config_map("main", 1),
            job("backup", 1).hook("pre-delete", ""),
        ],
    );
    world.delete();
    assert_eq!(world.reconcile(), ["create Job backup"]);
    assert_eq!(fail_jobs(&mut world), [""; 0]);
    assert_eq!(reason(&world), Reason::HealthCheckFailed);
    world.spec = json!({"deletionPolicy": "Orphan"});
    assert_eq!(
        world.reconcile(),
        ["release ConfigMap main", "release Job backup"]
    );
    assert!(world.is_gone);
}

#[test]
fn a_revision_is_rolled_back_while_a_newer_one_waits_for_approval() {
    let mut world = installed(
        json!({"rollback": {"onFailure": true}}),
        &[config_map("main", 1)],
    );
    world.want(&[config_map("main", 2), job("check", 1)]);
    world.reconcile();
    world.spec["approval"] = "Manual".into();
    world.want(&[config_map("main", 3)]);
    assert_eq!(fail_jobs(&mut world), ["update ConfigMap main"]);
    assert_eq!(reason(&world), Reason::AwaitingApproval);
}

#[test]
fn a_request_does_not_run_a_failed_hook_again_whose_fix_is_waiting() {
    let mut world = World::new(json!({}));
    world.want(&[job("migrate", 1).hook("pre-install", "")]);
    world.reconcile();
    fail_jobs(&mut world);
    world.spec["approval"] = "Manual".into();
    world.want(&[job("migrate", 2).hook("pre-install", "")]);
    world.request_reconcile();
    assert_eq!(world.reconcile(), [""; 0]);
}
