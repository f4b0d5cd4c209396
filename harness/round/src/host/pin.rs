//! Pins threads, and checks that they are where they should be.

use hwlocality::cpu::binding::CpuBindingFlags;
use hwlocality::cpu::cpuset::CpuSet;

/// Pins the calling thread to `cpu`, and confirms it with the kernel.
pub(crate) fn pin_to(hwloc: &hwlocality::Topology, cpu: usize) -> Result<(), String> {
    // core_affinity aborts on a number beyond the C library's fixed-size mask.
    let pinned = match cpu < libc::CPU_SETSIZE as usize {
        true => core_affinity::set_for_current(core_affinity::CoreId { id: cpu }),
        false => confine(hwloc, &[cpu]),
    };
    let mask = hwloc.cpu_binding(CpuBindingFlags::THREAD);
    if !pinned || !mask.is_ok_and(|mask| mask.iter_set().map(usize::from).eq([cpu])) {
        return Err(format!(
            "cannot pin a worker to CPU {cpu}; has it gone offline, or left the cpuset?"
        ));
    }
    verify(cpu)
}

/// Checks that the calling thread is running on `cpu`.
pub(crate) fn verify(cpu: usize) -> Result<(), String> {
    match rustix::thread::sched_getcpu() {
        now if now == cpu => Ok(()),
        now => Err(format!(
            "a worker pinned to CPU {cpu} is running on CPU {now}; something changed its affinity"
        )),
    }
}

/// Keeps the calling thread within `cpus`, and says whether that worked.
pub(crate) fn confine(hwloc: &hwlocality::Topology, cpus: &[usize]) -> bool {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    hwloc.bind_cpu(&set, CpuBindingFlags::THREAD).is_ok()
}
