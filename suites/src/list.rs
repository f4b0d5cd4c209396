//! The one list of contenders. The command line, criterion, the model and the generic tests all
//! take it from here.

use crate::entry::Entry;
use contend_locks::memory::Native;
use contend_round::Suite;
use names::*;

/// What the lines of the list refer to. Import all of it wherever the list is expanded.
pub mod names {
    pub use crate::postgres::lockmgr::{GroupedSlots, InlineSlots};
    pub use crate::postgres::statements;
    pub use crate::variant::On;
    pub use crate::{catcache, clog, freelist, relbuffers, walinsert};
    pub use contend_locks::postgres::lwlock::{LwLock, XaddLwLock};
    pub use contend_locks::postgres::{lwlock_93::LwLock93, spinlock::SpinLock};
    pub use contend_locks::rwlock::{exclusive::Exclusive, store::Under};
    pub use contend_locks::{commit, counter, mutex, rwlock};
}

/// Hands the list to the macro called `$user`. A generic loop is compiled in the crate that
/// instantiates it, so the model and the tests each expand the list for themselves.
///
/// A suite is `module: Workload`, and a line is `test_name: Type`. `ours` is generic over `M`, the
/// memory, and so is model-checked too; `large` likewise, but with an operation less to keep that
/// quick; `modelled` is generic but too much for loom; `native` runs only on the real machine.
/// `default` puts it in the suite's handful. The first of each suite is its baseline.
#[macro_export]
macro_rules! with_contenders {
    ($user:ident) => {
        $user! {
            mutex: MutexWorkload {
                default ours s_lock: SpinLock<M>,
                extra ours s_lock_18: SpinLock<M, 18>,
                default large lwlock: LwLock<M>,
                extra ours tas: mutex::tas::Tas<M>,
                default ours ttas: mutex::ttas::Ttas<M>,
                extra ours backoff: mutex::backoff::Backoff<M>,
                default ours ticket: mutex::ticket::Ticket<M>,
                extra ours ticket_backoff: mutex::ticket_backoff::TicketBackoff<M>,
                extra ours anderson: mutex::anderson::Anderson<M>,
                extra large twa: mutex::twa::Twa<M>,
                default ours mcs: mutex::mcs::Mcs<M>,
                extra ours clh: mutex::clh::Clh<M>,
                extra ours hemlock: mutex::hemlock::Hemlock<M>,
                extra ours reciprocating: mutex::reciprocating::Reciprocating<M>,
                extra ours qspinlock: mutex::qspinlock::QSpinLock<M>,
                extra ours cohort: mutex::cohort::Cohort<M>,
                extra ours hmcs: mutex::hmcs::Hmcs<M>,
                default ours cna: mutex::cna::Cna<M>,
                extra ours futex: mutex::futex::Futex<M>,
                extra ours mcs_park: mutex::mcs::McsPark<M>,
                extra ours malthusian: mutex::malthusian::Malthusian<M>,
                extra large flat_combining: mutex::flat_combining::FlatCombining<M>,
                extra ours cc_synch: mutex::cc_synch::CcSynch<M>,
                extra native standard: std::sync::Mutex<()>,
                extra native parking: parking_lot::Mutex<()>,
                default native pthread: mutex::pthread::PthreadMutex<false>,
                extra native pthread_adaptive: mutex::pthread::PthreadMutex<true>,
                extra native pthread_spin: mutex::pthread::PthreadSpin,
                default ours none: mutex::none::NoLock<M>,
            }
            rwlock: RwLockWorkload {
                default large lwlock: Under<LwLock<M>>,
                extra large lwlock_xadd: Under<XaddLwLock<M>>,
                extra large lwlock_93: Under<LwLock93<M>>,
                extra ours reader_preferring: Under<rwlock::reader_preferring::ReaderPreferring<M>>,
                extra ours writer_preferring: Under<rwlock::writer_preferring::WriterPreferring<M>>,
                extra ours task_fair: Under<rwlock::task_fair::TaskFair<M>>,
                default ours phase_fair: Under<rwlock::phase_fair::PhaseFair<M>>,
                default ours big_reader: Under<rwlock::big_reader::BigReader<M>>,
                extra ours bravo: Under<rwlock::bravo::Bravo<M>>,
                extra large cohort: Under<rwlock::cohort::RwCohort<M>>,
                default large seqlock: rwlock::seqlock::Seqlock<M>,
                extra native epoch: rwlock::epoch::Epoch,
                default native standard: Under<std::sync::RwLock<()>>,
                extra native parking: Under<parking_lot::RwLock<()>>,
                extra native crossbeam_sharded: Under<crossbeam::sync::ShardedLock<()>>,
                extra native pthread: Under<rwlock::pthread::Pthread>,
                extra modelled mutex_s_lock: Under<Exclusive<SpinLock<M>>>,
                default modelled mutex_ttas: Under<Exclusive<mutex::ttas::Ttas<M>>>,
                extra modelled mutex_mcs: Under<Exclusive<mutex::mcs::Mcs<M>>>,
                default native mutex_pthread: Under<Exclusive<mutex::pthread::PthreadMutex<false>>>,
                extra native mutex_standard: Under<Exclusive<std::sync::Mutex<()>>>,
                extra native mutex_parking: Under<Exclusive<parking_lot::Mutex<()>>>,
            }
            commit: CommitWorkload {
                default large serial: commit::serial::Serial<M>,
                default ours pg_group: commit::pg_group::PgGroup<M>,
                default large pg_wal: commit::pg_wal::PgWal<M>,
                extra ours queue_leader: commit::queue_leader::QueueLeader<M>,
                default ours adaptive: commit::adaptive::Adaptive<M>,
                extra ours pipelined: commit::pipelined::Pipelined<M>,
                extra native flusher_thread: commit::flusher_thread::FlusherThread,
            }
            counter: CounterWorkload {
                default ours locked: counter::locked::Locked<M>,
                default ours atomic: counter::atomic::FetchAdd<M>,
                extra ours cas_loop: counter::cas_loop::CasLoop<M>,
                default ours sharded_packed: counter::sharded::Packed<M>,
                default ours sharded_padded: counter::sharded::Padded<M>,
                extra ours per_node: counter::per_node::PerNode<M>,
                extra ours per_cpu: counter::per_cpu::PerCpu<M>,
                extra ours thread_local: counter::thread_local::ThreadLocal<M>,
                extra ours adaptive: counter::adaptive::LongAdder<M>,
                default ours batched: counter::batched::Batched<M>,
                extra ours funnel: counter::funnel::Funnel<M>,
            }
            pgss: PgssWorkload {
                default modelled under_spinlock: statements::UnderSpinlock<M>,
                default modelled under_lw_lock: statements::UnderLwLock<M>,
                default modelled split: statements::Split<M>,
                default modelled sharded: statements::Sharded<M>,
            }
            clog: ClogWorkload {
                default modelled buffers32: On<clog::Buffers32, M>,
                default modelled buffers128: On<clog::Buffers128, M>,
                default modelled group_update: On<clog::GroupUpdate, M>,
                default modelled content_lock: On<clog::ContentLock, M>,
                default modelled no_content_lock: On<clog::NoContentLock, M>,
                default modelled banks: On<clog::Banks, M>,
            }
            freelist: FreelistWorkload {
                default modelled locked: On<freelist::Locked, M>,
                default native fed: On<freelist::Fed, M>,
                default modelled atomic_clock: On<freelist::AtomicClock, M>,
                default modelled no_freelist: On<freelist::NoFreelist, M>,
                default modelled batched_clock: On<freelist::BatchedClock, M>,
            }
            relbuffers: RelBuffersWorkload {
                default native scan: relbuffers::Scan,
                default native relation_hash: relbuffers::RelationHash,
                default native lookup: relbuffers::Lookup,
            }
            catcache: CatCacheWorkload {
                default native no_pruning: catcache::NoPruning,
                default native statement_clock: catcache::StatementClock,
                default native statement_timer: catcache::StatementTimer,
                default native periodic_timer: catcache::PeriodicTimer,
                default native size_limit: catcache::SizeLimit,
            }
            walinsert: WalInsertWorkload {
                default modelled spinlock: On<walinsert::Spinlock8, M>,
                default modelled spinlock128: On<walinsert::Spinlock128, M>,
                default modelled lock_free: On<walinsert::LockFree8, M>,
                default modelled lock_free128: On<walinsert::LockFree128, M>,
            }
            lockmgr: LockMgrWorkload {
                default modelled slots16: InlineSlots<M>,
                default modelled slot_groups: GroupedSlots<M>,
            }
        }
    };
}

