//! The ray tracer, against a recursive one in `f64`.

use std::array::from_fn;

use crate::Case;
use crate::vector::{Vector, dot, mix, unit};

#[derive(Clone, Copy)]
enum Material {
    Matte,
    Metal,
    Glass,
}

/// Centre, radius, colour and material.
const SPHERES: [(Vector, f64, Vector, Material); 6] = [
    ([0.1, 1.0, 6.0], 1.0, [0.85, 0.87, 0.9], Material::Metal),
    ([-1.2, 0.6, 4.1], 0.6, [0.92, 0.98, 0.96], Material::Glass),
    ([1.7, 0.65, 4.9], 0.65, [0.85, 0.08, 0.05], Material::Matte),
    ([0.45, 0.35, 3.7], 0.35, [0.95, 0.65, 0.2], Material::Metal),
    ([-2.3, 0.8, 6.8], 0.8, [0.05, 0.25, 0.85], Material::Matte),
    ([-0.3, 0.2, 3.3], 0.2, [0.1, 0.6, 0.15], Material::Matte),
];
const SUN: Vector = [-0.64, 0.6, -0.48];

struct Hit {
    distance: f64,
    point: Vector,
    normal: Vector,
    colour: Vector,
    material: Material,
}

fn first_hit(from: Vector, ray: Vector) -> Option<Hit> {
    let at = |distance| mix([(1.0, from), (distance, ray)]);
    let spheres = SPHERES.iter().filter_map(|&(centre, radius, colour, material)| {
        let closest = dot(mix([(1.0, centre), (-1.0, from)]), ray);
        let miss = mix([(1.0, at(closest)), (-1.0, centre)]);
        // Not a number, and so no hit, if the ray passes by.
        let half = (radius * radius - dot(miss, miss)).sqrt();
        let distance = [closest - half, closest + half].into_iter().find(|&it| it > 1e-3)?;
        let normal = unit(mix([(1.0, at(distance)), (-1.0, centre)]));
        Some(Hit { distance, point: at(distance), normal, colour, material })
    });
    let floor = (ray[1] < 0.0).then(|| {
        let distance = -from[1] / ray[1];
        let point = at(distance);
        let light = (point[0].floor() + point[2].floor()) % 2.0 == 0.0;
        let colour = if light { [0.85, 0.8, 0.72] } else { [0.1, 0.12, 0.15] };
        Hit { distance, point, normal: [0.0, 1.0, 0.0], colour, material: Material::Matte }
    });
    let hits = spheres.chain(floor).filter(|hit| hit.distance < 60.0);
    hits.min_by(|a, b| a.distance.total_cmp(&b.distance))
}

fn sky(ray: Vector) -> Vector {
    let t = (3.0 * ray[1]).clamp(0.0, 1.0);
    mix([(1.0 - t, [0.9, 0.8, 0.7]), (t, [0.15, 0.35, 0.8])])
}

fn trace(from: Vector, ray: Vector, bounces: u32) -> Vector {
    if bounces == 0 {
        return [0.0; 3];
    }
    let Some(hit) = first_hit(from, ray) else { return sky(ray) };
    let tint = |light: Vector| -> Vector { from_fn(|i| light[i] * hit.colour[i]) };
    let inward = -dot(ray, hit.normal);
    let mirrored = mix([(1.0, ray), (2.0 * inward, hit.normal)]);
    match hit.material {
        Material::Matte => {
            let mut light = tint([0.16, 0.19, 0.25]);
            if dot(hit.normal, SUN) > 0.0 && first_hit(hit.point, SUN).is_none() {
                let gloss = dot(hit.normal, unit(mix([(1.0, SUN), (-1.0, ray)]))).max(0.0).powi(60);
                light = mix([(1.0, light), (dot(hit.normal, SUN), hit.colour), (gloss, [0.6; 3])]);
            }
            let clear = (-0.002 * hit.distance.powi(2)).exp();
            mix([(clear, light), (1.0 - clear, sky([0.0; 3]))])
        }
        Material::Metal => tint(trace(hit.point, mirrored, bounces - 1)),
        Material::Glass => {
            let (ratio, share) = if inward > 0.0 {
                (1.0 / 1.5, 0.04 + 0.96 * (1.0 - inward).powi(5))
            } else {
                (1.5, 0.0)
            };
            // Snell's law scales the part of the ray that lies in the surface.
            let across = mix([(ratio, ray), (ratio * inward, hit.normal)]);
            let through = (1.0 - dot(across, across)).max(0.0).sqrt().copysign(-inward);
            let behind = trace(hit.point, mix([(1.0, across), (through, hit.normal)]), bounces - 1);
            mix([(share, sky(mirrored)), (1.0 - share, tint(behind))])
        }
    }
}

#[test]
fn raytrace() {
    // Rays that graze a sphere or the edge of a tile can go either way.
    Case::run("raytrace").assert_picture("picture", [480, 320], 20, |col, row| {
        let ray = unit([col as f64 - 239.5, 86.4 - row as f64, 480.0]);
        trace([0.1, 1.5, 0.0], ray, 6).map(f64::sqrt)
    });
}
