//! What a piece of work costs: in time, in each process's processor time, and in memory.

use std::{collections::BTreeMap, io::Read, time::Instant};
use testbed::{Controller, Plane};

/// Long enough for any piece of work in the group `small`.
const PROFILE_SECONDS: u32 = 15;

pub type Figures = BTreeMap<String, f64>;

pub fn figures<const N: usize>(values: [(&str, f64); N]) -> Figures {
    values.map(|(name, value)| (name.to_string(), value)).into()
}

pub fn timed(work: impl FnOnce()) -> f64 {
    let started = Instant::now();
    work();
    started.elapsed().as_secs_f64()
}

/// Gives the seconds under `name`, and the processor seconds under `name: server`, `etcd` and `controller`.
pub fn metered(
    name: &str,
    plane: &Plane,
    controller: Option<&Controller>,
    work: impl FnOnce(),
) -> Figures {
    let processes = [
        ("server", Some(plane.api_server_id())),
        ("etcd", Some(plane.etcd_id())),
        (
            "controller",
            controller.map(|controller| controller.process.id()),
        ),
    ];
    let spent = || processes.map(|(_, id)| id.map_or(0.0, cpu_seconds));
    std::thread::scope(|scope| {
        if let Ok(folder) = std::env::var("BENCH_PROFILES") {
            scope.spawn(move || save_profile(plane, &format!("{folder}/{name}.pprof")));
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
        let (before, seconds, after) = (spent(), timed(work), spent());
        let shares = (0..processes.len()).map(|at| {
            (
                format!("{name}: {}", processes[at].0),
                after[at] - before[at],
            )
        });
        shares.chain([(name.to_string(), seconds)]).collect()
    })
}

fn save_profile(plane: &Plane, path: &str) {
    let (address, mut profile) = (
        format!("/debug/pprof/profile?seconds={PROFILE_SECONDS}"),
        Vec::new(),
    );
    plane
        .admin
        .open("GET", &address, "", Vec::new())
        .unwrap()
        .read_to_end(&mut profile)
        .unwrap();
    std::fs::write(path, profile).unwrap();
}

/// A line of `/proc/PID/status`, in MiB.
pub fn memory(controller: &Controller, field: &str) -> f64 {
    let status =
        std::fs::read_to_string(format!("/proc/{}/status", controller.process.id())).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit())
        .parse::<f64>()
        .unwrap()
        / 1024.0
}

/// User and system time, which Linux reports in hundredths of a second.
pub fn cpu_seconds(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    stat.split(' ')
        .skip(13)
        .take(2)
        .map(|ticks| ticks.parse::<f64>().unwrap())
        .sum::<f64>()
        / 100.0
}
