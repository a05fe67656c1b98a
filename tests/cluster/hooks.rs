//! Helm's hooks.

use crate::support::*;

fn install(t: &Test, resources: Value) -> Vec<String> {
    t.writes_during(|| drop(t.install("app", json!({"resources": resources}))))
}

fn uninstall(t: &Test) -> Vec<String> {
    t.writes_during(|| {
        t.delete("ManifestBundle/app");
        t.gone("ManifestBundle/app");
    })
}

fn weighted(hook: Value, weight: &str) -> Value {
    hook.annotated("helm.sh/hook-weight", weight)
}

#[test]
fn hooks_run_in_order_once_for_each_revision_and_tests_never() {
    let t = Test::new();
    let resources = |n| {
        json!([
            config_map("main", n),
            weighted(config_map("setup", "1").hook("pre-install", ""), "-5"),
            weighted(
                job("z-first", "job").hook("pre-install,pre-upgrade", "hook-succeeded"),
                "1"
            ),
            weighted(
                job("a-second", "job").hook("pre-install", "before-hook-creation"),
                "2"
            ),
            job("after", "job").hook("post-install, post-upgrade", ""),
            job("backup", "job").hook("pre-delete", ""),
            job("farewell", "job").hook("post-delete", ""),
            job("test", "job").hook("test", ""),
        ])
    };
    assert_eq!(
        install(&t, resources("1")).join(", "),
        "create setup, create z-first, create a-second, delete z-first, create main, create after"
    );
    assert_eq!(t.writes_during(|| drop(t.reconcile("app"))), [""; 0]);
    assert_eq!(
        install(&t, resources("2")).join(", "),
        "create z-first, delete z-first, patch main, delete after, create after"
    );
    assert!(t.exists("Job/a-second") && t.exists("ConfigMap/setup"));
    assert_eq!(t.get("ManifestBundle/app")["status"]["summary"]["total"], 1);
    assert_eq!(
        uninstall(&t)[..3],
        ["create backup", "delete main", "create farewell"]
    );
    assert!(t.list("Job").is_empty() && !t.exists("ConfigMap/setup"));
}

#[test]
fn an_account_serves_the_jobs_of_both_phases() {
    let t = Test::new();
    let job = |name, phase| {
        job(name, "job")
            .with("spec/template/spec/serviceAccountName", "helper")
            .hook(phase, "hook-succeeded")
    };
    let account = object("v1", "ServiceAccount", "helper", json!({}))
        .hook("pre-install,post-install", "hook-succeeded");
    let writes = install(
        &t,
        json!([
            account,
            job("before", "pre-install"),
            job("patch", "post-install"),
            config_map("main", "1")
        ]),
    );
    assert_eq!(
        writes.join(", "),
        "create helper, create before, delete before, delete helper, create main, create helper, create patch, delete patch, delete helper"
    );
}

#[test]
fn what_an_install_hook_made_survives_upgrades_and_is_not_repaired() {
    let t = Test::new();
    install(
        &t,
        json!([
            config_map("main", "1"),
            config_map("seed", "1").hook("pre-install", "")
        ]),
    );
    t.patch("ConfigMap/seed", json!({"data": {"key": "changed"}}));
    assert_eq!(
        install(&t, json!([config_map("main", "2")])),
        ["patch main"]
    );
    assert_eq!(t.get("ConfigMap/seed")["data"]["key"], "changed");
    assert_eq!(uninstall(&t), ["delete main", "delete seed"]);
}

#[test]
fn a_hook_may_share_its_name_with_a_member() {
    let t = Test::new();
    let spec = |n| {
        let hook = config_map("settings", "hook").hook(
            "pre-install,pre-upgrade",
            "before-hook-creation,hook-succeeded",
        );
        json!({"resources": [hook, job("use", "slow").hook("pre-install,pre-upgrade", "hook-succeeded"), config_map("settings", "member"), config_map("other", n)]})
    };
    for n in ["1", "2"] {
        t.bundle("app", spec(n));
        t.fails("app", "Progressing", &["hook Job"]);
        assert_eq!(t.get("ConfigMap/settings")["data"]["key"], "hook");
        t.finish_job("use");
        t.ready("app");
        assert_eq!(t.get("ConfigMap/settings")["data"]["key"], "member");
        t.until("Pod", |pods| items(&pods["items"]).is_empty());
    }
}

