//! The section `policies` of a config: the settings of registered policies, by name.

use super::names::OneOf;
use super::registry::{Entry, SharedSettings, TABLE, registry};
use super::settings::Settings;
use crate::base::settings::Checked;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, Visitor};
use serde::ser::{SerializeStruct, Serializer};
use std::any::Any;
use std::collections::BTreeMap;
use std::fmt;

/// The settings of the policies that are in use, and of any others that a config gives.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicySettings(BTreeMap<&'static str, SharedSettings>);

impl PolicySettings {
    /// Those of the policy with this name, if they are of type `S`.
    pub fn get<S: Settings>(&self, name: &str) -> Option<&S> {
        (&**self.0.get(name)? as &dyn Any).downcast_ref()
    }

    /// Those of a policy, or its defaults.
    pub(crate) fn of(&self, entry: &Entry) -> SharedSettings {
        self.0.get(entry.name).filter(|_| entry.is_in_table).cloned().unwrap_or_else(entry.defaults)
    }

    /// Spells out the defaults of a policy, so that a result records them.
    pub(crate) fn complete(&mut self, entry: &Entry) {
        if entry.is_in_table {
            self.0.entry(entry.name).or_insert_with(entry.defaults);
        }
    }

    /// The policies whose settings are not their defaults.
    pub(crate) fn changed(&self) -> Vec<&'static Entry> {
        let mut entries = registry().entries.clone();
        entries.retain(|entry| *self.of(entry) != *(entry.defaults)());
        entries
    }

    pub(crate) fn validate(&self) -> Checked {
        self.0
            .iter()
            .try_for_each(|(name, it)| it.check().map_err(|it| it.under(name).under(TABLE)))
    }
}

impl serde::Serialize for PolicySettings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("PolicySettings", self.0.len())?;
        for (name, settings) in &self.0 {
            fields.serialize_field(name, &**settings)?;
        }
        fields.end()
    }
}

impl<'de> serde::Deserialize<'de> for PolicySettings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = registry().names(TABLE);
        deserializer.deserialize_struct("PolicySettings", names, Sections(OneOf(names)))
    }
}

struct Sections(OneOf);

impl<'de> Visitor<'de> for Sections {
    type Value = PolicySettings;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the settings of policies")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut table = PolicySettings::default();
        while let Some(name) = map.next_key_seed(self.0)? {
            let entry =
                registry().entries.iter().copied().find(|it| it.is_in_table && it.name == name);
            let settings = map.next_value_seed(entry.expect("its name is listed"))?;
            if table.0.insert(name, settings).is_some() {
                return Err(A::Error::duplicate_field(name));
            }
        }
        Ok(table)
    }
}

impl<'de> DeserializeSeed<'de> for &Entry {
    type Value = SharedSettings;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        (self.parse)(&mut <dyn erased_serde::Deserializer>::erase(deserializer))
            .map_err(D::Error::custom)
    }
}
