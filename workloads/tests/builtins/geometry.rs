//! Workloads in the plane and in space, against models that use other formulas than the kernels.

use std::array::from_fn;

use crate::Case;
use crate::vector::{Vector, cross, dot, mix};

const DT: f64 = 0.05;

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
        for _ in 0..3 {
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

/// The angles must bring the tip to the target.
#[test]
fn kinematics() {
    let case = Case::run("kinematics");
    let ([xs, ys], angles) =
        (["x", "y"].map(|name| case.reals(name)), case.output::<f32>("angles"));
    for (i, (x, y)) in xs.iter().zip(ys).enumerate() {
        // From the tip inwards: move out along each link, then turn about its joint.
        let mut tip = (0.0, 0.0);
        for (joint, length) in [0.45, 0.35, 0.2].into_iter().enumerate().rev() {
            let (sin, cos) = f64::from(angles[joint * xs.len() + i]).sin_cos();
            tip = ((tip.0 + length) * cos - tip.1 * sin, (tip.0 + length) * sin + tip.1 * cos);
        }
        let miss = (tip.0 - x).hypot(tip.1 - y);
        assert!(miss < 1.01e-3, "target {i} is missed by {miss}");
    }
}

/// Takes each pair of discs once, by their lattice sites rather than their cells.
#[test]
fn collide() {
    const WIDTH: usize = 320;
    let case = Case::run("collide");
    let [offsets, velocities] = ["offsets", "velocities"].map(|name| case.points(name));
    // Rounded as on the device, since the direction between close centres is sensitive.
    let centre = |(i, [x, y]): (usize, &[f64; 2])| {
        [(i % WIDTH) as f64 + x, (i / WIDTH) as f64 + y, 0.0].map(|it| f64::from(it as f32))
    };
    let centres: Vec<Vector> = offsets.iter().enumerate().map(centre).collect();
    let mut forces = vec![[0.0; 2]; centres.len()];
    for i in 0..centres.len() {
        // Offsets span 1.6, so discs in contact are at most two sites apart.
        let later =
            (0..3).flat_map(|down| (i + down * WIDTH).saturating_sub(2)..i + down * WIDTH + 3);
        for j in later.filter(|&j| j > i && j < centres.len()) {
            let apart = mix([(1.0, centres[j]), (-1.0, centres[i])]);
            let distance = dot(apart, apart).sqrt();
            if distance < 1.0 {
                let (v, w) = (velocities[i], velocities[j]);
                let relative = [w[0] - v[0], w[1] - v[1], 0.0];
                let parting = dot(relative, apart) / distance;
                // Friction of 0.25 on all of the velocity leaves 0.25 of the damping.
                let force = mix([((0.25 * parting - 8.0) / distance, apart), (0.25, relative)]);
                for axis in 0..2 {
                    forces[i][axis] += (1.0 - distance) * force[axis];
                    forces[j][axis] -= (1.0 - distance) * force[axis];
                }
            }
        }
    }
    case.assert_close("forces", forces.into_flattened(), 1e-4);
}

#[test]
fn kdtree() {
    fn plant(points: &mut [[f64; 2]], node: usize, axis: usize, low: [f64; 2], high: [f64; 2]) {
        let Some(fractions) = points.get(node) else { return };
        points[node] = from_fn(|i| low[i] + fractions[i] * (high[i] - low[i]));
        let (mut left_high, mut right_low) = (high, low);
        (left_high[axis], right_low[axis]) = (points[node][axis], points[node][axis]);
        plant(points, 2 * node, 1 - axis, low, left_high);
        plant(points, 2 * node + 1, 1 - axis, right_low, high);
    }
    let case = Case::run("kdtree");
    let mut points = case.points("fractions");
    plant(&mut points, 1, 0, [0.0; 2], [1.0; 2]);
    let (mut distances, nearest) = (Vec::new(), case.output::<i32>("nearest"));
    for (query, nearest) in case.points("queries").into_iter().zip(nearest) {
        let square = |[x, y]: &[f64; 2]| (x - query[0]).powi(2) + (y - query[1]).powi(2);
        let least = points[1..].iter().map(square).fold(f64::MAX, f64::min).sqrt();
        assert!(square(&points[nearest as usize]).sqrt() < least + 1e-6, "{query:?}");
        distances.push(least);
    }
    case.assert_close("distances", distances, 1e-6);
}
