//! Nesterov's dual averaging of the log step size, as in Hoffman and Gelman (2014).

pub struct DualAveraging {
    origin: f64,
    boldness: f64,
    count: f64,
    total_excess: f64,
    average: f64,
}

impl DualAveraging {
    /// A bolder search goes further from `step_size`, and ends less precisely.
    pub fn new(step_size: f64, boldness: f64) -> Self {
        let origin = step_size.ln();
        Self { origin, boldness, count: 0.0, total_excess: 0.0, average: origin }
    }

    /// Takes the acceptance probability less its target, and gives the next step size to try.
    pub fn update(&mut self, excess: f64) -> f64 {
        const DELAY: f64 = 10.0;
        const LOG_RANGE: f64 = 200.0;

        self.count += 1.0;
        self.total_excess += excess;
        let root = self.count.sqrt();
        let shift = root * self.boldness * self.total_excess / (self.count + DELAY);
        let log_step = (self.origin + shift).clamp(-LOG_RANGE, LOG_RANGE);
        self.average += (log_step - self.average) / (root * root.sqrt());
        log_step.exp()
    }

    /// One step size for all of `searches`: their mean, or less if that would leave the chain in
    /// the tightest place unable to move. That chain may just be stuck, so its say is limited.
    pub fn pool<'a>(searches: impl Iterator<Item = &'a Self>) -> Option<f64> {
        const TOLERATED_EXCESS: f64 = 0.4;
        const LARGEST_CONCESSION: f64 = 2.0;

        let mut logs: Vec<_> = searches.map(|search| search.average).collect();
        logs.sort_by(f64::total_cmp);
        let tightest = *logs.first()?;
        let mean = logs.iter().sum::<f64>() / logs.len() as f64;
        let floor = logs[(logs.len() - 1) / 2] - LARGEST_CONCESSION;
        Some(mean.min(tightest + TOLERATED_EXCESS).max(floor).exp())
    }
}
