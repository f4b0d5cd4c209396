//! What `/proc` says of running processes.

use std::ops::Range;
use std::os::unix::fs::MetadataExt;

/// Some code in a process.
#[derive(Clone, Debug, PartialEq)]
pub struct Mapping {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub path: String,
    /// A number that tells the file from another that has had its path.
    pub inode: u64,
}

/// The entries of `folder` whose names are numbers.
fn numbered(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The field of a `stat` file that comes so many after the name, which may itself hold anything.
pub fn stat_field(folder: &str, index: usize) -> Option<String> {
    let stat = std::fs::read_to_string(format!("{folder}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(index).map(String::from)
}

/// Every process, and its parent.
pub fn parents() -> Vec<(u32, u32)> {
    let parent = |pid: u32| stat_field(&format!("/proc/{pid}"), 1)?.parse::<u32>().ok();
    numbered("/proc").filter_map(|pid| Some((pid, parent(pid)?))).collect()
}

/// `pid` and its descendants, elders first.
pub fn family(pid: u32) -> Vec<u32> {
    let parents = parents();
    let (mut family, mut next) = (vec![pid], 0);
    while let Some(&elder) = family.get(next) {
        family.extend(
            parents.iter().filter(|&&(_, parent)| parent == elder).map(|&(child, _)| child),
        );
        next += 1;
    }
    family
}

/// The threads of `pid` that have not ended. Its first may have, while others go on.
pub fn live_threads(pid: u32) -> impl Iterator<Item = u32> {
    threads(pid).filter(move |thread| {
        stat_field(&format!("/proc/{pid}/task/{thread}"), 0)
            .is_some_and(|state| state != "Z" && state != "X")
    })
}

/// The threads of `pid`, with any that have just ended.
pub fn threads(pid: u32) -> impl Iterator<Item = u32> {
    numbered(&format!("/proc/{pid}/task"))
}

/// The processes that the threads of `pid` have started. This is far quicker than [`parents`].
pub fn children(pid: u32) -> Vec<u32> {
    let list = |thread| std::fs::read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok();
    let lists: String = threads(pid).filter_map(list).collect();
    lists.split(' ').filter_map(|child| child.parse().ok()).collect()
}

/// The CPU time of the process `id`, unless it has ended.
pub fn cpu_ns(id: u32) -> Option<u64> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both calls only write to what they are given.
    let is_read = unsafe {
        libc::clock_getcpuclockid(id as i32, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_read.then(|| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// Whether `pid` belongs to another user, and this process is not root's.
pub fn is_foreign(pid: u32) -> bool {
    let owner = |folder: &str| std::fs::metadata(folder).map(|about| about.uid()).ok();
    ![Some(0), owner(&format!("/proc/{pid}"))].contains(&owner("/proc/self"))
}

/// The code in the process that `thread` belongs to.
pub fn code_mappings(thread: u32) -> Vec<Mapping> {
    let of_line = |line: &str| {
        let [addresses, permissions, offset, _, inode, path] =
            line.splitn(6, ' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = addresses.split_once('-').filter(|_| permissions.contains('x'))?;
        Some(Mapping {
            addresses: hex(start)?..hex(end)?,
            file_offset: hex(offset)?,
            path: path.trim_start().into(),
            inode: inode.parse().ok()?,
        })
    };
    let maps = std::fs::read(format!("/proc/{thread}/maps")).unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().filter_map(of_line).collect()
}

/// The file that `thread` has as `mapping`. That may be in a container, or have been
/// replaced by an upgrade; and the thread may be gone.
pub fn mapped_file(
    thread: u32,
    Mapping { addresses, path, .. }: &Mapping,
) -> Option<std::fs::File> {
    let executable = format!("/proc/{thread}/exe");
    let is_executable =
        std::fs::read_link(&executable).is_ok_and(|target| target.as_os_str() == &**path);
    // Only root may open the first. A replaced file's path ends in " (deleted)", so the last two miss it.
    let mapped = format!("/proc/{thread}/map_files/{:x}-{:x}", addresses.start, addresses.end);
    let by_path = [format!("/proc/{thread}/root{path}"), path.clone()];
    let ways = [mapped].into_iter().chain(is_executable.then_some(executable)).chain(by_path);
    ways.into_iter().find_map(|way| std::fs::File::open(way).ok())
}
