//! Bundles that need more than a fixture can hold: a server, a running Job, or the UIDs of objects.

use super::stored::{approve, chart, value_of, with_value};
use crate::support::*;
use testbed::{Reply, Web};

/// Gives the server of the remote source.
pub fn install(t: &Test) -> Web {
    let web = Web::start(None, |_| {
        Reply::new(200, config_map("fetched", "1").to_string())
    });
    t.install(
        "fetched",
        json!({"sources": [{"http": {"url": format!("{}/a.json", web.url)}}]}),
    );

    let user = json!({"token": t.plane.token(&t.ns, "default")});
    let config = t.plane.config(&t.plane.admin.server, user);
    t.apply(secret("edge", json!({"value": config.to_string()})));
    t.install("remote", json!({"kubeConfig": {"secretRef": {"name": "edge"}}, "resources": [config_map("remote", "1")]}));

    let expiring = job("expired", "job").with("spec/ttlSecondsAfterFinished", 0);
    t.install(
        "jobs",
        json!({"resources": [expiring, job("finished", "job")]}),
    );
    t.gone("Job/expired");

    // Its plan removes a member and a hook.
    let seed = config_map("pruning-seed", "1").hook("pre-install", "");
    t.install(
        "pruning",
        json!({"resources": [config_map("pruning", "1"), config_map("dropped", "1"), seed]}),
    );
    t.bundle(
        "pruning",
        json!({"approval": "Manual", "resources": [config_map("pruning", "2")]}),
    );
    t.fails("pruning", "AwaitingApproval", &[]);

    let source = chart(
        t,
        "running",
        &[
            config_map("running", "x{{ .Values.n }}"),
            job("running-before", "slow").hook("pre-upgrade,post-upgrade", ""),
            job("running-after", "job").hook("post-upgrade", ""),
        ],
    );
    t.install("running", with_value(&source, 1));
    t.bundle("running", with_value(&source, 2));
    t.fails("running", "Progressing", &["running-before"]);

    let backup = job("deleting", "slow").hook("pre-delete", "");
    t.install(
        "deleting",
        json!({"resources": [config_map("deleting", "1"), backup]}),
    );
    t.delete("ManifestBundle/deleting");
    t.fails("deleting", "Deleting", &["hook"]);
    web
}

pub fn carry_on(t: &Test) {
    approve(t, "pruning");
    assert!(!t.exists("ConfigMap/dropped"));

    // The release ran a hook of two phases once, and its rules hold for a rollout that it began.
    let audit = Audit::from_now(t.plane);
    t.finish_job("running-before");
    t.ready("running");
    assert_eq!(
        t.member_writes(&audit),
        ["patch configmaps/running", "patch jobs/running-after"]
    );

    let audit = Audit::from_now(t.plane);
    assert_eq!(value_of(t, "deleting"), "1");
    t.finish_job("deleting");
    t.gone("ManifestBundle/deleting");
    assert_eq!(
        t.member_writes(&audit),
        ["delete configmaps/deleting", "delete jobs/deleting"]
    );
}
