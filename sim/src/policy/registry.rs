//! The policies that configs can name, and the building of them.
//!
//! The list belongs to the process, so that every config, sweep and command sees a policy once it is
//! registered. It only grows, and no result depends on what else is in it.

use super::settings::{AnySettings, Settings};
use crate::base::stats::{Counter, Counters};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

/// What every kind of policy has: a name, settings and counters.
pub trait Policy: Sized + 'static {
    /// What a config calls it, as in `sm.scheduler=Lrr`. Its settings are under `policies.NAME`.
    const NAME: &'static str;
    /// See [`settings!`](super::settings!).
    type Settings: Settings;
    /// They appear in results beside the simulator's own. See [`Setup::counters`].
    const COUNTERS: &'static [Counter] = &[];
    /// Where the settings are of a built-in policy that has a place of its own in the config.
    #[doc(hidden)]
    const SECTION: Option<&'static str> = None;

    /// Makes one value. The trait of its kind says how many a GPU has.
    fn new(settings: &Self::Settings, setup: &Setup<'_>) -> Self;
}

/// What a policy is told as it is made.
#[derive(Default)]
pub struct Setup<'a> {
    seed: u64,
    index: usize,
    counts: &'a [Count],
}

impl Setup<'_> {
    /// That of `--seed`. Random choices must come from it, so that a run can be repeated.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The SM, L2 slice or DRAM channel that the value is for.
    pub fn index(&self) -> usize {
        self.index
    }

    /// A handle for each of [`Policy::COUNTERS`], in their order. In a test, `Setup::default()` gives
    /// handles that count by themselves.
    pub fn counters<const N: usize>(&self) -> [Count; N] {
        assert!(
            self.counts.is_empty() || self.counts.len() == N,
            "take one for each of `COUNTERS`"
        );
        std::array::from_fn(|index| self.counts.get(index).cloned().unwrap_or_default())
    }
}

/// A counter that all values of a policy add to.
#[derive(Clone, Debug, Default)]
pub struct Count(Arc<AtomicU64>);

impl Count {
    /// Counts so many more.
    pub fn add(&self, count: u64) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    /// The count so far, for tests. In a run it includes other SMs, whose order depends on the host.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// The name of a policy of one kind, as a config holds it.
pub(crate) trait Kind: Copy {
    /// The trait of the kind.
    type Trait: ?Sized + 'static;
    const WHAT: &'static str;

    fn name(self) -> &'static str;

    /// What is registered under the name.
    fn entry(self) -> &'static Entry {
        let is_it = |it: &&Entry| (it.kind, it.name) == (Self::WHAT, self.name());
        registry()
            .entries
            .iter()
            .copied()
            .find(is_it)
            .expect("a config holds only registered names")
    }
}