#[test]
fn members_behind_a_failed_hook_are_repaired_and_their_drift_is_told() {
    let t = Test::new();
    install(
        &t,
        json!([config_map("main", "old"), config_map("dropped", "old")]),
    );
    let spec = |image| json!({"resources": [config_map("main", "new"), job("migrate", image).hook("pre-upgrade", "")]});
    t.bundle("app", spec("crash"));
    t.fails(
        "app",
        "HealthCheckFailed",
        &["pre-upgrade hook Job", "exited with 1", "reconcile-at"],
    );
    for what in ["ConfigMap/main", "ConfigMap/dropped"] {
        t.delete(what);
        t.until_at(what, "/data/key", "old");
    }

    t.bundle("app", spec("crash").with("drift/mode", "Report"));
    t.reports("app", "Drifted", "Succeeded", &[]);
    t.patch("ConfigMap/main", json!({"data": {"key": "edited"}}));
    t.reports("app", "Drifted", "DriftDetected", &["/data/key"]);

    t.install("app", spec("job"));
    assert_eq!(t.get("ConfigMap/main")["data"]["key"], "new");
    assert!(!t.exists("ConfigMap/dropped"));
}

#[test]
fn a_job_with_a_ttl_that_ends_while_the_controller_is_down_runs_once() {
    let expiring = job("once", "slow").with("spec/ttlSecondsAfterFinished", 0);
    for job in [
        expiring.clone().hook("pre-install", ""),
        expiring.marked("wave", "-1"),
    ] {
        let t = Test::solo();
        let controller = t.controller(&[]);
        let writes = t.writes_during(|| {
            t.bundle("app", json!({"resources": [job, config_map("main", "1")]}));
            t.fails("app", "Progressing", &["once"]);
            drop(controller);
            t.finish_job("once");
            t.until("Job/once", |job| {
                condition(job, "Complete")["status"] == "True"
            });
            let _controller = t.controller(&[]);
            t.ready("app");
            t.gone("Job/once");
            t.reconcile("app");
        });
        assert_eq!(
            writes
                .iter()
                .filter(|write| *write == "create once")
                .count(),
            1,
            "{writes:?}"
        );
    }
}

#[test]
fn a_hook_that_is_deleted_while_it_runs_has_failed() {
    let t = Test::new();
    t.bundle("app", json!({"resources": [job("migrate", "slow").hook("pre-install", ""), config_map("main", "1")]}));
    t.fails("app", "Progressing", &["migrate"]);
    t.sh("kubectl delete job migrate --cascade=foreground");
    t.fails(
        "app",
        "HealthCheckFailed",
        &["deleted before its outcome was seen"],
    );
    assert!(!t.exists("ConfigMap/main"));
    t.reconcile("app");
    t.finish_job("migrate");
    t.ready("app");
}

#[test]
fn a_delete_hook_does_not_hold_up_the_deletion_of_its_namespace() {
    let t = Test::new();
    install(
        &t,
        json!([
            config_map("main", "1"),
            job("backup", "job").hook("pre-delete,post-delete", "")
        ]),
    );
    t.sh("kubectl delete namespace $NS --wait=false");
    t.gone("ManifestBundle/app");
}

#[test]
fn a_running_delete_hook_does_not_hold_it_up_either() {
    let t = Test::new();
    install(
        &t,
        json!([
            config_map("main", "1"),
            job("backup", "slow").hook("pre-delete", "")
        ]),
    );
    t.delete("ManifestBundle/app");
    t.fails("app", "Deleting", &["backup"]);
    t.sh("kubectl delete namespace $NS --wait=false");
    t.gone("ManifestBundle/app");
}
