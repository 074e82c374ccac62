//! The points of a sweep, with all that they need loaded and checked.

use std::collections::{BTreeMap, BTreeSet};

use warpsim_configs::PRESETS;
use warpsim_sim::Config;
use warpsim_sim::ron_file::{self, RonFile};

use super::Request;
use super::file::Sweep;
use super::input::Input;
use super::key::Key;
use super::manifest::{Axis, FORMAT, Manifest, Point};
use super::space::Space;
use crate::failure::Failure;
use crate::report::text::{counted, grouped};
use crate::workers::Workers;

const MAX_POINTS: u64 = 100_000;

pub struct Plan<'a> {
    pub request: &'a Request,
    pub space: Space<'a>,
    /// By their index among the sweep's workloads.
    pub inputs: BTreeMap<usize, Input>,
    pub points: Vec<Point>,
    /// About points that are known to fail.
    pub warning: Option<String>,
    pub build: Key,
}

impl<'a> Plan<'a> {
    /// Every point, by workload and then by design.
    pub fn whole(
        file: &'a RonFile,
        request: &'a Request,
        workers: &Workers,
    ) -> Result<Self, Failure> {
        let space = Space::new(Sweep::parse(file)?, request)?;
        let (grid, workloads) = (space.grid(), space.sweep.workloads.len());
        let count = request.sample.or(space.sweep.sample).unwrap_or(u64::MAX).min(grid.size());
        if count.saturating_mul(workloads as u64) > MAX_POINTS {
            let message = format!(
                "the sweep has more than the limit of {} points; take a `sample` of at most {}",
                grouped(MAX_POINTS),
                counted(MAX_POINTS / workloads as u64, "design"),
            );
            return Err(file.error_at(&[ron_file::Key::Field("axes")], message).into());
        }
        let designs = grid.designs(count as usize, request.seed);
        let mut plan = Self::load(space, request, (0..workloads).collect(), workers)?;

        let resolved = workers.map("checking", &designs, |values| {
            let design = plan.space.design(values)?;
            Ok((Key::of(&design), design.config.validate().err()))
        })?;
        let impossible: Vec<_> = resolved.iter().filter_map(|(_, error)| error.as_ref()).collect();
        if impossible.len() == designs.len() {
            let message = format!("no design of the sweep is possible: {}", impossible[0]);
            return Err(file.error_at(&[ron_file::Key::Field("axes")], message).into());
        }
        plan.warning = impossible.first().map(|first| {
            let (failing, all) = (grouped(impossible.len() as u64), grouped(count));
            format!("warning: {failing} of {all} designs will fail; in the first, {first}")
        });
        let inputs: Vec<_> = plan.inputs.values().collect();
        workers.map("checking", &inputs, |input| plan.check_input(input, &designs))?;

        for workload in 0..workloads {
            for (values, (design, _)) in designs.iter().zip(&resolved) {
                let key = plan.key(workload, design);
                plan.points.push(Point { workload, values: values.clone(), key });
            }
        }
        Ok(plan)
    }

    /// Some points of an earlier plan. Fails if any of them no longer means what it did.
    pub fn part(
        file: &'a RonFile,
        request: &'a Request,
        points: &[Point],
        workers: &Workers,
    ) -> Result<Self, Failure> {
        let space = Space::new(Sweep::parse(file)?, request)?;
        let workloads = points.iter().map(|point| point.workload).collect();
        let plan = Self::load(space, request, workloads, workers)?;
        for point in points {
            if plan.key(point.workload, &Key::of(plan.space.design(&point.values)?)) != point.key {
                let name = &plan.space.sweep.workloads[point.workload].label;
                let message = format!("{name} or its config has changed since it was submitted");
                return Err(Failure::Input(message));
            }
        }
        Ok(Self { points: points.to_vec(), ..plan })
    }

    fn load(
        space: Space<'a>,
        request: &'a Request,
        workloads: BTreeSet<usize>,
        workers: &Workers,
    ) -> Result<Self, Failure> {
        let inputs = workers.map("reading", &Vec::from_iter(workloads), |&index| {
            Ok((index, Input::load(&space.sweep, &space.sweep.workloads[index], &request.file)?))
        })?;
        let (inputs, build) = (inputs.into_iter().collect(), Key::of_build()?);
        Ok(Self { request, space, inputs, points: Vec::new(), warning: None, build })
    }

    fn key(&self, workload: usize, design: &Key) -> Key {
        Key::of((&self.build, &self.inputs[&workload].key, design, self.request.max_cycles))
    }

    /// An input that starts on no machine is bad input, rather than a series of failing points.
    fn check_input(&self, input: &Input, designs: &[Vec<usize>]) -> Result<(), Failure> {
        let starts = |values: &Vec<usize>| {
            self.space.design(values).is_ok_and(|design| input.check(design.config).is_ok())
        };
        match input.check(Config::preset(PRESETS[0].name)?) {
            Err(failure) if !designs.iter().any(starts) => Err(failure),
            _ => Ok(()),
        }
    }

    pub fn manifest(&self) -> Manifest {
        let sweep = &self.space.sweep;
        let axes = sweep.axes.iter().map(|axis| Axis {
            name: axis.name.to_owned(),
            values: axis.values.iter().map(|value| value.label.clone()).collect(),
        });
        Manifest {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            build: self.build.clone(),
            sweep: self.request.file.file_name().unwrap_or_default().to_string_lossy().into(),
            workloads: sweep.workloads.iter().map(|it| it.label.clone()).collect(),
            axes: axes.collect(),
            points: self.points.clone(),
        }
    }
}
