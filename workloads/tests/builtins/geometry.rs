//! Workloads in three dimensions, against models that use other formulas than the kernels.

use std::array::from_fn;

use crate::Case;

type Vector = [f64; 3];

const DT: f64 = 0.05;

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

/// A weighted sum.
fn mix<const N: usize>(terms: [(f64, Vector); N]) -> Vector {
    from_fn(|i| terms.iter().map(|(weight, vector)| weight * vector[i]).sum())
}

/// Rodrigues' formula for the rotation that the Boris scheme performs.
fn charge([x, y, z]: Vector, v: Vector) -> Vector {
    let field = [-x * z, -y * z, 1.0 + z * z];
    let size = dot(field, field).sqrt();
    let (axis, (sin, cos)) = (mix([(1.0 / size, field)]), (2.0 * (DT * size).atan()).sin_cos());
    mix([(cos, v), (sin, cross(v, axis)), (dot(axis, v) * (1.0 - cos), axis)])
}

fn planet(p: Vector, v: Vector) -> Vector {
    let pull = |star, mass: f64| {
        let r = mix([(1.0, star), (-1.0, p)]);
        (DT * mass / (dot(r, r) + 0.25).powf(1.5), r)
    };
    mix([(1.0, v), pull([0.5, 0.2, -0.1], 1.5), pull([-0.7, -0.3, 0.2], 0.8)])
}

fn bead(p: Vector, v: Vector) -> Vector {
    let length = (dot(p, p) + 0.01).sqrt();
    let tension = 4.0 * (length - 0.5) + 2.0 * (length - 0.5).powi(3) + 0.6 * dot(v, p) / length;
    let drag = 0.3 * dot(v, v).sqrt();
    mix([(1.0 - DT * drag, v), (-DT * tension / length, p), (-DT, [0.0, 0.0, 0.98])])
}

fn tracer(p: Vector, v: Vector) -> Vector {
    let flow =
        |[x, y, z]: Vector| [y - x, 0.3 * x - 2.0 * x * z - 0.1 * y, 2.0 * x * y - 0.27 * z - 0.33];
    mix([(0.6, v), (0.2, flow(p)), (0.2, flow(mix([(1.0, p), (DT, flow(p))])))])
}

#[test]
fn particles() {
    let case = Case::run("particles");
    let kinds = case.input::<i32>("kinds");
    let [mut position, mut velocity] = ["position", "velocity"].map(|name| case.reals(name));
    for (particle, &kind) in kinds.iter().enumerate() {
        let planes: [usize; 3] = from_fn(|axis| axis * kinds.len() + particle);
        let (mut p, mut v) = (planes.map(|at| position[at]), planes.map(|at| velocity[at]));
        for _ in 0..4 {
            v = [charge, planet, bead, tracer][kind as usize](p, v);
            p = mix([(1.0, p), (DT, v)]);
        }
        for (axis, at) in planes.into_iter().enumerate() {
            (position[at], velocity[at]) = (p[axis], v[axis]);
        }
    }
    case.assert_close("position", position, 1e-5);
    case.assert_close("velocity", velocity, 1e-5);
}

/// Disjoint triangles have a separating axis among eleven candidates.
fn intersect(a: [Vector; 3], b: [Vector; 3]) -> bool {
    let edges =
        |t: [Vector; 3]| -> [Vector; 3] { from_fn(|i| mix([(1.0, t[i]), (-1.0, t[(i + 1) % 3])])) };
    let (u, v) = (edges(a), edges(b));
    let normals = [cross(u[0], u[1]), cross(v[0], v[1])];
    normals.into_iter().chain((0..9).map(|i| cross(u[i / 3], v[i % 3]))).all(|axis| {
        let reaches = |low: [Vector; 3], high: [Vector; 3]| {
            (0..9).any(|i| dot(low[i / 3], axis) <= dot(high[i % 3], axis))
        };
        reaches(a, b) && reaches(b, a)
    })
}

#[test]
fn triangles() {
    let case = Case::run("triangles");
    let [first, second] = ["first", "second"].map(|name| case.reals(name));
    let pairs = first.len() / 9;
    let triangle = |planes: &[f64], pair: usize| {
        from_fn(|corner| from_fn(|axis| planes[(3 * corner + axis) * pairs + pair]))
    };
    let hit = |pair| u8::from(intersect(triangle(&first, pair), triangle(&second, pair)));
    case.assert_nearly_all("hit", &(0..pairs).map(hit).collect::<Vec<_>>(), 1000);
}
