//! Finding and ending the processes that a server leaves behind.

use std::collections::HashSet;

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};

/// Makes this process the parent of any descendant whose own parent ends.
pub fn adopt_orphans() -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(getpid()))?;
    Ok(())
}

/// Kills and reaps our children, and then theirs as we adopt them, until only `spared` remain.
pub fn kill_all_but(spared: &HashSet<Pid>) {
    loop {
        let killed: Vec<_> = children()
            .filter(|child| !spared.contains(child) && kill_process(*child, Signal::KILL).is_ok())
            .collect();
        if killed.is_empty() {
            return;
        }
        for child in killed {
            _ = waitpid(Some(child), WaitOptions::empty());
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(|entry| {
        let folder = entry.ok()?;
        let pid = Pid::from_raw(folder.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(folder.path().join("stat")).ok()?;
        (parent(&String::from_utf8_lossy(&stat))? == getpid()).then_some(pid)
    })
}

/// The line is `pid (name) state parent ...`, and the name may hold anything.
fn parent(stat: &str) -> Option<Pid> {
    Pid::from_raw(stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_cannot_hide_behind_its_name() {
        assert_eq!(parent("12 (a) S 1 (b) S 7 12 12 0"), Pid::from_raw(7));
    }
}
