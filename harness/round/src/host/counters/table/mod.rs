//! The events that count cache-line transfers, for each generation of processor.
//!
//! A wrong code opens all the same and counts something else, so models are matched
//! exactly. The codes are from Intel's perfmon repository and Linux's `pmu-events`.

mod identify;
#[cfg(test)]
mod oracles;
pub(super) mod total;

use super::event::{Encoding, Event};
use super::pmu::Pmu;
use contend_results::Cpu;
use contend_results::Distance::{self, CrossSocket, SameCache, SameSocket};
use identify::Generation::{self, *};

/// A kind of cache-line transfer that some processors can count.
#[derive(Debug, PartialEq)]
pub(super) struct Transfer {
    /// The event's key in results.
    pub name: &'static str,
    pub meaning: &'static str,
    /// A ping-pong at one of these distances must raise it.
    pub reach: &'static [Distance],
}

const fn transfer(
    name: &'static str,
    meaning: &'static str,
    reach: &'static [Distance],
) -> Transfer {
    Transfer { name, meaning, reach }
}

impl Transfer {
    /// Whether it can count between these CPUs, given that they are within its reach.
    pub fn can_count(&self, a: &Cpu, b: &Cpu) -> bool {
        *self != FILL_FAR || a.node != b.node
    }

    /// Whether it counts only what comes from another socket.
    pub fn is_cross_socket(&self) -> bool {
        self.reach == [CrossSocket]
    }
}

const NEAR: &[Distance] = &[SameCache, SameSocket];
const BEYOND_CACHE: &[Distance] = &[SameSocket, CrossSocket];
const OTHER_CORE: &[Distance] = &[SameCache, SameSocket, CrossSocket];

const LOAD_LOCAL: Transfer =
    transfer("load_hitm_local", "loads served by another core of this socket", NEAR);
const LOAD_REMOTE: Transfer =
    transfer("load_hitm_remote", "loads of a line modified on another socket", &[CrossSocket]);
const RFO_LOCAL: Transfer =
    transfer("rfo_hitm_local", "stores to a line modified by another core of this socket", NEAR);
const RFO_REMOTE: Transfer =
    transfer("rfo_hitm_remote", "stores to a line modified on another socket", &[CrossSocket]);
const RFO_ANY: Transfer =
    transfer("rfo_l2_miss", "stores that fetched their line from outside the core", OTHER_CORE);
const FILL_CCX: Transfer =
    transfer("fill_same_ccx", "fills from this core complex: its L3 or another L2", &[SameCache]);
const FILL_NODE: Transfer = transfer(
    "fill_same_node",
    "fills from this core complex, or from another of memory on this node",
    NEAR,
);
const FILL_NEAR: Transfer = transfer(
    "fill_near_ccx",
    "fills from another core complex, of memory on this node",
    BEYOND_CACHE,
);
const FILL_FAR: Transfer = transfer(
    "fill_far_ccx",
    "fills from another core complex, of memory on another node",
    BEYOND_CACHE,
);
const REFILL: Transfer = transfer("l2_refill", "lines fetched from outside the core", OTHER_CORE);
const INVALIDATED: Transfer = transfer("l2_invalidated", "lines lost to another core", OTHER_CORE);
const REMOTE: Transfer =
    transfer("remote_access", "data from another chip, cache or DRAM alike", &[CrossSocket]);

/// The response "from another sub-NUMA cluster of this socket", which Intel's local events leave out.
const OTHER_CLUSTER: u64 = 0x0800_0000;