/// Declares [`catalog`].
macro_rules! catalog {
    ($($suite:ident: $workload:ident { $($default:tt $origin:ident $name:ident: $algorithm:ty,)* })*) => {
        /// Every suite, with every contender.
        pub fn catalog() -> Vec<Suite> {
            type M = Native;
            vec![$(crate::$suite::suite(vec![
                $(crate::$suite::$workload::<$algorithm>::contender(catalog!(@is $default)),)*
            ]),)*]
        }

        $($(catalog!(@probe $origin $suite $workload $name $algorithm);)*)*
    };
    (@is default) => { true };
    (@is extra) => { false };
    (@probe native $($rest:tt)*) => {};
    // With `--cfg assembly_probes`, each operation is a function whose instructions a test can find.
    (@probe $origin:ident $suite:ident $workload:ident $name:ident $algorithm:ty) => {
        #[cfg(assembly_probes)]
        const _: () = {
            use contend_round::{Unobserved, Work, Workload};
            type M = Native;
            type Probed = crate::$suite::$workload<$algorithm>;

            // SAFETY: no other symbol has a name of this form.
            #[unsafe(export_name = concat!("probe_", stringify!($suite), "_", stringify!($name)))]
            fn probe(worker: &mut <Probed as Workload>::Worker, hold: Work) {
                Probed::operate(worker, hold, &mut Unobserved::<false>);
            }
        };
    };
}

with_contenders!(catalog);