pub(crate) type SharedSettings = Arc<dyn AnySettings>;
type Build<T> = Box<dyn Fn(&dyn Any, &Setup<'_>) -> Box<T> + Send + Sync>;

pub(crate) struct Entry {
    kind: &'static str,
    pub name: &'static str,
    counters: &'static [Counter],
    /// The path of its settings, if they are not under `policies`.
    pub section: Option<&'static str>,
    /// Whether it has a section under `policies`.
    pub is_in_table: bool,
    pub defaults: fn() -> SharedSettings,
    pub parse: fn(&mut dyn erased_serde::Deserializer<'_>) -> erased_serde::Result<SharedSettings>,
    /// A [`Build`] for the trait of its kind.
    build: Box<dyn Any + Send + Sync>,
}

impl Entry {
    /// The path of its settings in a config.
    pub fn path(&self) -> String {
        self.section.map_or_else(|| format!("policies.{}", self.name), str::to_owned)
    }
}

pub(super) struct Registry {
    pub entries: Vec<&'static Entry>,
    /// The names of each kind, and under [`TABLE`] of those with settings. Serde wants them to last.
    names: BTreeMap<&'static str, &'static [&'static str]>,
}

pub(super) const TABLE: &str = "policies";

static REGISTRY: RwLock<Registry> =
    RwLock::new(Registry { entries: Vec::new(), names: BTreeMap::new() });

pub(super) fn registry() -> RwLockReadGuard<'static, Registry> {
    REGISTRY.read().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    pub fn names(&self, list: &str) -> &'static [&'static str] {
        self.names.get(list).copied().unwrap_or_default()
    }

    fn list(&mut self, list: &'static str, name: &'static str) {
        let names = self.names(list);
        assert!(!names.contains(&name), "there are two named `{name}` among the {list}");
        self.names.insert(list, [names, &[name]].concat().leak());
    }
}

/// Adds a policy, unless this very one is there already.
pub(super) fn register<K: Kind, P: Policy>(boxed: fn(P) -> Box<K::Trait>) {
    static TYPES: RwLock<Vec<(&str, std::any::TypeId)>> = RwLock::new(Vec::new());
    let (mut types, key) = (
        TYPES.write().unwrap_or_else(PoisonError::into_inner),
        (K::WHAT, std::any::TypeId::of::<P>()),
    );
    if types.contains(&key) {
        return;
    }
    let is_word = P::NAME.starts_with(|it: char| it.is_ascii_uppercase())
        && P::NAME.chars().all(|it| it.is_ascii_alphanumeric())
        && !["None", "Some"].contains(&P::NAME);
    assert!(is_word, "`{}` is no name for a policy: write it as a Rust type", P::NAME);
    for counter in P::COUNTERS {
        let is_taken = Counters::ALL.contains(counter) || registered_counters().contains(&counter);
        assert!(!is_taken, "there is a counter `{}` already", counter.name);
    }
    let build: Build<K::Trait> = Box::new(move |settings, setup| {
        boxed(P::new(settings.downcast_ref().expect("they were parsed for it"), setup))
    });
    let entry = Entry {
        kind: K::WHAT,
        name: P::NAME,
        counters: P::COUNTERS,
        section: P::SECTION,
        is_in_table: P::SECTION.is_none() && size_of::<P::Settings>() > 0,
        defaults: || Arc::new(P::Settings::default()),
        parse: |text| Ok(Arc::new(erased_serde::deserialize::<P::Settings>(text)?)),
        build: Box::new(build),
    };
    let mut registry = REGISTRY.write().unwrap_or_else(PoisonError::into_inner);
    registry.list(K::WHAT, P::NAME);
    if entry.is_in_table {
        registry.list(TABLE, P::NAME);
    }
    registry.entries.push(Box::leak(Box::new(entry)));
    types.push(key);
}

/// The counters that the registered policies declare. A result has those of the policies that it used.
pub fn registered_counters() -> Vec<&'static Counter> {
    registry().entries.iter().flat_map(|entry| entry.counters).collect()
}

/// The policies that one GPU uses, with their settings and counters.
#[derive(Default)]
pub(crate) struct Policies {
    in_use: Vec<(&'static Entry, SharedSettings, Vec<Count>)>,
    seed: u64,
    /// The default policies have a second form within the inner loops. With this they are called as any other is.
    pub avoids_shortcuts: bool,
}

impl Policies {
    pub fn new(
        in_use: Vec<(&'static Entry, SharedSettings)>,
        seed: u64,
        avoids_shortcuts: bool,
    ) -> Self {
        let counts = |entry: &Entry| entry.counters.iter().map(|_| Count::default()).collect();
        let in_use = in_use.into_iter().map(|(entry, it)| (entry, it, counts(entry))).collect();
        Self { in_use, seed, avoids_shortcuts }
    }

    /// A value for the SM, slice or channel of this number.
    pub fn build<K: Kind>(&self, name: K, index: usize) -> Box<K::Trait> {
        let is_it = |entry: &Entry| (entry.name, entry.kind) == (name.name(), K::WHAT);
        let (entry, settings, counts) =
            self.in_use.iter().find(|it| is_it(it.0)).expect("the config names it");
        let build: &Build<K::Trait> = entry.build.downcast_ref().expect("it is of that kind");
        build(&**settings, &Setup { seed: self.seed, index, counts })
    }

    /// The same, unless the caller has a shortcut for it.
    pub fn build_unless<K: Kind>(
        &self,
        has_shortcut: bool,
        name: K,
        index: usize,
    ) -> Option<Box<K::Trait>> {
        (!has_shortcut || self.avoids_shortcuts).then(|| self.build(name, index))
    }

    /// Moves what they have counted to `counters`.
    pub fn take_counts(&self, counters: &mut Counters) {
        for (entry, _, counts) in &self.in_use {
            for (counter, count) in entry.counters.iter().zip(counts) {
                counters.add(counter, count.0.swap(0, Ordering::Relaxed));
            }
        }
    }
}
