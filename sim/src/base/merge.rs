//! Deserialises any tree of structs from layers of RON, each of which gives some of the fields.
//!
//! Serde says where the structs are. Those are merged field by field, and maps key by key; every other value is taken
//! whole from the last layer that has it.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, Visitor};

use crate::base::ron_file::{FileError, RonFile, given_twice, unknown_name};

/// What one layer says about one value.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a> {
    file: &'a RonFile,
    /// The dotted names that are still to be followed to reach `value`, in an override.
    path: Option<&'a str>,
    value: &'a str,
}

/// The fields of one struct that one layer gives.
pub(crate) type Fields<'a> = Vec<(&'a str, Setting<'a>)>;

impl<'a> Setting<'a> {
    /// The whole of a RON file.
    pub fn of_file(file: &'a RonFile) -> Self {
        Self { file, path: None, value: file.text() }
    }

    /// The override `PATH=VALUE` that is the text of `file`.
    pub fn of_override(file: &'a RonFile) -> Result<Self, FileError> {
        let Some((path, value)) = file.text().split_once('=') else {
            return Err(file.error(file.text(), "expected PATH=VALUE, such as sm.count=8"));
        };
        Ok(Self { file, path: Some(path.trim()), value: value.trim() })
    }

    /// `value` for the field at the dotted `path`. Both are parts of `file`.
    pub fn at(file: &'a RonFile, path: &'a str, value: &'a str) -> Self {
        Self { file, path: Some(path), value }
    }

    /// Its fields, taking it for the struct `name`.
    pub fn fields(self, name: &'static str) -> Result<Fields<'a>, FileError> {
        match self.path {
            Some(path) => Ok(vec![self.follow(path)]),
            None => Ok(self.with_values(self.file.fields(self.value, name)?)),
        }
    }

    /// What it says about the field at the dotted `path` below it.
    pub fn find(self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self, |setting, wanted| {
            setting
                .members()
                .ok()?
                .into_iter()
                .find(|(name, _)| *name == wanted)
                .map(|(_, field)| field)
        })
    }

    /// The fields of a struct, or the entries of a map.
    fn members(self) -> Result<Fields<'a>, FileError> {
        match self.path {
            Some(path) => Ok(vec![self.follow(path)]),
            None => Ok(self.with_values(self.file.members(self.value)?)),
        }
    }

    pub fn parse<T: DeserializeOwned>(self) -> Result<T, FileError> {
        T::deserialize(Merged(vec![self]))
    }

    /// An error that underlines its value.
    pub fn error(self, message: impl Into<String>) -> FileError {
        self.file.error(self.value, message)
    }

    fn follow(self, path: &'a str) -> (&'a str, Self) {
        match path.split_once('.') {
            Some((name, rest)) => (name, Self { path: Some(rest), ..self }),
            None => (path, Self { path: None, ..self }),
        }
    }

    fn with_values(self, fields: Vec<(&'a str, &'a str)>) -> Fields<'a> {
        fields.into_iter().map(|(name, value)| (name, Self { value, ..self })).collect()
    }
}

/// Takes the field `name` out of `fields`, if it is there.
pub(crate) fn take<'a>(
    fields: &mut Fields<'a>,
    name: &str,
) -> Result<Option<Setting<'a>>, FileError> {
    let mut given = fields.extract_if(.., |(field, _)| *field == name);
    match (given.next(), given.next()) {
        (_, Some((again, setting))) => Err(setting.file.error(again, given_twice(name))),
        (first, None) => Ok(first.map(|(_, setting)| setting)),
    }
}

/// The struct that `layers` give together. Later ones win.
pub(crate) fn merge<T: DeserializeOwned>(layers: &[Fields<'_>]) -> Result<T, FileError> {
    T::deserialize(Root(layers.to_vec()))
}

/// The outermost struct, whose layers are already split into fields.
struct Root<'a>(Vec<Fields<'a>>);

impl<'a> Deserializer<'a> for Root<'a> {
    type Error = FileError;

    fn deserialize_struct<V: Visitor<'a>>(
        mut self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, FileError> {
        if let Some((name, setting)) = self.0.iter().flatten().find(|(it, _)| !names.contains(it)) {
            return Err(setting
                .file
                .error(name, unknown_name("field", name, names.iter().copied())));
        }
        let mut fields = Vec::new();
        for &name in names.iter().rev() {
            let settings = self.0.iter_mut().filter_map(|layer| take(layer, name).transpose());
            let settings = settings.collect::<Result<Vec<_>, _>>()?;
            if !settings.is_empty() {
                fields.push((name, Merged(settings)));
            }
        }
        visitor.visit_map(FieldStack(fields))
    }

    fn deserialize_any<V: Visitor<'a>>(self, _: V) -> Result<V::Value, FileError> {
        Err(FileError::new("only structs can be merged"))
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// The fields that are still to be visited, the next one last.
struct FieldStack<'a>(Vec<(&'a str, Merged<'a>)>);

