//! Tests that need a process of their own.

use std::panic::Location;
use std::process::Command;

use ferrogrid::Result;

/// Runs `body` alone in a fresh process with these variables set, and returns what that wrote to
/// standard error. In the child this returns `None`.
#[track_caller]
pub fn isolated(variables: &[(&str, &str)], body: impl FnOnce() -> Result<()>) -> Option<String> {
    const CHILD: &str = "FERROGRID_TEST_CALL";
    // A test may call this several times, and its child runs only the call that started it.
    let case = Location::caller().to_string();
    if let Ok(wanted) = std::env::var(CHILD) {
        if wanted == case {
            body().unwrap();
            println!("the child is done");
        }
        return None;
    }
    // The harness names a test's thread after it.
    let thread = std::thread::current();
    let output = Command::new(std::env::current_exe().unwrap())
        .args([
            thread.name().unwrap(),
            "--exact",
            "--include-ignored",
            "--nocapture",
        ])
        .env(CHILD, case)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        output.status.success() && out.contains("the child is done"),
        "{out}\n{err}"
    );
    Some(err)
}
