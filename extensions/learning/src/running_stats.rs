//! A running mean and variance, by Welford's method.

#[derive(Clone, Default)]
pub struct RunningStats {
    count: f64,
    mean: f64,
    squares: f64,
}

impl RunningStats {
    pub fn add(&mut self, value: f64) {
        let step = value - self.mean;
        self.count += 1.0;
        self.mean += step / self.count;
        self.squares += step * (value - self.mean);
    }

    pub fn varies(&self) -> bool {
        self.squares > 0.0
    }

    /// The mean and the deviation, which is 1 if nothing varies.
    pub fn mean_and_deviation(&self) -> (f64, f64) {
        let deviation = (self.squares / self.count.max(1.0)).sqrt();
        (self.mean, if deviation == 0.0 { 1.0 } else { deviation })
    }
}