/// What it counts, where, `config`, `config1`, and the vendor's name if it has one.
type Row = (&'static Transfer, &'static [Generation], u64, u64, &'static str);

#[rustfmt::skip]
const TABLE: &[Row] = &[
    (&LOAD_LOCAL, &[Westmere], 0x020F, 0, "mem_uncore_retired.local_hitm"),
    (&LOAD_LOCAL, &[Haswell, Broadwell], 0x04D2, 0, "mem_load_uops_l3_hit_retired.xsnp_hitm"),
    (&LOAD_LOCAL, &[Skylake, CascadeLake], 0x04D2, 0, "mem_load_l3_hit_retired.xsnp_hitm"),
    (&LOAD_LOCAL, &[IceLake, Rapids, GoldenCove], 0x04D2, 0, "mem_load_l3_hit_retired.xsnp_fwd"),
    (&LOAD_LOCAL, &[Gracemont], 0x20D1, 0, "mem_load_uops_retired.hitm"),
    (&LOAD_LOCAL, &[SierraForest, ClearwaterForest], 0x08D4, 0, ""),
    (&LOAD_REMOTE, &[SierraForest, ClearwaterForest], 0x08D3, 0, ""),
    (&LOAD_REMOTE, &[Westmere], 0x040F, 0, "mem_uncore_retired.remote_hitm"),
    (&LOAD_REMOTE, &[Haswell, Broadwell], 0x10D3, 0, "mem_load_uops_l3_miss_retired.remote_hitm"),
    (&LOAD_REMOTE, &[Skylake, CascadeLake, IceLake, Rapids], 0x04D3, 0, "mem_load_l3_miss_retired.remote_hitm"),
    (&RFO_LOCAL, &[Westmere], 0x01B7, 0x402, "offcore_response.demand_rfo.llc_hit_other_core_hitm"),
    (&RFO_LOCAL, &[Haswell, Broadwell], 0x01B7, 0x10_003C_0002, "offcore_response.demand_rfo.llc_hit.hitm_other_core"),
    (&RFO_LOCAL, &[Skylake], 0x01B7, 0x10_003C_0002, "offcore_response.demand_rfo.l3_hit.hitm_other_core"),
    (&RFO_LOCAL, &[CascadeLake], 0x01B7, 0x10_003C_0002, "ocr.demand_rfo.l3_hit.hitm_other_core"),
    (&RFO_LOCAL, &[Gracemont, SierraForest], 0x01B7, 0x10_003C_0002, "ocr.demand_rfo.l3_hit.snoop_hitm"),
    (&RFO_LOCAL, &[GoldenCove], 0x012A, 0x10_003C_0002, "ocr.demand_rfo.l3_hit.snoop_hitm"),
    (&RFO_LOCAL, &[IceLake], 0x01B7, 0x10_003C_0002 | OTHER_CLUSTER, "ocr.demand_rfo.l3_hit.snoop_hitm"),
    (&RFO_LOCAL, &[Rapids], 0x012A, 0x10_003C_0002 | OTHER_CLUSTER, "ocr.demand_rfo.l3_hit.snoop_hitm"),
    (&RFO_REMOTE, &[Westmere], 0x01B7, 0x802, "offcore_response.demand_rfo.remote_cache_hitm"),
    (&RFO_REMOTE, &[Haswell, Broadwell], 0x01B7, 0x10_3FC0_0002, "offcore_response.demand_rfo.llc_miss.remote_hitm"),
    (&RFO_REMOTE, &[Skylake], 0x01B7, 0x10_3FC0_0002, "offcore_response.demand_rfo.l3_miss.remote_hitm"),
    (&RFO_REMOTE, &[CascadeLake], 0x01B7, 0x10_3FC0_0002, "ocr.demand_rfo.l3_miss.remote_hitm"),
    // These have the responses of `ocr.reads_to_core.remote_cache.snoop_hitm`, for stores alone.
    (&RFO_REMOTE, &[IceLake], 0x01B7, 0x10_3000_0002, ""),
    (&RFO_REMOTE, &[Rapids], 0x012A, 0x10_3000_0002, ""),
    (&RFO_ANY, &[Westmere], 0x0824, 0, "l2_rqsts.rfo_miss"),
    (&RFO_ANY, &[Haswell, Broadwell, Skylake, CascadeLake, IceLake, Rapids, GoldenCove], 0x2224, 0, "l2_rqsts.rfo_miss"),
    (&FILL_NODE, &[Zen2], 0x0243, 0, "ls_refills_from_sys.ls_mabresp_lcl_cache"),
    (&FILL_CCX, &[Zen3], 0x0243, 0, "ls_dmnd_fills_from_sys.int_cache"),
    (&FILL_CCX, &[Zen4, Zen5], 0x0243, 0, "ls_dmnd_fills_from_sys.local_ccx"),
    (&FILL_NEAR, &[Zen3], 0x0443, 0, "ls_dmnd_fills_from_sys.ext_cache_local"),
    (&FILL_NEAR, &[Zen4, Zen5], 0x0443, 0, "ls_dmnd_fills_from_sys.near_cache"),
    (&FILL_FAR, &[Zen2], 0x1043, 0, "ls_refills_from_sys.ls_mabresp_rmt_cache"),
    (&FILL_FAR, &[Zen3], 0x1043, 0, "ls_dmnd_fills_from_sys.ext_cache_remote"),
    (&FILL_FAR, &[Zen4, Zen5], 0x1043, 0, "ls_dmnd_fills_from_sys.far_cache"),
    (&REFILL, &[Neoverse], 0x17, 0, "l2d_cache_refill"),
    (&INVALIDATED, &[Neoverse], 0x58, 0, "l2d_cache_inval"),
    (&REMOTE, &[Neoverse], 0x31, 0, "remote_access"),
];

/// The events of the processor that `cpuinfo` describes. An unknown one has none.
pub(super) fn events(cpuinfo: &str, pmus: &[Pmu]) -> Vec<(&'static Transfer, Event)> {
    let mut events: Vec<(&Transfer, Event)> = Vec::new();
    for pmu in pmus.iter().filter(|pmu| pmu.core) {
        let Some(generation) = Generation::of(cpuinfo, pmu) else { continue };
        for &(transfer, _, config, config1, _) in
            TABLE.iter().filter(|row| row.1.contains(&generation))
        {
            let encoding = Encoding::on(pmu, [config, config1, 0]);
            match events.iter_mut().find(|(other, _)| *other == transfer) {
                Some((_, event)) => event.encodings.push(encoding),
                None => events.push((
                    transfer,
                    Event { name: transfer.name.into(), encodings: vec![encoding] },
                )),
            }
        }
    }
    events
}
