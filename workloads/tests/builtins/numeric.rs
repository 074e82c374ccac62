//! Workloads of `f32` arithmetic, against models in `f64`.

use crate::Case;

#[test]
fn blackscholes() {
    const RATE: f64 = 0.03;
    const VOLATILITY: f64 = 0.25;
    let case = Case::run("blackscholes");
    let [spots, strikes, years] = ["spots", "strikes", "years"].map(|name| case.reals(name));
    let cdf = |z: f64| 0.5 * libm::erfc(-z / std::f64::consts::SQRT_2);
    for (name, sign) in [("calls", 1.0), ("puts", -1.0)] {
        let prices = (0..spots.len()).map(|i| {
            let spread = VOLATILITY * years[i].sqrt();
            let drift = (RATE + VOLATILITY * VOLATILITY / 2.0) * years[i];
            let d1 = ((spots[i] / strikes[i]).ln() + drift) / spread;
            let discounted = strikes[i] * (-RATE * years[i]).exp();
            sign * (spots[i] * cdf(sign * d1) - discounted * cdf(sign * (d1 - spread)))
        });
        // The kernel's distribution function is off by about 1e-5, in two terms of up to 120.
        case.assert_close(name, prices, 3e-3);
    }
}

#[test]
fn mandelbrot() {
    let escape = |pixel: i32| {
        let c = (-0.5 + f64::from(pixel % 96) / 128.0, 0.578125 + f64::from(pixel / 96) / 128.0);
        let next = |&(re, im): &(f64, f64)| Some((re * re - im * im + c.0, 2.0 * re * im + c.1));
        let orbit = std::iter::successors(Some((0.0, 0.0)), next);
        orbit.take(96).take_while(|(re, im)| re.hypot(*im) <= 2.0).count() as i32
    };
    let expected: Vec<i32> = (0..96 * 64).map(escape).collect();
    Case::run("mandelbrot").assert_nearly_all("escape", &expected, 200);
}

#[test]
fn matmul() {
    let (rows, inner, columns) = (80, 96, 144);
    let case = Case::run("matmul");
    let [a, b] = ["a", "b"].map(|name| case.reals(name));
    let element = |at: usize| {
        (0..inner).map(|k| a[at / columns * inner + k] * b[k * columns + at % columns]).sum()
    };
    case.assert_close("c", (0..rows * columns).map(element), 2e-5);
}

#[test]
fn newton() {
    let case = Case::run("newton");
    let [all_a, all_b, all_c] = ["a", "b", "c"].map(|name| case.reals(name));
    let mut iterations = Vec::new();
    for (i, root) in case.output::<f32>("roots").into_iter().map(f64::from).enumerate() {
        let (a, b, c) = (all_a[i], all_b[i], all_c[i]);
        let cubic = |x: f64| x.powi(3) + a * x * x + b * x + c;
        let margin = 1e-4 * root.abs() + 1e-6;
        assert!(cubic(root - margin) * cubic(root + margin) <= 0.0, "no root near roots[{i}]");

        let mut x = -cubic(-a / 3.0).signum() * (1.0 + a.abs().max(b.abs()).max(c.abs()));
        let converged = (1..=40).find(|_| {
            let step = cubic(x) / (3.0 * x * x + 2.0 * a * x + b);
            x -= step;
            step.abs() <= 1e-4 * x.abs()
        });
        iterations.push(converged.unwrap());
    }
    case.assert_nearly_all::<i32>("iterations", &iterations, 200);
}

#[test]
fn saxpy() {
    let case = Case::run("saxpy");
    let pairs = case.reals("x").into_iter().zip(case.reals("y"));
    case.assert_close("y", pairs.map(|(x, y)| 2.5 * x + y), 1e-6);
}

#[test]
fn spmv() {
    let case = Case::run("spmv");
    let [offsets, columns] = ["offsets", "columns"].map(|name| case.input::<i32>(name));
    let [values, x] = ["values", "x"].map(|name| case.reals(name));
    let product = |entry: i32| values[entry as usize] * x[columns[entry as usize] as usize];
    case.assert_close("y", offsets.windows(2).map(|row| (row[0]..row[1]).map(product).sum()), 1e-5);
}

#[test]
fn stencil() {
    const WIDTH: usize = 150;
    let case = Case::run("stencil");
    let mut plate = case.reals("ping");
    for _ in 0..4 {
        let old = plate.clone();
        for (at, cell) in plate[..old.len() - WIDTH].iter_mut().enumerate().skip(WIDTH) {
            let west = if at % WIDTH == 0 { at } else { at - 1 };
            let east = if at % WIDTH == WIDTH - 1 { at } else { at + 1 };
            let points =
                [(at, 0.4), (west, 0.2), (east, 0.1), (at - WIDTH, 0.18), (at + WIDTH, 0.12)];
            *cell = points.iter().map(|&(point, weight)| weight * old[point]).sum();
        }
    }
    case.assert_close("ping", plate, 1e-4);
}
