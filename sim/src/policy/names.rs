//! The names by which a config chooses a policy: a type for each kind.

use super::approx::unit::ApproxUnit;
use super::block_scheduler::BlockScheduler;
use super::cache::{Bypass, Prefetcher, ReplacementPolicy};
use super::divergence::Divergence;
use super::dram_scheduler::DramScheduler;
use super::registry::{Kind, Policy, register, registry};
use super::warp_scheduler::WarpScheduler;
use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, VariantAccess, Visitor};
use std::fmt;

macro_rules! kinds {
    ($($what:literal: $name:ident, $trait:ident, $register:ident, [$($builtin:ident)*];)*) => {$(
        #[doc = concat!("The name of one of the registered ", $what, ".")]
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub struct $name(&'static str);

        #[allow(non_upper_case_globals, reason = "they are spelt as in a config")]
        impl $name {
            $(
                /// The built-in policy of this name.
                pub const $builtin: Self = Self(stringify!($builtin));
            )*
        }

        #[doc = concat!("Adds `P` to the ", $what, " that a config can choose.")]
        ///
        /// # Panics
        ///
        /// If another policy has its name or one of its counters.
        pub fn $register<P: Policy + $trait>() {
            register::<$name, P>(|policy| Box::new(policy));
        }

        impl Kind for $name {
            type Trait = dyn $trait;
            const WHAT: &'static str = $what;

            fn name(self) -> &'static str {
                self.0
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.0)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_unit_variant(stringify!($name), 0, self.0)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let names = registry().names($what);
                deserializer.deserialize_enum(stringify!($name), names, OneOf(names)).map(Self)
            }
        }
    )*};
}

kinds! {
    "warp schedulers": SchedulerPolicy, WarpScheduler, register_warp_scheduler, [Gto Lrr TwoLevel];
    "block schedulers": BlockPolicy, BlockScheduler, register_block_scheduler, [];
    "divergence mechanisms": Mechanism, Divergence, register_mechanism, [Pdom Pwr Dwf Tbc DualPath Its Ideal];
    "approximating units": ApproxPolicy, ApproxUnit, register_approx_unit, [BranchHerding DataHerding Termination];
    "replacement policies": Replacement, ReplacementPolicy, register_replacement, [Lru Fifo];
    "bypass policies": BypassPolicy, Bypass, register_bypass, [];
    "prefetchers": PrefetchPolicy, Prefetcher, register_prefetcher, [];
    "DRAM schedulers": DramPolicy, DramScheduler, register_dram_scheduler, [FrFcfs Fcfs];
}

/// Reads one of these names, written as the variant of an enum or as the key of a struct.
#[derive(Clone, Copy)]
pub(super) struct OneOf(pub &'static [&'static str]);

impl<'de> Visitor<'de> for OneOf {
    type Value = &'static str;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a policy")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        self.0
            .iter()
            .copied()
            .find(|it| *it == name)
            .ok_or_else(|| E::unknown_variant(name, self.0))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<Self::Value, A::Error> {
        let (name, variant) = data.variant_seed(self)?;
        variant.unit_variant().map(|()| name)
    }
}

impl<'de> DeserializeSeed<'de> for OneOf {
    type Value = &'static str;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_identifier(self)
    }
}
