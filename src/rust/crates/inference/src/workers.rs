//! Threads for one run, and the means to watch and stop them.

use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::{Error, Progress, Reading, Result};

const POLL_MILLISECONDS: u64 = 20;
const SHOW_MILLISECONDS: u64 = 200;
const STACK_BYTES: usize = 16 << 20;

/// Work runs on other threads, while the host's own thread polls.
const RUNNING: u8 = 0;
/// Work runs on the host's thread, so it must do the polling itself.
const POLLING: u8 = 1;
const STOPPED: u8 = 2;

/// Tells a loop when to stop. On worker threads, asking costs one load.
#[derive(Clone)]
pub struct Interrupt(Arc<Signal>);

struct Signal {
    state: AtomicU8,
    poll: Box<dyn Fn() -> bool + Send + Sync>,
    created: Instant,
    /// Milliseconds after `created`.
    next_poll: AtomicU64,
    next_show: AtomicU64,
    progress: Progress,
    show: OnceLock<fn(Reading)>,
}

impl Interrupt {
    fn new(state: u8, poll: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(Signal {
            state: AtomicU8::new(state),
            poll: Box::new(poll),
            created: Instant::now(),
            next_poll: AtomicU64::new(POLL_MILLISECONDS),
            next_show: AtomicU64::new(SHOW_MILLISECONDS),
            progress: Progress::default(),
            show: OnceLock::new(),
        }))
    }

    /// Where a loop counts its steps.
    #[inline(always)]
    pub fn progress(&self) -> &Progress {
        &self.0.progress
    }

    #[inline]
    pub fn is_requested(&self) -> bool {
        self.0.state.load(Relaxed) != RUNNING && self.poll_if_due()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_requested() { Err(Error::interrupted()) } else { Ok(()) }
    }

    #[cold]
    fn poll_if_due(&self) -> bool {
        if self.0.state.load(Relaxed) == STOPPED {
            return true;
        }
        if self.is_due(&self.0.next_poll, POLL_MILLISECONDS) {
            self.poll();
        }
        self.0.state.load(Relaxed) == STOPPED
    }

    /// Whether the time `next` has come. If so, it is put off by `period`.
    fn is_due(&self, next: &AtomicU64, period: u64) -> bool {
        let now = self.0.created.elapsed().as_millis() as u64;
        let is_due = now >= next.load(Relaxed);
        if is_due {
            next.store(now + period, Relaxed);
        }
        is_due
    }

    fn poll(&self) {
        if let Some(show) = self.0.show.get()
            && self.is_due(&self.0.next_show, SHOW_MILLISECONDS)
        {
            show(self.0.progress.read());
        }
        if (self.0.poll)() {
            self.stop();
        }
    }

    fn stop(&self) {
        self.0.state.store(STOPPED, Relaxed);
    }
}

/// Where a run's work happens. `poll` asks the host whether to stop, and is only ever called on
/// the host's thread.
///
/// Each run has its own pool: a forked child would inherit a global one without its threads.
pub struct Workers {
    pool: Option<rayon::ThreadPool>,
    interrupt: Interrupt,
}