impl<'a> MapAccess<'a> for FieldStack<'a> {
    type Error = FileError;

    fn next_key_seed<K: DeserializeSeed<'a>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, FileError> {
        self.0
            .last()
            .map(|(name, _)| seed.deserialize(BorrowedStrDeserializer::new(name)))
            .transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Result<V::Value, FileError> {
        seed.deserialize(self.0.pop().expect("serde asks for a key before its value").1)
    }
}

/// The settings of one value: at least one, and the winner last.
struct Merged<'a>(Vec<Setting<'a>>);

impl<'a> Merged<'a> {
    fn winner<T>(
        self,
        read: impl FnOnce(&mut ron::Deserializer<'a>) -> ron::Result<T>,
    ) -> Result<T, FileError> {
        let Setting { file, path, value } = self.0[self.0.len() - 1];
        match path {
            Some(path) => Err(file.error(path, "the field before this one has no fields")),
            None => file.parse_part(value, read),
        }
    }
}

macro_rules! from_winner {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'a>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, FileError> {
            self.winner(|parser| parser.$method($($argument,)* visitor))
        }
    )*};
}

impl<'a> Deserializer<'a> for Merged<'a> {
    type Error = FileError;

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        name: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, FileError> {
        if let [Setting { path: None, .. }] = self.0[..] {
            return self.winner(|parser| parser.deserialize_struct(name, names, visitor));
        }
        let layers = self.0.iter().map(|setting| setting.fields(name));
        let merged =
            Root(layers.collect::<Result<_, _>>()?).deserialize_struct(name, names, visitor);
        // Serde reports a missing field without a place.
        merged.map_err(|error| match error.to_string() {
            message if message.starts_with("missing field") && !message.contains('\n') => {
                self.0[self.0.len() - 1].error(message)
            }
            _ => error,
        })
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, FileError> {
        let mut entries: Vec<(&str, Merged<'_>)> = Vec::new();
        for setting in self.0 {
            let mut layer = setting.members()?;
            while let Some(&(key, _)) = layer.first() {
                let value = take(&mut layer, key)?;
                match entries.iter_mut().find(|(known, _)| *known == key) {
                    Some((_, merged)) => merged.0.extend(value),
                    None => entries.push((key, Merged(Vec::from_iter(value)))),
                }
            }
        }
        visitor.visit_map(FieldStack(entries))
    }

    from_winner! {
        deserialize_any() deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_option() deserialize_unit() deserialize_seq()
        deserialize_identifier() deserialize_ignored_any()
        deserialize_unit_struct(name: &'static str)
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Outer {
        inner: Inner,
        sites: Vec<u32>,
    }

    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Inner {
        policy: Policy,
        limit: Option<f64>,
    }

    #[derive(Debug, PartialEq, serde::Deserialize)]
    enum Policy {
        Plain,
        Tuned { by: u8 },
    }

    fn over_base(text: &'static str) -> Result<Outer, FileError> {
        let base = RonFile::new("base", "(inner: (policy: Plain, limit: None), sites: [1, 2])");
        let top = RonFile::new("top", text);
        let setting = Setting::of_override(&top).unwrap_or(Setting::of_file(&top));
        merge(&[Setting::of_file(&base).fields("Outer")?, setting.fields("Outer")?])
    }

    #[test]
    fn structs_merge_and_other_values_are_replaced() {
        let outer = |policy, limit, sites| Ok(Outer { inner: Inner { policy, limit }, sites });
        assert_eq!(over_base("()"), outer(Policy::Plain, None, vec![1, 2]));
        assert_eq!(over_base("(sites: [3])"), outer(Policy::Plain, None, vec![3]));
        for text in ["Outer(inner: Inner(limit: 2))", "inner.limit = 2", "inner=(limit: 2.0)"] {
            assert_eq!(over_base(text), outer(Policy::Plain, Some(2.0), vec![1, 2]));
        }
        let tuned = outer(Policy::Tuned { by: 3 }, None, vec![1, 2]);
        assert_eq!(over_base("inner.policy=Tuned(by: 3)"), tuned);
    }

    #[test]
    fn mistakes_are_placed_in_the_layer_that_makes_them() {
        for (text, expected, place) in [
            ("(inner: (polcy: Plain))", "did you mean `policy`?", "top:1:10"),
            ("(inner: (limit: 1, limit: 2))", "`limit` is given twice", "top:1:20"),
            ("(inner: 3)", "expected opening `(`", "top:1:9"),
            ("iner.limit=1", "did you mean `inner`?", "top:1:1"),
            ("inner.policy=Plane", "did you mean `Plain`?", "top:1:14"),
            ("inner.limit.low=1", "has no fields", "top:1:13"),
            ("inner.limit=1 2", "trailing characters", "top:1:15"),
        ] {
            let error = over_base(text).unwrap_err().to_string();
            assert!(error.contains(expected) && error.contains(place), "{text}: {error}");
        }
    }
}
