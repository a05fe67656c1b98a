//! The child's side of a sandbox.

use super::{
    jinja,
    sandbox::{MAX_MEMORY, RENDER_TIME},
};
use rustix::process::{Resource, Rlimit, setrlimit};
use std::{
    error::Error,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    process::{Command, ExitCode},
};

pub const OFFLINE: &str = "__confined";
pub const ONLINE: &str = "__limited";

/// Where this process was started as a sandbox's child, does that work and gives its exit code.
pub fn run_if_child() -> Option<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    let [_, mode, program, arguments @ ..] = &arguments[..] else {
        return None;
    };
    let is_offline = mode == OFFLINE;
    (is_offline || mode == ONLINE).then(|| {
        run(is_offline, program, arguments).map_or_else(
            |error| {
                eprintln!("{error}");
                ExitCode::FAILURE
            },
            |()| ExitCode::SUCCESS,
        )
    })
}

fn run(is_offline: bool, program: &OsStr, arguments: &[OsString]) -> Result<(), Box<dyn Error>> {
    // The CPU limit ends a child whose parent was killed.
    let limits = [
        (Resource::Data, MAX_MEMORY),
        (Resource::Fsize, 512 << 20),
        (Resource::Core, 0),
        (Resource::Cpu, 3 * RENDER_TIME.as_secs()),
    ];
    for (resource, limit) in limits {
        // It fails only where a lower limit holds already.
        let _ = setrlimit(
            resource,
            Rlimit {
                current: Some(limit),
                maximum: Some(limit),
            },
        );
    }
    #[cfg(target_os = "linux")]
    if is_offline {
        linux::hide_files(program)?;
        linux::deny_sockets()
            .map_err(|error| format!("the network cannot be denied to the renderer: {error}"))?;
    }
    if program == jinja::PROGRAM {
        jinja::serve()
    } else {
        Err(Command::new(program).args(arguments).exec().into())
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use landlock::{
        ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules,
    };
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    use std::{error::Error, ffi::OsStr};

    pub fn deny_sockets() -> Result<(), Box<dyn Error>> {
        let calls = [libc::SYS_socket, libc::SYS_io_uring_setup].map(|call| (call, Vec::new()));
        let filter = SeccompFilter::new(
            calls.into(),
            SeccompAction::Allow,
            SeccompAction::Errno(libc::EACCES as u32),
            std::env::consts::ARCH.try_into()?,
        )?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }

    /// Does nothing on a kernel without Landlock; the renderers' own checks of paths hold either way.
    pub fn hide_files(program: &OsStr) -> Result<(), Box<dyn Error>> {
        let system = [
            "/usr",
            "/lib",
            "/lib64",
            "/bin",
            "/nix/store",
            "/etc/ld.so.cache",
            "/dev/urandom",
        ]
        .map(OsStr::new);
        let ruleset = Ruleset::default()
            .handle_access(AccessFs::from_all(ABI::V1))?
            .create()?;
        let ruleset = ruleset.add_rules(path_beneath_rules(
            system.into_iter().chain([program]),
            AccessFs::from_read(ABI::V1),
        ))?;
        ruleset
            .add_rules(path_beneath_rules(
                [".", "/dev/null"],
                AccessFs::from_all(ABI::V1),
            ))?
            .restrict_self()?;
        Ok(())
    }
}
