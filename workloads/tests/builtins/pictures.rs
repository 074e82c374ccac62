//! Workloads that draw a picture, against models in `f64`.

use std::array::from_fn;

use crate::Case;
use crate::vector::{Vector, dot, mix};

#[test]
fn julia() {
    // Long orbits magnify the rounding of `f32`.
    Case::run("julia").assert_picture("picture", [480, 256], 250, |col, row| {
        let start = ((col as f64 - 240.0) * 0.007, (128.0 - row as f64) * 0.007);
        let next = |&(re, im): &(f64, f64)| Some((re * re - im * im - 0.79, 2.0 * re * im + 0.17));
        let orbit = std::iter::successors(Some(start), next).take(128);
        let escape = orbit.map(|(re, im)| re * re + im * im).zip(0..).find(|it| it.0 > 64.0);
        let smooth = |(square, count): (f64, i32)| f64::from(count) - square.sqrt().log2().log2();
        let t = escape.map_or(1.0, |it| (smooth(it) / 128.0).max(0.0));
        [3.2 * t - 0.25, 2.0 * t - t * t, 0.12 + 2.9 * t - 8.4 * t * t + 6.4 * t * t * t]
    });
}

#[test]
fn denoise() {
    const SIZE: [usize; 2] = [336, 224];
    let case = Case::run("denoise");
    let (clean, noise) = (case.input::<u8>("picture"), case.input::<i8>("noise"));
    let add = |(clean, noise): (&[u8], &[i8])| {
        from_fn(|i| f64::from(clean[i].saturating_add_signed(noise[i])))
    };
    let noisy: Vec<Vector> = clean.chunks(4).zip(noise.chunks(4)).map(add).collect();
    case.assert_picture("filtered", SIZE, 0, |col, row| {
        let (mut sum, mut total) = ([0.0; 3], 0.0);
        for (dx, dy) in (0..49).map(|at| (at % 7 - 3, at / 7 - 3)) {
            let x = col.saturating_add_signed(dx).min(SIZE[0] - 1);
            let y = row.saturating_add_signed(dy).min(SIZE[1] - 1);
            let other = noisy[y * SIZE[0] + x];
            let change = mix([(1.0, other), (-1.0, noisy[row * SIZE[0] + col])]);
            let colour = dot(change, change) / (36.0 * 36.0);
            if colour < 4.0 {
                let weight = (-0.5 * (colour + (dx * dx + dy * dy) as f64 / (2.5 * 2.5))).exp();
                (sum, total) = (mix([(1.0, sum), (weight, other)]), total + weight);
            }
        }
        sum.map(|it| it / total / 255.0)
    });
    let error = |picture: &[u8], channels: usize| -> u32 {
        let pairs = picture.chunks(channels).zip(clean.chunks(4));
        pairs.map(|(got, clean)| u32::from(got[1].abs_diff(clean[1]))).sum()
    };
    let before: Vec<u8> = noisy.as_flattened().iter().map(|&it| it as u8).collect();
    assert!(2 * error(&case.output::<u8>("filtered"), 3) < error(&before, 3));
}

/// Composites every sample from the back, so it also shows that skipping loses nothing.
#[test]
fn volume() {
    let wave = |at: usize| {
        let p = [at % 33, at / 33 % 33, at / (33 * 33)].map(|it| it as f64 - 16.0);
        let angular = 3.0 * dot(p, [0.8, 0.48, 0.36]).powi(2) - dot(p, p);
        (23.0 * angular * (-0.45 * dot(p, p).sqrt()).exp()).round()
    };
    let voxels: Vec<f64> = (0..33 * 33 * 33).map(wave).collect();
    let sample = |p: Vector| -> f64 {
        let corner = |bits: usize| {
            let at: [usize; 3] = from_fn(|axis| p[axis] as usize + (bits >> axis & 1));
            let weight: f64 = (0..3).map(|axis| 1.0 - (p[axis] - at[axis] as f64).abs()).product();
            weight * voxels[(at[2] * 33 + at[1]) * 33 + at[0]]
        };
        (0..8).map(corner).sum()
    };
    // A sample halfway between two entries of the table can take either.
    Case::run("volume").assert_picture("picture", [320, 240], 40, |col, row| {
        let (mut layers, mut clarity) = (Vec::new(), 1.0);
        for z in (0..32).map(|layer| f64::from(layer) + 0.5) {
            let [x, y] = [col as f64 - 159.5, 119.5 - row as f64]
                .map(|offset| 16.0 + offset * 0.002 * (40.0 + z));
            if clarity <= 0.02 || !(0.0..32.0).contains(&x) || !(0.0..32.0).contains(&y) {
                break;
            }
            let value = sample([x, y, z]).round_ties_even();
            let t = ((value.abs() - 16.0) / if value > 0.0 { 80.0 } else { 40.0 }).clamp(0.0, 1.0);
            let (opacity, mut colour) =
                (0.25 * t + 0.75 * t * t, [1.0, 0.15 + 1.1 * t, 0.05 + 0.9 * t * t]);
            if value < 0.0 {
                colour.reverse();
            }
            layers.push((opacity, colour));
            clarity *= 1.0 - opacity;
        }
        let over = |behind, &(opacity, colour)| mix([(opacity, colour), (1.0 - opacity, behind)]);
        layers.iter().rev().fold([0.02, 0.03, 0.08], over)
    });
}
