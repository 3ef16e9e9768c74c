//! A running process, as `/proc` shows it.

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};

pub fn allow_many_descriptors() {
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).unwrap();
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process(pub u32);

impl Process {
    pub fn all() -> impl Iterator<Item = Self> {
        std::fs::read_dir("/proc")
            .unwrap()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok().map(Self))
    }

    /// Empty once it has gone.
    pub fn read(self, file: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{file}", self.0)).unwrap_or_default()
    }

    pub fn name(self) -> String {
        self.read("comm").trim().into()
    }

    fn number(self, file: &str, field: &str) -> Option<u64> {
        self.read(file).lines().find_map(|line| {
            line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok()
        })
    }

    pub fn kibibytes(self, file: &str, field: &str) -> u64 {
        self.number(file, field).unwrap_or_else(|| panic!("{self:?} has no {field}"))
    }

    /// Itself and its descendants.
    pub fn family(self) -> Vec<Self> {
        let children = Self::all().filter(|other| other.number("status", "PPid") == Some(self.0.into()));
        std::iter::once(self).chain(children.flat_map(Self::family)).collect()
    }

    pub fn descriptors(self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.0)).unwrap().count()
    }

    pub fn signal(self, signal: Signal) {
        assert!(self.try_signal(signal), "{self:?} has gone");
    }

    pub fn try_signal(self, signal: Signal) -> bool {
        kill_process(Pid::from_raw(self.0.cast_signed()).unwrap(), signal).is_ok()
    }

    /// The processor time of its threads so far, the kernel's part included.
    pub fn seconds(self) -> f64 {
        let stat = self.read("stat");
        let ticks = stat.rsplit(')').next().unwrap().split_whitespace().skip(11).take(2);
        ticks.map(|it| it.parse::<f64>().unwrap()).sum::<f64>() / 100.0
    }
}
