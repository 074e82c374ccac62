//! The settings of a policy.

use crate::base::settings::Checked;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::Any;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

/// What [`settings!`](super::settings!) declares. A policy without any has `()`.
pub trait Settings:
    Default
    + Debug
    + PartialEq
    + Serialize
    + DeserializeOwned
    + Send
    + Sync
    + RefUnwindSafe
    + UnwindSafe
    + 'static
{
    /// Finds the first field whose value cannot work.
    fn validate(&self) -> Checked {
        Ok(())
    }
}

impl Settings for () {}

/// Declares the settings of a policy: each with its meaning, type, default and, for a number, its range.
///
/// ```
/// warpsim_sim::policy::settings! {
///     /// The next-line prefetcher.
///     pub struct NextLineSettings {
///         /// Lines that it fetches after a miss.
///         lines: u32 = 1, in 1..=8;
///         /// Whether a hit makes it fetch too.
///         on_hits: bool = false;
///     }
/// }
/// assert_eq!(NextLineSettings::default().lines, 1);
/// ```
#[macro_export]
#[doc(hidden)]
macro_rules! declare_settings {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field:ident: $type:ty = $default:expr $(, in $range:expr)?;)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        #[derive($crate::policy::macros::serde::Serialize, $crate::policy::macros::serde::Deserialize)]
        #[serde(crate = "warpsim_sim::policy::macros::serde", default, deny_unknown_fields)]
        #[non_exhaustive]
        $visibility struct $name {
            $($(#[$field_meta])* pub $field: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl $crate::policy::Settings for $name {
            fn validate(&self) -> $crate::policy::macros::Checked {
                $($($crate::policy::macros::within(stringify!($field), self.$field, $range)?;)?)*
                Ok(())
            }
        }
    };
}
pub use declare_settings;

/// The [`Settings`] of a policy whose type is not known.
pub(crate) trait AnySettings:
    erased_serde::Serialize + Any + Debug + Send + Sync + RefUnwindSafe + UnwindSafe
{
    fn check(&self) -> Checked;
    fn equals(&self, other: &dyn AnySettings) -> bool;
}

erased_serde::serialize_trait_object!(AnySettings);

impl<S: Settings> AnySettings for S {
    fn check(&self) -> Checked {
        self.validate()
    }

    fn equals(&self, other: &dyn AnySettings) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}

impl PartialEq for dyn AnySettings {
    fn eq(&self, other: &Self) -> bool {
        self.equals(other)
    }
}
