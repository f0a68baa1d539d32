//! The time and peak memory of one command.
//!
//! A child's peak starts at its parent's, and this process holds the sandbox. So each command is
//! run by a fresh copy of this program, which reports on it.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::Instant;

pub const FLAG: &str = "--measure";

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub seconds: f64,
    /// Seconds of all its threads, in the program and in the kernel.
    pub cpu: f64,
    pub mebibytes: f64,
    pub requests: usize,
    pub writes: usize,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s, {:.0} MiB", self.seconds, self.mebibytes)?;
        match self.requests {
            0 => Ok(()),
            requests => write!(f, ", {requests} requests"),
        }
    }
}

/// The run with the middle time.
pub fn median(runs: usize, mut run: impl FnMut() -> Cost) -> Cost {
    let mut all: Vec<Cost> = (0..runs).map(|_| run()).collect();
    all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    all[runs / 2]
}

/// Add the arguments, then give it to [`run`]. It has none of the caller's environment but `PATH`.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(FLAG).arg(program).env_clear();
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// An exit code that is not among `codes` ends the benchmark, so that no figure is that of an error.
pub fn run(command: &mut Command, codes: &[i32]) -> Cost {
    let output = command.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {errors:.4000}");
    let (code, seconds, cpu, mebibytes) = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        codes.contains(&code),
        "{command:?} ended with {code}: {errors:.4000}"
    );
    Cost {
        cpu,
        seconds,
        mebibytes,
        ..Cost::default()
    }
}

/// The other side of [`run`].
pub fn serve(arguments: &[String]) {
    let mut command = Command::new(&arguments[0]);
    command.args(&arguments[1..]).stdout(Stdio::null());
    let start = Instant::now();
    let status = command.status().unwrap();
    let seconds = start.elapsed().as_secs_f64();
    let (code, (cpu, bytes)) = (status.code().unwrap(), childrens_usage());
    println!("[{code}, {seconds}, {cpu}, {}]", bytes / f64::from(1 << 20));
}

/// CPU seconds, and the peak in bytes.
#[cfg(unix)]
fn childrens_usage() -> (f64, f64) {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    let micros = (usage.user_time() + usage.system_time()).num_microseconds();
    (micros as f64 / 1e6, (usage.max_rss() * unit) as f64)
}

#[cfg(not(unix))]
fn childrens_usage() -> (f64, f64) {
    (0.0, 0.0)
}