impl Workers {
    pub fn on_threads(
        threads: usize,
        poll: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.max(1))
            .stack_size(STACK_BYTES)
            .build()
            .map_err(|cause| {
                Error::new("threads", format!("Threads could not start ({cause}). Lower `cores`."))
            })?;
        Ok(Self { pool: Some(pool), interrupt: Interrupt::new(RUNNING, poll) })
    }

    /// Keeps all work on the calling thread, for models that call back into the host.
    pub fn in_place(poll: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { pool: None, interrupt: Interrupt::new(POLLING, poll) }
    }

    /// For a whole run inside one task of this one: it stays on the task's thread, and stops when
    /// this one does.
    pub fn within_task(&self) -> Self {
        Self { pool: None, interrupt: self.interrupt.clone() }
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    /// Has `show` called on the host's thread, just before a poll, a few times a second.
    pub fn showing(self, show: fn(Reading)) -> Self {
        self.interrupt.0.show.get_or_init(|| show);
        self
    }

    pub fn progress(&self) -> &Progress {
        self.interrupt.progress()
    }

    pub fn threads(&self) -> usize {
        self.pool.as_ref().map_or(1, rayon::ThreadPool::current_num_threads)
    }

    pub fn up_to(&self, count: usize) -> Threads<'_> {
        Threads { pool: self.pool.as_ref(), count }
    }

    /// As [`run`](Self::run), for a job that shares out work among `count` threads many times a
    /// millisecond. They stay awake meanwhile, since waking one can take longer than its share.
    pub fn run_awake<T: Send>(&self, count: usize, job: impl FnOnce() -> T + Send) -> T {
        self.run(|| {
            let (Some(pool), count @ 2..) = (&self.pool, count.min(self.threads())) else {
                return job();
            };
            // The count is dropped when the job ends, even by a panic.
            let (own, awake) = (pool.current_thread_index(), Arc::new(AtomicUsize::new(1)));
            let shared = Arc::downgrade(&awake);
            pool.spawn_broadcast(move |thread| {
                let all = thread.num_threads();
                if !(1..count).contains(&((thread.index() + all - own.unwrap_or(0)) % all)) {
                    return;
                }
                shared.upgrade().map(|awake| awake.fetch_add(1, Relaxed));
                while shared.strong_count() > 0 {
                    if rayon::yield_now() != Some(rayon::Yield::Executed) {
                        std::thread::yield_now();
                    }
                }
            });
            // A thread that began to wait in the middle of its share would never finish that.
            while awake.load(Relaxed) < count {
                std::thread::yield_now();
            }
            job()
        })
    }

    /// Runs `job` on a worker while this thread polls. An algorithm with many short
    /// [`for_each`](Self::for_each) steps should run whole in here, which makes each one cheap.
    pub fn run<T: Send>(&self, job: impl FnOnce() -> T + Send) -> T {
        let Some(pool) = self.pool.as_ref().filter(|pool| pool.current_thread_index().is_none())
        else {
            return job();
        };
        let mut result = None;
        pool.in_place_scope(|scope| {
            // The channel closes when the job ends, even by a panic.
            let (running, ended) = mpsc::channel::<()>();
            let result = &mut result;
            scope.spawn(move |_| {
                let _running = running;
                *result = Some(job());
            });
            let pause = Duration::from_millis(POLL_MILLISECONDS);
            while ended.recv_timeout(pause) == Err(mpsc::RecvTimeoutError::Timeout) {
                self.interrupt.poll();
            }
        });
        result.expect("the scope passes on a job's panic")
    }

    /// Calls `task` on every item and its index, in parallel where there are threads. The first
    /// failure stops the whole run, and is the one returned.
    pub fn for_each<T: Send>(
        &self,
        items: &mut [T],
        task: impl Fn(usize, &mut T) -> Result<()> + Sync,
    ) -> Result<()> {
        if self.threads() == 1 || items.len() == 1 {
            let mut items = items.iter_mut().enumerate();
            return self.run(|| items.try_for_each(|(index, item)| task(index, item)));
        }
        let failure = Mutex::new(None);
        self.run(|| {
            items.par_iter_mut().with_max_len(1).enumerate().for_each(|(index, item)| {
                if let Err(error) = self.interrupt.check().and_then(|()| task(index, item)) {
                    failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
                    self.interrupt.stop();
                }
            });
        });
        failure.into_inner().unwrap_or_else(PoisonError::into_inner).map_or(Ok(()), Err)
    }
}

/// Some of a run's threads, for a short pass over many items that cannot fail.
#[derive(Clone, Copy)]
pub struct Threads<'a> {
    pool: Option<&'a rayon::ThreadPool>,
    count: usize,
}

impl Threads<'_> {
    /// The calling thread alone.
    pub const ONE: Self = Self { pool: None, count: 1 };

    /// Each thread takes an equal run of the items, so that it tends to meet the same data as in
    /// the pass before.
    pub fn for_each<T: Send>(self, items: &mut [T], task: impl Fn(&mut T) + Sync) {
        let Some(pool) = self.pool.filter(|_| self.count > 1) else {
            return items.iter_mut().for_each(task);
        };
        let shares = items.par_chunks_mut(items.len().div_ceil(self.count).max(1));
        pool.install(|| shares.with_max_len(1).for_each(|share| share.iter_mut().for_each(&task)));
    }
}
