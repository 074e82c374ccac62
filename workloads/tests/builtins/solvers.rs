//! Workloads that iterate towards an answer, which is checked by other means.

use std::f64::consts::SQRT_2;

use crate::Case;

fn normal_tail(z: f64) -> f64 {
    0.5 * libm::erfc(z / SQRT_2)
}

#[test]
fn ballistics() {
    const DT: f64 = 1.0 / 64.0;
    let case = Case::run("ballistics");
    let [speeds, elevations, diameters] =
        ["speeds", "elevations", "diameters"].map(|name| case.reals(name));
    let [distances, times] = ["distances", "times"].map(|name| case.output::<f32>(name));
    let mut errors = Vec::new();
    for i in (0..speeds.len()).step_by(97) {
        // Euler's method, with far shorter steps.
        let (mut u, mut w) = (speeds[i] * elevations[i].cos(), speeds[i] * elevations[i].sin());
        let (mut x, mut y, mut time) = (0.0, 0.0_f64, 0.0);
        while y >= 0.0 {
            let braking = 0.000294 / diameters[i] * (-y / 8400.0).exp() * u.hypot(w);
            (u, w) = (u - DT * braking * u, w - DT * (braking * w + 9.81));
            (x, y, time) = (x + DT * u, y + DT * w, time + DT);
        }
        let pairs = [(distances[i], x), (times[i], time)];
        errors.extend(pairs.map(|(got, expected)| (f64::from(got) / expected - 1.0).abs()));
    }
    // A step of a second is coarse for the smallest and fastest blocks.
    assert!(errors.iter().all(|&error| error < 0.15));
    assert!(errors.iter().sum::<f64>() < 0.01 * errors.len() as f64);
}

#[test]
fn bonds() {
    let case = Case::run("bonds");
    let ([prices, rates], periods) =
        (["prices", "rates"].map(|name| case.reals(name)), case.input::<i32>("periods"));
    let [yields, durations] = ["yields", "durations"].map(|name| case.output::<f32>(name));
    for i in (0..prices.len()).step_by(7) {
        let (mut value, mut weighted) = (0.0, 0.0);
        for period in 1..=periods[i] {
            let paid = rates[i] / 2.0 + f64::from(period == periods[i]);
            let worth = paid / (1.0 + f64::from(yields[i]) / 2.0).powi(period);
            (value, weighted) = (value + worth, weighted + worth * f64::from(period) / 2.0);
        }
        assert!((value - prices[i]).abs() < 2e-5, "{i}: it is worth {value}");
        assert!((weighted / value - f64::from(durations[i])).abs() < 5e-3, "{i}");
    }
}

#[test]
fn impliedvol() {
    const FORWARD: f64 = 100.0;
    let case = Case::run("impliedvol");
    let [strikes, years, premiums] = ["strikes", "years", "premiums"].map(|name| case.reals(name));
    for (i, volatility) in case.output::<f32>("volatilities").into_iter().enumerate() {
        let spread = f64::from(volatility) * years[i].sqrt();
        let d1 = (FORWARD / strikes[i]).ln() / spread + spread / 2.0;
        let call = FORWARD * normal_tail(-d1) - strikes[i] * normal_tail(spread - d1);
        let premium = call - (FORWARD - strikes[i]).max(0.0);
        assert!((premium / premiums[i] - 1.0).abs() < 2e-4, "{i}: {premium}");
    }
}
