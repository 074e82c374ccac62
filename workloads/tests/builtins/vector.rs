//! Vectors in three dimensions.

use std::array::from_fn;

pub type Vector = [f64; 3];

pub fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

/// A weighted sum.
pub fn mix<const N: usize>(terms: [(f64, Vector); N]) -> Vector {
    from_fn(|i| terms.iter().map(|(weight, vector)| weight * vector[i]).sum())
}

pub fn unit(a: Vector) -> Vector {
    mix([(1.0 / dot(a, a).sqrt(), a)])
}
