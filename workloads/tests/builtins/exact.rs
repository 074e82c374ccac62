//! Workloads of integer arithmetic, whose outputs must match exactly.

use std::collections::VecDeque;

use crate::Case;

#[test]
fn bfs() {
    let case = Case::run("bfs");
    let [neighbours, mut level] = ["neighbours", "level"].map(|it| case.input::<i32>(it));
    let offsets = case.repeated_offsets(level.len());
    assert_eq!(offsets.last(), Some(&neighbours.len()));
    let mut queue: VecDeque<usize> =
        (0..level.len()).filter(|&vertex| level[vertex] == 0).collect();
    while let Some(vertex) = queue.pop_front() {
        for &next in &neighbours[offsets[vertex]..offsets[vertex + 1]] {
            if level[next as usize] < 0 {
                level[next as usize] = level[vertex] + 1;
                queue.push_back(next as usize);
            }
        }
    }
    assert!(level.contains(&4));
    assert_eq!(case.output::<i32>("level"), level);
}

#[test]
fn bitonic() {
    let case = Case::run("bitonic");
    let mut keys = case.input::<i32>("keys");
    assert!(!keys[..256].is_sorted());
    keys.chunks_mut(256).for_each(<[i32]>::sort);
    assert_eq!(case.output::<i32>("keys"), keys);
}

#[test]
fn histogram() {
    let case = Case::run("histogram");
    let mut counts = [0_u32; 256];
    for pixel in case.input::<u32>("pixels") {
        let [red, green, blue, _] = pixel.to_le_bytes().map(usize::from);
        counts[(77 * red + 150 * green + 29 * blue) / 256] += 1;
    }
    assert_eq!(case.output::<u32>("counts"), counts);
}

#[test]
fn reduce() {
    let case = Case::run("reduce");
    let values = case.input::<i32>("values");
    let partial: Vec<i32> = values.chunks(512).map(|block| block.iter().sum()).collect();
    assert_eq!(case.output::<i32>("partial"), partial);
    assert_eq!(case.output::<i32>("total"), [values.iter().sum::<i32>()]);
}

#[test]
fn sobel() {
    const WIDTH: usize = 768;
    const HEIGHT: usize = 512;
    let case = Case::run("sobel");
    let image = case.input::<u8>("image");
    let (mut strength, mut direction) = (vec![0_u8; image.len()], vec![0_u8; image.len()]);
    for (y, x) in (1..HEIGHT - 1).flat_map(|y| (1..WIDTH - 1).map(move |x| (y, x))) {
        let (smooth, slope) = ([1, 2, 1], [-1, 0, 1]);
        let filter = |down: [i32; 3], across: [i32; 3]| -> i32 {
            let pixel = |row, column| i32::from(image[(y + row - 1) * WIDTH + x + column - 1]);
            (0..9).map(|at| down[at / 3] * across[at % 3] * pixel(at / 3, at % 3)).sum()
        };
        let (gx, gy) = (filter(smooth, slope), filter(slope, smooth));
        if gx.abs() + gy.abs() > 48 {
            strength[y * WIDTH + x] = ((gx.abs() + gy.abs()) / 2).min(255) as u8;
            direction[y * WIDTH + x] = match () {
                () if 128 * gy.abs() < 53 * gx.abs() => 1,
                () if 128 * gx.abs() < 53 * gy.abs() => 3,
                () if gx.signum() == gy.signum() => 2,
                () => 4,
            };
        }
    }
    assert!((0..=4).all(|sector| direction.contains(&sector)));
    assert_eq!(case.output::<u8>("strength"), strength);
    assert_eq!(case.output::<u8>("direction"), direction);
}

#[test]
fn strings() {
    let case = Case::run("strings");
    let [text, pattern] = ["text", "pattern"].map(|name| case.input::<u8>(name));
    let mut matches = vec![0; text.len() / 24];
    for (at, window) in text.windows(pattern.len()).enumerate() {
        matches[at / 24] += i32::from(window == pattern);
    }
    assert!(matches.iter().sum::<i32>() > 100);
    assert_eq!(case.output::<i32>("matches"), matches);
}

#[test]
fn primes() {
    let case = Case::run("primes");
    let has_no_factor = |n: u32, factors: &mut dyn Iterator<Item = u32>| {
        n >= 2 && factors.take_while(|&it| it <= n / it).all(|it| !n.is_multiple_of(it))
    };
    let small: Vec<u32> = (2..1 << 16).filter(|&n| has_no_factor(n, &mut (2..))).collect();
    let is_prime = |&n: &u32| u8::from(has_no_factor(n, &mut small.iter().copied()));
    let expected: Vec<u8> = case.input::<u32>("numbers").iter().map(is_prime).collect();
    assert!(expected.contains(&1) && case.output::<u8>("is_prime") == expected);
}
